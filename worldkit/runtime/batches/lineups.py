"""Play a world's one arena with one line-up of strategies in its seats after another."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, NoReturn

import numpy as np

from worldkit import rules
from worldkit.errors import InvalidValueError, RoundError
from worldkit.kernel.columns import Floats
from worldkit.mechanisms.functions import Strategy, copy_agent
from worldkit.results.recorder import Recorder
from worldkit.runtime.batches.batch import Batch
from worldkit.runtime.batches.seed_runner import Outgrown

_VARIABLES = ("player_payoff", "arena_stock", "arena_players")


class Lineups:
    """Works on a fork. Each of the `strategies` is a dict by stage, with one for "main"."""

    def __init__(self, world: Any, strategies: Sequence[Mapping[str, Any]], rounds: int) -> None:
        if world._store.round:
            _refuse("it has played rounds, which its players would remember. Build it afresh")
        self._world: Any = deepcopy(world)
        self._strategies = strategies
        self._rounds = rounds
        if len(self._world.arenas) != 1:
            _refuse(f"it has {len(self._world.arenas)} arenas. Build one with a single group")
        (self.arena,) = self._world.arenas.values()
        self._players = list(self.arena.players.values())
        self.seats = len(self._players)
        if not self.seats:
            _refuse("it has no players. Add as many as play together, with any strategy")
        self._hold_strategies_still()
        store = self._world._store
        store.record = "players"
        store.recorder = Recorder()
        self._seated = [-1] * self.seats
        # Each is tried now, so that a faulty one is refused before any work.
        for strategy in range(len(strategies)):
            self._seat(0, strategy)

    def _hold_strategies_still(self) -> None:
        """Imitation is what the mathematics stands in for, so it is left out of the game."""
        world = self._world
        self.arena.update(imitate="fermi", imitation=0)
        for place, rule in reversed(list(enumerate(world.rules))):
            if rule.definition in (rules.imitation, rules.rematch):
                world.remove_rule(place)
        engines = [self.arena.engine, *(stage.engine for stage in self.arena.stages.values())]
        for giver in (*world.rules, *engines):
            if giver.definition._gives_orders and giver.definition._mentions("adopt"):
                _refuse(f"{giver.name} has players adopt strategies. Leave that out")

    def _seat(self, place: int, strategy: int) -> None:
        memo: dict[int, Any] = {}
        policies = dict.fromkeys(self.arena.stages)
        for stage, policy in self._strategies[strategy].items():
            is_shared = isinstance(policy, Strategy)
            policies[stage] = policy if is_shared else copy_agent(policy, self._world, memo)
        self._players[place].update(strategy=policies.pop("main"), stages=policies)
        self._seated[place] = strategy

    def batch(self, lineup: Sequence[int], stock: float | None) -> Batch:
        """The world with these strategies in its seats, and any starting stock."""
        for place, strategy in enumerate(lineup):
            if self._seated[place] != strategy:
                self._seat(place, strategy)
        if stock is not None:
            self.arena.set_stock(stock)
        return Batch(self._world, self._rounds, _VARIABLES, every=self._rounds)

    def play(self, batch: Batch, seeds: Sequence[int]) -> tuple[Floats, Floats]:
        """By seed, each seat's payoff a round, and the stock's change a round."""
        out = batch.empty(len(seeds))
        try:
            fallbacks = batch.run(seeds, out)
        except Outgrown:
            _refuse("players are born or retire in it. Leave that out")
        if (out["arena_players"] != self.seats).any():
            _refuse("players come or go in it. Leave that out")
        if fallbacks:
            raise RoundError(f"payoffs() needs each agent to decide for itself. {fallbacks[0]}")
        change = np.diff(out["arena_stock"][:, :, 0])[:, 0]
        return out["player_payoff"][:, -1] / self._rounds, change / self._rounds


def _refuse(reason: str) -> NoReturn:
    raise InvalidValueError(f"payoffs() cannot use this world, because {reason}.") from None
