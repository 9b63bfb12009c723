"""One round of an arena as a game: who plays, what they may do, and what comes of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, product
from typing import NamedTuple, TypeAlias

import numpy as np

from worldkit import core as wk
from worldkit.kernel.columns import Floats
from worldkit.runtime.batches.solvable import ArenaToSolve, refusal
from worldkit.runtime.batches.trials import FixedDraws

# The discounted worth of going on from each of some stocks.
Future: TypeAlias = Callable[[Floats], Floats]

# An amount with no top is searched on a log scale, this far above its least.
NEAREST = 1e-6
FARTHEST = 1e9
_MOST_LISTED = 256
_POOL = 4096
_PROBES = 24
# A call of the kernel fills about so many numbers, which saves memory and lets Ctrl-C be heard.
_NUMBERS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Actions:
    """What one player may do. `marks` are amounts at which payoffs are known to jump.

    For an effort, `emptying` is about how much of it would take the whole stock.
    """

    low: float
    high: float
    step: float
    up_to_stock: bool
    marks: tuple[float, ...] = ()
    options: tuple[float, ...] = ()
    emptying: float = 0.0

    @property
    def endless(self) -> bool:
        return self.high == math.inf and not self.up_to_stock

    def top(self, stocks: Floats) -> Floats:
        most = np.minimum(stocks, self.high) if self.up_to_stock else self.high + 0 * stocks
        most = np.clip(most - self.low, 0, FARTHEST)
        return self.low + (np.floor(most / self.step + 1e-9) * self.step if self.step else most)

    def nearest(self, amounts: Floats, top: Floats) -> Floats:
        if self.step:
            amounts = self.low + np.round((amounts - self.low) / self.step) * self.step
        return np.minimum(np.maximum(amounts, self.low), top)

    def listed(self, stocks: Floats) -> Floats | None:
        """All the actions, if there are few."""
        if self.options:
            return np.array(self.options)
        count = round((self.top(stocks).max() - self.low) / self.step) + 1 if self.step else 0
        return self.low + self.step * np.arange(count) if 0 < count <= _MOST_LISTED else None

    def at(self, stocks: Floats, places: Floats) -> Floats:
        """The actions at `places` from 0 to 1 along the range. The two arrays broadcast."""
        if self.options:
            picks = np.minimum(places * len(self.options) + 0 * stocks, len(self.options) - 1)
            return np.take(self.options, picks.astype(int))
        top = self.top(stocks)
        if self.endless:
            return self.nearest(self.low + NEAREST * ((FARTHEST / NEAREST) ** places - 1), top)
        return self.nearest(self.low + (top - self.low) * places, top)

    def spread(self, stocks: Floats, count: int) -> Floats:
        """For each stock a rising row of actions: all of them, or about `count` and the marks."""
        column = stocks[:, None]
        listed = self.listed(stocks)
        if listed is not None:
            return np.minimum(listed, self.top(column))
        even = self.at(column, np.linspace(0, 1, 3 * count if self.endless else count))
        marks = np.array(self.marks)
        if self.endless and self.emptying:
            # A log scale alone has only a handful of efforts among those that matter most.
            marks = np.append(marks, np.linspace(0, self.emptying, count)[1:])
        marks = self.nearest(marks, self.top(column))
        return np.sort(np.hstack([even, marks])) if marks.size else even


class Aim(NamedTuple):
    """What is maximised: the players' payoffs times their `weights`, plus any `future`."""

    weights: Floats
    future: Future | None = None


class RoundGame:
    """`draws` are what the search averages over, and `finer_draws` what its check does."""

    def __init__(self, source: ArenaToSolve) -> None:
        arena = source.settings
        self.name = source.name
        self.players = source.players()
        self.n = len(self.players)
        self.in_order = bool(arena["in_order"]) and self.n > 1
        self.stock = float(arena["stock"])
        self.capacity = float(arena["capacity"])
        self.collapse_below = max(float(arena["collapse_below"]), 0.0)
        self.space = source.space
        self._limit = float(arena["limit"])
        self._quotas = source.quotas
        self._serves_by_lot = source.serves_by_lot
        self._known_to_differ = source.players_differ()
        self.trials = source.trials()
        self.draws = self.finer_draws = FixedDraws(self.trials.even_streams(2)[:1], np.ones(1))

    def refusal(self, reason: str) -> wk.SolveError:
        return refusal(self.name, reason)

    def check_state(self) -> None:
        for name in self.trials.changed_state():
            raise self.refusal(f"its engine changes the state {name}")

    def explore(self, stocks: Floats, draws: int) -> None:
        """Find the range of actions, whether chance has a part, and whether players are alike."""
        self.actions = self._find_actions(stocks[-1])
        rng = np.random.default_rng(0)
        at = rng.choice(stocks[len(stocks) // 4 :], 8 * _PROBES)
        # Large actions and small, since a crowd's large ones may all be ruled out.
        places = rng.random((len(at), self.n)) / rng.choice([1, 2, self.n], (len(at), 1))
        profiles = self.actions.at(at[:, None], places)
        payoffs, _ = self.trials.play(at, profiles, self.draws)
        self.check_state()
        playable = np.flatnonzero(np.isfinite(payoffs).all(axis=1))[:_PROBES]
        if not len(playable):
            error = self.trials.failure(at[0], profiles[0], self.draws)
            raise self.refusal(f"every round that was tried failed. {error}") from error
        #: The size of an ordinary payoff, against which rounding is judged.
        self.scale = float(np.quantile(abs(payoffs[playable]), 0.25))
        at = at[playable]
        profiles = profiles[playable]
        streams = self.draws.streams
        if self.trials.drew or self._serves_by_lot:
            streams = self.trials.even_streams(_POOL if self.n <= 64 else _POOL // 16)
        outcomes = self._outcomes(at, profiles, streams)
        self.alike = self._are_alike(at, profiles, streams, outcomes)
        if len(streams) > 1:
            self.draws = _representatives(streams, outcomes, draws)
            self.finer_draws = _representatives(streams, outcomes, 3 * draws + 1)

    def _find_actions(self, stock: float) -> Actions:
        space = self.space
        if space.kind == "choice":
            numbers = sorted(map(float, space.options.values()))
            return Actions(numbers[0], numbers[-1], 0.0, False, options=tuple(numbers))
        capped = space.at(limit=self._limit)
        step = space.step or 0.0
        actions = Actions(capped.low, capped.high, step, space.up_to_stock, tuple(self._quotas))
        if not self.capacity or space.high < math.inf or space.up_to_stock:
            return actions
        # The stock bounds an ask. It says nothing of an effort, which is in other units.
        # At some one stock, a unit of effort may happen to catch one unit, so two are tried.
        for at in (stock, stock / math.sqrt(2)):
            ask = max(actions.low, step or min(at / self.n, capped.high) / 16)
            taken = self.trials.harvest(at, np.full(self.n, ask), self.draws)
            if taken > 0 and not math.isclose(taken, min(ask * self.n, at)):
                return replace(actions, emptying=ask * self.n * at / taken)
        return replace(actions, up_to_stock=True)

    def _outcomes(self, stocks: Floats, profiles: Floats, streams: Floats) -> Floats:
        """By stream and trial, everybody's payoff and then the stock that is left."""
        outcomes = np.empty((len(streams), len(stocks), self.n + 1))
        for place, stream in enumerate(streams[:, None]):
            outcomes[place] = np.hstack(
                self.trials.play(stocks, profiles, FixedDraws(stream, np.ones(1)))
            )
        return outcomes

    def _are_alike(self, stocks: Floats, profiles: Floats, streams: Floats, before: Floats) -> bool:
        """Whether swapping actions only swaps payoffs. These two swaps make up all the others."""
        if self.in_order or self._known_to_differ:
            return False
        seats = np.arange(self.n)
        before = before[::7]
        for order in (np.roll(seats, 1), np.r_[seats[:2][::-1], seats[2:]]):
            after = self._outcomes(stocks, profiles[:, order], streams[::7])
            gaps = after - before[..., np.r_[order, self.n]]
            by_chance = 5 * gaps.std(axis=0) / math.sqrt(len(gaps))
            by_rounding = 1e-9 * (abs(before).mean(axis=0) + self.scale)
            if (np.isnan(after) != np.isnan(before)).all(axis=0).any():
                return False
            if (abs(gaps.mean(axis=0)) > by_chance + by_rounding).any():
                return False
        return True

    def mixtures(self, stocks: Floats, count: int, seed: int = 0) -> Floats:
        """For each stock, every profile of actions if there are at most `count`, or else some."""
        listed = self.actions.listed(stocks)
        if listed is not None and self.n <= 64:
            size = len(listed)
            if self.alike and math.comb(size + self.n - 1, self.n) <= count:
                every = list(combinations_with_replacement(listed[::-1], self.n))
                return np.minimum(every, self.actions.top(stocks)[:, None, None])
            if size**self.n <= count:
                every = list(product(listed, repeat=self.n))
                return np.minimum(every, self.actions.top(stocks)[:, None, None])
        rng = np.random.default_rng(seed)
        count = min(count, _NUMBERS_AT_ONCE * 8 // (len(stocks) * self.n) + 1)
        # Most are of two camps, one of them often at an end of the range.
        camps = np.clip(rng.uniform(-0.3, 1.1, (2, count, 1)), 0, 1)
        in_first = np.arange(self.n) <= rng.integers(self.n, size=(count, 1))
        places = np.where(in_first, camps[0], camps[1])
        if not self.alike:
            places = rng.permuted(places, axis=1)
        places[::4] = rng.random(places[::4].shape)
        return self.actions.at(stocks[:, None, None], places)

    def worth(self, stocks: Floats, profiles: Floats, aim: Aim, draws: FixedDraws) -> Floats:
        """What an aim gets from profiles by stock, candidate and player. If ruled out, −∞."""
        shape = profiles.shape[:2]
        stocks = np.repeat(stocks, shape[1])
        profiles = profiles.reshape(-1, self.n)
        worth = np.empty(len(stocks))
        size = _NUMBERS_AT_ONCE // (self.n * len(draws.weights)) + 1
        for first in range(0, len(stocks), size):
            part = slice(first, first + size)
            payoffs, after = self.trials.play(stocks[part], profiles[part], draws)
            worth[part] = payoffs @ aim.weights
            if aim.future:
                worth[part] += aim.future(after) @ draws.weights
        return np.fmax(worth, -math.inf).reshape(shape)


def _representatives(streams: Floats, outcomes: Floats, count: int) -> FixedDraws:
    """A few streams whose weighted outcomes are spread like those of all, and have their mean."""
    features = outcomes.reshape(len(streams), -1)
    # A stream under which a trial fails has to count too, since it rules that trial out.
    features = np.where(np.isnan(features).any(axis=0), np.isnan(features), features)
    spread = features.std(axis=0)
    varies = spread > 1e-12 * abs(features).max(axis=0)
    features = (features - features.mean(axis=0))[:, varies] / spread[varies]
    directions, sizes, _ = np.linalg.svd(features, full_matrices=False)
    leading = directions[:, :8][:, sizes[:8] > 1e-6 * sizes[:1]]
    score = leading[:, 0] if leading.size else np.arange(len(streams), dtype=float)
    order = np.argsort(score, kind="stable")
    # Groups are cut by size as well as by rank, so that a rare disaster has one to itself.
    place = 0.75 * np.linspace(0, 1, len(order)) + 0.25 * (score[order] - score.min()) / np.ptp(
        score
    )
    cuts = np.flatnonzero(np.diff(np.minimum(place * count, count - 1).astype(int))) + 1
    groups = np.split(order, cuts)
    chosen = [group[len(group) // 2] for group in groups]
    weights = np.array([len(group) for group in groups]) / len(streams)
    moments = np.vstack([np.ones(len(chosen)), leading[chosen].T * math.sqrt(len(streams))])
    missing = np.eye(len(moments))[0] - moments @ weights
    tilted = weights + weights * np.linalg.lstsq(moments * weights, missing)[0]
    weights = tilted if tilted.min() > 0 else weights
    return FixedDraws(streams[chosen], weights / weights.sum())
