"""Whether a world is playing, and how fast. It is the world's, so that all its panels agree."""

import asyncio
import math
import time
from collections.abc import Callable

from worldkit.errors import StateError
from worldkit.widgets.controls import running_loop

# The rounds of one frame take about this long at most, which is how long Pause can be kept waiting.
FRAME_SECONDS = 0.05
# Long enough for the kernel to take in a click between frames.
BREATH_SECONDS = 0.01

# Plays some rounds, the first or not, and gives the seconds that they took, or None to stop.
Frame = Callable[[int, bool], float | None]


class Playback:
    def __init__(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._task: asyncio.Task[None] | None = None
        self.speed = 10

    @property
    def is_playing(self) -> bool:
        return self._task is not None

    def set_speed(self, speed: int) -> None:
        self.speed = speed
        self._changed()

    def start(self, rounds: float, frame: Frame) -> None:
        """Play `rounds` at full speed or, if they are endless, at the chosen speed."""
        loop = running_loop()
        if loop is None:
            raise StateError("Play needs a notebook's event loop. Use Step or Run here.")
        self.pause()
        self._task = loop.create_task(self._frames(rounds, frame))
        self._changed()

    def pause(self) -> None:
        if task := self._task:
            self._task = None
            task.cancel()
            self._changed()

    async def _frames(self, left: float, frame: Frame) -> None:
        batch, is_first = 1, True
        while left:
            speed = self.speed if left == math.inf else math.inf
            rounds = int(min(batch, left, max(1, speed * FRAME_SECONDS)))
            began = time.perf_counter()
            if (seconds := frame(rounds, is_first)) is None:
                break
            left, is_first = left - rounds, False
            # As many rounds as fit a frame, growing with care since one timing can mislead.
            batch = max(1, min(rounds * 8, int(rounds * FRAME_SECONDS / max(seconds, 1e-6))))
            await asyncio.sleep(max(BREATH_SECONDS, rounds / speed - time.perf_counter() + began))
        self.pause()
