"""Ask Python's players for their actions, and carry out the rest of their decisions."""

import inspect
import weakref
from collections.abc import Awaitable, Generator, Iterable
from numbers import Real
from typing import Any, TypeAlias, TypeVar

import numpy as np

from worldkit.checks import shorten
from worldkit.ecs.loop import gather_or_cancel
from worldkit.errors import WorldkitError
from worldkit.kernel.columns import Array
from worldkit.kernel.machine import Machine
from worldkit.model.changes.orders import Order, as_table
from worldkit.model.run.decisions import Decision, carry_out, move_request
from worldkit.model.run.failures import bad_action, player_title, round_error
from worldkit.model.run.player_view import Briefing, View
from worldkit.model.state.store import Store

T = TypeVar("T")
# A step hands out whatever has to be awaited, so that one round serves `tick` and `tick_async`.
Steps: TypeAlias = Generator[Awaitable[Any], Any, T]
_PLAIN = frozenset({float, int, np.float64})


def abandon(answers: list[Any]) -> None:
    """Close coroutines that will never be awaited, which would otherwise each warn."""
    for answer in answers:
        if inspect.iscoroutine(answer):
            answer.close()


def await_together(store: Store, answers: list[Any], title: Any) -> Steps[None]:
    """Replace awaitable `answers` by their results. `title(place)` says whose each is."""
    places = [place for place, answer in enumerate(answers) if inspect.isawaitable(answer)]

    async def answer_at(place: int) -> None:
        try:
            answers[place] = await answers[place]
        except Exception as error:
            raise round_error(store, title(place), error) from error

    if places:
        try:
            yield gather_or_cancel(map(answer_at, places))
        finally:
            abandon(answers)


def _decide_each(policies: Iterable[Any], views: Iterable[View], answers: list[Any]) -> None:
    for policy, view in zip(policies, views, strict=False):
        answers.append(policy.decide(view))


def ask_players(store: Store, machine: Machine) -> Steps[None]:
    briefing = Briefing(store, machine)
    briefs = briefing.briefs
    rows = briefs["row"]
    answers: list[Any] = []
    policies = map(store.policies.__getitem__, briefs["strategy"].tolist())
    try:
        try:
            _decide_each(policies, briefing.views(), answers)
        except BaseException as error:
            abandon(answers)
            if isinstance(error, Exception):
                raise round_error(store, player_title(store, rows[len(answers)]), error) from error
            raise
        plain = _PLAIN.issuperset(map(type, answers))
        if not plain:
            yield from await_together(store, answers, lambda at: player_title(store, rows[at]))
        if briefing.everybody:
            remembered = briefs["memory"].copy()
    finally:
        # A view that an agent has kept must go on showing this turn.
        used_memory, kept = bool(briefing.everybody), weakref.ref(briefing)
        del briefing
        if (survivor := kept()) is not None:
            survivor.store = store.as_it_stands()
    if used_memory:
        store.player_details.rows["memory"][rows] = remembered
    if not plain:
        answers = _actions(store, machine, rows, answers)
    try:
        machine.tables["actions"][briefs["seat"]] = answers
    except OverflowError:
        place = max(range(len(answers)), key=lambda each: abs(answers[each]))
        who = player_title(store, rows[place])
        raise round_error(store, who, bad_action(shorten(answers[place]))) from None


def _actions(store: Store, machine: Machine, rows: Array, answers: list[Any]) -> list[Any]:
    actions, agent_moves = [], list[Order]()
    for row, answer in zip(rows.tolist(), answers, strict=True):
        action: Any = answer.action if isinstance(answer, Decision) else answer
        if getattr(action, "shape", None) == ():
            action = action.item()
        if not isinstance(action, Real):
            raise round_error(store, player_title(store, row), bad_action(shorten(action)))
        actions.append(action)
        if isinstance(answer, Decision):
            try:
                carry_out(store, row, answer)
                if answer.move_to is not None:
                    agent_moves.append(move_request(store, row, answer.move_to))
            except WorldkitError as error:
                problem = f"made a decision that cannot be carried out. {error}"
                raise round_error(store, player_title(store, row), problem) from error
    if agent_moves:
        machine.attach(agent_moves=as_table(agent_moves))
    return actions
