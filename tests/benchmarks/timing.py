"""Time two things side by side, and print their ratio beside its target."""

import gc
import time


def seconds(build, run, repeats=3):
    """The quickest of several `run(build())`. Building is not timed."""
    times = []
    for _ in range(repeats):
        thing = build()
        gc.collect()
        began = time.perf_counter()
        run(thing)
        times.append(time.perf_counter() - began)
    return min(times)


def report(what, ratio, detail, *, at_least=None, at_most=None):
    met = ratio >= at_least if at_most is None else ratio <= at_most
    target = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
    print(
        f"{what:<52}{ratio:8.2f}  {target:<13}{'met' if met else 'MISSED':<7}{detail}", flush=True
    )
