"""Add up the round and copy it into the record."""

import math

from numba import literal_unroll

from worldkit.kernel.columns import Tables
from worldkit.kernel.compiler.jit import compiled, inlined
from worldkit.kernel.compiler.pointers import call, copy_bytes, prefetch, rows_at
from worldkit.kernel.directory import ENDING, TALLYING
from worldkit.kernel.fields import last_arena
from worldkit.kernel.steps.arrays import write_arrays
from worldkit.kernel.tables import FLOWS_BETWEEN_ROUNDS

_STRETCH = 256


@inlined
def add_state(t: Tables, label: int, first: int, last: int, all_here: bool) -> None:
    for mean in t.means:
        values, sums = rows_at(t.actions, mean.source), rows_at(t.actions, mean.target)
        total, stride = sums[label * mean.target_stride], mean.source_stride
        for row in range(first, last):
            if all_here or t.players[row].arena >= 0:
                total += values[row * stride]
        sums[label * mean.target_stride] = total


@compiled
def _add_players(t: Tables) -> None:
    players, done = t.players, 0
    # A group's rows lie together for life, so each run of them is summed before it is entered.
    while done < len(players):
        group, strategy = players[done].label, players[done].strategy
        label, here, first = t.labels[group], 0, done
        wealth, harvest = label.wealth, label.harvest
        for player in players[done:]:
            if player.label != group or player.strategy != strategy:
                break
            prefetch(players, done + 64)
            if player.arena >= 0:
                wealth += player.wealth
                harvest += player.harvest
                here += 1
            done += 1
        label.wealth, label.harvest = wealth, harvest
        label.players += here
        t.labels[t.strategies[strategy].origin].followers += here
        add_state(t, group, first, done, here == done - first)


@compiled
def _tally_labels(t: Tables) -> None:
    for label in t.labels:
        label.wealth = label.harvest = 0.0
        label.players = label.followers = 0
    for mean in t.means:
        for row in range(len(t.labels)):
            rows_at(t.actions, mean.target)[row * mean.target_stride] = 0.0
    if t.job.births:
        call(t.job.births, t, TALLYING, 0, 0)
    else:
        _add_players(t)
    for label in t.labels:
        if not label.players:
            # Its last players may have harvested before they retired.
            label.wealth, label.harvest = math.nan, label.harvest or math.nan
    for mean in t.means:
        sums = rows_at(t.actions, mean.target)
        for row in range(len(t.labels)):
            here = t.labels[row].players
            at = row * mean.target_stride
            sums[at] = sums[at] / here if here else math.nan


@inlined
def tally(t: Tables) -> None:
    if t.job.labelled:
        _tally_labels(t)
    # When memory has run out for births, only some of the players' tables have grown.
    rows = min(len(t.players), len(t.player_details))
    for row in range(rows if t.job.records_played_in else 0):
        t.player_details[row].played_in = last_arena(t, row)
    stock = capacity = wealth = harvest = 0.0
    players = running = alive = 0
    for arena in t.arenas:
        if arena.alive:
            stock += arena.stock
            capacity += arena.capacity
            wealth += arena.wealth
            harvest += arena.harvest
            players += arena.players
            running += arena.running
            alive += 1
    totals = t.totals
    totals.refused = t.clock.refused
    totals.stock, totals.capacity, totals.wealth, totals.harvest = stock, capacity, wealth, harvest
    totals.players, totals.running, totals.closed = players, running, alive - running


@inlined
def write_row(t: Tables) -> None:
    job = t.job
    row = job.run * job.rows_per_run + job.round - job.first_round
    if len(t.array_outputs):
        write_arrays(t, row)
    first, widest = 0, 1
    # A stretch at a time, so that a table's rows are still in cache for their next field.
    while first < widest:
        for output in t.outputs:
            source, stride, width = output.source, output.stride, output.width
            target, widest = output.target + 8 * row * width, max(widest, width)
            for column in range(first, min(first + _STRETCH, width)):
                copy_bytes(target + 8 * column, source + stride * column, 8)
        first += _STRETCH


@inlined
def end_round(t: Tables) -> None:
    # These also gather what happens between rounds, so they are cleared last, not first.
    for arena in t.arenas:
        if arena.alive:
            for flow in literal_unroll(FLOWS_BETWEEN_ROUNDS):
                arena[flow] = 0
    if t.job.births:
        call(t.job.births, t, ENDING, 0, 0)
    t.clock.refused = 0
    t.clock.round, t.clock.closed = t.job.round, t.totals.running == 0
