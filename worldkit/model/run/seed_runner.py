"""A machine that plays one start again and again, under one seed after another."""

import time
from collections.abc import Iterable, Mapping
from copy import copy
from threading import Event

import numpy as np

from worldkit.kernel import round as step
from worldkit.kernel.columns import Array
from worldkit.kernel.directory import TABLES
from worldkit.model.run import running
from worldkit.model.run.failures import explain
from worldkit.model.run.plan import Plan
from worldkit.model.state.store import Store
from worldkit.results.schema import Variable


class SeedRunner:
    """Plays a copy of `store` up to the round `last`, for one thread at a time.

    A run's record has a row for each round from `first`, and those already played are left alone.
    """

    def __init__(self, store: Store, first: int, last: int) -> None:
        self._store = store = store.as_it_stands()
        store.words, store.bans = copy(store.words), store.bans[: store.clock["bans"][0]]
        self._plan, self._budget = Plan(store), 1
        job = self._plan.machine.job
        job["first_round"], job["until"] = first, last
        job["rows_per_run"], job["quiet"], job["event_room"] = last + 1 - first, 1, 0
        self._plan.machine.run(step.SAVE, 0)

    def play(
        self,
        seeds: list[int],
        record: Mapping[str, Array],
        variables: Iterable[Variable],
        wealth: Array,
        stop: Event,
    ) -> Array:
        """Fill `record` and the players' final `wealth`, and give each run's last round."""
        store, machine = self._store, self._plan.machine
        runs = np.zeros(len(seeds), TABLES["runs"])
        runs["seed"] = seeds
        machine.attach(runs=runs, final_wealth=wealth)
        machine.record_into(record, variables)
        machine.run(step.RESTORE, 0)
        store.clock["seed"], machine.job["run"] = seeds[0], 0
        while not stop.is_set():
            began = time.perf_counter()
            status = machine.run(step.ROUND, self._budget)
            if status == step.FINISHED:
                break
            if status == step.FAILED:
                error = explain(store, machine, whole_turn=True)
                error.seed = seeds[int(machine.job["run"])]
                raise error
            if status == step.NEEDS_ROOM:
                self._plan.make_room(store)
            else:
                self._budget = running.next_budget(self._budget, time.perf_counter() - began)
        return runs["last_round"]
