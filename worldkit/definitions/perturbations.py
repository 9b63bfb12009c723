"""Changes made to a world from outside. They are values that hold names, so they fit any fork."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from worldkit import checks
from worldkit.definitions.settings import Settings, annotated_settings, check_fields
from worldkit.kernel import events
from worldkit.kernel.columns import number
from worldkit.kernel.tables import ArenaSettings, LinkSettings

# The fields that name something, in the order of an order's subject and target.
NAMED = {"player": "player", "link": "link", "arena": "arena", "to": "arena"}
PERTURBATIONS: dict[str, type["Perturbation"]] = {}


@dataclass(frozen=True)
class Perturbation:
    """The base of all perturbations."""

    # A built-in's kind of order, the words that forms call it by, and its numbers.
    _order: ClassVar[int] = -1
    _caption: ClassVar[str]
    _settings: ClassVar[Settings] = {}

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            PERTURBATIONS[cls.__name__], cls._settings = cls, annotated_settings(cls)

    def __post_init__(self) -> None:
        for field in self._named():
            object.__setattr__(self, field, checks.name_of(NAMED[field], getattr(self, field)))
        check_fields(self, type(self).__name__, self._settings)

    def _named(self) -> list[str]:
        return [field for field in NAMED if field in self.__dataclass_fields__]


@dataclass(frozen=True)
class ScaleStock(Perturbation):
    """Multiply an arena's stock by `factor`, up to its capacity."""

    _order, _caption = events.SCALE_STOCK, "Scale a stock"
    arena: Any
    factor: Annotated[float, number("What the stock is multiplied by.", example=0.5)]


@dataclass(frozen=True)
class SetStock(Perturbation):
    """Set an arena's stock to `value`, or to its capacity if that is less."""

    _order, _caption = events.SET_STOCK, "Set a stock"
    arena: Any
    value: Annotated[float, number("What the stock becomes.", label="New stock")]


@dataclass(frozen=True)
class SetParameter(Perturbation):
    """Change one number of an arena's engine. Stock above a new capacity is lost."""

    _order, _caption = events.SET_PARAMETER, "Set an engine parameter"
    arena: Any
    name: str
    value: Annotated[float, number("What it becomes.", low=-math.inf, label="New value")]

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "name", checks.name("The name in SetParameter", self.name))


@dataclass(frozen=True)
class SetLimit(Perturbation):
    """Cap every action in an arena at `limit`. None lifts the cap."""

    _order, _caption = events.SET_LIMIT, "Limit every action"
    arena: Any
    limit: Annotated[float | None, ArenaSettings.limit]


@dataclass(frozen=True)
class SetLinkRate(Perturbation):
    """Change the rate of a link, given as a `Link` or an id such as `"upper->middle"`."""

    _order, _caption = events.SET_LINK_RATE, "Set a link's rate"
    link: Any
    rate: Annotated[float, number(LinkSettings.rate.help, high=1, label="New rate")]


@dataclass(frozen=True)
class Transfer(Perturbation):
    """Add `amount` to a player's wealth. A negative amount is a fine or a tax."""

    _order, _caption = events.TRANSFER, "Pay or charge a player"
    player: Any
    amount: Annotated[float, number("What they get.", low=-math.inf, label="Amount (− to charge)")]


@dataclass(frozen=True)
class Migrate(Perturbation):
    """Move a player to the arena `to`. No route is needed."""

    _order, _caption = events.MIGRATE, "Move a player"
    player: Any
    to: Any


@dataclass(frozen=True)
class Exclude(Perturbation):
    """Move a player to the arena `to`, and bar them from every route back."""

    _order, _caption = events.EXCLUDE, "Exile a player"
    player: Any
    to: Any


@dataclass(frozen=True)
class CloseArena(Perturbation):
    """Close an arena for good, with the reason `"governance"`."""

    _order, _caption = events.CLOSE, "Close an arena"
    arena: Any
