"""Add up the round and copy it into the record."""

import math

from numba import literal_unroll

from worldkit.kernel.columns import Tables
from worldkit.kernel.directory import OVERFLOWED
from worldkit.kernel.jit import compiled
from worldkit.kernel.pointers import copy_bytes, rows_at
from worldkit.kernel.tables import FLOWS_BETWEEN_ROUNDS


@compiled
def _tally_labels(t: Tables) -> None:
    for label in t.labels:
        label.wealth = label.harvest = 0.0
        label.players = label.followers = 0
    players, done = t.players, 0
    # A group's rows lie together for life, so each run of them is summed before it is entered.
    while done < len(players):
        group, strategy = players[done].label, players[done].strategy
        label, here = t.labels[group], 0
        wealth, harvest = label.wealth, label.harvest
        for player in players[done:]:
            if player.label != group or player.strategy != strategy:
                break
            if player.arena >= 0:
                wealth += player.wealth
                harvest += player.harvest
                here += 1
            done += 1
        label.wealth, label.harvest = wealth, harvest
        label.players += here
        t.labels[t.strategies[strategy].origin].followers += here
    for label in t.labels:
        if not label.players:
            label.wealth = label.harvest = math.nan


@compiled
def _average_state(t: Tables) -> None:
    for mean in t.means:
        values, means = rows_at(t.actions, mean.source), rows_at(t.actions, mean.target)
        for label in range(len(t.labels)):
            means[label * mean.target_stride] = 0.0
        # A label's rows lie together, and a sum that stays in a register is several times faster.
        label, total = 0, 0.0
        for row in range(len(t.players)):
            player = t.players[row]
            if player.label != label:
                means[label * mean.target_stride] += total
                label, total = player.label + 0, 0.0
            total += values[row * mean.source_stride] if player.arena >= 0 else 0.0
        for each in range(len(t.labels)):
            n, at = t.labels[each].players, each * mean.target_stride
            means[at] = (means[at] + (total if each == label else 0.0)) / n if n else math.nan


@compiled
def tally(t: Tables) -> None:
    if t.job.labelled:
        _tally_labels(t)
        if len(t.means):
            _average_state(t)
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
    # The total can overflow though no arena's wealth does, so any large one is named.
    for row in range(0 if abs(wealth) < math.inf else len(t.arenas)):
        if t.arenas[row].alive and not abs(t.arenas[row].wealth) * alive < math.inf:
            t.cautions[OVERFLOWED] = row + 1
    totals = t.totals
    totals.stock, totals.capacity, totals.wealth, totals.harvest = stock, capacity, wealth, harvest
    totals.players, totals.running, totals.closed = players, running, alive - running


@compiled
def write_row(t: Tables) -> None:
    job = t.job
    row = job.run * job.rows_per_run + job.round - job.first_round
    for output in t.outputs:
        source, stride, width = output.source, output.stride, output.width
        target = output.target + 8 * row * width
        for column in range(width):
            copy_bytes(target + 8 * column, source + stride * column, 8)


@compiled
def end_round(t: Tables) -> None:
    # These also gather what happens between rounds, so they are cleared last, not first.
    for arena in t.arenas:
        if arena.alive:
            for flow in literal_unroll(FLOWS_BETWEEN_ROUNDS):
                arena[flow] = 0
    t.clock.round, t.clock.closed = t.job.round, t.totals.running == 0
