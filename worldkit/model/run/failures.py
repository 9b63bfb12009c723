"""Say who failed in a round, where and why."""

from typing import Any

import numpy as np

from worldkit.definitions.functions import name_of_policy
from worldkit.errors import RoundError
from worldkit.kernel.machine import Machine
from worldkit.kernel.random import PLAYING, Rng, scramble_int
from worldkit.kernel.stages import turn
from worldkit.kernel.views import EngineView
from worldkit.model.run.player_view import preview
from worldkit.model.state.store import Store


def round_error(store: Store, who: str, problem: str | BaseException) -> RoundError:
    """`problem` is what was raised, or else completes a sentence that begins with `who`."""
    cause = problem if isinstance(problem, BaseException) else None
    what = f"raised {type(cause).__name__}: {cause}" if cause is not None else problem
    text = f"In round {store.round + 1}, {who} {str(what).rstrip('.')}. The round was undone."
    error = RoundError(text)
    error.__cause__ = cause
    return error


def player_title(store: Store, row: int) -> str:
    player = store.players.rows[row]
    policy, arena = store.policies[player["strategy"]], store.name_of("arena", player["arena"])
    return f"player {store.roster.name(row)!r} ({name_of_policy(policy)}) in arena {arena!r}"


def engine_title(store: Store, arena: int) -> str:
    return f"the engine {store.engine(arena).name} of arena {store.name_of('arena', arena)!r}"


def bad_action(value: object) -> str:
    return f"chose {value}, but an action is a finite number of 0 or more"


def run_engine(store: Store, machine: Machine, arena: int, start: int) -> Any:
    """Run an arena's engine as Python, on the scratch from `start`, and return its answer."""
    record, engine = store.arenas.rows[arena], store.engine(arena)
    reputations = store.standing.rows["reputation"][store.residents(arena)]
    pact = store.pacts.rows[record["tightest"]] if record["tightest"] >= 0 else None
    fields = ["stock", "capacity", "players", "turn", "mean_action", "mean_payoff"]
    reputation = float(np.cumsum(reputations)[-1] / len(reputations)) if len(reputations) else 1.0
    sanctions = (0.0, 0.0) if pact is None else pact[["monitoring", "fine"]].item()
    seen = (*record[fields].item(), reputation, *sanctions, int(record["scheduler"]))
    view = EngineView._make(seen)
    rng = Rng([scramble_int(int(machine.job["stream"]) ^ int(PLAYING)) ^ int(record["key"])])
    span = slice(start, start + view.n_players)
    arrays = [machine.tables[name][span] for name in ("actions", "harvests", "payoffs")]
    arrays[0].flags.writeable = False
    return engine.definition._as_python(view, *arrays, rng, *engine._arguments)


def explain(store: Store, machine: Machine, whole_turn: bool) -> RoundError:
    """The error for a stage that has just failed. The round has not been undone yet."""
    failure, arena, place = machine.job[["failure", "failed_arena", "failed_seat"]].item()
    residents = store.residents(arena)
    start = 0 if whole_turn else int(store.arenas.rows["first"][arena])
    if failure == turn.BAD_ACTION:
        actions = machine.tables["actions"][start:][: len(residents)]
        place = np.flatnonzero(~((actions >= 0) & np.isfinite(actions)))[0]
        return round_error(store, player_title(store, residents[place]), bad_action(actions[place]))
    if failure == turn.BAD_OUTCOME:
        problem = _bad_outcome(store, machine, arena, start)
        return round_error(store, engine_title(store, arena), problem)
    # Compiled code keeps no exception, so the function is run again as Python to raise it.
    is_engine = failure == turn.ENGINE_RAISED
    who = engine_title(store, arena) if is_engine else player_title(store, residents[place])
    try:
        # Compiled code raises on dividing by 0, where NumPy's numbers would only warn.
        with np.errstate(divide="raise", invalid="raise"):
            if is_engine:
                answer = run_engine(store, machine, arena, start)
            else:
                policy = store.policies[store.players.rows["strategy"][residents[place]]]
                answer = policy.decide(preview(store)[store.roster.name(residents[place])])
    except Exception as error:
        return round_error(store, who, error)
    if answer is None:
        return round_error(store, who, "returned None, where a number was needed")
    problem = "raised an error in compiled code. To see it, use compiled=False"
    return round_error(store, who, problem)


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
