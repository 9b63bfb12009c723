"""Play, pause, step, run, rewind and reset."""

import asyncio
import math
import time

from worldkit.errors import InvalidValueError, LimitError, StateError
from worldkit.widgets import controls
from worldkit.widgets.drawing import markup
from worldkit.widgets.forms.form import Field, Form
from worldkit.widgets.panel import Context, running_loop
from worldkit.widgets.reading import Reading

MAX_RUN = 100_000
SPEEDS = (1, 2, 5, 10, 20, 50, 100, 500)
# The rounds of one frame take about this long at most, which is how long Pause can be kept waiting.
FRAME_SECONDS = 0.05
# Long enough for the kernel to take in a click between frames.
BREATH_SECONDS = 0.01


class Transport:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._task: asyncio.Task[None] | None = None
        self._play = context.button("Play", self._toggle, icon="play", button_style="primary")
        step = context.button("Step", self._step, icon="step-forward", tooltip="Play one round")
        run = context.button("Run", self._run, icon="fast-forward", tooltip="Run at full speed")
        rewind = context.button("Rewind", self._rewind, icon="backward")
        reset = context.button("Reset", self._reset, tooltip="Go back to the start, keeping edits")
        self._speed, self._rounds, self._target = (Form(inline=True) for _ in range(3))
        speeds = [(f"{speed}/s", speed) for speed in SPEEDS]
        self._speed.show([Field("speed", "Speed", "choice", 10, speeds, tooltip="Rounds a second")])
        self._rounds.show([Field("rounds", "rounds", "integer", 50)])
        self._target.show([Field("round", "to round", "integer", context.timeline.start)])
        self.box = controls.bar(
            controls.row(controls.styled(self._play, "play"), step, self._speed.box),
            controls.row(run, controls.styled(self._rounds.box, "unit")),
            controls.row(rewind, self._target.box, reset),
        )
        controls.styled(self.box, "transport")
        self._drawn = context.now.round

    def draw(self, now: Reading) -> None:
        # Whichever panel took the world back, playing on unasked would hide where it landed.
        if now.round < self._drawn or now.world.status == "closed":
            self.pause()
        self._drawn = now.round

    def pause(self) -> None:
        if self._task:
            self._task.cancel()
        self._show(None)

    def _show(self, task: "asyncio.Task[None] | None") -> None:
        self._task = task
        with self._play.hold_sync():
            self._play.description, self._play.icon = (
                ("Pause", "pause") if task else ("Play", "play")
            )

    def _toggle(self) -> None:
        if self._task:
            self.pause()
        else:
            self._check_playable()
            self._start(math.inf)

    def _check_playable(self) -> None:
        world = self._context.now.world
        if world.status == "closed":
            raise StateError("The world has closed. Rewind or Reset to play it again.")
        # A round with no arena would close the world, and with it the way to add one.
        if not world.arenas:
            raise StateError("There is nothing to play yet. Add an arena first.")

    def _step(self) -> None:
        self.pause()
        self._check_playable()
        self._context.timeline.run(1)

    def _run(self) -> None:
        self._check_playable()
        rounds = self._rounds["rounds"]
        if rounds < 1:
            raise InvalidValueError(f"Cannot run {rounds} rounds. Ask for 1 or more.")
        if rounds > MAX_RUN:
            raise LimitError(
                f"Cannot run {rounds:,} rounds from the panel, whose limit is {MAX_RUN:,}. "
                "Call world.run_rounds in a cell."
            )
        if running_loop():
            self._start(rounds)
        else:
            self._context.timeline.run(rounds)

    def _start(self, rounds: float) -> None:
        loop = running_loop()
        if loop is None:
            raise StateError("Play needs a notebook's event loop. Use Step or Run here.")
        self.pause()
        self._show(loop.create_task(self._frames(rounds)))

    async def _frames(self, left: float) -> None:
        """Play `left` rounds at full speed or, if that is endless, at the chosen speed."""
        batch = 1
        while left:
            speed = self._speed["speed"] if left == math.inf else math.inf
            rounds = int(min(batch, left, max(1, speed * FRAME_SECONDS)))
            began = time.perf_counter()
            if not self._context.attempt(self._context.timeline.run, rounds):
                break
            left -= rounds
            spent = time.perf_counter() - began
            batch = _next_batch(rounds, self._context.timeline.last_run_seconds)
            await asyncio.sleep(max(BREATH_SECONDS, rounds / speed - spent))
        self._show(None)

    def _rewind(self) -> None:
        self.pause()
        round = self._target["round"]
        if self._context.timeline.rewind(round):
            self._context.say(f"Rewound to round {round}. The abandoned future is drawn faintly.")
        else:
            self._context.say(
                f"Rewound to round {round}, but the replayed rounds differ from the first time: "
                "a cell changed the world, or an agent does not repeat itself.",
                refused=True,
            )

    def _reset(self) -> None:
        self.pause()
        timeline = self._context.timeline
        lost = timeline.reset()
        kept = markup.count(len(timeline.entries) - 1, "edit")
        note = f" Not kept: {'; '.join(lost)}." if lost else ""
        self._context.say(f"Back at round {timeline.start}, with {kept} kept.{note}")


def _next_batch(rounds: int, seconds: float) -> int:
    """As many rounds as fit a frame, growing with care since one timing can mislead."""
    return max(1, min(rounds * 8, int(rounds * FRAME_SECONDS / max(seconds, 1e-6))))
