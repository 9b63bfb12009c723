"""One form that adds, edits and removes whatever a world is made of."""

from typing import Any

import ipywidgets

from worldkit.errors import StateError
from worldkit.widgets import controls
from worldkit.widgets.drawing import markup
from worldkit.widgets.forms.editors import EDITORS, Editor
from worldkit.widgets.forms.form import BlankFieldError, Field, Form
from worldkit.widgets.history.calls import WORLD
from worldkit.widgets.panel import Context
from worldkit.widgets.parts.world_map import WorldMap
from worldkit.widgets.reading import Reading

MAX_LISTED = 1_000
DRAGGED_LINK_RATE = 0.05


class EditorBox:
    """With nothing selected the form adds. Otherwise each change to it acts at once."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._kind, self._which = "arena", next(iter(context.now.world.arenas), None)
        self._shown: tuple[str, Any] | None = None
        self._picker = Form(context.guard(self._picked))
        self._form = Form(context.guard(self._changed))
        self._about = ipywidgets.HTML()
        self._add = context.button("Add", self._add_new, icon="plus", button_style="primary")
        self._new = context.button("New", lambda: self.select(self._kind, None), icon="plus")
        self._remove = context.button("Remove", self._remove_selected, button_style="danger")
        actions = controls.styled(controls.row(self._add, self._new, self._remove), "actions")
        self.box = controls.stack(self._picker.box, self._about, self._form.box, actions)

    @property
    def _editor(self) -> Editor:
        return EDITORS[self._kind]

    def show_on(self, world_map: WorldMap, tabs: Any) -> None:
        """Mark the selection on a map, and come to the front of `tabs` when it changes."""
        self._map, self._tabs = world_map, tabs

    def select(self, kind: str, which: Any) -> None:
        if kind == "player":
            player = self._context.now.world.players[which]
            kind, which = "group", (player.arena.name, player.label)
        self._kind, self._which = kind, which
        self._tabs.selected_index = self._tabs.children.index(self.box)
        self.draw(self._context.now)

    def link(self, source: str, target: str) -> None:
        call = WORLD.add_link(source, target, rate=DRAGGED_LINK_RATE)
        self.select("link", self._context.do(call, f"Linked {source} to {target}", lasting=True).id)

    def draw(self, now: Reading) -> None:
        editor = self._editor
        existing = editor.existing(now)
        if self._which not in existing:
            self._which = None
        listed = dict(list(existing.items())[:MAX_LISTED])
        if self._which is not None:
            listed[self._which] = existing[self._which]
        kinds = [(each.plural, kind) for kind, each in EDITORS.items()]
        options = [(f"New {editor.noun}…", None), *((text, key) for key, text in listed.items())]
        kind = Field("kind", "Edit", "choice", self._kind, kinds)
        self._picker.show([kind, Field("which", "Which", "choice", self._which, options)])
        fresh = self._shown != (self._kind, self._which)
        self._shown = (self._kind, self._which)
        self._form.show(editor.fields(now, self._which, {} if fresh else self._form.raw()))
        if fresh:
            self._picker.revert()
            self._form.revert()
        self._about.value = markup.hint(editor.about)
        adding = self._which is None
        self._add.description, self._new.description = f"Add {editor.noun}", f"New {editor.noun}"
        for button, visible in (
            (self._add, adding),
            (self._new, not adding),
            (self._remove, not adding),
        ):
            controls.set_visible(button, visible)
        self._map.highlight(self._kind, self._which)

    def _picked(self, key: str) -> None:
        kind = self._picker["kind"]
        first = next(iter(EDITORS[kind].existing(self._context.now)), None)
        self.select(kind, first if key == "kind" else self._picker["which"])

    def _changed(self, key: str) -> None:
        # A change of engine or strategy brings other fields with it.
        self.draw(self._context.now)
        if self._which is None or key not in self._form.raw():
            return
        editor, context = self._editor, self._context
        try:
            call = editor.change(context.now, self._which, key, self._form)
            name = editor.existing(context.now)[self._which]
            # A stock set in the middle of a run is a shock, not part of the design.
            lasting = key != "stock" or context.now.round == context.timeline.start
            context.do(call, f"Changed {self._form.label(key).lower()} of {name}", lasting=lasting)
        except BlankFieldError:
            raise
        except Exception:
            self._shown = None
            self.draw(context.now)
            raise

    def _add_new(self) -> None:
        editor, context = self._editor, self._context
        call, name = editor.add(context.now, self._form)
        context.do(call, f"Added {editor.noun} {name}".strip(), lasting=True)

    def _remove_selected(self) -> None:
        editor, context = self._editor, self._context
        if self._which is None:
            raise StateError(f"That {editor.noun} is no longer in the world.")
        note = f"Removed {editor.noun} {editor.existing(context.now)[self._which]}"
        context.do(editor.remove(self._which), note, lasting=True)
        self.select(self._kind, None)
