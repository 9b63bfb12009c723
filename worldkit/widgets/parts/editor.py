"""One form that adds, edits and removes whatever a world is made of."""

from typing import Any

import ipywidgets

from worldkit.errors import StateError
from worldkit.widgets import controls, markup
from worldkit.widgets.calls import WORLD
from worldkit.widgets.form import BlankFieldError, Field, Form
from worldkit.widgets.panel import Desk
from worldkit.widgets.parts.world_map import WorldMap
from worldkit.widgets.reading import Reading
from worldkit.widgets.things import THINGS, Thing

MAX_LISTED = 1_000
DRAGGED_LINK_RATE = 0.05


class Editor:
    """With nothing selected the form adds. Otherwise each change to it acts at once."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._kind, self._which = "arena", next(iter(desk.now.world.arenas), None)
        self._shown: tuple[str, Any] | None = None
        self._picker = Form(desk.guard(self._picked))
        self._form = Form(desk.guard(self._changed))
        self._about = ipywidgets.HTML()
        self._add = desk.button("Add", self._add_new, icon="plus", button_style="primary")
        self._new = desk.button("New", lambda: self.select(self._kind, None), icon="plus")
        self._remove = desk.button("Remove", self._remove_selected, button_style="danger")
        self.box = controls.stack(
            self._picker.box,
            self._about,
            self._form.box,
            controls.styled(controls.row(self._add, self._new, self._remove), "actions"),
        )

    @property
    def _thing(self) -> Thing:
        return THINGS[self._kind]

    def show_on(self, world_map: WorldMap, tabs: Any) -> None:
        """Mark the selection on a map, and come to the front of `tabs` when it changes."""
        self._map, self._tabs = world_map, tabs

    def select(self, kind: str, which: Any) -> None:
        if kind == "player":
            player = self._desk.now.world.players[which]
            kind, which = "group", (player.arena.name, player.label)
        self._kind, self._which = kind, which
        self._tabs.selected_index = self._tabs.children.index(self.box)
        self.draw(self._desk.now)

    def link(self, source: str, target: str) -> None:
        call = WORLD.add_link(source, target, rate=DRAGGED_LINK_RATE)
        self.select("link", self._desk.do(call, f"Linked {source} to {target}", lasting=True).id)

    def draw(self, now: Reading) -> None:
        thing = self._thing
        existing = thing.existing(now)
        if self._which not in existing:
            self._which = None
        listed = dict(list(existing.items())[:MAX_LISTED])
        if self._which is not None:
            listed[self._which] = existing[self._which]
        kinds = [(each.plural, kind) for kind, each in THINGS.items()]
        options = [(f"New {thing.noun}…", None), *((text, key) for key, text in listed.items())]
        self._picker.show(
            [
                Field("kind", "Edit", "choice", self._kind, kinds),
                Field("which", "Which", "choice", self._which, options),
            ]
        )
        fresh = self._shown != (self._kind, self._which)
        self._shown = (self._kind, self._which)
        self._form.show(thing.fields(now, self._which, {} if fresh else self._form.raw()))
        if fresh:
            self._picker.revert()
            self._form.revert()
        self._about.value = markup.hint(thing.about)
        adding = self._which is None
        self._add.description, self._new.description = f"Add {thing.noun}", f"New {thing.noun}"
        for button, visible in (
            (self._add, adding),
            (self._new, not adding),
            (self._remove, not adding),
        ):
            controls.set_visible(button, visible)
        self._map.highlight(self._kind, self._which)

    def _picked(self, key: str) -> None:
        kind = self._picker["kind"]
        first = next(iter(THINGS[kind].existing(self._desk.now)), None)
        self.select(kind, first if key == "kind" else self._picker["which"])

    def _changed(self, key: str) -> None:
        # A change of engine or strategy brings other fields with it.
        self.draw(self._desk.now)
        if self._which is None or key not in self._form.raw():
            return
        thing, desk = self._thing, self._desk
        try:
            call = thing.change(desk.now, self._which, key, self._form)
            name = thing.existing(desk.now)[self._which]
            # A stock set in the middle of a run is a shock, not part of the design.
            lasting = key != "stock" or desk.now.round == desk.timeline.start
            desk.do(call, f"Changed {self._form.label(key).lower()} of {name}", lasting=lasting)
        except BlankFieldError:
            raise
        except Exception:
            self._shown = None
            self.draw(desk.now)
            raise

    def _add_new(self) -> None:
        thing, desk = self._thing, self._desk
        call, name = thing.add(desk.now, self._form)
        desk.do(call, f"Added {thing.noun} {name}".strip(), lasting=True)

    def _remove_selected(self) -> None:
        thing, desk = self._thing, self._desk
        if self._which is None:
            raise StateError(f"That {thing.noun} is no longer in the world.")
        note = f"Removed {thing.noun} {thing.existing(desk.now)[self._which]}"
        desk.do(thing.remove(self._which), note, lasting=True)
        self.select(self._kind, None)
