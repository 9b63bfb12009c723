"""`payoffs`: play every mix of some strategies, and average over seats and seeds."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import xarray as xr

from worldkit import limits
from worldkit._support import checks
from worldkit._support.checks import shorten
from worldkit.core import World
from worldkit.errors import InvalidTypeError, InvalidValueError, LimitError, RoundError
from worldkit.evolution.table import ROUNDING, arrangements, count_mixes, mixes_of
from worldkit.experiments.grid import read_seeds
from worldkit.kernel.columns import Array, Floats
from worldkit.mechanisms.functions import as_policy
from worldkit.runtime.batches.batch import Batch
from worldkit.runtime.batches.lineups import Lineups
from worldkit.runtime.rounds.running import progress_bar

Lineup = tuple[int, ...]
# Serving players in another order changes the last bits of a total.
_SAME = 1e-9
# With one seed, each line-up is searched for chance with other seeds, for about this long.
_SEARCH_SECONDS = 5e-4
_MOST_SEARCHED = 256
# Where seatings are drawn, one seed is allowed if so many of each mix all come out the same.
_SEATINGS_COMPARED = 6


def payoffs(
    world: World,
    strategies: Mapping[str, Any],
    rounds: int = 1,
    seeds: int | Iterable[int] = 1,
    stocks: int | Sequence[float] | Floats | None = None,
    *,
    progress: bool | None = None,
) -> xr.Dataset:
    """Find what each strategy earns a round, in every mix of a group.

    The group is the players of the world's one arena. Their own strategies do not matter, nobody
    imitates, and the world is left as it was. Payoffs are averaged over who sits where.

    Parameters
    ----------
    world : World
        One arena with as many players as play together, before its first round.
    strategies : dict
        By name, a strategy, a Python agent, or a dict of them by stage that has one for "main".
        A player abstains in the stages that are left out.
    rounds : int
        How long a group stays together. Rounds after its arena has closed pay nothing.
    seeds : int or iterable of int
        The seeds to average over. A number `n` means 0 to n − 1. One is refused for a game with
        chance in it.
    stocks : int or list of float, optional
        The starting stocks at which to play, or how many, evenly up to the capacity. By default
        every group starts from the arena's own stock.
    progress : bool, optional
        Whether to show a bar. By default one appears once the call has proved long.

    Returns
    -------
    xarray.Dataset
        `payoff` and its standard error `payoff_error`, by `mix` and `strategy`. They are NaN where
        the coordinate `players` says that nobody plays it. With `stocks` they are by `stock` too,
        and there is the `stock_change` a round, with its `stock_change_error`.

    Raises
    ------
    LimitError
        If there are too many mixes. Nothing has been played.
    RoundError
        If a round fails, or an agent plays its fallback, whose payoffs would not be the agent's.

    Examples
    --------
    >>> world = wk.World()
    >>> pair = world.add_arena(wk.Arena("pair", engines.public_goods(endowment=1, multiplier=1.5)))
    >>> _ = pair.add_players(strategies.constant(0), n=2)
    >>> kinds = {"give": strategies.constant(0), "keep": strategies.constant(1)}
    >>> wk.evolution.payoffs(world, kinds).payoff.values.tolist()
    [[nan, 1.0], [0.75, 1.75], [1.5, nan]]
    """
    if not isinstance(world, World):
        raise InvalidTypeError(f"payoffs() takes a world, but got {shorten(world)}.")
    by_stage = _read_strategies(strategies)
    rounds = checks.whole("payoffs()", "rounds", rounds, 1)
    lineups = Lineups(world, list(by_stage.values()), rounds)
    grid = _read_stocks(stocks, lineups.arena)
    _at_most("players", lineups.seats, limits.MAX_GROUP_SIZE)
    cases = count_mixes(lineups.seats, len(by_stage))
    _at_most("mixes", cases, limits.MAX_MIXES)
    _at_most("mixes times stocks", cases * len(grid), limits.MAX_MIXES_AT_STOCKS)
    mixes = mixes_of(lineups.seats, len(by_stage))
    sampler = _MixSampler(lineups, list(by_stage), read_seeds(seeds, cases * len(grid)).tolist())
    means = np.empty((len(grid), cases, len(by_stage) + 1))
    errors = np.empty_like(means)
    with progress_bar("payoffs", len(grid) * cases, progress, "mix") as report:
        for done, (row, mix) in enumerate(np.ndindex(len(grid), cases), 1):
            means[row, mix], errors[row, mix] = sampler.measure(mixes[mix], grid[row])
            if report:
                report(done)
    dims = ("stock", "mix", "strategy")
    game = xr.Dataset(
        {
            "payoff": (dims, means[..., :-1], {"long_name": "payoff a round"}),
            "payoff_error": (dims, errors[..., :-1], {"long_name": "standard error of payoff"}),
        },
        {"strategy": list(by_stage), "players": (dims[1:], mixes), "seats": lineups.seats},
    )
    if stocks is None:
        return game.squeeze("stock")
    return game.assign_coords(stock=grid).assign(
        stock_change=(dims[:2], means[..., -1], {"long_name": "change in stock a round"}),
        stock_change_error=(dims[:2], errors[..., -1], {"long_name": "standard error of change"}),
    )


def _at_most(what: str, number: int, limit: int) -> None:
    if number > limit:
        raise LimitError(f"payoffs() has {number:,} {what}, and the limit is {limit:,}.")


def _read_strategies(strategies: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(strategies, Mapping):
        raise InvalidTypeError(
            "strategies is a dict by name, such as {'C': giver(), 'D': keeper()}, but got "
            f"{shorten(strategies)}."
        )
    if len(strategies) < 2:
        raise InvalidValueError("payoffs() needs two or more strategies.")
    _at_most("strategies", len(strategies), limits.MAX_EVOLVING_STRATEGIES)
    by_stage = {}
    for name, given in strategies.items():
        if checks.name("A strategy's name", name) == "stock":
            raise InvalidValueError("'stock' names the stock. Give the strategy another name.")
        stages = given if isinstance(given, Mapping) else {"main": given}
        if "main" not in stages:
            raise InvalidValueError(f"The strategy {name!r} has nothing for the stage 'main'.")
        by_stage[name] = {stage: as_policy(policy) for stage, policy in stages.items()}
    return by_stage


def _read_stocks(stocks: Any, arena: Any) -> list[Any]:
    if stocks is None:
        return [None]
    if not 0 < arena.capacity < math.inf:
        raise InvalidValueError(f"Arena {arena.name!r} has no stock, so leave out `stocks`.")
    # Below this the arena closes, which no rate of change can stand for.
    least = arena.collapse_below or 0.0
    if not isinstance(checks.scalar(stocks), Iterable):
        number = checks.whole("payoffs()", "stocks", stocks, 2)
        _at_most("stocks", number, limits.MAX_MIXES_AT_STOCKS)
        return list(np.linspace(least, arena.capacity, number))
    grid = {checks.number("payoffs()", "a stock", stock, least, arena.capacity) for stock in stocks}
    if len(grid) < 2:
        raise InvalidValueError("stocks needs two or more values. For one, set the arena's stock.")
    return sorted(grid)


def _seatings(mix: list[int]) -> Iterator[Lineup]:
    """Every line-up of a mix."""
    if np.count_nonzero(mix) == 1:
        yield (int(np.argmax(mix)),) * sum(mix)
        return
    for first in np.flatnonzero(mix).tolist():
        rest = [players - (strategy == first) for strategy, players in enumerate(mix)]
        for lineup in _seatings(rest):
            yield (first, *lineup)


def _drawn_seating(mix: Array, seed: int) -> Lineup:
    in_order = np.repeat(np.arange(len(mix)), mix)
    return tuple(np.random.default_rng(seed).permutation(in_order).tolist())


class _MixSampler:
    """An outcome is a row of each strategy's mean payoff, and then the stock's change."""

    def __init__(self, lineups: Lineups, names: list[str], seeds: list[int]) -> None:
        self._lineups = lineups
        self._names = names
        self._seeds = seeds
        self._other_seeds = count(2**40)
        self._seatings = len(names) ** lineups.seats

    def measure(self, mix: Array, stock: float | None) -> tuple[Floats, Floats]:
        """The mean outcome, and its standard error."""
        seeds = self._seeds
        # With no fewer seeds than seatings, playing them all builds no more worlds than drawing.
        ways = arrangements(mix.tolist())
        if self._seatings <= limits.MAX_SEATINGS or ways <= max(len(seeds), _SEATINGS_COMPARED):
            played = (self._play(lineup, stock, seeds)[0] for lineup in _seatings(mix.tolist()))
            outcomes = sum(played, np.zeros(1)) / ways
        elif len(seeds) == 1:
            outcomes = self._in_any_seating(mix, stock)
        else:
            drawn = [self._play(_drawn_seating(mix, seed), stock, [seed])[0] for seed in seeds]
            outcomes = np.concatenate(drawn)
        # Measured from the first, so that a game with no chance has errors of exactly 0.
        offsets = outcomes - outcomes[0]
        spread = offsets.std(axis=0, ddof=min(len(seeds) - 1, 1))
        return outcomes[0] + offsets.mean(axis=0), spread / math.sqrt(len(seeds))

    def _in_any_seating(self, mix: Array, stock: float | None) -> Floats:
        """The outcome of a mix whose seats prove to be alike."""
        in_order = np.repeat(np.arange(len(mix)), mix)
        first, by_seat = self._play(tuple(in_order.tolist()), stock, self._seeds)
        are_alike = _agree(by_seat, first[0, in_order])
        for _ in range(_SEATINGS_COMPARED - 1):
            lineup = _drawn_seating(mix, next(self._other_seeds))
            outcome, by_seat = self._play(lineup, stock, self._seeds)
            are_alike &= _agree(by_seat, first[0, list(lineup)])
            are_alike &= stock is None or self._changes_agree(outcome[:, -1], first[0, -1])
        if not are_alike:
            raise InvalidValueError(
                f"It matters who sits where, and there are over {limits.MAX_SEATINGS:,} seatings, "
                "so each seed draws one. Pass more than one, such as seeds=200."
            )
        return first

    def _play(self, lineup: Lineup, stock: float | None, seeds: list[int]) -> tuple[Floats, Floats]:
        """By seed, the outcome and each seat's payoff."""
        batch = self._lineups.batch(lineup, stock)
        searched = self._seeds_to_search(batch) if len(self._seeds) == 1 else []
        try:
            by_seat, change = self._lineups.play(batch, [*seeds, *searched])
        except RoundError as error:
            error.add_note(f"The players were {shorten([self._names[s] for s in lineup])}.")
            raise
        is_steady = stock is None or self._changes_agree(change, change[0])
        if searched and not (is_steady and _agree(by_seat, by_seat[0])):
            raise InvalidValueError(
                "The game has chance in it: another seed gives another result. With one seed, the "
                "payoffs would rest on that seed's luck. Pass more, such as seeds=200."
            )
        plays = np.equal.outer(lineup, np.arange(len(self._names)))
        with np.errstate(invalid="ignore"):
            outcomes = np.column_stack([by_seat @ plays / plays.sum(axis=0), change])
        return outcomes[: len(seeds)], by_seat[: len(seeds)]

    def _changes_agree(self, changes: Floats, change: float) -> bool:
        return bool(abs(changes - change).max() <= ROUNDING * self._lineups.arena.capacity)

    def _seeds_to_search(self, batch: Batch) -> list[int]:
        """New ones for each line-up, so that a rare event has many tries at showing itself."""
        affordable = int(_SEARCH_SECONDS / batch.seconds) if batch.compiled else 0
        return [next(self._other_seeds) for _ in range(min(max(affordable, 4), _MOST_SEARCHED))]


def _agree(first: Floats, second: Floats) -> bool:
    return bool(abs(first - second).max() <= _SAME * abs(second).max())
