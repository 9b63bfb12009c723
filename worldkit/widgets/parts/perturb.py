"""Shocks to a running world, now or in a later round."""

from typing import Any

import ipywidgets

import worldkit as wk
from worldkit.widgets import controls
from worldkit.widgets.drawing import markup
from worldkit.widgets.forms.form import Field, Form, choice
from worldkit.widgets.history.calls import WK, WORLD, Call
from worldkit.widgets.panel import Context
from worldkit.widgets.parts.moves import MAX_LISTED
from worldkit.widgets.reading import Reading

# Each perturbation's caption, and its arguments in order.
KINDS = {
    "ScaleStock": ("Scale a stock", ("arena", "factor")),
    "SetStock": ("Set a stock", ("arena", "stock")),
    "SetParameter": ("Set an engine parameter", ("arena", "parameter", "value")),
    "SetLimit": ("Limit every action", ("arena", "limit")),
    "SetLinkRate": ("Set a link's rate", ("link", "rate")),
    "Transfer": ("Pay or charge a player", ("player", "amount")),
    "Migrate": ("Move a player", ("player", "to")),
    "Exclude": ("Exile a player", ("player", "to")),
    "CloseArena": ("Close an arena", ("arena",)),
}
_NUMBERS = (
    Field("factor", "Factor", value=0.5),
    Field("stock", "New stock"),
    Field("value", "New value"),
    Field("limit", "Limit on actions", blank="none"),
    Field("rate", "New rate"),
    Field("amount", "Amount (− to charge)"),
)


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
        kind = chosen.get("kind", next(iter(KINDS)))
        kinds = [(caption, name) for name, (caption, _) in KINDS.items()]
        fields = [_field(key, now, chosen.get("arena")) for key in KINDS[kind][1]]
        self._form.show([Field("kind", "Perturbation", "choice", None, kinds, wide=True), *fields])
        self._about.value = markup.hint(
            (getattr(wk, kind).__doc__ or "").split("\n\n")[0].replace("`", "")
        )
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


def _field(key: str, now: Reading, arena: Any) -> Field:
    world = now.world
    if key == "player" and len(world.players) > MAX_LISTED:
        return Field(key, "Player", "text")
    if key == "player":
        return Field(key, "Player", "choice", None, _players(now))
    if key == "parameter":
        home = world.arenas.get(arena or "") or next(iter(world.arenas.values()), None)
        parameters = home.engine.definition.parameters if home else ()
        return choice(key, "Parameter", [each.name for each in parameters if not each.series])
    if key in ("arena", "to", "link"):
        return choice(key, key.title(), world.links if key == "link" else world.arenas)
    return next(field for field in _NUMBERS if field.key == key)


def _players(now: Reading) -> list[tuple[str, str]]:
    labels = now.players["label"]
    return [(f"{name} ({label})", str(name)) for name, label in labels.items()]
