"""Shocks to a running world, now or in a later round."""

from dataclasses import replace
from typing import Any

import ipywidgets

from worldkit.definitions.perturbations import PERTURBATIONS
from worldkit.widgets import controls
from worldkit.widgets.drawing import markup
from worldkit.widgets.forms.definitions import setting_fields
from worldkit.widgets.forms.form import Field, Form, choice
from worldkit.widgets.history.calls import WK, WORLD, Call
from worldkit.widgets.panel import Context
from worldkit.widgets.parts.moves import MAX_LISTED
from worldkit.widgets.reading import Reading


class Perturb:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._form = Form(context.guard(lambda _: self.draw(context.now)))
        self._when, self._pending = Form(inline=True), Form()
        self._when.show([Field("at", "in round", "integer", blank="next")])
        now = context.button("Apply now", self._apply, button_style="primary")
        later = context.button("Schedule", self._schedule, tooltip="Apply it in a later round")
        cancel = context.button("Unschedule", self._cancel)
        self._waiting = controls.stack(self._pending.box, controls.row(cancel))
        self._about = ipywidgets.HTML()
        buttons = controls.bar(now, controls.row(later, self._when.box))
        self.box = controls.stack(self._form.box, self._about, buttons, self._waiting)

    def draw(self, now: Reading) -> None:
        chosen = self._form.raw()
        kind: Any = PERTURBATIONS[chosen.get("kind", next(iter(PERTURBATIONS)))]
        kinds = [(each._caption, name) for name, each in PERTURBATIONS.items() if each._caption]
        fields = [_field(kind, key, now, chosen.get("arena")) for key in kind.__match_args__]
        self._form.show([Field("kind", "Perturbation", "choice", None, kinds, wide=True), *fields])
        self._about.value = markup.hint((kind.__doc__ or "").split("\n\n")[0].replace("`", ""))
        waiting = [
            (f"Round {at}: {perturbation!r}", index)
            for index, (at, perturbation) in enumerate(now.world.scheduled)
            if at > now.round
        ][:MAX_LISTED]
        self._pending.show([Field("which", "Scheduled", "choice", None, waiting, wide=True)])
        controls.set_visible(self._waiting, bool(waiting))

    def _perturbation(self) -> Call:
        kind, *arguments = self._form.values().values()
        return getattr(WK, kind)(*arguments)  # type: ignore[no-any-return]

    def _apply(self) -> None:
        call = self._perturbation()
        self._context.do(WORLD.perturb(call), f"Applied {_short(call)}")

    def _schedule(self) -> None:
        call, at = self._perturbation(), self._when["at"]
        at = self._context.now.round + 1 if at is None else at
        note = f"Scheduled {_short(call)} for round {at}"
        self._context.do(WORLD.schedule(call, at=at), note, lasting=True)

    def _cancel(self) -> None:
        at, perturbation = self._context.now.world.scheduled[self._pending["which"]]
        call = Call(f"wk.{perturbation!r}", lambda _: perturbation)
        note = f"Unscheduled {perturbation!r} from round {at}"
        self._context.do(WORLD.unschedule(call, at=at), note, lasting=True)


def _short(call: Call) -> str:
    return repr(call).removeprefix("wk.")


def _field(kind: Any, key: str, now: Reading, arena: Any) -> Field:
    world = now.world
    if key == "player" and len(world.players) > MAX_LISTED:
        return Field(key, "Player", "text")
    if key == "player":
        return Field(key, "Player", "choice", None, _players(now))
    if key == "name":
        home = world.arenas.get(arena or "") or next(iter(world.arenas.values()), None)
        parameters = home.engine.definition.parameters if home else ()
        return choice(key, "Parameter", [each.name for each in parameters if not each.series])
    if key in ("arena", "to", "link"):
        return choice(key, key.title(), world.links if key == "link" else world.arenas)
    (field,) = setting_fields({key: kind._settings[key]})
    return replace(field, key=field.label, value=kind._settings[key].example)


def _players(now: Reading) -> list[tuple[str, str]]:
    labels = now.players["label"]
    return [(f"{name} ({label})", str(name)) for name, label in labels.items()]
