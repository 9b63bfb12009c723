"""Say who failed in a round, where and why."""

from collections.abc import Callable, Sequence
from functools import partial
from traceback import walk_tb
from typing import Any

import numpy as np

from worldkit.errors import RoundError, RoundLimitError, quoted_line
from worldkit.kernel.calls import stock_after
from worldkit.kernel.compiler.stops import take_stop
from worldkit.kernel.machine import Machine
from worldkit.kernel.random import PLAYING, Rng, scramble_int
from worldkit.kernel.staged.orders import Orders
from worldkit.kernel.staged.turn import entry_point
from worldkit.kernel.steps import turn
from worldkit.kernel.views import EngineView
from worldkit.mechanisms.functions import Definition, name_of_policy
from worldkit.runtime.rounds.callbacks import BadAnswer, run_choice, run_rule
from worldkit.runtime.rounds.looking import see
from worldkit.runtime.rounds.needs import Scene
from worldkit.runtime.rounds.viewing.briefing import Briefing
from worldkit.runtime.rounds.viewing.player_view import preview, views_of
from worldkit.runtime.store import rules, stages
from worldkit.runtime.store.store import ALL, Store
from worldkit.user_code.frozen import Frozen
from worldkit.user_code.references import is_users_file

_RUN_AGAIN = (
    "That error is from running it again as Python, after it may have changed its state. To see "
    "the original error, use compiled=False."
)
_ONLY_COMPILED = "raised an error in compiled code. To see it, use compiled=False"
# Compiled code raises on dividing by 0, where NumPy's numbers would only warn.
_as_compiled = partial(np.errstate, divide="raise", invalid="raise")


def _last_line(error: BaseException) -> tuple[str, int] | None:
    """The file and line at which the user's own code raised an error, or called what did."""
    frames = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
    return next((frame for frame in reversed(frames) if is_users_file(frame[0])), None)


def users_line(error: BaseException) -> str:
    """The end of a message about an error, which shows the user's line if there is one."""
    place = _last_line(error)
    return quoted_line(*place) if place else ""


def round_error(
    store: Store, who: str, problem: str | BaseException, ending: str | None = None
) -> RoundError:
    """`problem` is what was raised, or else completes a sentence that begins with `who`.

    Unless it is given another `ending`, the message ends with the user's line that raised.
    """
    problem = str(problem) if isinstance(problem, BadAnswer) else problem
    cause = problem if isinstance(problem, BaseException) else None
    what = f"raised {type(cause).__name__}: {cause}" if cause is not None else problem
    take_stop()  # A helper of a Python function may have left one.
    if ending is None:
        ending = "" if cause is None else users_line(cause)
    text = f"In round {store.round + 1}, {who} {str(what).rstrip('.')}. The round was undone."
    error = RoundError(text + ending)
    error.__cause__ = cause
    return error


def _compiled_error(
    store: Store, who: str, definition: Definition[Any], run_again: Callable[[], Any]
) -> RoundError:
    """Compiled code keeps no exception, so for most the function is run again as Python."""
    stop = take_stop()
    if definition.built_in:
        stop = None
    stop = stop and stop.among(Frozen(definition.function).places)
    line = quoted_line(stop.file, stop.line) if stop else ""
    if stop and stop.problem:
        return round_error(store, who, stop.as_error(), line)
    try:
        with _as_compiled():
            answer = run_again()
    except Exception as error:
        # A helper is compiled even now, and may show in no traceback.
        again = take_stop()
        place = (again.file, again.line) if again else _last_line(error)
        # With its state changed, it may have failed in another way this time.
        if stop and place and place != (stop.file, stop.line):
            return round_error(store, who, _ONLY_COMPILED, line)
        may_differ = definition._states and definition.role != "route_choice"
        may_differ = may_differ and not definition.built_in
        return round_error(store, who, error, f" {_RUN_AGAIN}{line}" if may_differ else line)
    is_missing = answer is None or (isinstance(answer, dict) and None in answer.values())
    if is_missing and definition.role == "strategy":
        return round_error(store, who, "returned None, where a number was needed", line)
    return round_error(store, who, _ONLY_COMPILED, line)


def past_limit(store: Store, problem: str) -> RoundError:
    return RoundLimitError(f"Round {store.round + 1} met a limit, and was undone. {problem}")


def too_many_orders(store: Store, machine: Machine, who: str) -> RoundError:
    given = int(machine.job["given"])
    return past_limit(
        store, f"There is no room for more than {given:,} orders, and {who} gave more."
    )


def _where(store: Store, arena: int, stage: int) -> str:
    within = f"stage {stages.name_of(store, stage)!r} of " if stage >= 0 else ""
    return f"{within}arena {store.name_of('arena', arena)!r}"


def player_title(store: Store, row: int, stage: int = -1) -> str:
    strategy, arena = store.players.rows[["strategy", "arena"]][row].item()
    if stage >= 0:
        own = store.stage_policies[strategy]
        strategy = own[ALL] if ALL in own else own[stages.name_of(store, stage)]
    policy = name_of_policy(store.policies[strategy])
    return f"player {store.roster.name(row)!r} ({policy}) in {_where(store, arena, stage)}"


def stage_of(machine: Machine, arena: int) -> int:
    """The row of the stage that an arena is in, or -1 for the main one."""
    return int(machine.tables["turns"]["stage"][arena]) if machine.job["staged"] else -1


def engine_title(store: Store, arena: int, stage: int) -> str:
    name = stages.engine_of(store, arena, stage).name
    empty = "" if len(store.residents(arena)) else ", which has no players,"
    return f"the engine {name} of {_where(store, arena, stage)}{empty}"


def ties_in(store: Store, machine: Machine, arena: int) -> slice:
    """An arena's part of the kernel's tables of ties."""
    first, last = store.arenas.rows[["first", "last"]][arena].item()
    return slice(*machine.tables["tie_starts"][[first + arena, last + arena]].tolist())


def bad_action(value: object) -> str:
    return f"chose {value}, but an action is a finite number of 0 or more"


def run_engine(store: Store, machine: Machine, arena: int, start: int) -> Any:
    """Run an arena's engine as Python, on the scratch from `start`, and return its answer."""
    record, stage = store.arenas.rows[arena], stage_of(machine, arena)
    engine = stages.engine_of(store, arena, stage)
    (view,) = see(machine, EngineView._sight, 1, arena=arena, in_turn=machine.job["staged"] != 0)
    span = slice(start, start + view.n_players)
    arrays = [machine.tables[name][span] for name in ("actions", "harvests", "payoffs")]
    salt = machine.tables["turns"]["salt"].item(arena) if stage >= 0 else 0
    if engine.definition.targeted:
        arrays[0] = machine.tables["tie_actions"][ties_in(store, machine, arena)]
    rng = Rng([scramble_int(int(machine.job["stream"]) ^ int(PLAYING) ^ salt) ^ int(record["key"])])
    arrays[0].flags.writeable = False
    arguments: Sequence[Any] = engine._arguments
    if engine.definition._staged:
        orders = Orders._for(machine.tables, arena)
        scene = Scene(store, machine, arena, stage)
        if stage >= 0:
            plays = machine.tables["plays"][machine.tables["turns"]["start"][arena] :]
            scene.acted = (plays[: len(scene.rows)] >= 0).tolist()
        arguments = engine._supplied(partial(scene.supply, "engine", given=orders))
    return stock_after(
        engine.definition._as_python(view, *arrays, rng, *arguments), record, arrays[1]
    )


def _slot(store: Store, machine: Machine, arena: int, place: int, is_engine: bool) -> int:
    if not machine.job["staged"] and is_engine:
        return int(store.arenas.rows["function"][arena])
    if not machine.job["staged"]:
        strategy = store.players.rows["strategy"][store.residents(arena)[place]]
        return int(store.strategies.rows["function"][strategy])
    turn = machine.tables["turns"][arena]
    plays = machine.tables["plays"][turn["start"] :]
    return int(turn["function"] if is_engine else store.strategies.rows["function"][plays[place]])


def _explain_rule_or_choice(
    store: Store, machine: Machine, raised: list[BaseException]
) -> BaseException:
    failure, row, place = machine.job[["failure", "failed_arena", "failed_seat"]].item()
    is_rule, player = failure == turn.RULE_RAISED, 0
    if is_rule:
        definition = rules.called_at(store, row).definition
        who = rules.title(store, row)
    else:
        record = store.routes.rows[row]
        definition = store.configured_at(record).definition
        player = int(store.residents(record["source"])[place])
        route, name = store.name_of("route", row), store.roster.name(player)
        who = f"the choice {definition.name} of route {route!r}, for player {name!r},"
    if machine.job["too_many"]:
        return too_many_orders(store, machine, who)
    if not definition.compiled:
        # With nothing caught, a Ctrl-C came just as Python was called.
        error = raised.pop() if raised else KeyboardInterrupt()
        return round_error(store, who, error) if isinstance(error, Exception) else error
    run = run_rule if is_rule else run_choice
    return _compiled_error(store, who, definition, partial(run, store, machine, row, player, place))


def _decide_again(store: Store, machine: Machine, arena: int, place: int) -> Any:
    if machine.job["staged_part"]:
        entry_point().run(machine.address, 0, arena, place)
        briefing = Briefing(store, machine)
        return store.policies[briefing.briefs["strategy"][0]].decide(next(views_of(briefing)))
    row = store.residents(arena)[place]
    policy = store.policies[store.players.rows["strategy"][row]]
    return policy.decide(preview(store)[store.roster.name(row)])


def explain(
    store: Store, machine: Machine, raised: list[BaseException] | None = None
) -> BaseException:
    """The error for a step that has just failed. The round has not been undone yet.

    `raised` has what any rules and choices that Python runs have raised.
    """
    failure, arena, place = machine.job[["failure", "failed_arena", "failed_seat"]].item()
    if failure in (turn.RULE_RAISED, turn.CHOICE_RAISED):
        return _explain_rule_or_choice(store, machine, raised or [])
    residents, stage = store.residents(arena), stage_of(machine, arena)
    start = _start_of_scratch(store, machine, arena)
    if failure == turn.BAD_ACTION:
        actions = machine.tables["actions"][start:][: len(residents)]
        place = np.flatnonzero(~((actions >= 0) & np.isfinite(actions)))[0]
        return round_error(
            store, player_title(store, residents[place], stage), bad_action(actions[place])
        )
    if failure == turn.BAD_OUTCOME:
        problem = _bad_outcome(store, machine, arena, start)
        return round_error(store, engine_title(store, arena, stage), problem)
    is_engine = failure == turn.ENGINE_RAISED
    who = (
        engine_title(store, arena, stage)
        if is_engine
        else player_title(store, residents[place], stage)
    )
    if machine.job["too_many"]:
        return too_many_orders(store, machine, who)
    function = store.functions[_slot(store, machine, arena, place, is_engine)]
    assert function is not None
    if is_engine:
        run_again = partial(run_engine, store, machine, arena, start)
    else:
        run_again = partial(_decide_again, store, machine, arena, place)
    return _compiled_error(store, who, function[0], run_again)


def _start_of_scratch(store: Store, machine: Machine, arena: int) -> int:
    """Where an arena's actions, harvests and payoffs are."""
    if machine.job["staged"]:
        return int(machine.tables["turns"]["start"][arena])
    return int(store.arenas.rows["first"][arena] - machine.job["first_seat"])


def _bad_outcome(store: Store, machine: Machine, arena: int, start: int) -> str:
    residents = store.residents(arena)
    span = slice(start, start + len(residents))
    harvests, payoffs = machine.tables["harvests"][span], machine.tables["payoffs"][span]
    for place in np.flatnonzero(~((harvests >= 0) & np.isfinite(harvests) & np.isfinite(payoffs))):
        return (
            f"gave {store.roster.name(residents[place])!r} a harvest of {harvests[place]} and a "
            f"payoff of {payoffs[place]}, but both must be finite, and the harvest 0 or more"
        )
    stock = store.arenas.rows["new_stock"][arena]
    return f"returned a stock of {stock}, but the stock and the sums of a turn must be finite"
