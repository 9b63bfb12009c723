"""Example worlds, scenario files and the seed."""

from pathlib import Path

import ipywidgets

import worldkit as wk
from worldkit import scenarios
from worldkit.errors import StateError
from worldkit.widgets import controls
from worldkit.widgets.drawing import markup
from worldkit.widgets.forms.form import Field, Form, choice
from worldkit.widgets.history.calls import WORLD
from worldkit.widgets.panel import Context
from worldkit.widgets.reading import Reading


class Files:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._may_replace: Path | None = None
        self._example = Form(context.guard(lambda _: self._describe()))
        self._file, self._seed = Form(), Form(context.guard(self._reseed))
        self._example.show([choice("name", "Example world", scenarios.EXAMPLES, wide=True)])
        self._file.show([Field("path", "Scenario file", "text", "scenario.toml", wide=True)])
        self._about = ipywidgets.HTML()
        self._describe()
        self.box = controls.stack(
            self._example.box,
            self._about,
            controls.row(
                context.button("Open example", self._open_example),
                context.button("New empty world", lambda: self._open(wk.World(), "an empty world")),
            ),
            self._file.box,
            controls.row(
                context.button("Open file", self._open_file, icon="folder-open"),
                context.button("Save file", self._save, icon="save"),
            ),
            self._seed.box,
        )

    def draw(self, now: Reading) -> None:
        self._seed.show([Field("seed", "Seed", "integer", now.world.seed)])

    def _describe(self) -> None:
        about = scenarios.EXAMPLES[self._example["name"]].__doc__ or ""
        self._about.value = markup.hint(about.split("\n\n")[0])

    def _open(self, world: wk.World, what: str) -> None:
        self._context.timeline.open(world)
        self._context.say(f"Opened {what}. Undo brings the last world back.")

    def _open_example(self) -> None:
        name = self._example["name"]
        self._open(scenarios.EXAMPLES[name](), f"the {name} example")

    def _open_file(self) -> None:
        path = self._path()
        self._open(wk.load_scenario(path), str(path))
        self._may_replace = path

    def _save(self) -> None:
        path = self._path()
        unconfirmed = path.exists() and path != self._may_replace
        self._may_replace = path
        if unconfirmed:
            raise StateError(f"{path} already exists. Press Save file again to replace it.")
        wk.save_scenario(self._context.timeline.design(), path)
        self._context.say(f"Saved {path}.")

    def _path(self) -> Path:
        return Path(self._file["path"]).expanduser()

    def _reseed(self, _: str) -> None:
        try:
            seed = self._seed["seed"]
            call = WORLD.restore(WORLD.fork(seed=seed).snapshot())
            self._context.do(call, f"Set the seed to {seed}", lasting=True)
        finally:
            self._seed.revert()
