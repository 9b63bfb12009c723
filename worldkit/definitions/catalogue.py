"""What has been defined so far, by name, which is how scenarios refer to it."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

from worldkit import checks
from worldkit.definitions.functions import ROLES, Definition
from worldkit.definitions.state import STATES

Role: TypeAlias = Literal["strategy", "engine", "rule", "route_choice"]
# These names always mean the built-in. Users had taken some of the later ones, and keep them.
_RESERVED = {
    "best_reply", "compliant", "constant", "escapement", "geometric", "gordon_schaefer", "grim",
    "hill_climber", "investment", "logistic", "opportunist", "ostracism", "public_goods",
    "reciprocal", "replay", "schaefer", "share", "uniform",
}  # fmt: skip
_catalogue: dict[str, dict[str, Definition[Any]]] = {role: {} for role in ROLES.values()}


def enter(definition: Definition[Any]) -> None:
    known, name = _catalogue[definition.role], definition.name
    if name not in known or not known[name].built_in:
        known[name] = definition
    elif not definition.built_in and name not in _RESERVED:
        known[_in_full(known[name])], known[name] = known[name], definition


def _in_full(definition: Definition[Any]) -> str:
    return f"{definition.function.__module__.rpartition('.')[2]}.{definition.name}"


def listed_as(definition: Definition[Any]) -> str:
    """What the catalogue, and so a scenario, calls it."""
    displaced = definition.built_in and _in_full(definition) in _catalogue[definition.role]
    return _in_full(definition) if displaced else definition.name


def built_in(role: str, name: str) -> Definition[Any] | None:
    """The built-in of this name, which may be given in full, as in "engines.vote"."""
    each = (each for each in _catalogue[role].values() if each.built_in)
    return next((found for found in each if name in (found.name, _in_full(found))), None)


def catalogue(role: Role | Literal["state"]) -> Mapping[str, Any]:
    """What has been defined so far, by name: the built-in ones, then your own.

    Parameters
    ----------
    role : {"strategy", "engine", "rule", "route_choice", "state"}
        The last gives the classes of state, and the others each `Definition`.
    """
    checks.choice("catalogue", "role", role, [*_catalogue, "state"])
    return MappingProxyType(dict(STATES if role == "state" else _catalogue[role]))
