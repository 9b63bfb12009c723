"""Ask Python's players for their actions, and carry out the rest of their decisions."""

import inspect
import weakref
from collections.abc import Awaitable, Generator, Iterable, Mapping
from numbers import Real
from reprlib import repr as shorten
from typing import Any, TypeAlias, TypeVar

import numpy as np

from worldkit import checks
from worldkit.definitions.perturbations import name_of
from worldkit.ecs.loop import gather_or_cancel
from worldkit.errors import InvalidTypeError, WorldkitError, unknown
from worldkit.kernel.columns import Array
from worldkit.kernel.machine import Machine
from worldkit.model.changes.orders import Order, as_table
from worldkit.model.handles.handle import resolve
from worldkit.model.handles.pact import change_signature, check_signable, pact_key, pact_name
from worldkit.model.run.failures import bad_action, player_title, round_error
from worldkit.model.run.player_view import Briefing, Decision, View
from worldkit.model.state import messages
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
            yield from await_together(
                store, answers, lambda place: player_title(store, rows[place])
            )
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
        answers = _carry_out(store, machine, rows, answers)
    try:
        machine.tables["actions"][briefs["seat"]] = answers
    except OverflowError:
        place = max(range(len(answers)), key=lambda each: abs(answers[each]))
        who = player_title(store, rows[place])
        raise round_error(store, who, bad_action(shorten(answers[place]))) from None


def _carry_out(store: Store, machine: Machine, rows: Array, answers: list[Any]) -> list[Any]:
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
                _act(store, row, answer)
                if answer.move_to is not None:
                    agent_moves.append(_request(store, row, answer.move_to))
            except WorldkitError as error:
                problem = f"made a decision that cannot be carried out. {error}"
                raise round_error(store, player_title(store, row), problem) from error
    if agent_moves:
        machine.attach(agent_moves=as_table(agent_moves))
    return actions


def check_decision(store: Store, row: int, answer: Any) -> None:
    decision = answer if isinstance(answer, Decision) else Decision(answer)
    _action(decision)
    for what, text in (("A message", decision.say), ("A note", decision.note)):
        if text is not None:
            checks.text(what, text)
    _whispers(store, decision)
    _signatures(store, row, decision)
    if decision.move_to is not None:
        _destination(store, decision.move_to)


def _act(store: Store, row: int, decision: Decision) -> None:
    arena = int(store.players.rows["arena"][row])
    if decision.say is not None:
        messages.post(store, decision.say, arena=arena, sender=row)
    for recipient, text in _whispers(store, decision):
        messages.post(store, text, sender=row, recipient=recipient)
    for pact, sign in _signatures(store, row, decision):
        change_signature(store, pact, row, sign, store.roster.name(row))
    if decision.note is not None:
        note = checks.text("A note", decision.note)
        store.log("note", arena, row, value=_action(decision), cause=note)


def _action(decision: Decision) -> float:
    # A round takes True as 1, though a setting does not.
    given = (
        int(decision.action) if isinstance(decision.action, bool | np.bool_) else decision.action
    )
    return checks.number("The decision", "action", given, 0)


def _whispers(store: Store, decision: Decision) -> list[tuple[int, str]]:
    whisper: Any = decision.whisper
    if whisper is None:
        return []
    if not isinstance(whisper, Mapping) and not (
        isinstance(whisper, tuple | list) and len(whisper) == 2
    ):
        raise InvalidTypeError(
            f"whisper is {shorten(whisper)}, but it must be "
            f"(recipient, text) or {{recipient: text}}."
        )
    return [
        (resolve(store, "player", recipient), checks.text("A message", text))
        for recipient, text in (whisper.items() if isinstance(whisper, Mapping) else [whisper])
    ]


def _signatures(store: Store, row: int, decision: Decision) -> list[tuple[int, bool]]:
    """The pacts to leave and then those to sign, each with which of the two."""
    arena, changes = int(store.players.rows["arena"][row]), []
    for pacts, sign in ((decision.leave, False), (decision.sign, True)):
        for pact in () if pacts is None else pacts if type(pacts) in (list, tuple) else [pacts]:
            name = name_of("pact", pact)
            found = store.find("pact", pact_key(store, arena, name))
            if not store.is_alive("pact", found):
                known = [pact_name(store, each) for each in store.pacts_of(arena)]
                raise unknown("pact", name, known, "in the player's arena")
            check_signable(store, found)
            changes.append((found, sign))
    return changes


def _destination(store: Store, to: Any) -> int:
    return resolve(store, "arena", getattr(to, "target", to))


def _request(store: Store, row: int, to: Any) -> Order:
    names = store.names["arena"].texts
    target = names[_destination(store, to)]
    route = store.find("route", f"{names[store.players.rows['arena'][row]]}->{target}")
    route = route if store.is_alive("route", route) else -1
    words = store.words.add(target), store.words.add(store.roster.name(row))
    return Order(subject=row, target=route, word=words[0], cause=words[1])
