"""Walk each arena through its stages. An arena that needs Python waits, and goes on later."""

import math
from typing import Any

from worldkit.kernel.calls import compile_part
from worldkit.kernel.columns import Tables
from worldkit.kernel.compiler.jit import compiled
from worldkit.kernel.compiler.pointers import call, open_tables, rows_at
from worldkit.kernel.directory import (
    ADOPTING,
    AFTER_SEATING,
    BEFORE_SEATING,
    SEATING_BY_STAGES,
)
from worldkit.kernel.round import (
    DECIDE,
    EARLY_RULES,
    END_TURNS,
    FAILED,
    NEEDS_ROOM,
    PAUSED,
    ROUTES,
    TURN,
)
from worldkit.kernel.staged import rules, stage
from worldkit.kernel.staged.actions import forget_decisions
from worldkit.kernel.staged.imitation import imitate
from worldkit.kernel.staged.ties import list_ties
from worldkit.kernel.steps.turn import BY_ENGINE, check_wealth, end_turn, rest

# What an arena does next.
OPENING, ASKING, SETTLING, OBEYING, DONE = range(5)


@compiled
def _open_turn(t: Tables, arena_row: int, whole: bool) -> None:
    arena, turn = t.arenas[arena_row], t.turns[arena_row]
    # A turn that nothing interrupts needs its scratch only briefly, so all arenas share the start.
    turn.start = 0 if whole else arena.first
    seats, sums = t.seats[arena.first : arena.last], t.sums[turn.start :]
    for place in range(len(seats) if turn.last_act - turn.first_act > 1 else 0):
        sums[place].harvest = sums[place].payoff = 0.0
    turn.phase = OPENING
    turn.stop = turn.seating_act + 1 if t.job.leg == BEFORE_SEATING else turn.last_act
    if t.job.leg == AFTER_SEATING:
        return
    turn.act = turn.first_act
    turn.repeated = turn.first_order = turn.last_order = 0
    turn.played = arena.running
    turn.harvest = turn.payoff = turn.growth = 0.0
    if len(t.decision_marks):
        forget_decisions(t, arena_row)
    for tables in t.stage_tables:
        rows_at(t.stage_arenas, tables.arenas)[arena_row].action = math.nan
        rows = rows_at(t.stage_players, tables.players)
        for row in seats:
            rows[row].action = math.nan


@compiled
def _pack_up(t: Tables, arena_row: int) -> None:
    """What players have gained so far goes with them, wherever they are seated."""
    arena = t.arenas[arena_row]
    turn = t.turns[arena_row]
    sums = t.sums[turn.start :]
    for place in range(arena.players if turn.seating_act >= 0 else 0):
        credit = t.credited[t.seats[arena.first + place]]
        credit.harvest += sums[place].harvest
        credit.payoff += sums[place].payoff
    turn.payoff = 0.0
    t.job.credited = 1


@compiled
def _add_up_turn(t: Tables, arena_row: int) -> None:
    arena, turn = t.arenas[arena_row], t.turns[arena_row]
    if turn.last_act - turn.first_act == 1:
        return
    seats, sums = t.seats[arena.first : arena.last], t.sums[turn.start :]
    for place in range(len(seats) if t.acts[turn.last_act - 1].stage >= 0 else 0):
        player = t.players[seats[place]]
        player.harvest, player.payoff = sums[place].harvest, sums[place].payoff
    arena.harvest += turn.harvest
    arena.payoff += turn.payoff
    arena.growth += turn.growth


@compiled
def _find_act(t: Tables, arena_row: int) -> bool:
    """Move on to what is played next, if anything is."""
    turn, played = t.turns[arena_row], t.arenas[arena_row].turn
    while turn.act < turn.stop:
        row = t.acts[turn.act].stage
        times = 1
        if row >= 0:
            every = t.stages[row].every
            times = 0 if every > 1 and played % every else t.stages[row].repeat
        if turn.repeated < times:
            return True
        turn.act, turn.repeated = turn.act + 1, 0
    return False


@compiled
def _go_on(t: Tables, arena_row: int) -> int:
    """Play until the stages are over or Python has to act, and give the round's status."""
    job, turn, n = t.job, t.turns[arena_row], t.arenas[arena_row].players
    while True:
        if turn.phase == OPENING:
            if not _find_act(t, arena_row):
                turn.phase = DONE
                if job.leg == BEFORE_SEATING:
                    _pack_up(t, arena_row)
                else:
                    _add_up_turn(t, arena_row)
                return PAUSED
            stage.open_stage(t, arena_row)
            turn.phase = ASKING
        while turn.placed < n:
            first, briefs = turn.placed, job.briefs
            if first:
                turn.asked += stage.capped_action(t, arena_row, first - 1)
            turn.placed = first + 1 if turn.in_order else n
            if not stage.ask(t, arena_row, first, turn.placed):
                return FAILED
            if job.briefs > briefs:
                return PAUSED
        if turn.phase == ASKING:
            turn.first_order = job.given
            if not stage.play(t, arena_row):
                return FAILED
            turn.phase, turn.last_order = SETTLING, job.given
            if job.watched or not t.functions[turn.function].address:
                return PAUSED
        if turn.phase == SETTLING and not stage.settle(t, arena_row):
            return FAILED
        turn.phase, gave = OBEYING, turn.last_order > turn.first_order
        if gave and not rules.obey(t, turn.first_order, turn.last_order, turn.word):
            return NEEDS_ROOM
        if gave and job.matching:
            call(job.matching, t, ADOPTING, turn.first_order, turn.last_order)
        if job.owing:
            rules.pay_up(t, t.arenas[arena_row], False)
        if not check_wealth(t, t.arenas[arena_row].wealth, arena_row, BY_ENGINE):
            return FAILED
        turn.phase, turn.repeated = OPENING, turn.repeated + 1


@compiled
def _play_leg(t: Tables, whole: bool) -> int:
    """If an arena's orders had to stop for room, it goes on from that arena."""
    job = t.job
    if not job.obeying:
        job.opening = not job.waiting
        if job.opening and not list_ties(t, job.leg == AFTER_SEATING):
            return NEEDS_ROOM
        job.waiting = job.briefs = job.arena_views = job.cursor = 0
    for row in t.arena_rows[job.cursor :]:
        turn = t.turns[row]
        if job.opening and not job.obeying:
            _open_turn(t, row, whole)
        if not turn.played:
            turn.phase = DONE
        status = _go_on(t, row) if turn.phase != DONE else PAUSED
        job.obeying = status == NEEDS_ROOM
        if status:
            return status
        job.waiting |= turn.phase != DONE
        job.cursor += 1
    return PAUSED


@compiled
def _play_stages(t: Tables, whole: bool) -> int:
    job = t.job
    while True:
        status = _play_leg(t, whole)
        if status or job.waiting or job.leg != BEFORE_SEATING:
            return status
        if call(job.matching, t, SEATING_BY_STAGES, 0, 0):
            return FAILED
        job.leg = AFTER_SEATING
        job.events_at_seating = t.clock.events
        job.given_at_seating = job.given


@compiled
def _end_turns(t: Tables) -> int:
    job = t.job
    if not job.obeying:
        t.clock.turns_ended = t.clock.arrivals
        for row in t.arena_rows:
            if not job.staged:
                t.turns[row].played = t.arenas[row].running
            if not t.turns[row].played:
                rest(t, t.arenas[row])
        rules.count_credits(t)
    status = rules.play_rules(t, False)
    if status:
        return status
    # A rule may have seated players, and they imitate those who are their neighbours now.
    job.obeying = t.clock.arrivals != t.clock.turns_ended and not list_ties(t, True)
    if job.obeying:
        job.cursor = len(t.rule_calls)
        job.wanted = 0
        return NEEDS_ROOM
    for row in t.arena_rows:
        if t.turns[row].played:
            if t.arenas[row].imitation:
                imitate(t, row)
            end_turn(t, t.arenas[row])
            t.arenas[row].parting_payoff = t.arenas[row].mean_payoff
    return PAUSED


@compiled
def _brief_again(t: Tables, arena_row: int, place: int) -> None:
    """For a player whose strategy has just failed."""
    turn = t.turns[arena_row]
    if not t.job.staged:
        turn.act = turn.first_act
        stage.open_stage(t, arena_row)
    slot = t.strategies[t.plays[turn.start + place]].function
    t.job.briefs = t.job.arena_views = 0
    stage.brief_places(t, arena_row, place, place + 1, slot)


def _enter(address: int, steps: int, arena_row: int, place: int) -> int:
    """Take a step of the round, or those of the turn. With none, brief the player at a place."""
    t = open_tables(address)
    job = t.job
    if not steps:
        _brief_again(t, arena_row, place)
    elif steps == EARLY_RULES:
        if not job.obeying:
            rules.forget_debts(t)
            job.leg = job.stages_seat * BEFORE_SEATING
        return rules.play_rules(t, True)
    elif steps & DECIDE:
        return _play_stages(t, steps == TURN)
    elif steps == END_TURNS:
        return _end_turns(t)
    elif steps == ROUTES:
        rules.face_routes(t)
    return PAUSED


def entry_point() -> Any:
    return compile_part(_enter, "stages")
