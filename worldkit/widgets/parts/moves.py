"""Choose players and a destination, see what would travel, and move them."""

import ipywidgets
import pandas as pd

from worldkit.errors import InvalidValueError, LimitError
from worldkit.widgets import controls
from worldkit.widgets.drawing import markup
from worldkit.widgets.forms.form import Field, Form, choice
from worldkit.widgets.history.calls import WK, WORLD
from worldkit.widgets.panel import Context
from worldkit.widgets.parts.feed import cause_of
from worldkit.widgets.reading import Reading

MAX_LISTED = 200
MAX_MOVED = 5_000
PAST_MOVES = 30


class Moves:
    def __init__(self, context: Context) -> None:
        self._context = context
        redraw = context.guard(lambda _: self.draw(context.now))
        self._filters, self._form = Form(redraw), Form(redraw)
        self._when = Form(inline=True)
        self._preview = ipywidgets.HTML()
        self.past = ipywidgets.HTML()
        now = context.button("Move now", self._move_now, button_style="primary")
        later = context.button("Schedule", self._move_later, tooltip="Move them in a later round")
        self._when.show([Field("at", "in round", "integer", blank="next")])
        buttons = controls.bar(now, controls.row(later, self._when.box))
        self.box = controls.stack(self._filters.box, self._form.box, self._preview, buttons)

    def draw(self, now: Reading) -> None:
        arenas = [(name, name) for name in now.world.arenas]
        labels = list(dict.fromkeys((label, label) for _, label in now.groups))[:MAX_LISTED]
        filters = [
            Field("arena", "From", "choice", None, [("any arena", None), *arenas]),
            Field("label", "With label", "choice", None, [("any label", None), *labels]),
            Field("least", "Wealth at least", blank="any"),
            Field("most", "Wealth at most", blank="any"),
        ]
        # The filters go first, since who can be picked depends on what they hold by then.
        self._filters.show(filters)
        try:
            matches, problem = self._matches(now), ""
        except InvalidValueError as error:
            matches, problem = now.players.iloc[:0], str(error)
        names = [(name, name) for name in matches.index[:MAX_LISTED]]
        who = Field("who", "Who", "choice", None, [("all who match", None), *names])
        self._form.show([who, choice("to", "To", now.world.arenas)])
        self._preview.value = markup.hint(problem) if problem else self._describe(now)
        self.past.value = _past_moves(now)

    def choose(self, kind: str, name: str) -> None:
        """Take a click on the map as a choice of who moves."""
        if kind not in ("arena", "player"):
            return
        now = self._context.now
        home = name if kind == "arena" else now.world.players[name].arena.name
        self._filters.revert()
        self._filters.put(arena=home)
        self.draw(now)
        self._form.put(who=name if kind == "player" else None)
        if self._form["to"] == home:
            self._form.put(to=next((each for each in now.world.arenas if each != home), home))
        self.draw(now)

    def move(self, player: str, to: str) -> None:
        call = WORLD.migrate_agent(player, to)
        self._context.do(call, f"Moved {player} to {to}", lasting=self._composing())

    def _composing(self) -> bool:
        return self._context.now.round == self._context.timeline.start

    def _matches(self, now: Reading) -> pd.DataFrame:
        table, form = now.players, self._filters
        for column in ("arena", "label"):
            if form[column] is not None:
                table = table[table[column] == form[column]]
        if form["least"] is not None:
            table = table[table["wealth"] >= form["least"]]
        if form["most"] is not None:
            table = table[table["wealth"] <= form["most"]]
        return table

    def _chosen(self, now: Reading) -> pd.DataFrame:
        table = self._matches(now)
        who: str | None = self._form["who"]
        to: str = self._form["to"]
        if who is not None:
            # Somebody picked by name stays chosen, so that a refusal can say what is wrong.
            return table[table.index == who]
        return table[table["arena"] != to]

    def _describe(self, now: Reading) -> str:
        if not len(now.players):
            return markup.hint("There are no players to move yet.")
        chosen = self._chosen(now)
        if chosen.empty:
            return markup.hint("Nobody outside the destination matches.")
        record = (
            f"reputation (mean {markup.number(chosen['reputation'].mean())}) and "
            f"{markup.count(int(chosen['offences'].sum()), 'offence')}"
        )
        travels = [f"wealth of {markup.number(chosen['wealth'].sum())}", "strategy", "memory"]
        stays = ["signed pacts", "inbox"]
        (travels if now.world.portable_reputation else stays).append(record)
        who = ", ".join(chosen.index[:4]) + (", …" if len(chosen) > 4 else "")
        rows = [("Travels", ", ".join(travels)), ("Stays", ", ".join(stays))]
        return markup.table((), [(markup.count(len(chosen), "player"), who), *rows])

    def _movers(self) -> tuple[list[str], str, str]:
        to = self._form["to"]
        names = self._chosen(self._context.now).index.tolist()
        if not names:
            raise InvalidValueError(f"Nobody outside {to!r} matches. Widen the choice of players.")
        if len(names) > MAX_MOVED:
            raise LimitError(
                f"That is {len(names):,} players, and the panel moves at most {MAX_MOVED:,} at "
                "once. Narrow the choice, or call world.migrate_agent in a loop."
            )
        return names, to, names[0] if len(names) == 1 else markup.count(len(names), "player")

    def _move_now(self) -> None:
        names, to, who = self._movers()
        if len(names) == 1:
            return self.move(who, to)
        call = WORLD.perturb(*(WK.Migrate(name, to) for name in names))
        self._context.do(call, f"Moved {who} to {to}", lasting=self._composing())

    def _move_later(self) -> None:
        names, to, who = self._movers()
        at = self._when["at"]
        at = self._context.now.round + 1 if at is None else at
        call = WORLD.schedule(*(WK.Migrate(name, to) for name in names), at=at)
        self._context.do(call, f"Scheduled {who} to move to {to} in round {at}", lasting=True)


def _past_moves(now: Reading) -> str:
    moves = now.events[now.events["kind"].isin(["migrated", "excluded"])]
    rows = [
        (move.round, move.player, move.arena, move.target, cause_of(move))
        for move in moves.tail(PAST_MOVES).itertuples()
    ]
    table = markup.table(
        ("Round", "Player", "From", "To", "Cause"), rows[::-1], empty="Nobody has moved yet."
    )
    total = f" ({len(moves):,})" if rows else ""
    return f'{markup.heading(f"Past moves{total}")}<div class="wk-scroll">{table}</div>'
