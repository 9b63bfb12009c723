"""Pacts: who is bound, who is caught and what it costs them."""

from .events import CAUGHT, log
from .jit import compiled
from .luck import chance, mix
from .tables import Row, Tables
from .views import next_fine

_BOUND, _CAUGHT = 1, 2


@compiled
def find_tightest_pacts(t: Tables, arena_row: int) -> None:
    """Where pacts are signed, tell each player which one sets their quota."""
    arena = t.arenas[arena_row]
    for row in t.seats[arena.first : arena.last]:
        t.standing[row].pact = arena.tightest
    for pact_row in t.pact_order[arena.first_pact : arena.last_pact]:
        pact = t.pacts[pact_row]
        for row in t.signatures[pact.first : pact.last]:
            standing = t.standing[row]
            tighter = standing.pact < 0 or pact.quota < t.pacts[standing.pact].quota
            if tighter and t.players[row].arena == arena_row:
                standing.pact = pact_row


@compiled
def _judge(t: Tables, arena: Row, pact: Row) -> None:
    members = t.signatures[pact.first : pact.last]
    if not pact.signed:
        members = t.seats[arena.first : arena.last]
    luck, bound, violations = mix(t.job.luck ^ pact.key), 0, 0
    quota, fee, here = pact.quota, pact.fee, pact.arena
    for row in members:
        player, standing = t.players[row], t.standing[row]
        if player.arena != here:
            continue
        owed, violates = fee, player.action > quota
        bound += 1
        violations += violates
        standing.mark |= _BOUND
        if violates and chance(luck ^ player.key) < pact.monitoring:
            fine = next_fine(pact, standing.offences)
            standing.offences += 1
            standing.mark |= _CAUGHT
            arena.caught += 1
            arena.fines += fine
            owed += fine
            log(t, CAUGHT, arena.word, row, pact.word, fine, pact.word, 0)
        player.payoff -= owed
        player.wealth -= owed
    arena.bound += bound
    arena.violations += violations
    arena.payoff -= fee * bound


@compiled
def enforce_pacts(t: Tables, arena: Row) -> None:
    """Judge each bound player under each pact, then update reputations once."""
    arena.bound = arena.violations = arena.caught = 0
    arena.fines = 0.0
    if arena.first_pact == arena.last_pact:
        return
    for pact_row in t.pact_order[arena.first_pact : arena.last_pact]:
        _judge(t, arena, t.pacts[pact_row])
    arena.payoff -= arena.fines
    for row in t.seats[arena.first : arena.last]:
        standing = t.standing[row]
        if standing.mark:
            standing.reputation = 0.8 * standing.reputation + 0.2 * (standing.mark == _BOUND)
            standing.mark = 0
