"""The order of a round. One entry point plays many whole rounds, or chosen steps of one."""

from typing import Any

import numpy as np

from worldkit.kernel.calls import compile_part
from worldkit.kernel.columns import Tables
from worldkit.kernel.compiler.jit import compiled, pasted
from worldkit.kernel.compiler.pointers import call, copy_bytes, open_tables, rows_at
from worldkit.kernel.directory import RESTORING, SAVING
from worldkit.kernel.random import mix
from worldkit.kernel.steps.cohorts import unlist_all
from worldkit.kernel.steps.imitation import imitate
from worldkit.kernel.steps.links import diffuse, move_state, move_stock
from worldkit.kernel.steps.moves import reseat
from worldkit.kernel.steps.omitting import can_omit, write_omitted
from worldkit.kernel.steps.orders import apply_orders, can_apply_orders
from worldkit.kernel.steps.pacts import enforce_pacts, find_tightest_pacts
from worldkit.kernel.steps.queue import queue_scheduled
from worldkit.kernel.steps.record import end_round, tally, write_row
from worldkit.kernel.steps.routes import follow_routes
from worldkit.kernel.steps.seated import decide, end_of_stretch, play
from worldkit.kernel.steps.treaties import measure_treaties
from worldkit.kernel.steps.turn import (
    BY_OTHERS,
    BY_PACTS,
    check_wealth,
    end_turn,
    rest,
    settle,
)

# Each step is a bit, and both drivers take the bits from the lowest up. So this list is the order
# of a round. The kernel passes over Python's steps, for which the stepped driver stops.
_next_step = (1 << bit for bit in range(62)).__next__
OPEN = _next_step()
EARLY_RULES = _next_step()
PYTHON_OPENING = _next_step()
DECIDE = _next_step()
PYTHON_PLAYERS = _next_step()
PLAY = _next_step()
PYTHON_ENGINES = _next_step()
SETTLE = _next_step()  # Payoffs and pacts.
# The other rules, imitation and closing. With no `staged_part`, they are part of settling.
END_TURNS = _next_step()
LINKS = _next_step()
TREATIES = _next_step()
LATE_RULES = _next_step()  # Those at the end of the round, and the built-in meta-agents.
PYTHON_GOVERNORS = _next_step()
SCHEDULE = _next_step()
APPLY = _next_step()
ROUTES = _next_step()
PYTHON_SYSTEMS = _next_step()
APPLY_SPAWNED = _next_step()
TALLY = _next_step()
WRITE = _next_step()
END = _next_step()
PYTHON_TRACKS = _next_step()

ROUND = _next_step() - 1 - sum(v for k, v in globals().items() if k.startswith("PYTHON_"))
TURN = DECIDE | PLAY | SETTLE
APPLYING = APPLY | APPLY_SPAWNED
SAVE, RESTORE = _next_step(), _next_step()
EACH_RUN = _next_step()  # Take the other steps once for each run of a batch, with its numbers.
PAUSED, FINISHED, NEEDS_ROOM, FAILED = range(4)


@compiled
def _copy_state(t: Tables, save: int) -> None:
    if t.job.births:
        call(t.job.births, t, SAVING if save else RESTORING, 0, 0)
        return
    for each in t.backups:
        copy_bytes(each.copy if save else each.table, each.table if save else each.copy, each.size)


@compiled
def _patch(t: Tables) -> None:
    """Write this run's own numbers into the world."""
    first = t.job.run * t.job.values_per_run
    for each in t.patches:
        rows_at(t.run_values, each.address)[0] = t.run_values[first + each.column]


@compiled
def _next_run(t: Tables) -> bool:
    """In a batch, note how this seed's run ended, and start the next from the saved state."""
    job = t.job
    if job.run >= len(t.runs):
        return False
    t.runs[job.run].last_round = t.clock.round
    if len(t.final_wealth):
        for row in range(len(t.players)):
            t.final_wealth[job.run * len(t.players) + row] = t.players[row].wealth
    job.run += 1
    if job.run == len(t.runs):
        return False
    _copy_state(t, 0)
    unlist_all(t)
    _patch(t)
    t.clock.seed = t.runs[job.run].seed
    return True


def _institutions(address: int, step: int, row: int, start: int) -> int:
    """The steps that a first world does without. It returns 1 if orders need more room."""
    t = open_tables(address)
    if step == SETTLE:
        enforce_pacts(t, t.arenas[row], start)
        if t.arenas[row].imitation and not t.job.staged_part:
            imitate(t, t.arenas[row])
    elif step == DECIDE:
        find_tightest_pacts(t, row)
    elif step == LINKS:
        if t.job.only_diffusion:
            diffuse(t)
        if len(t.carried):
            move_state(t)
    elif step == TREATIES:
        measure_treaties(t)
    elif step == SCHEDULE:
        return int(not queue_scheduled(t))
    elif can_apply_orders(t):
        apply_orders(t)
    else:
        return 1
    return 0


def institutions_address() -> int:
    """They are a third of the compiling, which therefore waits until a world has any."""
    return int(compile_part(_institutions, "institutions").address)


@pasted
def _settle_turn(t: Tables, row: int) -> bool:
    job = t.job
    arena = t.arenas[row]
    if not arena.running:
        if arena.alive and not job.staged_part:
            rest(t, arena)
        return True
    start = arena.first - job.first_seat
    if not settle(t, row, start):
        return False
    # Those who were `bound` may have lost their pact since, and its counts are then cleared.
    if job.institutions and (arena.last_pact > arena.first_pact or arena.bound or arena.imitation):
        call(job.institutions, t, SETTLE, row, start)
        if not check_wealth(t, arena.wealth, row, BY_PACTS):
            return False
    if not job.staged_part:
        end_turn(t, arena)
        if job.omitting and not arena.running:
            write_omitted(t, arena, start)
    return True


@pasted
def _play_turns(t: Tables, steps: int) -> bool:
    """A stretch of arenas takes all these steps of its turns at once, while it is in cache."""
    job = t.job
    first = 0
    while first < len(t.arenas):
        last = end_of_stretch(t, first)
        # A whole turn needs its scratch only briefly, so all stretches share the start of it.
        job.first_seat = t.arenas[first].first if steps == TURN else 0
        if steps & DECIDE:
            for row in range(first, last if len(t.pacts) else first):
                if t.arenas[row].signed and t.arenas[row].running:
                    call(job.institutions, t, DECIDE, row, 0)
            if not decide(t, first, last):
                return False
        if steps & PLAY and not play(t, first, last):
            return False
        for row in range(first, last if steps & SETTLE else first):
            if not _settle_turn(t, row):
                return False
        first = last
    return True


def _advance(address: int, steps: int, budget: int, _: int) -> int:
    # The steps are called from here directly: each level of nesting is optimised over again.
    t = open_tables(address)
    clock, job = t.clock, t.job
    if steps & (SAVE | RESTORE):
        _copy_state(t, steps & SAVE)
        _patch(t)
        job.due = job.failure = 0
    unlist_all(t)
    job.replaying = steps & RESTORE
    each_run = steps & EACH_RUN
    # A small world's round is short enough for a step that does nothing to count.
    steps &= ROUND
    if not len(t.treaties):
        steps &= ~TREATIES
    if not len(t.schedule):
        steps &= ~SCHEDULE
    if not job.governing:
        steps &= ~LATE_RULES
    if not job.orders_in_turns:
        steps &= ~EARLY_RULES
    if not job.staged_part:
        steps &= ~END_TURNS
    if not job.postponed:
        steps &= ~APPLY_SPAWNED
        if not steps & (SCHEDULE | LATE_RULES) and not job.orders_in_turns:
            steps &= ~APPLY
    may_omit = budget > 1 and can_omit(t)
    job.omitting = 0
    for done in range(budget):
        if each_run:
            job.run = done
            _patch(t)
        due, job.due = job.due or steps, 0
        while due:
            step = due & -due
            if step == OPEN:
                while clock.closed or clock.round >= job.until:
                    if not _next_run(t):
                        return FINISHED
                if clock.events + job.event_room > len(t.events) and not job.replaying:
                    # After a round that left something out, the world is not fit to be read.
                    job.due = due if job.omitting else 0
                    return NEEDS_ROOM
                job.round, job.arrivals = clock.round + 1, clock.arrivals
                job.stream = mix(mix(clock.seed) ^ mix(np.uint64(job.round)) >> np.uint64(1))
                job.moves = job.briefs = job.arena_views = job.waiting = 0
                job.given = job.postponed = job.turnover = job.spawns = job.obeying = 0
                job.opened += 1
                job.omitting = may_omit and done + 1 < budget and job.round < job.until
            elif step & (EARLY_RULES | END_TURNS) or (step & TURN and job.staged):
                step = due & TURN if step & TURN else step
                job.due = due
                status = call(job.staged_part, t, step, 0, 0)
                job.due *= status == NEEDS_ROOM
                if status:
                    return int(status)
            elif step & TURN:
                step = due & TURN
                if not _play_turns(t, step):
                    return FAILED
            elif step == LINKS:
                if not job.staged_part:
                    clock.turns_ended = clock.arrivals
                if not job.only_diffusion:
                    move_stock(t)
                if job.only_diffusion or len(t.carried):
                    call(job.institutions, t, LINKS, 0, 0)
            elif step == LATE_RULES:
                if call(job.governing, t, -1, 0, 0):
                    return FAILED
            elif step & (TREATIES | SCHEDULE) or (step & APPLYING and job.postponed):
                if call(job.institutions, t, step, 0, 0):
                    job.due = due
                    return NEEDS_ROOM
            elif step == ROUTES and len(t.routes) + len(t.agent_moves):
                if job.choices:
                    call(job.staged_part, t, ROUTES, 0, 0)
                if not follow_routes(t):
                    return FAILED
            elif step == TALLY:
                tally(t)
            elif step == WRITE:
                write_row(t)
            elif step == END:
                if not check_wealth(t, t.totals.wealth, 0, BY_OTHERS):
                    return FAILED
                end_round(t)
            if step & (ROUTES | APPLY_SPAWNED) and job.moves:
                reseat(t)
            due -= step
    return PAUSED


def entry_point() -> Any:
    """Its `run(directory, steps, budget, 0)` plays up to `budget` rounds."""
    return compile_part(_advance, "rounds")
