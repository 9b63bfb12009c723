"""Leave players' `payoff` and `others_mean` unwritten in a round after which nobody can read them.

That spares a simple world a tenth of its time. It is safe only because so little qualifies: no
orders, pacts, imitation or stages, no record of players, and no strategy that looks at `me`. An
arena's last turn, and the last round of every call of the kernel, are written in full.
"""

from worldkit.kernel.columns import Row, Tables
from worldkit.kernel.compiler.jit import compiled
from worldkit.kernel.compiler.pointers import rows_from
from worldkit.kernel.steps.turn import others_means
from worldkit.kernel.tables import BETTER_PAID


@compiled
def can_omit(t: Tables) -> bool:
    if t.job.institutions or t.job.records_players:
        return False
    for function in t.functions:
        if function.played and not function.ignores_me:
            return False
    for route in t.routes:  # noqa: SIM110
        if route.function or route.when == BETTER_PAID:
            return False
    return True


@compiled
def write_omitted(t: Tables, arena: Row, start: int) -> None:
    """For an arena whose turn has just been settled, and has proved to be its last."""
    n = arena.last - arena.first
    others_means(rows_from(t.actions, start, n), t.others)
    for place in range(n):
        player = t.players[t.seats[arena.first + place]]
        player.payoff = t.payoffs[start + place]
        player.others_mean = t.others[place]
