"""The top of a panel: the world's name and round, the notice line, Undo and the code."""

import ipywidgets

from worldkit.widgets import controls
from worldkit.widgets.drawing import markup
from worldkit.widgets.drawing.views import Notice
from worldkit.widgets.panel import Context
from worldkit.widgets.reading import Reading


class Header:
    def __init__(self, context: Context, notice: Notice) -> None:
        self._context, self._open, self._title = context, False, ipywidgets.HTML()
        self._undo = context.button(
            "Undo", self._take_back, icon="undo", tooltip="Undo the last action"
        )
        self._toggle = context.button("Show code", self._flip, icon="code")
        self._code = controls.styled(ipywidgets.HTML(), "hidden")
        buttons = controls.row(self._undo, self._toggle)
        self.box = controls.stack(controls.bar(self._title, notice, buttons), self._code)

    def draw(self, now: Reading) -> None:
        world = now.world
        facts = [f"round {now.round:,}"]
        if world.status == "closed":
            facts.append(f"closed ({str(world.close_reason).replace('_', ' ')})")
        self._title.value = markup.title(world.name, " · ".join(facts))
        self._undo.disabled = not self._context.timeline.can_undo
        self._toggle.description = "Hide code" if self._open else "Show code"
        self._code.value = markup.code(self._context.timeline.to_code()) if self._open else ""
        controls.set_visible(self._code, self._open)

    def _flip(self) -> None:
        self._open = not self._open
        self.draw(self._context.now)

    def _take_back(self) -> None:
        self._context.say(f"Undone: {self._context.timeline.undo()}.")
