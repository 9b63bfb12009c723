"""What every panel shares: a notice line, a static picture and a clean close."""

import asyncio
from collections.abc import Callable
from typing import Any, Protocol

import ipywidgets
import xarray as xr

import worldkit as wk
from worldkit.errors import InvalidTypeError, WorldkitError
from worldkit.widgets import controls
from worldkit.widgets.drawing.picture import world_picture
from worldkit.widgets.drawing.views import Notice
from worldkit.widgets.history.calls import Call
from worldkit.widgets.history.timeline import timeline_of
from worldkit.widgets.reading import Reading


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class Panel(ipywidgets.VBox):  # type: ignore[misc]
    """A box of controls that shows its own errors, which a notebook would otherwise swallow."""

    def __init__(self) -> None:
        super().__init__()
        controls.styled(self, "panel", type(self).__name__.lower())
        self._notice = Notice()
        self._loop = running_loop()

    def _guard(self, act: Callable[..., None]) -> Callable[..., None]:
        """Make `act` fit to be a control's callback."""

        def callback(*args: Any) -> None:
            # JupyterLab may deliver clicks on a second thread while a cell is using the world.
            if self._loop and self._loop.is_running() and running_loop() is not self._loop:
                self._loop.call_soon_threadsafe(self._attempt, act, *args)
            else:
                self._attempt(act, *args)

        return callback

    def _attempt(self, act: Callable[..., None], *args: Any) -> bool:
        if self.comm is None:
            return False
        try:
            self._prepare()
            act(*args)
        except Exception as error:
            expected = isinstance(error, WorldkitError | OSError)
            reason = str(error) if expected else f"{type(error).__name__}: {error}"
            self._notice.say(reason, refused=True)
            return False
        return True

    def _prepare(self) -> None:
        if self._notice.refused:
            self._notice.say("")

    def _picture(self) -> bytes:
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {**super()._repr_mimebundle_(**options), "image/png": self._picture()}

    def close(self) -> None:
        """Take the panel off the page and free its widgets. The world is left as it is."""
        if self.comm is not None:
            super().close()
            controls.dispose_parts(self)


class PanelPart(Protocol):
    def draw(self, now: Reading) -> None: ...


class Context:
    """What a panel's parts need of it: the world's timeline, and a way to speak."""

    def __init__(self, panel: "WorldPanel") -> None:
        self.timeline = panel._timeline
        self.guard = panel._guard
        self.attempt = panel._attempt
        self.say = panel._notice.say

    @property
    def now(self) -> Reading:
        return self.timeline.now

    def button(self, label: str, act: Callable[[], None], **options: str) -> Any:
        return controls.button(label, self.guard(act), **options)

    def do(self, call: Call, note: str, *, lasting: bool = False) -> Any:
        result = self.timeline.do(call, note, lasting=lasting)
        self.say(f"{note}.")
        return result


class WorldPanel(Panel):
    """A panel that acts on the user's own world, in place."""

    def __init__(self, world: wk.World) -> None:
        require_world(world, type(self).__name__)
        self._timeline = timeline_of(world)
        self._parts: list[PanelPart] = []
        super().__init__()
        self._context = Context(self)

    @property
    def world(self) -> wk.World:
        """The world that the panel shows and changes."""
        return self._timeline.world

    @property
    def dataset(self) -> xr.Dataset:
        """The world's whole history so far."""
        return self.world.to_dataset()

    def refresh(self) -> None:
        """Show what a cell has changed since the panel last acted."""
        self._timeline.catch_up()
        self._draw()

    def close(self) -> None:
        if self.comm is not None and self._draw in self._timeline.watchers:
            self._timeline.watchers.remove(self._draw)
        super().close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.world.name!r})"

    def _assemble(self, parts: list[PanelPart], *children: Any) -> None:
        self._parts = parts
        self.children = children
        self._draw()
        self._timeline.watchers.append(self._draw)

    def _draw(self) -> None:
        for part in self._parts:
            part.draw(self._timeline.now)

    def _prepare(self) -> None:
        super()._prepare()
        self._timeline.catch_up()

    def _picture(self) -> bytes:
        self.refresh()
        return world_picture(self._timeline.now.dataset, repr(self))


def require_world(world: object, panel: str) -> None:
    if not isinstance(world, wk.World):
        advice = " Call the function to build one." if callable(world) else ""
        raise InvalidTypeError(f"{panel} needs a World, but got {type(world).__name__}.{advice}")
