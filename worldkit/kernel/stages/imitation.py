"""Learning: players copy the strategies of those who were paid better."""

import math

from worldkit.kernel.columns import Row, Tables
from worldkit.kernel.jit import compiled
from worldkit.kernel.pointers import memory_of
from worldkit.kernel.random import IMITATING, STEP, chance, mix
from worldkit.kernel.tables import MEMORY


@compiled
def imitate(t: Tables, arena: Row) -> None:
    learners, chosen, n = t.spare_seats, t.queue, 0
    for row in t.seats[arena.first : arena.last]:
        learners[n] = row
        n += t.strategies[t.players[row].strategy].imitable
    if n < 2:
        return
    stream = mix(t.job.stream ^ IMITATING)
    # Everybody chooses before anybody changes.
    for place in range(n):
        player = t.players[learners[place]]
        chosen[place], key = player.strategy, stream ^ player.key
        if chance(key) < arena.imitation:
            other = int(chance(key + STEP) * (n - 1))
            model = t.players[learners[other + (other >= place)]]
            odds = math.exp(-arena.selection * (model.payoff - player.payoff))
            if chance(key + STEP + STEP) < 1.0 / (1.0 + odds):
                chosen[place] = model.strategy
    for place in range(n):
        player = t.players[learners[place]]
        if t.strategies[chosen[place]].function != t.strategies[player.strategy].function:
            # One strategy's notes mean nothing to another.
            for cell in range(MEMORY):
                memory_of(t.player_details[learners[place]])[cell] = 0.0
        player.strategy = chosen[place]
