"""Check the values of settings, and show a class's settings in its signature and docstring."""

import inspect
import math
from collections.abc import Mapping
from typing import Any, TypeVar

from worldkit import checks
from worldkit.definitions.perturbations import name_of
from worldkit.kernel.columns import NEVER, Setting

Settings = Mapping[str, Setting[Any]]
C = TypeVar("C", bound=type[Any])


def encode(owner: str, name: str, setting: Setting[Any], value: Any) -> Any:
    """The value as it is stored, or an error. An arena stays a name."""
    if value is None and setting.blank:
        return setting.default
    if setting.options:
        return checks.choice(owner, name, value, setting.options)
    if setting.dtype == "arena":
        return checks.name(f"The `{name}` of {owner}", name_of("arena", value))
    if setting.dtype == "i8":
        high = int(setting.high) if setting.high < math.inf else NEVER - 1
        return checks.whole(owner, name, value, int(setting.low), high)
    return checks.number(owner, name, value, setting.low, setting.high)


def default_of(setting: Setting[Any]) -> Any:
    """What leaving it out means, which is None too for one that has to be given."""
    return setting.decode(setting.default) if setting.example is None else None


def spelt_out(cls: C) -> C:
    """Replace `**settings` in a class's signature and docstring by the settings themselves."""
    signature, text = inspect.signature(cls.__init__), []
    *parameters, rest = signature.parameters.values()
    for name, each in cls._settings.items():
        parameters.append(inspect.Parameter(name, rest.KEYWORD_ONLY, default=default_of(each)))
        kind = {"f8": "float", "i8": "int"}.get(each.dtype) or f"{{{str(each.options)[1:-1]}}}"
        text += [f"{name} : {kind}{', optional' * bool(each.blank)}", f"    {each.help}"]
    cls.__init__.__signature__ = signature.replace(parameters=parameters)
    cls.__doc__ = inspect.cleandoc(cls.__doc__ or "").replace("**settings", "\n".join(text))
    return cls
