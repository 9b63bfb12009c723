"""A person in the game."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID
from weakref import WeakKeyDictionary

import ipywidgets
import numpy as np
import pandas as pd

from worldkit import core as wk
from worldkit._support.words import count, number
from worldkit.errors import InvalidValueError, StateError
from worldkit.plain_words.briefing import rules_in_words, standing
from worldkit.plain_words.names import ShownNames
from worldkit.plain_words.news import latest_choices, news_of
from worldkit.plain_words.question import Question
from worldkit.plain_words.wording import as_read, capitalised, field_in_words
from worldkit.widgets import controls
from worldkit.widgets.drawing import figures, markup
from worldkit.widgets.drawing.refusals import in_words
from worldkit.widgets.drawing.views import ChartsView, ViewSlot
from worldkit.widgets.forms.answer import answer_fields, answer_in
from worldkit.widgets.forms.form import Form
from worldkit.widgets.history.calls import WK
from worldkit.widgets.history.journal import Entry
from worldkit.widgets.panel import WorldPanel, require_world
from worldkit.widgets.panels.turn import Turn
from worldkit.widgets.reading import Reading

RANKED = 12
INBOX = 30
LISTED = 40


class Ending(NamedTuple):
    """How the game stood when it ended. Later rounds do not change it."""

    round: int
    reason: str
    comparison: str
    news: str
    subject: object


class Seat(WorldPanel):
    """Play one player yourself, a stage at a time, and see at the end how you compare.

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
        self._rounds = rounds
        self._turn: Turn | None = None
        self._ending: Ending | None = None
        self._begin(self._context.now)
        # The person's gain in each round that they played, and the mean of all who played it there.
        self._gains: WeakKeyDictionary[Entry, tuple[float, float]] = WeakKeyDictionary()
        self._heading, self._tiles, self._news, self._result = (ipywidgets.HTML() for _ in range(4))
        self._rules = ipywidgets.HTML()
        self._asking, self._form = ipywidgets.HTML(), Form()
        self._chart = ViewSlot(ChartsView(height=225))
        self._go = self._context.button(
            "Play round", self._play, icon="play", button_style="primary"
        )
        buttons = controls.bar(self._go, self._context.button("End the game", self._end))
        self._playing = controls.stack(self._asking, self._form.box, buttons)
        main = controls.stack(self._tiles, self._chart, self._rules)
        side = controls.stack(self._playing, self._result, self._news)
        self._assemble([], controls.bar(self._heading, self._notice), controls.split(main, side))

    def __repr__(self) -> str:
        return f"Seat({self.world.name!r}, {self._name!r})"

    def _begin(self, now: Reading) -> None:
        self._first, self._subject = now.round, self._context.subject
        self._opening_wealth = now.players["wealth"].copy()

    def _draw(self) -> None:
        now = self._context.now
        if now.round < self._first or self._subject is not self._context.subject:
            self._begin(now)
        ending = self._ending = self._ending_by(now)
        played = (ending or now).round - self._first
        length = f" of {self._rounds}" if self._rounds else ""
        status = (
            f"{ending.reason} after {count(played, 'round')}"
            if ending
            else f"round {played + 1}{length}"
        )
        player = now.world.players.get(self._name)
        place = f" in {player.arena.name}" if player and not ending else ""
        self._heading.value = markup.title(f"You are {self._name}{place}", status)
        self._result.value = ending.comparison if ending else ""
        for part in (self._playing, self._rules, self._tiles):
            controls.set_visible(part, not ending)
        controls.set_visible(self._result, bool(ending))
        if player and now.round == self._first + played:
            self._chart.view.figure = self._figure(now, player.arena.name)
        if ending:
            self._news.value = ending.news
        else:
            self._ask(now)

    def _ask(self, now: Reading) -> None:
        try:
            if self._turn is None or self._turn.began is not now:
                self._turn = Turn(now, self._name)
        except wk.WorldkitError as error:
            self._turn = None
            return self._notice.refuse(in_words(error))
        if view := self._turn.view:
            has_stages = bool(view.surroundings.stages)
            names = ShownNames.seen_in(view)
            question = names.question(Question.of(view), view.round)
            outcomes = names.outcomes(view.outcomes)
            known_as = {"Known as": names.of(view.name, view.round)} if names.players else {}
            self._tiles.value = markup.tiles(known_as | standing(view))
            rules = "".join(map(markup.paragraph, rules_in_words(view)))
            self._rules.value = f'{markup.heading("Rules")}<div class="wk-rules">{rules}</div>'
            self._rules.value += _inbox(view, names)
            self._news.value = _news(outcomes)
            stage = markup.heading(f"Stage: {view.stage}") if has_stages else ""
            self._asking.value = stage + "".join(map(markup.hint, _hints(question)))
            self._go.description = "Play stage" if has_stages else "Play round"
            fields = answer_fields(question, latest_choices(outcomes))
            self._form.show(fields, (view.stage, question.space.kind))

    def _ending_by(self, now: Reading) -> Ending | None:
        kept = self._ending
        if kept and kept.round <= now.round and kept.subject is self._subject:
            was_fate = kept.reason != "game over"
            if not (was_fate and kept.round == now.round):
                return kept
        last = self._first + self._rounds if self._rounds else now.round + 1
        if now.round > last:
            now = Reading(self._timeline.as_it_was(last))
        player = now.world.players.get(self._name)
        if player is None:
            return self._ended(now, "you left the world")
        if player.arena.status == "closed":
            collapsed = player.arena.close_reason == "collapsed"
            return self._ended(now, "the stock collapsed" if collapsed else "the arena closed")
        is_over = now.world.status == "closed" or now.round == last
        return self._ended(now, "game over") if is_over else None

    def _ended(self, now: Reading, reason: str) -> Ending:
        news = _news(now.world.outcomes(self._name))
        return Ending(now.round, reason, self._comparison(now), news, self._subject)

    def _figure(self, now: Reading, arena: str) -> figures.Drawing:
        stock = figures.as_table(now.read("arena_stock")["arena_stock"]).reindex(columns=[arena])
        played = {e.round + 1: self._gains[e] for e in self._timeline.entries if e in self._gains}
        rows = [played.get(round, (np.nan, np.nan)) for round in stock.index]
        gains = pd.DataFrame(rows, stock.index, pd.Index(["you", "mean here"], name="label"))
        charts = [figures.chart("Stock", stock)] * bool(now.arenas.at[arena, "capacity"])
        charts.append(figures.chart("Gain", gains))
        until = self._first + self._rounds if self._rounds else figures.roomy(now.round)
        return figures.figure(charts, until=until)

    def _play(self) -> None:
        if self._ending:
            raise StateError(f"No round can be played: {self._ending.reason}.")
        now = self._context.now
        turn = self._turn = self._turn or Turn(now, self._name)
        if turn.view:
            names = ShownNames.seen_in(turn.view)
            round = turn.view.round
            question = Question.of(turn.view)
            typed = answer_in(self._form, names.question(question, round))
            answer = question.checked(names.with_real_names(typed, question, round))
            sent = question.in_words(answer, lambda player: names.of(player, round))
            try:
                turn.answer(WK.Decision(answer.pop("action"), **answer))
            except wk.RoundError:
                self._turn = None
                self._draw()
                raise
            self._form.revert(but="action")
        else:
            sent = "You had nothing to decide."
        if not turn.view:
            self._turn = None
            self._finish(turn)
        self._draw()
        self._notice.say(sent, stays=True)

    def _finish(self, turn: Turn) -> None:
        before = turn.began.players
        call, outcome = turn.finished()
        self._timeline.do(call, f"The round that {self._name} played", outcome=outcome)
        gains = (self._context.now.players["wealth"] - before["wealth"]).dropna()
        if self._name in gains:
            others = self.world.views()[self._name].last_others
            mean = gains.reindex([self._name, *(other.name for other in others)]).mean()
            self._gains[self._timeline.entries[-1]] = gains[self._name], mean

    def _end(self) -> None:
        self._ending = self._ending or self._ended(self._context.now, "game over")
        self._draw()

    def _comparison(self, now: Reading) -> str:
        table = now.players
        if self._name not in table.index:
            return markup.hint("You are no longer in this world, so there is nothing to compare.")
        table = table[table["arena"] == table.at[self._name, "arena"]]
        gains = table["wealth"] - self._opening_wealth.reindex(table.index, fill_value=0.0)
        gains = gains.sort_values(ascending=False, kind="stable")
        ranks = gains.map(as_read).rank(method="min", ascending=False).astype(int)
        shown = list(dict.fromkeys([*gains.index[:RANKED], self._name]))
        labels = table["label"].to_dict() | {self._name: "you"}
        rows = [(ranks[name], name, labels[name], gains[name]) for name in shown]
        others = gains.drop(self._name)
        verdict = f"You gained {number(gains[self._name])}"
        if len(others):
            verdict += f", against a mean of {number(others.mean())} for the others here"
        return (
            markup.heading(f"You came number {ranks[self._name]:,} of {len(gains):,}")
            + markup.paragraph(f"{verdict}.")
            + markup.table(
                ("Rank", "Player", "Label", "Gain"), rows, highlight=shown.index(self._name)
            )
        )


def _hints(question: Question) -> list[str]:
    hints = [f"{box.label}: {box.wanted}." for box in question.boxes if box.wanted]
    if question.space.kind == "fields":
        parts = question.space.fields.values()
        amounts = [part for part in parts if part.kind == "amount"]
        hints = [f"{capitalised(field_in_words(it.name))}: {it.in_words()}." for it in amounts]
    if question.is_talk:
        hints.append("You may speak.")
    return hints + question.notes


def _news(outcomes: Sequence[wk.Outcome]) -> str:
    """The latest first."""
    parts = []
    for news in reversed(news_of(outcomes)):
        parts += [markup.heading(news.title), markup.paragraph(" ".join(news.lines))]
        if news.choices:
            parts.append(markup.table(("Player", news.label), [*news.choices.items()][:LISTED]))
    return f'<div class="wk-rules">{"".join(parts)}</div>' if parts else ""


def _inbox(view: wk.View, names: ShownNames) -> str:
    rows = []
    for sent in view.conversation[-INBOX:]:
        message = names.message(sent)
        sender = message.sender or "Announcement"
        if sent.sender == view.name:
            sender = f"You (to {message.recipient})" if message.recipient else "You"
        elif message.recipient:
            sender += " (private)"
        rows.append((sender, message.text))
    table = markup.table(("From", "Message"), rows, empty="No messages.")
    return markup.heading("Messages") + table
