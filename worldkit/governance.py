"""The built-in meta-agents. They run inside the compiled round.

For one of your own, pass `world.add_meta_agent` any object with a `govern(snapshot)` method.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from .errors import InvalidValueError
from .kernel import governors
from .model import checks
from .model.perturbations import name_of

__all__ = ["EnforceTreaties", "ExcludeViolators", "Moratorium", "Redistribute"]


class BuiltIn:
    """A meta-agent that the kernel runs."""

    def _terms(self) -> tuple[int, float, float]:
        """The kernel's code for it, and its two numbers."""
        raise NotImplementedError

    def _keep(self, **fields: object) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class ExcludeViolators(BuiltIn):
    """Send players with `after` offences to the arena `to`, with no route back."""

    to: Any
    _: KW_ONLY
    after: int = 3

    def __post_init__(self) -> None:
        after = checks.whole("ExcludeViolators", "after", self.after, 1)
        self._keep(
            to=checks.name("The `to` of ExcludeViolators", name_of("arena", self.to)), after=after
        )

    def _terms(self) -> tuple[int, float, float]:
        return governors.EXCLUDE_VIOLATORS, self.after, 0.0


@dataclass(frozen=True, kw_only=True)
class Moratorium(BuiltIn):
    """Stop all harvesting in an arena whose stock is below `below`, until it is back at `reopen`.

    Both are shares of the arena's capacity.
    """

    below: float
    reopen: float

    def __post_init__(self) -> None:
        below = checks.number("Moratorium", "below", self.below, 0, 1)
        reopen = checks.number("Moratorium", "reopen", self.reopen, 0, 1)
        if reopen < below:
            raise InvalidValueError(
                f"Moratorium has reopen={reopen:g}, but it cannot be less than below={below:g}."
            )
        self._keep(below=below, reopen=reopen)

    def _terms(self) -> tuple[int, float, float]:
        return governors.MORATORIUM, self.below, self.reopen


@dataclass(frozen=True, kw_only=True)
class EnforceTreaties(BuiltIn):
    """After each breach, fine every player in the treaty's arenas and stop harvesting there.

    The moratorium lasts `rounds` rounds, which may be 0.
    """

    rounds: int = 1
    fine: float = 0.0

    def __post_init__(self) -> None:
        self._keep(
            rounds=checks.whole("EnforceTreaties", "rounds", self.rounds, 0, 2**53),
            fine=checks.number("EnforceTreaties", "fine", self.fine, 0),
        )

    def _terms(self) -> tuple[int, float, float]:
        return governors.ENFORCE_TREATIES, self.rounds, self.fine


@dataclass(frozen=True)
class Redistribute(BuiltIn):
    """Each round, take the share `rate` of everybody's wealth and hand it back equally."""

    rate: float

    def __post_init__(self) -> None:
        self._keep(rate=checks.number("Redistribute", "rate", self.rate, 0, 1))

    def _terms(self) -> tuple[int, float, float]:
        return governors.REDISTRIBUTE, self.rate, 0.0
