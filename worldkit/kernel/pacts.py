"""Pacts: who is bound, who is caught and what it costs them."""

import numpy as np

from .events import CAUGHT, log
from .jit import compiled
from .luck import lot, mix, threshold
from .tables import Row, Tables
from .views import next_fine


@compiled
def find_tightest_pacts(t: Tables, arena_row: int) -> None:
    """Where pacts are signed, tell each player which one sets their quota."""
    arena = t.arenas[arena_row]
    for row in t.seats[arena.first : arena.last]:
        t.dossiers[row].pact = arena.tightest
    for pact_row in t.pact_order[arena.first_pact : arena.last_pact]:
        pact = t.pacts[pact_row]
        for row in t.signatures[pact.first : pact.last]:
            dossier = t.dossiers[row]
            tighter = dossier.pact < 0 or pact.quota < t.pacts[dossier.pact].quota
            if tighter and t.players[row].arena == arena_row:
                dossier.pact = pact_row


@compiled
def _punish(t: Tables, arena: Row, pact: Row, row: int) -> None:
    player, standing = t.players[row], t.standing[row]
    fine = next_fine(pact, standing.offences)
    player.payoff -= fine
    player.wealth -= fine
    standing.offences += 1
    if not standing.mark & 1:
        standing.reputation -= 0.2
        standing.mark |= 1
    arena.caught += 1
    arena.fines += fine
    arena.worst = standing.offences if standing.offences > arena.worst else arena.worst
    log(t, CAUGHT, arena.word, row, pact.word, fine, pact.word, 0)


@compiled
def _judge(t: Tables, arena: Row, pact: Row) -> None:
    members = t.signatures[pact.first : pact.last]
    if not pact.signed:
        members = t.seats[arena.first : arena.last]
    luck, odds = mix(t.job.luck ^ pact.key), threshold(pact.monitoring)
    # The margin forgives rounding, as in a mean of actions that were all at the quota.
    quota, fee, here = pact.quota * (1 + 1e-12), pact.fee, pact.arena
    # A mark is twice the round of the last judgement, plus 1 if the player was caught in it.
    now, suspects, bound, violations = 2 * t.job.round, t.spare_seats, 0, 0
    for row in members:
        player, standing = t.players[row], t.standing[row]
        if player.arena != here:
            continue
        if standing.mark < now:
            standing.reputation, standing.mark = 0.8 * standing.reputation + 0.2, now
        player.payoff -= fee
        player.wealth -= fee
        bound += 1
        # Listed without a branch, because who violates is too mixed for a processor to guess.
        suspects[np.uint64(violations)] = row
        violations += player.action > quota
    for row in suspects[:violations]:
        if lot(luck ^ t.players[row].key) < odds:
            _punish(t, arena, pact, row)
    arena.bound += bound
    arena.violations += violations
    arena.payoff -= fee * bound
    arena.wealth -= fee * bound


@compiled
def enforce_pacts(t: Tables, arena: Row) -> None:
    """Judge each bound player under each pact. Reputation changes once, however many there are."""
    arena.bound = arena.violations = arena.caught = 0
    arena.fines = 0.0
    for place in range(arena.first_pact, arena.last_pact):
        _judge(t, arena, t.pacts[t.pact_order[place]])
    arena.payoff -= arena.fines
    arena.wealth -= arena.fines
