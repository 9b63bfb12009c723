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
    target = verdict = ""
    if at_least is not None:
        target, verdict = f"at least {at_least:g}", "met" if ratio >= at_least else "MISSED"
    if at_most is not None:
        target, verdict = f"at most {at_most:g}", "met" if ratio <= at_most else "MISSED"
    print(f"{what:<60}{ratio:8.2f}  {target:<13}{verdict:<7}{detail}", flush=True)
