"""The state of a commons as components, read from and written to the world's own tables.

Every player has `Wealth`, `Reputation`, `Harvest` and `Residence`, and every arena has `Stock` and
`Capacity`. They cannot be removed, or given to other entities. Of several writes the last wins.
"""

from dataclasses import dataclass

from worldkit.ecs import EntityId, component
from worldkit.ecs.layout import MARK

__all__ = ["Capacity", "Harvest", "Reputation", "Residence", "Stock", "Wealth"]


@component(columnar=True)
@dataclass
class Wealth:
    """A player's wealth.

    Parameters
    ----------
    amount : float
        In the units of payoffs.
    """

    amount: float


@component(columnar=True)
@dataclass
class Reputation:
    """A player's reputation. What is written is clipped to the range from 0 to 1.

    Parameters
    ----------
    score : float
        From 0 to 1.
    """

    score: float


@component(columnar=True)
@dataclass
class Stock:
    """An arena's stock. What is written is clipped to the range from 0 to its capacity.

    The change is entered in the arena's books as `perturbed`.

    Parameters
    ----------
    amount : float
        From 0 to the arena's capacity.
    """

    amount: float


@component(columnar=True)
@dataclass(frozen=True)
class Harvest:
    """What a player harvested in their latest turn. Read-only.

    Parameters
    ----------
    amount : float
        What was taken in the last turn.
    """

    amount: float


@component(columnar=True)
@dataclass(frozen=True)
class Capacity:
    """An arena's capacity. Read-only: spawn a `SetParameter` to change it.

    Parameters
    ----------
    amount : float
        The most stock that the arena holds.
    """

    amount: float


@component
@dataclass(frozen=True)
class Residence:
    """The entity of the arena that a player is in. Read-only: spawn a `Migrate` to change it.

    As a column, `arena` holds the `index` of each of those entities.

    Parameters
    ----------
    arena : EntityId
        The arena that the player is in.
    """

    arena: EntityId


# An id is no number, so this one column is declared by hand.
setattr(Residence, MARK, {"arena": int})
