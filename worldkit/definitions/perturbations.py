"""Changes made to a world from outside. They are values that hold names, so they fit any fork."""

from dataclasses import dataclass, fields
from reprlib import repr as shorten
from typing import Any
from uuid import UUID

from worldkit import checks
from worldkit.errors import InvalidTypeError


def name_of(kind: str, thing: Any) -> Any:
    """The name of a handle, or of its state in a snapshot. UUIDs and entities stay as they are."""
    thing = checks.scalar(thing)
    if isinstance(thing, str):
        return str(thing)
    if isinstance(thing, UUID) or hasattr(thing, "generation"):
        return thing
    if getattr(thing, "_kind", None) != kind:
        article = "an" if kind == "arena" else "a"
        raise InvalidTypeError(f"Expected {article} {kind} or its name, not {shorten(thing)}.")
    return thing.id if kind in ("link", "route") else thing.name


NAMED = {"arena": "arena", "to": "arena", "player": "player", "link": "link"}


@dataclass(frozen=True)
class Perturbation:
    """The base of all perturbations."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            kind = NAMED.get(field.name)
            value = name_of(kind, value) if kind else self._check(field.name, value)
            object.__setattr__(self, field.name, value)

    def _check(self, field: str, value: object) -> object:
        return checks.number(type(self).__name__, field, value, 0)


@dataclass(frozen=True)
class SetStock(Perturbation):
    """Set an arena's stock to `value`, or to its capacity if that is less."""

    arena: Any
    value: float


@dataclass(frozen=True)
class ScaleStock(Perturbation):
    """Multiply an arena's stock by `factor`, up to its capacity."""

    arena: Any
    factor: float


@dataclass(frozen=True)
class SetParameter(Perturbation):
    """Change one number of an arena's engine. Stock above a new capacity is lost."""

    arena: Any
    name: str
    value: float

    def _check(self, field: str, value: object) -> object:
        if field == "name":
            return checks.name("The name in SetParameter", value)
        return checks.number("SetParameter", field, value)


@dataclass(frozen=True)
class SetLimit(Perturbation):
    """Cap every action in an arena at `limit`. None lifts the cap."""

    arena: Any
    limit: float | None

    def _check(self, field: str, value: object) -> object:
        return None if value is None else super()._check(field, value)


@dataclass(frozen=True)
class SetLinkRate(Perturbation):
    """Change the rate of a link, given as a `Link` or an id such as `"upper->middle"`."""

    link: Any
    rate: float

    def _check(self, field: str, value: object) -> object:
        return checks.number("SetLinkRate", field, value, 0, 1)


@dataclass(frozen=True)
class Transfer(Perturbation):
    """Add `amount` to a player's wealth. A negative amount is a fine or a tax."""

    player: Any
    amount: float

    def _check(self, field: str, value: object) -> object:
        return checks.number("Transfer", field, value)


@dataclass(frozen=True)
class Migrate(Perturbation):
    """Move a player to the arena `to`. No route is needed."""

    player: Any
    to: Any


@dataclass(frozen=True)
class Exclude(Perturbation):
    """Move a player to the arena `to`, and bar them from every route back."""

    player: Any
    to: Any


@dataclass(frozen=True)
class CloseArena(Perturbation):
    """Close an arena for good, with the reason `"governance"`."""

    arena: Any
