"""Time two things side by side, and print their ratio beside its target."""

import gc
import time


def timer(build, run, per=1):
    """A function that times `run(build())`, in seconds over `per`. Building is not timed."""

    def once():
        thing = build()
        gc.collect()
        began = time.perf_counter()
        run(thing)
        return (time.perf_counter() - began) / per

    return once


def in_turns(*timers, repeats):
    """The least that each timer gives. They take turns, so that a busy spell slows all alike."""
    turns = [[timer() for timer in timers] for _ in range(repeats)]
    return [min(times) for times in zip(*turns, strict=True)]


def report(what, ratio, detail, *, at_least=None, at_most=None):
    met = ratio >= at_least if at_most is None else ratio <= at_most
    target = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
    print(
        f"{what:<52}{ratio:8.2f}  {target:<13}{'met' if met else 'MISSED':<7}{detail}", flush=True
    )
