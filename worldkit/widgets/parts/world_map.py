"""The map, with its gestures handed to whichever parts the panel has."""

from collections.abc import Callable
from typing import Any

from worldkit.widgets.drawing.scene import scene
from worldkit.widgets.drawing.views import MapView
from worldkit.widgets.panel import Context
from worldkit.widgets.reading import Reading

Gesture = Callable[[str, str], None]

_ARGUMENTS = {"select": ("kind", "id"), "link": ("source", "target"), "move": ("player", "to")}


class WorldMap:
    def __init__(self, context: Context, hint: str = "", **gestures: Gesture) -> None:
        self.box = MapView(gestures=list(gestures))
        self._hint, self._gestures = hint, gestures
        self.box.on_msg(context.guard(self._receive))

    def draw(self, now: Reading) -> None:
        self.box.scene = scene(now, self._hint)

    def highlight(self, kind: str, name: object) -> None:
        self.box.selected = [kind, name]

    def _receive(self, _: object, message: dict[str, Any], __: object) -> None:
        gesture = message["gesture"]
        if gesture in self._gestures:
            self._gestures[gesture](*(message[name] for name in _ARGUMENTS[gesture]))
