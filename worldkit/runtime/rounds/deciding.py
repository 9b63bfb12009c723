"""Ask Python's players for their actions, and carry out the rest of their decisions."""

import inspect
import weakref
from collections.abc import Awaitable, Generator
from functools import cache, partial
from itertools import repeat
from numbers import Real
from typing import Any, TypeAlias, TypeVar

import numpy as np

from worldkit._support.checks import shorten
from worldkit.ecs.loop import gather_or_cancel
from worldkit.errors import WorldkitError
from worldkit.kernel.columns import Array
from worldkit.kernel.machine import Machine
from worldkit.kernel.random import Rng
from worldkit.mechanisms.functions import Strategy
from worldkit.runtime.rounds.acting.answers import AnswerTaker
from worldkit.runtime.rounds.decisions import (
    Abstention,
    Decision,
    Postponed,
    aimed_actions,
    carry_out,
    move_request,
)
from worldkit.runtime.rounds.failures import bad_action, player_title, round_error
from worldkit.runtime.rounds.findings import NAN_IN_MEMORY
from worldkit.runtime.rounds.orders import Order, as_table
from worldkit.runtime.rounds.viewing.briefing import Briefing, Opening
from worldkit.runtime.rounds.viewing.player_view import views_of
from worldkit.runtime.store import extras, stages
from worldkit.runtime.store.store import Store

T = TypeVar("T")
# A step hands out whatever has to be awaited, so that one round serves `tick` and `tick_async`.
Steps: TypeAlias = Generator[Awaitable[Any], Any, T]
# What a step hands out in place of an awaitable, to have the round stand still.
PAUSE: Any = object()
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


def _decide_each(store: Store, briefing: Briefing, answers: list[Any]) -> None:
    """`answers` grows as they come, so that a failure shows whose it is."""
    rows, add = briefing.briefs["strategy"].tolist(), answers.append
    if store.extras or not all(_is_plain(store.policies[row]) for row in set(rows)):
        for policy, view in zip(
            map(store.policies.__getitem__, rows), views_of(briefing), strict=False
        ):
            add(policy.decide(view))
        return
    # Strategies alone need no views, and `me` and `rng` cost more to make than most of them do.
    used = {row: store.policies[row] for row in set(rows)}
    calls = {row: (each.definition._as_python, each._arguments) for row, each in used.items()}
    needs_me = any(each.definition._reads_me for each in used.values())
    needs_rng = any(each.definition._reads_rng for each in used.values())
    mes = briefing.meet_everybody() if needs_me else repeat(None)
    rngs = map(Rng, briefing.briefs["stream"][:, None].tolist()) if needs_rng else repeat(None)
    for row, me, arena, rng in zip(rows, mes, briefing.arenas_seen(), rngs, strict=False):
        function, values = calls[row]
        add(function(me, arena, rng, *values))


def _is_plain(policy: object) -> bool:
    return type(policy) is Strategy and not policy.definition._staged


def ask_players(store: Store, machine: Machine, opening: Opening | None = None) -> Steps[None]:
    briefing = Briefing(store, machine, opening)
    briefs = briefing.briefs
    answers: list[Any] = []
    try:
        try:
            _decide_each(store, briefing, answers)
        except BaseException as error:
            abandon(answers)
            if isinstance(error, Exception):
                raise round_error(store, _title(store, briefs, len(answers)), error) from error
            raise
        plain = _PLAIN.issuperset(map(type, answers))
        if not plain:
            yield from await_together(store, answers, partial(_title, store, briefs))
            if Postponed in map(type, answers):
                yield PAUSE
                answers = [each.answer if type(each) is Postponed else each for each in answers]
        if briefing.everybody:
            remembered = briefs["memory"].copy()
        neighbours = {}
        if opening is not None:
            targeted = np.flatnonzero(briefing.targeted()).tolist()
            neighbours = {place: briefing.neighbours_rows(place) for place in targeted}
    finally:
        # A view that an agent has kept must go on showing this turn.
        used_memory, kept = bool(briefing.everybody), weakref.ref(briefing)
        del briefing
        if (survivor := kept()) is not None:
            survivor.keep()
    if used_memory:
        _remember(store, briefs, remembered)
    if not plain or neighbours:
        answers = _actions(store, machine, briefs, answers, neighbours)
    try:
        machine.tables["actions"][briefs["seat"]] = answers
    except OverflowError:
        place = max(range(len(answers)), key=lambda each: abs(answers[each]))
        raise round_error(
            store, _title(store, briefs, place), bad_action(shorten(answers[place]))
        ) from None


def _title(store: Store, briefs: Array, place: int) -> str:
    return player_title(store, *briefs[["row", "stage"]][place].item())


def _remember(store: Store, briefs: Array, memories: Array) -> None:
    if np.isnan(memories).any():
        place = int(np.isnan(memories).any(axis=1).argmax())
        raise round_error(store, _title(store, briefs, place), NAN_IN_MEMORY)
    if not len(store.stages):
        store.player_details.rows["memory"][briefs["row"]] = memories
        return
    for stage in np.unique(briefs["stage"]).tolist():
        name, own = stages.name_of(store, stage), briefs["stage"] == stage
        table = (
            store.player_details.rows if stage < 0 else extras.stage_rows(store, name, "memories")
        )
        table["memory"][briefs["row"][own]] = memories[own]


def _actions(
    store: Store,
    machine: Machine,
    briefs: Array,
    answers: list[Any],
    neighbours: dict[int, list[int]],
) -> list[Any]:
    """Carry out decisions. The places in targeted stages have their `neighbours` given."""
    actions, moves = [], dict[int, Order]()
    offers = machine.tables["turns"]["offer"] if machine.job["staged"] else None
    asked_in = cache(partial(AnswerTaker, store))
    listed = briefs[["row", "seat", "arena", "stage"]].tolist()
    for place, ((row, seat, arena, stage), answer) in enumerate(zip(listed, answers, strict=True)):
        action: Any = answer.action if isinstance(answer, Decision) else answer
        if isinstance(action, Abstention) and stage >= 0:
            machine.tables["plays"][seat] = -1
        is_declared = offers is not None and offers[arena]
        if not is_declared and place not in neighbours:
            action = action.item() if getattr(action, "shape", None) == () else action
            if not isinstance(action, Real):
                raise round_error(store, _title(store, briefs, place), bad_action(shorten(action)))
        try:
            if place in neighbours:
                aimed = aimed_actions(store, asked_in(arena, stage), neighbours[place], action)
                first = machine.tables["tie_starts"][seat + arena]
                machine.tables["tie_actions"][first : first + len(aimed)] = aimed
                action = sum(aimed)
            elif is_declared and isinstance(action, Abstention):
                action = asked_in(arena, stage).default if stage < 0 else 0.0
            elif is_declared:
                action = asked_in(arena, stage).enter(row, action)
            if isinstance(answer, Decision):
                carry_out(store, row, answer, stages.name_of(store, stage), action)
                if answer.move_to is not None or answer.stay:
                    moves[row] = move_request(store, row, answer)
        except WorldkitError as error:
            problem = f"made a decision that cannot be carried out. {error}"
            raise round_error(store, _title(store, briefs, place), problem) from error
        actions.append(action)
    if moves:
        # Of what a player asks in several stages, the last counts.
        earlier = map(Order._make, np.asarray(machine.tables.get("agent_moves", [])).tolist())
        moves = {each.subject: each for each in earlier} | moves
        machine.attach(agent_moves=as_table(list(moves.values())))
    return actions
