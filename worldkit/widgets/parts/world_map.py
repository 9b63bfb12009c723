"""The map, with its gestures handed to whichever parts the panel has."""

from collections.abc import Callable
from typing import Any

from worldkit.widgets import controls
from worldkit.widgets.drawing.landscape import image, pixels_of
from worldkit.widgets.drawing.scene import scene
from worldkit.widgets.drawing.views import LandscapeView, MapView, ViewSlot
from worldkit.widgets.panel import Context
from worldkit.widgets.reading import Reading

_ARGUMENTS = {"select": ("kind", "id"), "link": ("source", "target"), "move": ("player", "to")}


class WorldMap:
    """Circles and arrows or, for a grid, an image."""

    def __init__(self, context: Context, hint: str = "", **gestures: Callable[..., None]) -> None:
        self._context, self._hint, self._gestures = context, hint, gestures
        self._circles = ViewSlot(MapView(gestures=list(gestures)), context.guard(self._receive))
        self._image = ViewSlot(LandscapeView(gestures=list(gestures)), context.guard(self._touched))
        self._names: dict[int, str] = {}
        self.box = controls.stack(self._circles, self._image)

    def draw(self, now: Reading) -> None:
        pixels = pixels_of(now)
        if pixels:
            self._image.view.scene = image(now, pixels)
            self._names = dict(zip(pixels.cells.tolist(), now.arenas.index, strict=True))
        else:
            self._circles.view.scene = scene(now, self._hint)
        controls.set_visible(self._image, bool(pixels))
        controls.set_visible(self._circles, not pixels)

    def highlight(self, kind: str, name: object) -> None:
        self._circles.view.selected = [kind, name]
        cells = (cell for cell, each in self._names.items() if kind == "arena" and each == name)
        self._image.view.selected = next(cells, -1)

    def _receive(self, message: dict[str, Any]) -> None:
        gesture = message["gesture"]
        if gesture in self._gestures:
            self._gestures[gesture](*(message[name] for name in _ARGUMENTS[gesture]))

    def _touched(self, message: dict[str, Any]) -> None:
        names = [self._names[cell] for cell in sorted(message["cells"]) if cell in self._names]
        if names and message["gesture"] == "select":
            self._gestures["select"]("arena", names[0])
        elif names and "paint" in self._gestures:
            self._gestures["paint"](names, message["gesture"] == "paint")
