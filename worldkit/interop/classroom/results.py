"""What comes out of a class: its tables, and the figure for the debrief."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from worldkit import core as wk
from worldkit.errors import StateError
from worldkit.interop.classroom.game import Game, Sitting
from worldkit.interop.classroom.lesson import Lesson
from worldkit.interop.classroom.record import Entered
from worldkit.interop.classroom.shocks import apply_shocks
from worldkit.scenarios.changes import Change

_EXTRAS = ("aimed", "say", "whisper", "sign", "leave", "move_to", "arena", "student")
_FOR_A_FIT = ("place", "stock", "payoff", "changes")
_COLUMNS = ("player", "nickname", "round", "stage", "action", "seconds", "stand_in", *_EXTRAS)
_VARIABLES = {"total_stock": "Total stock", "total_wealth": "Total wealth"}
# A spreadsheet may split a line at any mark or space, and runs a cell that begins with a sign. So
# this is any sign, unless it is inside a word, behind an apostrophe, or alone between two words.
_FORMULA = re.compile(r"(?<![\w'])(?!(?<=\w ). )(?=[-=+@\uff0d\uff1d\uff0b\uff20])")


def decisions_frame(decisions: Iterable[Entered], game: Game) -> pd.DataFrame:
    rows = []
    last_round = None
    for each in decisions:
        sitting = game.sittings[each.step][each.player]
        answer = dict(each.answer or {"action": np.nan})
        if each.answer:
            answer |= _action_columns(answer["action"], sitting)
        if changes := _changes(game, each.round, sitting.arena, each.round != last_round):
            answer["changes"] = changes
        last_round = each.round
        nested = {
            k: json.dumps(v, ensure_ascii=False)
            for k, v in answer.items()
            if isinstance(v, dict | list)
        }
        row = each._asdict() | answer | nested | {"arena": sitting.arena, "place": sitting.place}
        row["stock"] = game.stocks[each.round][sitting.arena]
        row["payoff"] = game.gain(each.player, each.round) if each.stage == "main" else None
        rows.append({_as_text(column): _as_text(value) for column, value in row.items()})
    declared = (key for row in rows for key in row if key == "choice" or key.startswith("action_"))
    table = pd.DataFrame(rows, columns=[*_COLUMNS, *_FOR_A_FIT, *dict.fromkeys(declared)])
    types = {"round": int, "action": float, "seconds": float, "stand_in": bool}
    types |= {"place": int, "stock": float, "payoff": float, "changes": object}
    return table.astype(types | {"student": "Int64"})


def _changes(game: Game, round: int, arena: str, is_first_row: bool) -> list[Change]:
    """A round's first row also has those of the arenas in which no seat was asked."""
    made = game.changes[round]
    if not (made and is_first_row):
        return [change for change in made if change["arena"] == arena]
    asked = {it.arena for step in game.steps_in[round] for it in game.sittings[step].values()}
    return [change for change in made if change["arena"] not in asked - {arena}]


def _action_columns(action: Any, sitting: Sitting) -> dict[str, Any]:
    """`action` is always a number: a sum, an option's, or that of the field which is measured."""
    space = sitting.space
    if sitting.targeted and isinstance(action, dict):
        return {"action": np.nan if space.options else sum(action.values()), "aimed": action}
    if space.kind == "choice":
        return {"action": int(space.check(action)), "choice": _option_name(space, action)}
    if space.kind != "fields":
        return {}
    # A stand-in may pass the limit, or give a number alone.
    filled = replace(space, high=np.inf).check(action if isinstance(action, dict) else {})
    columns = {"action": np.sum(getattr(filled, space.measured)) if space.measured else np.nan}
    for name, part in space.fields.items():
        value = np.asarray(getattr(filled, name))
        axes = part.dims.values() or map(range, part.shape)
        for labels, item in zip(product(*axes), value.ravel().tolist(), strict=True):
            column = "_".join(["action", name, *map(str, labels)])
            columns[column] = _option_name(part, item) if part.options else item
    return columns


def _option_name(space: wk.ActionSpace, given: Any) -> str:
    chosen = space.check(given)
    return next(name for name, number in space.options.items() if number == chosen)


def _table(rows: Iterable[Iterable[Any]], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame([list(map(_as_text, row)) for row in rows], columns=columns)


def payments_frame(lesson: Lesson) -> pd.DataFrame:
    if (pay := lesson.experiment.pay) is None:
        raise StateError(
            "This game has no pay. Open it again with pay={'rate': 0.05, 'fee': 5}, or --pay."
        )
    rows = []
    for number, student in sorted(lesson.students.everybody.items()):
        who = [number, student.nickname, student.player, student.removed is not None]
        gain = lesson.gain_of(student)
        rows.append([*who, len(lesson.gains.get(number, ())), round(gain, 9), pay.owed(gain)])
    return _table(rows, ["student", "nickname", "player", "removed", "rounds", "gain", "payment"])


def attempts_frame(lesson: Lesson) -> pd.DataFrame:
    rows = [
        [attempt.student, attempt.attempt, *marked]
        for _, attempts in sorted(lesson.attempts.copy().items())
        for attempt in attempts
        for marked in attempt.answers
    ]
    return _table(rows, ["student", "attempt", "question", "answer", "correct"])


def _as_text(value: Any) -> Any:
    """An apostrophe makes a spreadsheet show what follows it, and not run it."""
    return _FORMULA.sub("'", value) if isinstance(value, str) else value


def as_csv(table: pd.DataFrame) -> bytes:
    return table.to_csv(index=False).encode("utf-8-sig")


def usual_comparisons(world: wk.World, decisions: pd.DataFrame) -> dict[str, Any]:
    """A steady choice is among them only if every arena could play it."""
    usual: dict[str, Any] = {"the seats' own strategies": None}
    chosen = decisions.loc[(decisions["stage"] == "main") & ~decisions["stand_in"], "action"]
    spaces = [arena.engine.action_space for arena in world.arenas.values()]
    if chosen.isna().all() or any(space.kind == "fields" for space in spaces):
        return usual
    is_smooth = not any(space.options or space.step for space in spaces)
    steady = float(chosen.mean() if is_smooth else chosen.mode().iloc[0])
    with suppress(wk.InvalidValueError):
        for space in spaces:
            replace(space, high=np.inf).check(steady)
        name = f"the class's {'mean' if is_smooth else 'commonest'} choice, always"
        usual[name] = wk.strategies.constant(steady)
    return usual


def scripted_runs(
    world: wk.World, settings: Mapping[str, Any], strategy: Any, seeds: int, last: int
) -> xr.Dataset:
    """The same world and the teacher's perturbations, with `strategy` in every seat."""
    world, runs = world.fork(), []
    for name in settings["world"]["seats"] if strategy is not None else ():
        world.players[name].update(strategy=strategy)
    stops = sorted({each["after"] for each in settings["shocks"] if each["after"] < last} | {last})
    for seed in range(seeds):
        run = world.fork(seed=seed)
        for stop in stops:
            if run.status != "closed":
                run.run_rounds(stop - run.global_clock, progress=False)
                apply_shocks(run, settings["shocks"] if stop < last else ())
        # A world that has closed stays as it ended.
        totals = run.to_dataset(_VARIABLES)
        runs.append(totals.reindex(round=range(last + 1), method="ffill"))
    return xr.concat(runs, "seed")


def draw_debrief(
    played: xr.Dataset, scripted: Mapping[str, xr.Dataset], new_axes: Callable[[int], list[Axes]]
) -> Axes:
    """`new_axes` makes a figure with so many panels."""
    names = [n for n in _VARIABLES if n != "total_stock" or played["total_stock"].max() > 0]
    axes = new_axes(len(names))
    for name, ax in zip(names, axes, strict=True):
        lines = ax.plot(played["round"], played[name], "o-", color="black", ms=4, zorder=3)
        for runs, dashes in zip(scripted.values(), cycle(["-", ":", "--", "-."])):
            lines += ax.plot(runs["round"], runs[name].mean("seed"), dashes, lw=2.5)
            band = runs[name].quantile([0.025, 0.975], "seed")
            ax.fill_between(runs["round"], *band, color=lines[-1].get_color(), alpha=0.2, lw=0)
        ax.set(xlabel="Round", title=_VARIABLES[name])
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    title = "Bands hold 95% of the scripted runs"
    legend = axes[0].figure.legend(
        lines, ["the class", *scripted], loc="outside lower center", ncols=3, title=title
    )
    for text in legend.get_texts():
        text.set(parse_math=False, usetex=False)
    return axes[0]
