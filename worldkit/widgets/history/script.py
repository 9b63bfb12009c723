"""Write a journal as the script behind "Show code"."""

import inspect
import re
import textwrap
import warnings
from collections.abc import Sequence
from itertools import takewhile

import worldkit as wk
from worldkit.widgets.history.calls import make, recipes_in
from worldkit.widgets.history.journal import Entry, world_at

MODULES = ("engines", "governance", "route_choices", "rules", "strategies")


def write_script(world: wk.World, entries: Sequence[Entry]) -> str:
    """A script that builds the world, repeats the journal and leaves the dataset in `ds`."""
    start, *steps = [entry for entry in entries if entry.call or entry.by_cell]
    # What was composed before any play reads better as one world than as a string of edits.
    composing = list(takewhile(lambda step: not (step.round or step.plays or step.by_cell), steps))
    try:
        opening, steps = _opening(world, start, composing), steps[len(composing) :]
    except wk.WorldkitError:
        opening = _plain_opening(world, start)
    recipes = dict.fromkeys(each for step in steps for each in recipes_in(step.call))
    sources = [f"\n{inspect.getsource(each)}\n" for each in recipes]
    body = "\n".join([opening, *sources, *_steps(steps, start.round, world.global_clock), ""])
    used = [name for name in MODULES if re.search(rf"\b{name}\.", body)]
    imports = f"from worldkit import {', '.join(used)}\n" if used else ""
    return re.sub(r"\n{4,}", "\n\n\n", f"import worldkit as wk\n{imports}\n{body}")


def _opening(world: wk.World, start: Entry, edits: Sequence[Entry]) -> str:
    world = world_at(world, start)
    for edit in edits:
        make(edit.call, world)
    with warnings.catch_warnings(record=True) as left_out:
        warnings.simplefilter("always")
        _imports, code = world.to_code().split("\n\n", 1)
    played = f"world.run_rounds({start.round})\n" if start.round else ""
    return "".join([code, *(_comment(str(each.message)) for each in left_out), played])


def _plain_opening(world: wk.World, start: Entry) -> str:
    try:
        return _opening(world, start, ())
    except wk.WorldkitError as error:
        return _comment(
            f"First build `world` as your notebook did, to round {start.round}. {error}"
        )


def _comment(text: str) -> str:
    # Split on every kind of line break, so that no name can end the comment.
    return "".join(f"# {line}\n" for line in textwrap.wrap(" ".join(text.split()), 96))


def _steps(steps: Sequence[Entry], clock: int, last_round: int) -> list[str]:
    lines = []
    for step in (*steps, Entry(last_round)):
        if step.round > clock:
            lines.append(f"world.run_rounds({step.round - clock})")
        if step.by_cell:
            lines.append("# A cell used the world here. Add whatever it did besides play.")
        elif step.call:
            lines.append(repr(step.call))
        clock = step.round + step.plays
    return [*lines, "ds = world.to_dataset()"]
