"""The views that are drawn in the browser. They show what they are given and know no world."""

import re
from importlib.resources import files
from typing import Any

import anywidget
import traitlets


def _static(*names: str) -> str:
    """Join files into one module, since anywidget has no address from which to serve imports."""
    folder = files("worldkit.widgets") / "static"
    source = "\n".join((folder / name).read_text(encoding="utf-8") for name in names)
    return re.sub(r'^import .* from "\./.*";$', "", source, flags=re.MULTILINE)


class MapView(anywidget.AnyWidget):  # type: ignore[misc]
    """Arenas and the arrows between them. Clicks and drops come back as custom messages."""

    _esm = _static("svg.js", "map-shapes.js", "map.js")

    scene = traitlets.Dict().tag(sync=True)
    selected = traitlets.List[Any](["", ""]).tag(sync=True)
    gestures = traitlets.List[str]().tag(sync=True)
    # Pairs of a name and a place, because an arena may be called "constructor".
    positions = traitlets.List[Any]().tag(sync=True)


class ChartsView(anywidget.AnyWidget):  # type: ignore[misc]
    """Charts that share an axis of rounds."""

    _esm = _static("svg.js", "charts.js")

    figure = traitlets.Dict().tag(sync=True)
    columns = traitlets.Int(2).tag(sync=True)
    height = traitlets.Int(150).tag(sync=True)


class Notice(anywidget.AnyWidget):  # type: ignore[misc]
    """What a panel last did or refused. Every panel has one, so it carries the stylesheet."""

    _esm = _static("svg.js", "notice.js")
    _css = _static("panel.css", "drawing.css")

    text = traitlets.Unicode().tag(sync=True)
    refused = traitlets.Bool().tag(sync=True)

    def say(self, text: str, *, refused: bool = False) -> None:
        with self.hold_sync():
            self.text, self.refused = text, refused
