"""Live charts of stock, harvest, wealth and players."""

from collections import defaultdict

import xarray as xr

from worldkit.widgets.drawing import figures
from worldkit.widgets.drawing.figures import Drawing
from worldkit.widgets.drawing.views import ChartsView
from worldkit.widgets.panel import Context
from worldkit.widgets.reading import Reading

MAX_MARKS = 120


class Charts:
    def __init__(self, context: Context, *, height: int) -> None:
        self._timeline = context.timeline
        self.box = ChartsView(height=height)

    def draw(self, now: Reading) -> None:
        abandoned = self._timeline.abandoned
        faint = {} if abandoned is None else _series(abandoned)
        charts = [
            figures.chart(title, data, faint.get(title))
            for title, data in _series(now.dataset).items()
        ]
        marks = self._marks(now)
        keys = {
            ("event", "your action"): any(mark["major"] for mark in marks),
            ("tick", "event"): not all(mark["major"] for mark in marks),
            ("faint", "abandoned future"): abandoned is not None,
        }
        self.box.figure = figures.figure(
            charts,
            now.dataset["round"].values,
            until=figures.roomy(now.round),
            abandoned=None if abandoned is None else abandoned["round"].values,
            marks=marks,
            keys=[key for key, needed in keys.items() if needed],
        )

    def _marks(self, now: Reading) -> list[Drawing]:
        actions, events = defaultdict(list), defaultdict(list)
        for entry in self._timeline.entries:
            if entry.call and not entry.plays and (entry.round or not entry.lasting):
                actions[entry.round].append(entry.note)
        kinds = now.events[["round", "kind"]].drop_duplicates().tail(MAX_MARKS)
        for round, kind in zip(kinds["round"].tolist(), kinds["kind"], strict=True):
            events[round].append(kind.replace("_", " "))
        return [
            {"round": round, "text": "; ".join(notes[:4]), "major": round in actions}
            for round, notes in (events | actions).items()
        ]


def _series(dataset: xr.Dataset) -> dict[str, xr.DataArray]:
    """By arena or by label, or in total where there are too many to tell apart."""
    few_arenas, few_labels = (
        0 < dataset.sizes[dimension] <= figures.COLOURS for dimension in ("arena", "label")
    )
    place, group = "arena" if few_arenas else "total", "label" if few_labels else "total"
    heads = dataset[f"{group}_players"]
    series = {
        "Stock": dataset[f"{place}_stock"],
        "Harvest": dataset[f"{place}_harvest"].where(dataset["round"] > 0),
        "Mean wealth": dataset[f"{group}_wealth"] / heads.where(heads > 0),
        "Players": dataset[f"{place}_players"],
    }
    return {
        title if few_arenas or "wealth" in title else f"{title}, all arenas": data
        for title, data in series.items()
    }
