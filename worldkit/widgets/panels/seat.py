"""A person in the game."""

from typing import Any
from uuid import UUID

import ipywidgets
import numpy as np
import xarray as xr

import worldkit as wk
from worldkit.errors import InvalidValueError, StateError
from worldkit.widgets import controls
from worldkit.widgets.drawing import figures, markup
from worldkit.widgets.drawing.views import ChartsView
from worldkit.widgets.forms.form import Field, Form
from worldkit.widgets.history import recipes
from worldkit.widgets.history.calls import WK, WORLD, recipe
from worldkit.widgets.panel import WorldPanel, require_world
from worldkit.widgets.parts.feed import describe_event
from worldkit.widgets.reading import Reading

MAX_LISTED = 200
RANKED = 12
INBOX = 30


class Seat(WorldPanel):
    """Play one player yourself, a round at a time, and see at the end how you compare.

    Parameters
    ----------
    world : World
        Played in place. In rounds played from anywhere else, the player follows their strategy.
    player : Player, str or UUID
        Whom you play.
    rounds : int, optional
        How long the game lasts. It also ends if the player's arena closes, or at "End the game".
    """

    def __init__(
        self, world: wk.World, player: wk.Player | str | UUID, *, rounds: int | None = None
    ) -> None:
        require_world(world, "Seat")
        self._name = world.players[player].name  # type: ignore[index]
        if rounds is not None and (isinstance(rounds, bool) or rounds != int(rounds) or rounds < 1):
            raise InvalidValueError(f"Seat got rounds={rounds!r}. Pass a whole number from 1 up.")
        super().__init__(world)
        self._first, self._rounds, self._ended_at = world.global_clock, rounds, -1
        self._gains: dict[int, float] = {}
        self._opening_wealth = self._context.now.players["wealth"].copy()
        self._heading, self._tiles, self._news, self._result = (ipywidgets.HTML() for _ in range(4))
        self._chart, self._form = ChartsView(height=225), Form()
        play = self._context.button("Play round", self._play, icon="play", button_style="primary")
        buttons = controls.bar(play, self._context.button("End the game", self._end))
        self._turn = controls.stack(self._form.box, buttons, self._news)
        main = controls.stack(self._tiles, self._chart)
        side = controls.stack(self._turn, self._result)
        self._assemble([], controls.bar(self._heading, self._notice), controls.split(main, side))

    def __repr__(self) -> str:
        return f"Seat({self.world.name!r}, {self._name!r})"

    def _draw(self) -> None:
        now = self._context.now
        over = self._over(now)
        self._gains = {round: gain for round, gain in self._gains.items() if round <= now.round}
        played = max(now.round - self._first, 0)
        length = f" of {self._rounds}" if self._rounds else ""
        ended = f"{over} after {markup.count(played, 'round')}"
        status = ended if over else f"round {played + 1}{length}"
        player = now.world.players.get(self._name)
        place = f" in {player.arena.name}" if player else ""
        self._heading.value = markup.title(f"You are {self._name}{place}", status)
        self._result.value = self._comparison(now) if over else ""
        controls.set_visible(self._turn, not over)
        controls.set_visible(self._result, bool(over))
        if player:
            view = now.world.views()[self._name]
            self._tiles.value = markup.tiles(_standing(player, view))
            self._news.value = _rules(view, player.arena.settings["limit"]) + _inbox(view)
            self._form.show(_fields(view))
            self._chart.figure = self._figure(now, player.arena.name)

    def _over(self, now: Reading) -> str:
        """Why the game is over, or nothing if it is not."""
        player = now.world.players.get(self._name)
        if player is None:
            return "you left the world"
        if player.arena.status == "closed":
            collapsed = player.arena.close_reason == "collapsed"
            return "the stock collapsed" if collapsed else "the arena closed"
        last = self._first + self._rounds if self._rounds else float("inf")
        over = now.world.status == "closed" or now.round >= last or now.round == self._ended_at
        return "game over" if over else ""

    def _figure(self, now: Reading, arena: str) -> figures.Drawing:
        here = now.dataset.sel(arena=arena)
        rounds, heads = here["round"].values, here["arena_players"]
        mean = (here["arena_payoff"] / heads.where(heads > 0)).where(here["round"] > 0)
        mine = [self._gains.get(round, np.nan) for round in rounds.tolist()]
        payoffs = xr.DataArray(
            [mine, mean.values], {"label": ["you", "mean here"], "round": rounds}
        )
        charts = [figures.chart("Stock", here["arena_stock"]), figures.chart("Payoff", payoffs)]
        until = self._first + self._rounds if self._rounds else figures.roomy(now.round)
        return figures.figure(charts, rounds, until=until)

    def _play(self) -> None:
        if over := self._over(self._context.now):
            raise StateError(f"No round can be played: {over}.")
        form, player = self._form, self.world.players[self._name]
        action, text, wealth = form["action"], form["text"], player.wealth
        if not 0 <= action < float("inf"):
            raise InvalidValueError(f"Your action is {action:g}, but it must be 0 or more.")
        options: dict[str, Any] = {}
        if text:
            options = {"whisper": {form["to"]: text}} if form["to"] else {"say": text}
        for key in ("pact", "move_to"):
            if form.raw().get(key):
                options.update([form[key]] if key == "pact" else {key: form[key]})
        call = recipe(recipes.play_round_as)(WORLD, self._name, WK.Decision(action, **options))
        note = f"{self._name} played {markup.number(action)}"
        logged = len(self._context.now.events)
        self._timeline.do(call, note)
        form.put(text="", **{key: None for key in ("pact", "move_to") if key in form.raw()})
        if self._name in self.world.players:
            self._gains[self._context.now.round] = player.wealth - wealth
            self._draw()
            gain = markup.number(player.wealth - wealth)
            events = self._context.now.events.iloc[logged:]
            mine = events[events["player"] == self._name].itertuples()
            news = "".join(f" {describe_event(event)}." for event in mine)
            self._notice.say(f"You played {markup.number(action)} and gained {gain}.{news}")

    def _end(self) -> None:
        self._ended_at = self._context.now.round
        self._draw()

    def _comparison(self, now: Reading) -> str:
        table = now.players
        if self._name not in table.index:
            return markup.hint("You are no longer in this world, so there is nothing to compare.")
        table = table[table["arena"] == table.at[self._name, "arena"]]
        gains = table["wealth"] - self._opening_wealth.reindex(table.index, fill_value=0.0)
        gains = gains.sort_values(ascending=False, kind="stable")
        ranks = gains.round(9).rank(method="min", ascending=False).astype(int)
        shown = list(dict.fromkeys([*gains.index[:RANKED], self._name]))
        labels = table["label"].to_dict() | {self._name: "you"}
        rows = [(ranks[name], name, labels[name], gains[name]) for name in shown]
        others = gains.drop(self._name)
        verdict = f"You gained {markup.number(gains[self._name])}"
        if len(others):
            verdict += f", against a mean of {markup.number(others.mean())} for the others here"
        return (
            markup.heading(f"You came number {ranks[self._name]:,} of {len(gains):,}")
            + markup.paragraph(f"{verdict}.")
            + markup.table(
                ("Rank", "Player", "Label", "Gain"), rows, highlight=shown.index(self._name)
            )
        )


def _standing(player: wk.Player, view: wk.View) -> dict[str, str]:
    arena = player.arena
    standing = {"Stock": markup.number(arena.stock)} if arena.capacity else {}
    standing |= {
        "Players here": f"{len(arena.players):,}",
        "Your wealth": markup.number(player.wealth),
    }
    if arena.turn:
        standing["Others' last mean"] = markup.number(view.me.others_last_mean)
    if view.pacts:
        standing |= {"Reputation": f"{player.reputation:.2f}", "Offences": str(player.offences)}
    return standing


def _rules(view: wk.View, limit: float | None) -> str:
    rows = [
        (p.name, p.quota, f"{p.monitoring:.0%}", p.fine, "yes" if p.binds_me else "no")
        for p in view.pacts
    ]
    columns = ("Pact", "Quota", "Watched", "Fine", "Binds you")
    pacts = markup.table(columns, rows, empty="No pact is in force here.")
    cap = "" if limit is None else markup.hint(f"Actions are capped at {markup.number(limit)}.")
    return markup.heading("Rules") + pacts + cap


def _inbox(view: wk.View) -> str:
    rows = [
        (f"{each.sender or 'Announcement'}{' (private)' * bool(each.recipient)}", each.text)
        for each in view.inbox[-INBOX:]
    ]
    return markup.heading("Inbox") + markup.table(("From", "Message"), rows, empty="No messages.")


def _fields(view: wk.View) -> list[Field]:
    others = [(other.name, other.name) for other in view.others[:MAX_LISTED]]
    fields = [
        Field("action", "Your action", tooltip="How much you ask for this round"),
        Field("to", "Speak to", "choice", None, [("everyone here", None), *others]),
        Field("text", "Say", "text", blank="nothing", wide=True),
    ]
    changes = [("leave" if p.binds_me else "sign", p.name) for p in view.pacts if p.signed]
    if changes:
        options = [("no change", None), *((" ".join(change), change) for change in changes)]
        fields.append(Field("pact", "Pact", "choice", None, options))
    if view.routes:
        routes = [(route.target, route.target) for route in view.routes]
        fields.append(Field("move_to", "Move to", "choice", None, [("stay here", None), *routes]))
    return fields
