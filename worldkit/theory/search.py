"""The best actions and the equilibria of one round, at many stocks at once.

A profile is an action for each player. Payoffs may have corners, jumps and holes, so a search scans
the whole range and then closes in, and never follows a slope.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np
from scipy.optimize.elementwise import find_root

from worldkit.kernel.columns import Array, Floats
from worldkit.runtime.batches.trials import FixedDraws
from worldkit.theory.game import Aim, RoundGame

# Two sums that differ by this share are equal but for rounding.
ROUNDING = 4e-15
_CLOSER = np.array([[-2], [-1], [1], [2]]) / 3
_BESIDE = np.array([0, 1, 3, 4])


class Deviation(NamedTuple):
    """Those in `seats` all take one action, and any `giver` gives up what they add."""

    seats: slice
    giver: int | None = None


EVERYBODY = Deviation(slice(None))


def alone(seat: int) -> Deviation:
    return Deviation(slice(seat, seat + 1))


def _first_best(worth: Floats) -> Array:
    """Of actions that are equally good, the least is taken."""
    most = worth.max(axis=1, keepdims=True)
    first: Array = (worth >= most - ROUNDING * abs(most)).argmax(axis=1)
    return first


def _pick(values: Floats, columns: Array) -> Floats:
    return values[np.arange(len(values)), columns]


@dataclass(frozen=True)
class Search:
    """It scans so many `points`, and closes in `depth` times on each of the highest `peaks`."""

    game: RoundGame
    draws: FixedDraws
    points: int
    peaks: int
    depth: int

    def worth(self, stocks: Floats, profiles: Floats, aim: Aim) -> Floats:
        return self.game.worth(stocks, profiles[:, None], aim, self.draws)[:, 0]

    def best(
        self,
        stocks: Floats,
        profiles: Floats,
        move: Deviation,
        aim: Aim,
        followers: Sequence[Aim] = (),
    ) -> tuple[Floats, Floats]:
        """The profiles after the best such move, and their worth. The last seats may follow."""
        game = self.game
        rows = np.arange(len(stocks))

        def moved(rows: Array, amounts: Floats) -> Floats:
            tried = np.repeat(profiles[rows, None], amounts.shape[1], axis=1)
            if move.giver is not None:
                left = tried[..., move.giver] + tried[..., move.seats.start] - amounts
                top = game.actions.top(stocks[rows, None])
                tried[..., move.giver] = game.actions.nearest(left, top)
            tried[..., move.seats] = amounts[..., None]
            if not followers:
                return tried
            at = np.repeat(stocks[rows], amounts.shape[1])
            return self.in_order(at, tried.reshape(-1, game.n), followers).reshape(tried.shape)

        def worth_of(rows: Array, amounts: Floats) -> Floats:
            return game.worth(stocks[rows], moved(rows, amounts), aim, self.draws)

        amounts = game.actions.spread(stocks, self.points)
        worth = worth_of(rows, amounts)
        if game.actions.listed(stocks) is None:
            amounts, worth = self._close_in(stocks, amounts, worth, worth_of)
        chosen = _first_best(worth)
        return moved(rows, _pick(amounts, chosen)[:, None])[:, 0], _pick(worth, chosen)

    def _close_in(
        self, stocks: Floats, scan: Floats, worth: Floats, worth_of: Callable[..., Floats]
    ) -> tuple[Floats, Floats]:
        """The top of each of a scan's highest peaks, and its worth."""
        actions = self.game.actions
        peaks = _first_best(worth)[:, None]
        if self.peaks > 1:
            padded = np.pad(worth, ((0, 0), (1, 1)), constant_values=-math.inf)
            heights = np.where(
                (worth > padded[:, :-2]) & (worth >= padded[:, 2:]), worth, -math.inf
            )
            np.put_along_axis(heights, peaks, -math.inf, axis=1)
            highest = np.argsort(-heights, kind="stable")[:, : self.peaks - 1]
            peaks = np.sort(np.hstack([peaks, highest]))
        rows = np.repeat(np.arange(len(stocks)), self.peaks)
        columns = peaks.ravel()
        best = scan[rows, columns]
        height = worth[rows, columns]
        gaps = np.diff(scan, prepend=scan[:, :1], append=scan[:, -1:])
        gap = np.maximum(gaps[rows, columns], gaps[rows, columns + 1])
        top = actions.top(stocks[rows])
        # These are by candidate and then by peak, since NumPy is slow along a short last axis.
        near = np.empty((5, len(rows)))
        heights = np.empty_like(near)
        for level in range(self.depth):
            tried = actions.nearest(best + gap / 3**level * _CLOSER, top)
            near[_BESIDE] = tried
            near[2] = best
            heights[_BESIDE] = worth_of(rows, tried.T).T
            heights[2] = height
            chosen = _first_best(heights.T)
            best = _pick(near.T, chosen)
            height = _pick(heights.T, chosen)
        if not actions.step:
            # Rounding hides half the digits of a smooth peak's place, and a parabola finds them.
            reach = np.minimum(gap / 64, np.minimum(best - actions.low, top - best) / 64)
            left, right = worth_of(rows, np.transpose([best - reach, best + reach])).T
            bend = 2 * height - left - right
            shift = (right - left) / (2 * bend)
            vertex = best + reach * np.where(abs(shift) < 1 / 8, shift, 0)
            there = worth_of(rows, vertex[:, None])[:, 0]
            is_smooth = np.isfinite(bend) & (there >= height - 1e-3 * bend)
            best = np.where(is_smooth, vertex, best)
            height = np.where(is_smooth, there, height)
        return best.reshape(len(stocks), -1), height.reshape(len(stocks), -1)

    def improve(
        self,
        stocks: Floats,
        profiles: Floats,
        moves: Sequence[tuple[Deviation, Aim]],
        sweeps: int = 1,
    ) -> Floats:
        """Make each move in turn where it gains for its aim, until none does."""
        profiles = profiles.copy()
        rows = np.arange(len(stocks))
        for _ in range(sweeps):
            changed = np.zeros(len(rows), bool)
            for move, aim in moves:
                before = self.worth(stocks[rows], profiles[rows], aim)
                found, after = self.best(stocks[rows], profiles[rows], move, aim)
                gains = after - before > 16 * ROUNDING * abs(after)
                profiles[rows[gains]] = found[gains]
                changed |= gains
            rows = rows[changed]
            if not len(rows):
                break
        return profiles

    def best_mixture(self, stocks: Floats, profiles: Floats, aim: Aim, count: int) -> Floats:
        """The best of these profiles and of many others, which no move may lead to."""
        mixtures = self.game.mixtures(stocks, count, seed=self.points)
        tried = np.concatenate([profiles[:, None], mixtures], axis=1)
        return _pick(tried, _first_best(self.game.worth(stocks, tried, aim, self.draws)))

    def in_order(self, stocks: Floats, profiles: Floats, aims: Sequence[Aim]) -> Floats:
        """What the last seats do in turn, each foreseeing the rest. There is an aim for each."""
        seat = self.game.n - len(aims)
        return self.best(stocks, profiles, alone(seat), aims[0], aims[1:])[0]

    def equal_equilibria(
        self, stocks: Floats, aim: Aim, playable: Floats, count: int
    ) -> tuple[Array, Floats, Floats]:
        """Actions that may be the best reply to themselves: their rows, amounts and shortfalls.

        `aim` is the first seat's, and `playable` has an action for each stock that all can take.
        """
        actions = self.game.actions
        known: dict[tuple[int, float], list[float]] = {}

        def reply(amounts: Floats, rows: Array) -> Floats:
            """Each reply costs a whole search, and the ends of a bracket are asked for twice."""
            amounts = actions.nearest(amounts, actions.top(stocks[rows]))
            cases = list(zip(rows.tolist(), amounts.tolist(), strict=True))
            is_new = np.array([case not in known for case in cases])
            if is_new.any():
                found = np.transpose(new_reply(amounts[is_new], rows[is_new])).tolist()
                known.update(zip(compress(cases, is_new), found, strict=True))
            return np.transpose([known[case] for case in cases])

        def new_reply(amounts: Floats, rows: Array) -> tuple[Floats, Floats]:
            """How much more the first seat would do, and what they would gain by it."""
            profiles = np.repeat(amounts[:, None], self.game.n, axis=1)
            found, best = self.best(stocks[rows], profiles, alone(0), aim)
            own = self.worth(stocks[rows], profiles, aim)
            gain = np.where(np.isfinite(own), np.maximum(best - own, 0), math.inf)
            more = np.where(gain <= ROUNDING * abs(best), 0, found[:, 0] - amounts)
            # Where the others leave no action open, look towards what is playable.
            return np.where(np.isfinite(best), more, playable[rows] - amounts), gain

        scan = actions.spread(stocks, count)
        is_listed = actions.listed(stocks) is not None
        if not is_listed:
            scan = np.sort(np.hstack([scan, playable[:, None]]))
        rows = np.repeat(np.arange(len(stocks)), scan.shape[1])
        amounts = scan.ravel()
        more, gains = reply(amounts, rows)
        crossings = np.flatnonzero((more[:-1] * more[1:] < 0) & (rows[:-1] == rows[1:]))
        if is_listed or not len(crossings):
            return rows, amounts, gains
        # The widths are scaled to 1, so that one tolerance serves small stocks and large.
        lows = amounts[crossings]
        widths = amounts[crossings + 1] - lows
        precision = 3.0**-self.depth / 8
        roots = find_root(
            lambda at, low, width, row: reply(low + at * width, row.astype(int))[0] / width,
            (0.0, 1.0),
            args=(lows, widths, rows[crossings]),
            tolerances={"xatol": precision, "fatol": precision},
        )
        # At a jump, only one side may be playable.
        at = np.tile(rows[crossings], 2)
        ends = actions.nearest(np.ravel(lows + widths * roots.bracket), actions.top(stocks[at]))
        # What the scan found beside a root is near an equilibrium, but is none.
        gains = np.where(more == 0, gains, np.maximum(gains, 1e-6 * self.game.scale))
        return np.r_[rows, at], np.r_[amounts, ends], np.r_[gains, reply(ends, at)[1]]

    def finer(self) -> "Search":
        """Another search, with other points and other draws, by which to check this one."""
        points = 3 * self.points + 2
        return replace(self, draws=self.game.finer_draws, points=points, peaks=self.peaks + 1)


def joint_moves(game: RoundGame, all_alike: bool) -> Iterator[Deviation]:
    """The ways in which a planner could change a profile. Among equals, one stands for all."""
    yield EVERYBODY
    if game.n == 1:
        return
    seats = range(min(game.n, 2) if all_alike else game.n)
    yield from map(alone, seats[:1] if all_alike else seats)
    if not game.actions.options:
        for seat, giver in combinations(seats, 2):
            yield Deviation(slice(seat, seat + 1), giver)
