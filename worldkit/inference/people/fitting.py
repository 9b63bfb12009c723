"""Fit a mix of types to people's decisions."""

from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from worldkit._support import checks
from worldkit._support.checks import shorten
from worldkit.errors import FormatError, InvalidTypeError, InvalidValueError
from worldkit.inference.people.entries import read_decisions
from worldkit.inference.people.intervals import spread_of
from worldkit.inference.people.mixture import Mixture, Predictor
from worldkit.inference.people.noise import ErrorModel
from worldkit.inference.people.player_types import PlayerType, read_types
from worldkit.inference.people.records import Names, Source
from worldkit.inference.people.result import ChoiceFit, summarise
from worldkit.inference.people.search import highest_peak
from worldkit.kernel.columns import Array, Floats
from worldkit.model.retracing.arranging import Arrangement, arrange
from worldkit.model.retracing.decisions import Decisions
from worldkit.model.retracing.driver import Understudy
from worldkit.model.retracing.script import PlayedScript, write_script
from worldkit.model.world import World

_FEWEST_UNITS = 8


def fit_choices(
    data: Source,
    world: World,
    types: Mapping[str, Any],
    ranges: Mapping[str, Mapping[str, tuple[float, float]]] | None = None,
    *,
    group: Names | None = None,
    player: Names = "player",
    where: Mapping[str, Any] | None = None,
    columns: Mapping[str, str | None] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    level: float = 0.9,
    starts: int = 3,
    seed: int = 0,
    progress: bool | None = None,
) -> ChoiceFit:
    """Find what mix of types best explains people's decisions, by maximum likelihood.

    The real decisions are played through a copy of the world, and each type is asked what it would
    have done at each. A person is of one type throughout, and errs around what it would do.

    Parameters
    ----------
    data : DataFrame or path
        A row for each decision, with `group`, `player`, `round` and `action`, and perhaps `stage`,
        `target`, `place`, `stock` and `payoff`. A class's `room.decisions` will do as it is, with
        the teacher's changes. A stand-in's decision or an empty action is played, by the seat's
        own strategy, but is not scored.
    world : World
        The game as it was before the first round. It is not changed. Groups play in the arenas of
        their names, or else each in a copy of the world's arena.
    types : dict
        By name, a strategy, or a dict of strategies by stage. It may not draw at random.
    ranges : dict, optional
        By type, the `(low, high)` of each parameter that is to be found. In another stage than
        the main one it is named as in "punish.rate". A parameter with no value, default or range
        is sought within its declared bounds, or else as far from 0 as the largest action.
    group, player : str or list of str
        The columns that together name a group, and a player. A `target` goes with the last.
    where : dict, optional
        Use only the rows with these values, as in `{"treatment": "control"}`. Each is one value,
        a list of them, or a slice of numbers, which includes both its ends.
    columns : dict, optional
        New names for the table's headings, as in `from_tables`.
    sheet : str, optional
        The sheet of an Excel file.
    decimal : "." or ",", optional
        The decimal mark, if the table leaves it in doubt.
    encoding : str
        That of a CSV file.
    level : float
        The confidence of the intervals.
    starts : int
        From how many points the search sets out. More guard against a peak that is only local.
    seed : int
        It fixes those points and the resampling.
    progress : bool, optional
        Whether to show a bar. By default a long fit does.

    Returns
    -------
    ChoiceFit
        Its `summary` has the estimates, and its `notes` say what is doubtful.

    Raises
    ------
    FormatError
        With the row, if a player is twice in a round, a group is of the wrong size, an action is
        one that the engine does not take, or a payoff or a class's stock shows that another game
        was played.
    """
    if not isinstance(world, World):
        raise InvalidTypeError(f"fit_choices needs a World, and was given {shorten(world)}.")
    level = checks.number("fit_choices", "level", level, 0.5, 0.99)
    starts = checks.whole("fit_choices", "starts", starts, 1, 1000)
    rng = np.random.default_rng(checks.seed(seed))
    reading = {"columns": columns, "sheet": sheet, "decimal": decimal, "encoding": encoding}
    decisions = read_decisions(data, group, player, where=where, **reading)
    arrangement = arrange(world, decisions)
    script = write_script(arrangement, decisions)
    if not script.observations:
        raise FormatError(f"{decisions.where} has no decision that a person took.")

    scored = decisions.entries.iloc[[seen.entry for seen in script.observations]]
    scored = scored.assign(action=[seen.action for seen in script.observations])
    by_stage = scored.groupby("stage", sort=False)["action"]
    kinds = read_types(types, ranges, {str(s): (a.min(), a.max()) for s, a in by_stage})
    is_fitted = scored["stage"].isin(list(kinds[0].plays)).to_numpy()
    observations = [script.observations[row] for row in np.flatnonzero(is_fitted)]
    scored = scored[is_fitted]
    stages, stage_names = pd.factorize(scored["stage"])
    people, names = pd.factorize(scored["person"])

    errors = ErrorModel(observations, stages)
    places = np.array([seen.place for seen in observations])
    knows_luck = decisions.from_class
    predictors = [
        _predictor(kind, arrangement, script, places, errors, knows_luck) for kind in kinds
    ]
    mixture = Mixture(kinds, predictors, errors, people)
    peak = highest_peak(mixture, starts, rng, progress)
    units, remarks = _independent_units(decisions, names)
    spread = spread_of(mixture, peak.point, units, level, rng)
    summary, notes = summarise(mixture, peak, spread, names, list(stage_names))
    notes += remarks
    if script.unrecorded:
        notes.append(
            f"The table has no row for {script.unrecorded:,} decisions in these groups. They were "
            "left to the seats' own strategies."
        )
    summary.attrs.update(level=level, notes="\n".join(notes))
    fitted = zip(kinds, mixture.own, strict=True)
    strategies = {kind.name: kind.strategies(peak.point[own]) for kind, own in fitted}
    table = scored.assign(player=scored["person"])[["group", "player", "round", "stage", "action"]]
    return ChoiceFit(summary, strategies, table.reset_index(drop=True), tuple(notes))


def _predictor(
    kind: PlayerType,
    arrangement: Arrangement,
    script: PlayedScript,
    places: Array,
    errors: ErrorModel,
    knows_luck: bool,
) -> Predictor:
    """A class was played with the world's own seed, so chance falls again as it did then."""
    # Not the middle, where a slope that may have either sign is 0 and hides what it multiplies.
    typical = kind.strategies(np.full(len(kind.unknowns), 0.618))
    understudy = Understudy(arrangement, script.moments, typical)

    def predict(units: tuple[float, ...]) -> Floats:
        plays = kind.strategies(np.array(units))
        meant = understudy.answers(plays)[places]
        is_wrong = ~np.isfinite(meant)
        is_wrong[errors.chosen] = ~np.isin(meant[errors.chosen], errors.numbers)
        if is_wrong.any():
            raise InvalidValueError(
                f"The type {kind.name!r}, as {', '.join(map(repr, plays.values()))}, answers "
                f"{meant[is_wrong][0]:g}, which is nothing that a player could choose."
            )
        return meant

    if not knows_luck:
        first = understudy.answers(typical)[places]
        second = understudy.answers(typical, other_luck=True)[places]
        if not np.array_equal(first, second, equal_nan=True):
            raise InvalidValueError(
                f"What the type {kind.name!r} sees depends on chance in the world, and the table "
                "does not say how that fell. If it is in the stock, add a column `stock` with "
                "each round's opening stock."
            )
    return predict


def _independent_units(decisions: Decisions, people: Any) -> tuple[Array, list[str]]:
    """Groups that ever had a player in common are one unit. It also gives any note on them."""
    met = decisions.entries[["group", "person"]].drop_duplicates()
    graph = nx.Graph((("group", group), person) for group, person in met.to_numpy())
    pools = {node: n for n, pool in enumerate(nx.connected_components(graph)) for node in pool}
    units, distinct = pd.factorize(np.array([pools[person] for person in people]))
    if len(distinct) >= _FEWEST_UNITS:
        return units, []
    note = (
        f"There are fewer than {_FEWEST_UNITS} independent groups, so the intervals resample "
        "people. They are too narrow if a group has a mood of its own."
    )
    return np.arange(len(people)), [note]
