"""Refuse a table whose stocks or payoffs show that it was played in another game."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from worldkit.kernel.columns import Array, Floats
from worldkit.model.retracing.decisions import Decisions

_MOST_DECIMALS = 6
_OF_A_CLASS = (
    "Pass the world that was hosted, with its seed, and `room.decisions` with all its columns. "
    "What the teacher changed is in the column `changes`."
)
_OF_A_TABLE = (
    "Check the engine and its parameters, and schedule any change that was made during play. If "
    "the column is not the player's gain in the whole round, leave it out with "
    "columns={'payoff': None}."
)


class Retraced(NamedTuple):
    """For each entry, what the world gave in its round, or NaN if that was not reached.

    `gains` are changes of wealth, and so have what rules paid outside the `payoffs`.
    """

    stocks: Floats
    gains: Floats
    payoffs: Floats


def verify(
    decisions: Decisions, retraced: Retraced, with_other_luck: Callable[[], Retraced]
) -> None:
    """A class had the world's own luck. Any other table's stock and luck may have been its own."""
    stocks = decisions.entries["stock"].to_numpy()
    payoffs = decisions.entries["payoff"].to_numpy()
    leeway = 0.0 if decisions.from_class else _last_digit(payoffs)
    wrong_stock = _differ(stocks, retraced.stocks, 0.0) & decisions.from_class
    wrong_payoff = _differ(payoffs, retraced.gains, leeway)
    wrong_payoff &= _differ(payoffs, retraced.payoffs, leeway)
    wrong = np.flatnonzero(wrong_stock | wrong_payoff)
    if not len(wrong):
        return
    if not decisions.from_class and _differ(retraced.gains, with_other_luck().gains, 0.0).any():
        return
    rounds = decisions.entries["round"].to_numpy()
    entry = wrong[rounds[wrong].argmin()]
    name, recorded, found = "payoff", payoffs, retraced.gains
    if wrong_stock[entry]:
        name, recorded, found = "stock", stocks, retraced.stocks
    raise decisions.refuse(
        entry,
        f"The {name} is {recorded[entry]:.7g} in round {rounds[entry]}, but with the same "
        f"decisions the world gives {found[entry]:.7g}. So it is not the game that was played. "
        f"{_OF_A_CLASS if decisions.from_class else _OF_A_TABLE}",
    )


def _differ(recorded: Floats, found: Floats, leeway: float) -> Array:
    slack = 10.0**-_MOST_DECIMALS * (1 + np.abs(found))
    return np.asarray(np.abs(recorded - found) > leeway + slack)


def _last_digit(column: Floats) -> float:
    """By how much a laboratory's rounding may have moved these numbers."""
    for decimals in range(_MOST_DECIMALS):
        if np.allclose(column, column.round(decimals), rtol=1e-12, atol=0, equal_nan=True):
            return 10.0**-decimals
    return 0.0
