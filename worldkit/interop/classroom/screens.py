"""What each seat is shown in a step, read all at once so that no request touches the world."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from worldkit import core as wk
from worldkit._support.words import number
from worldkit.interop.classroom.game import Game
from worldkit.plain_words.briefing import rules_in_words, standing
from worldkit.plain_words.names import ShownNames
from worldkit.plain_words.news import News, latest_choices, news_of
from worldkit.plain_words.question import Question

MAX_HISTORY = 20
MAX_INBOX = 100


@dataclass
class Screen:
    """One seat's. `stage` is the one that its arena is deciding in, whether or not it is asked."""

    history: list[list[Any]]
    outcomes: tuple[wk.Outcome, ...]
    arena: str = ""
    stage: str = "main"
    facts: dict[str, str] = field(default_factory=dict)
    rules: list[str] = field(default_factory=list)
    messages: tuple[wk.Message, ...] = ()
    question: Question | None = None

    def page(
        self,
        player: str,
        round: int,
        *,
        shows_choices: bool,
        names: ShownNames,
        called: Callable[[str], str],
        may_read: Callable[[wk.Message], bool] = bool,
    ) -> dict[str, Any]:
        """As JSON for the `player`'s phone. No sentence in it has a player's name.

        Parameters
        ----------
        called : function
            Adds any nickname to one of the `names`, for the screen.
        may_read : function
            Whether a message is for the person who has the seat now.
        """
        outcomes = names.outcomes(self.outcomes)
        choices = latest_choices(outcomes) if shows_choices else {}
        others = names.question(self.question, round).others if self.question else ()
        messages = [message for message in self.messages if may_read(message)]
        return {
            "history": self.history,
            "stage": self.stage,
            "facts": self.facts,
            "rules": self.rules,
            "news": [_news(news, shows_choices, called) for news in news_of(outcomes)],
            "question": self.question and _question(self.question),
            "others": [
                {"seat": name, "name": called(name), "choice": choices.get(name)} for name in others
            ],
            "inbox": [_message(names.message(it), it.sender == player, called) for it in messages],
        }


def _news(news: News, shows_choices: bool, called: Callable[[str], str]) -> dict[str, Any]:
    choices = news.choices if shows_choices or news.are_mine else {}
    return asdict(news) | {"choices": [[called(name), text] for name, text in choices.items()]}


def _question(question: Question) -> dict[str, Any]:
    return {
        "stage": question.stage,
        "boxes": list(map(asdict, question.boxes)),
        "targeted": question.targeted,
        "notes": question.notes,
        "sign": question.sign,
        "leave": question.leave,
        "routes": question.routes,
        "moving": question.pending.move_to,
    }


def _message(message: wk.Message, is_mine: bool, called: Callable[[str], str]) -> dict[str, Any]:
    return {
        "round": message.round,
        "from": message.sender and called(message.sender),
        "to": message.recipient and called(message.recipient),
        "mine": is_mine,
        "text": message.text,
    }


class Screens:
    """`playing` has the seats whose players are in an arena that is still running."""

    def __init__(self, game: Game) -> None:
        self.step = game.step
        self.round = game.round + bool(game.asked)
        self.dataset = game.dataset
        self.first = min(game.totals)
        self.questions = {name: Question.of(view) for name, view in game.asked.items()}
        homes = game.players["arena"].reindex(list(game.wealth)).dropna()
        running = game.dataset["arena_running"].isel(round=-1).to_series()
        self.playing = {str(name) for name, arena in homes.items() if running.get(arena)}
        self.homes = {str(name): arena for name, arena in homes.items()}
        self.gains = {name: own[-1] - own[0] for name, own in game.wealth.items()}

        views = dict(game.asked)
        if not self.homes.keys() <= views.keys():
            views = {**game.world.views(), **views}
        stages = {view.arena_name: view.stage for view in game.asked.values()}
        self.seats: dict[str, Screen] = {}
        for name, wealth in game.wealth.items():
            screen = Screen(self._history(wealth), game.world.outcomes(name))
            if view := views.get(name):
                screen.arena = view.arena_name
                screen.stage = stages.get(view.arena_name, "main")
                screen.facts = standing(view)
                screen.rules = rules_in_words(view)
                screen.messages = view.conversation[-MAX_INBOX:]
                screen.question = self.questions.get(name)
            self.seats[name] = screen

    def _history(self, wealth: list[float]) -> list[list[Any]]:
        rows = range(max(1, len(wealth) - MAX_HISTORY), len(wealth))
        return [
            [self.first + r, number(wealth[r] - wealth[r - 1]), number(wealth[r])] for r in rows
        ]
