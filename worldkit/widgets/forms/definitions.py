"""Form fields generated from settings, and from the parameters of engines and strategies."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import worldkit as wk
from worldkit.definitions.settings import Settings, default_of
from worldkit.widgets.forms.form import Field, Form, Kind
from worldkit.widgets.history.calls import Call, defined

DEFAULTS = {"engine": "logistic", "strategy": "share"}


def caption(name: str) -> str:
    """A parameter's name as a label. A single letter is a symbol, and keeps its case."""
    text = name.replace("_", " ")
    return text if len(text) == 1 else text[0].upper() + text[1:]


def setting_fields(settings: Settings, arenas: Iterable[str] = ()) -> list[Field]:
    fields = []
    for name, each in settings.items():
        kinds: dict[str, Kind] = {"f8": "number", "i8": "integer"}
        kind, label = kinds.get(each.dtype, "choice"), each.label or caption(name)
        value = default_of(each) if each.example is None else each.example
        options: list[tuple[str, Any]] = [
            (word, word) for word in (arenas if each.dtype == "arena" else each.options)
        ]
        if each.dtype == "?":
            options = [("no", False), ("yes", True)]
        fields.append(Field(name, label, kind, value, options, each.blank, each.help))
    return fields


def _available(role: Any, current: Any) -> dict[str, wk.Definition[Any]]:
    known = {
        each.name: each
        for k, each in wk.catalogue(role).items()
        if k == each.name and not each.targeted
    }
    if isinstance(current, wk.Strategy | wk.Engine):
        # The world may hold an earlier definition of a name that a cell has since reused.
        known[current.name] = current.definition
    return known


def definition_fields(role: str, current: Any, chosen: Mapping[str, Any]) -> list[Field]:
    """A drop-down of definitions, and a field for each parameter of the one chosen."""
    known = _available(role, current)
    options: list[tuple[str, str | None]] = [(name, name) for name in known]
    if isinstance(current, wk.Strategy | wk.Engine):
        held, values = current.name, current.parameters
    elif current is None:
        held, values = DEFAULTS[role], {}
    else:
        held, values = None, {}
        options.insert(0, (f"{type(current).__name__} (Python)", None))
    name = chosen.get(role, held)
    fields = [Field(role, role.title(), "choice", held, options)]
    for parameter in known[name].parameters if name in known else ():
        kind: Kind = "series" if parameter.series else "integer" if parameter.integer else "number"
        value = (
            values[parameter.name]
            if _carries(current, known[name], parameter)
            else parameter.default
        )
        if isinstance(value, tuple):
            kind = "series"
        key = f"{role}.{name}.{parameter.name}"
        kind = "choice" if parameter.options else "text" if parameter.arena else kind
        words = [(word, word) for word in parameter.options]
        label, blank = caption(parameter.name), "none" * (parameter.default == ())
        fields.append(Field(key, label, kind, value, words, blank, _range(parameter)))
    return fields


def _meaning(definition: wk.Definition[Any], parameter: wk.Parameter) -> tuple[Any, ...]:
    optional = parameter.name in definition._optional
    return parameter.name, parameter.series, parameter.options, parameter.arena, optional


def _carries(current: Any, definition: wk.Definition[Any], parameter: wk.Parameter) -> bool:
    """Whether a value such as the capacity can be kept through a change of engine."""
    return isinstance(current, wk.Strategy | wk.Engine) and any(
        _meaning(current.definition, each) == _meaning(definition, parameter)
        for each in current.definition.parameters
    )


def _range(parameter: wk.Parameter) -> str:
    limits = (
        ("above" if parameter.above_low else "at least", parameter.low),
        ("at most", parameter.high),
    )
    return ", ".join(f"{word} {x:g}" for word, x in limits if x is not None and math.isfinite(x))


def definition_call(role: str, current: Any, form: Form) -> Call:
    definition = _available(role, current)[form[role]]
    prefix = f"{role}.{definition.name}."
    values = {each.name: form[prefix + each.name] for each in definition.parameters}
    return defined(definition)(**{k: v for k, v in values.items() if v is not None})
