"""Learning: players copy the strategies of those who were paid better."""

import math

from .jit import compiled
from .luck import IMITATING, STEP, chance, mix
from .pointers import memory_of
from .tables import MEMORY, Row, Tables


@compiled
def imitate(t: Tables, arena: Row) -> None:
    learners, chosen, n = t.spare_seats, t.queue, 0
    for row in t.seats[arena.first : arena.last]:
        learners[n] = row
        n += t.strategies[t.players[row].strategy].imitable
    if n < 2:
        return
    luck = mix(t.job.luck ^ IMITATING)
    # Everybody chooses before anybody changes.
    for place in range(n):
        player = t.players[learners[place]]
        chosen[place], key = player.strategy, luck ^ player.key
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
                memory_of(t.dossiers[learners[place]])[cell] = 0.0
        player.strategy = chosen[place]
