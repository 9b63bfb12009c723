"""What players know each other by. A name could give away a treatment, or a stranger's past."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from worldkit import core as wk
from worldkit.errors import InvalidValueError
from worldkit.plain_words.briefing import deal_periods
from worldkit.plain_words.question import Question


def _lot(name: str, seed: int, purpose: str) -> str:
    return hashlib.sha256(f"{purpose}\0{seed}\0{name}".encode()).hexdigest()


def shuffled(names: Iterable[str], seed: int, purpose: str) -> list[str]:
    """In an order that the seed gives, and that no library's version can change."""
    return sorted(names, key=lambda name: _lot(name, seed, purpose))


@lru_cache(maxsize=8)
def _numbers(players: tuple[str, ...], seed: int, dealt: int) -> dict[str, int]:
    """Each deal goes on counting, so that no number stands for two players."""
    order = shuffled(players, seed, f"names {dealt}")
    return {name: number for number, name in enumerate(order, dealt * len(players) + 1)}


@dataclass(frozen=True)
class ShownNames:
    """The names that one player reads. The `players` are numbered by lot, and others keep theirs.

    Attributes
    ----------
    periods : tuple of int
        For each rule that deals the reader, the rounds from one deal to the next.
    """

    players: tuple[str, ...]
    seed: int
    periods: tuple[int, ...]

    @classmethod
    def seen_in(cls, view: wk.View) -> "ShownNames":
        periods = deal_periods(view.surroundings.rules, view.arena_name)
        return cls(view.world_players if periods else (), view.world_seed, periods)

    def _dealt(self, round: int) -> int:
        """How many rounds had been played when that round's groups were dealt."""
        return max([0, *((round - 1) // every * every for every in self.periods)])

    def of(self, player: str, round: int) -> str:
        if not self.players:
            return player
        dealt = self._dealt(round)
        number = _numbers(self.players, self.seed, dealt).get(player)
        # Somebody who has come or gone since the lots were drawn has no number.
        return f"Player {number or _lot(player, self.seed, str(dealt))[:8]}"

    def _renamed(self, players: Iterable[str], round: int) -> dict[str, str]:
        """The real names by those shown, in an order that does not follow anybody's seat."""
        real = {self.of(player, round): player for player in players}
        if not self.players:
            return real
        return {name: real[name] for name in sorted(real, key=lambda name: (len(name), name))}

    def question(self, question: Question, round: int) -> Question:
        return replace(question, others=list(self._renamed(question.others, round)))

    def outcomes(self, outcomes: Sequence[wk.Outcome]) -> list[wk.Outcome]:
        shown = []
        for outcome in outcomes:
            real = self._renamed(outcome.others, outcome.round)
            others = {name: outcome.others[player] for name, player in real.items()}
            shown.append(replace(outcome, others=others))
        return shown

    def message(self, message: wk.Message) -> wk.Message:
        sender = message.sender and self.of(message.sender, message.round)
        recipient = message.recipient and self.of(message.recipient, message.round)
        return replace(message, sender=sender, recipient=recipient)

    def with_shown_names(self, by_player: Any, round: int) -> Any:
        """Points or whispers, as their sender addressed them."""
        if not isinstance(by_player, Mapping):
            return by_player
        return {self.of(player, round): value for player, value in by_player.items()}

    def with_real_names(
        self, answer: Mapping[str, Any], question: Question, round: int
    ) -> dict[str, Any]:
        """An answer with its points and whispers addressed as the world's own `question` wants."""
        real = self._renamed(question.others, round)
        translated = dict(answer)
        for key in ("action", "whisper") if question.targeted else ("whisper",):
            if isinstance(by_name := answer.get(key), Mapping):
                if strangers := [name for name in by_name if name not in real]:
                    raise InvalidValueError(f"{strangers[0]} is not one of your neighbours now.")
                translated[key] = {real[name]: value for name, value in by_name.items()}
        return translated
