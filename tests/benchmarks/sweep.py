"""A sweep beside Mesa's runs: `python -m tests.benchmarks.sweep`, on an idle machine."""

import multiprocessing
import os
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import mesa
import psutil

import worldkit as wk
from tests.benchmarks import mesa_model, models
from tests.benchmarks.timing import in_turns, report, timer

SEEDS = 1000
ROUNDS = 200
# Mesa's runs are independent and equally long, so a sample gives the time of one.
MESA_SEEDS = 100


def sweep(routes, workers, seeds=SEEDS, variables=models.RECORDED):
    build = partial(models.chain, routes=routes)
    options = {"variables": variables, "workers": workers, "progress": False}
    return wk.sweep(build, seeds=seeds, rounds=ROUNDS, **options)


def mesa_runs(routes):
    chains = (mesa_model.Chain(routes=routes, seed=seed) for seed in range(MESA_SEEDS))
    return [mesa_model.run(chain, ROUNDS) for chain in chains]


def speed(routes):
    """Both sides include building the model and making the result."""
    one, two, theirs = in_turns(
        timer(lambda: routes, partial(sweep, workers=1), SEEDS),
        timer(lambda: routes, partial(sweep, workers=2), SEEDS),
        timer(lambda: routes, mesa_runs, MESA_SEEDS),
        repeats=15,
    )
    what = f"3 x 8 x 1,000 seeds{', routes' * routes}"
    detail = f"{one * 1e6:.0f} and {theirs * 1e6:,.0f} µs a run"
    report(f"{what}: times Mesa's speed", theirs / one, detail, at_least=80)
    report(f"{what}: two threads over one", one / two, f"{two * 1e6:.0f} µs a run", at_least=1.7)


def peak_and_size(variables):
    """Bytes above start-up, which is taken to end with a first small sweep."""
    sweep(True, 2, seeds=2)
    before = psutil.Process().memory_info().rss
    size = sweep(True, 2, variables=variables).nbytes
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit - before, size


def memory():
    for name, variables in {"Mesa's variables": models.RECORDED, "all variables": None}.items():
        # A new process, since a peak is never forgotten. A forked one would inherit this one's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
            peak, size = process.submit(peak_and_size, variables).result()
        detail = f"{peak / 1e6:.1f} and {size / 1e6:.1f} MB"
        report(f"peak memory over the dataset's size, {name}", peak / size, detail, at_most=2)


if __name__ == "__main__":
    print(f"Mesa {mesa.__version__}, {os.cpu_count()} cores")
    speed(routes=False)
    speed(routes=True)
    memory()
