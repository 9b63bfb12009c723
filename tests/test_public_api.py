"""Pin the public names and signatures. `python -m tests.test_public_api` rewrites the list."""

import inspect
from importlib import import_module
from pathlib import Path

import worldkit as wk

PINNED = Path(__file__).with_name("public_api.txt")
MODULES = "components ecs ecs.scheduling ecs.storage engines governance interop plot scenarios"
MODULES = [
    "worldkit",
    *(f"worldkit.{each}" for each in [*MODULES.split(), "strategies", "widgets"]),
]
# Users get these from worldkit, so their constructors are no part of the promise.
HANDED_OUT = (wk.Definition, wk.Engine, wk.Parameter, wk.Snapshot, wk.Strategy, wk.TickResult)


def signature(thing):
    def shown(parameter):
        default = parameter.default
        if callable(default) and default is not parameter.empty:
            default = default.__name__
        return parameter.replace(annotation=parameter.empty, default=default)

    parameters = inspect.signature(thing).parameters.values()
    return str(inspect.Signature([shown(each) for each in parameters if each.name != "self"]))


def members(name, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("worldkit")]
    names = {each for base in ours for each in (*vars(base), *inspect.get_annotations(base))}
    makes = (
        "__init__" in names and cls not in HANDED_OUT and not getattr(cls, "_is_protocol", False)
    )
    yield name + (signature(cls.__init__) if makes else "")
    for member in sorted(each for each in names if not each.startswith("_")):
        value = inspect.getattr_static(cls, member, None)
        yield f"{name}.{member}{signature(value) if inspect.isfunction(value) else ''}"


def public_api():
    for module in map(import_module, MODULES):
        for each in sorted(module.__all__):
            name, thing = f"{module.__name__}.{each}", getattr(module, each)
            if inspect.isclass(thing):
                yield from members(name, thing)
            elif inspect.isfunction(thing) or isinstance(thing, wk.Definition):
                yield name + signature(thing)
            else:
                yield name


def test_the_public_names_and_signatures_are_the_pinned_ones():
    assert list(public_api()) == PINNED.read_text().splitlines()


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in public_api()))
