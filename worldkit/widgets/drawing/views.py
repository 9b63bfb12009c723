"""The views that are drawn in the browser. They show what they are given and know no world."""

import re
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import anywidget
import ipywidgets
import traitlets

from worldkit.widgets import controls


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


class LandscapeView(anywidget.AnyWidget):  # type: ignore[misc]
    """A grid of arenas as an image. Clicks and painted cells come back as custom messages."""

    _esm = _static("svg.js", "landscape.js")

    scene = traitlets.Dict().tag(sync=True)
    selected = traitlets.Int(-1).tag(sync=True)
    gestures = traitlets.List[str]().tag(sync=True)


class Presence(anywidget.AnyWidget):  # type: ignore[misc]
    """Tells whether its panel is on the page, and looks after the panel's keys and clicks."""

    _esm = _static("panel.js")


STYLE = f"<style>{_static('panel.css', 'drawing.css')}</style>"


class ViewSlot(ipywidgets.Box):  # type: ignore[misc]
    """Holds a view, and replaces it if it never appears.

    anywidget gives up for good on a view that takes two seconds to load, as the first may.
    """

    def __init__(self, view: Any, receive: Callable[[dict[str, Any]], None] | None = None) -> None:
        super().__init__()
        self._receive, self._has_appeared = receive, False
        self._hold(view)
        controls.styled(self, "slot")

    @property
    def view(self) -> Any:
        return self.children[0]

    def revive(self) -> None:
        if not self._has_appeared:
            # anywidget gives each instance a class of its own.
            old, classes = self.view, type(self.view).__mro__
            ours: Any = classes[classes.index(anywidget.AnyWidget) - 1]
            own = ours.class_own_traits().keys() - {"_esm"}
            self._hold(ours(**{name: getattr(old, name) for name in own}))
            controls.dispose(old)

    def _hold(self, view: Any) -> None:
        view.on_msg(self._heard)
        self.children = (view,)

    def _heard(self, _: object, message: dict[str, Any], __: object) -> None:
        self._has_appeared = True
        if self._receive and "appeared" not in message:
            self._receive(message)
