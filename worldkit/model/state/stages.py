"""Arenas' stages, and which strategy each player has for them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from worldkit import checks
from worldkit.checks import shorten
from worldkit.definitions.functions import Engine, Strategy, as_engine, as_policy
from worldkit.definitions.settings import encode
from worldkit.errors import InvalidTypeError, InvalidValueError, unknown
from worldkit.kernel.columns import Setting, declared
from worldkit.kernel.random import key_of
from worldkit.kernel.tables import STAGE_TABLES, StageSettings
from worldkit.model.state import extras
from worldkit.model.state.store import ALL, MAIN, PLAYS_ALL, StagePolicies, Store

SETTINGS: dict[str, Setting[Any]] = declared(StageSettings, Setting)


class Stage(NamedTuple):
    """A stage of an arena's turn, as it was given to `Arena.add_stage`."""

    name: str
    engine: Engine
    before: bool
    every: int
    repeat: int
    in_order: bool


Stage._kind = "stage"  # type: ignore[attr-defined]


def name_of(store: Store, stage: int) -> str:
    """The name of a row of `stages`, or of the main stage for -1."""
    return MAIN if stage < 0 else store.words.texts[store.stages.rows["word"][stage]]


def rows_in(store: Store, arena: int) -> dict[str, int]:
    """An arena's stages by name, in the order played."""
    table = store.stages.rows
    rows = store.lookup.find(store, "stage", arena) if len(table) else []
    ordered = sorted((r for r in rows if table["alive"][r]), key=lambda r: not table["before"][r])
    return {name_of(store, row): row for row in ordered}


def stages_of(store: Store, arena: int) -> dict[str, Stage]:
    records = {name: store.stages.rows[row] for name, row in rows_in(store, arena).items()}
    return {
        name: Stage(name, store.configured_at(each), *each[list(SETTINGS)].item())
        for name, each in records.items()
    }


def check_alike(store: Store, stage: Stage) -> None:
    """Players take their strategies from arena to arena, so a name is one kind of stage in all."""
    table, targeted = store.stages.rows, stage.engine.definition.targeted
    namesakes = (table["word"] == store.words.rows.get(stage.name, -1)) & (table["alive"] == 1)
    if (table["targeted"][namesakes] != targeted).any():
        raise InvalidValueError(
            f"The stage {stage.name!r} is {'not ' * targeted}targeted elsewhere {store.where}, "
            f"and its engine here, {stage.engine.name}, is{' not' * (not targeted)}. Rename it."
        )


def describe(
    store: Store, arena: int, name: Any, engine: Any, settings: Mapping[str, Any]
) -> Stage:
    """The stage that an arena is asked to add, or an error."""
    name = checks.name("A stage's name", name)
    if not name.isidentifier() or name in (MAIN, ALL):
        raise InvalidValueError(
            f"A stage cannot be named {name!r}. Its name goes into those of variables, so use "
            f"letters, digits and underscores, and neither {MAIN!r} nor {ALL!r}."
        )
    if name in rows_in(store, arena):
        raise InvalidValueError(
            f"Arena {store.name_of('arena', arena)!r} already has a stage {name!r}. Choose another "
            "name, or call remove_stage first."
        )
    for each in settings.keys() - SETTINGS.keys():
        raise InvalidTypeError(f"The stage {name!r}: {unknown('setting', each, SETTINGS)}")
    owner = f"The stage {name!r}"
    values = (encode(owner, k, s, settings.get(k, s.default)) for k, s in SETTINGS.items())
    return Stage(name, as_engine(engine), *values)


def add(store: Store, arena: int, stage: Stage) -> None:
    check_alike(store, stage)
    extras.join(store, [*extras.for_stage(stage.name), *extras.asked_for(store, [stage.engine])])
    function, start = store.install(stage.engine)
    row = store.stages.grow()
    fields = {name: getattr(stage, name) for name in SETTINGS}
    fields |= {"key": key_of("stage", stage.name), "word": store.words.add(stage.name)}
    fields |= {"function": function, "parameters": start, "arena": arena, "alive": 1}
    store.stages.put(row, **fields, targeted=stage.engine.definition.targeted)
    store.lookup.note("stage", row, [arena])
    store.edited()


def drop(store: Store, row: int) -> None:
    table = store.stages.rows
    table["alive"][row] = 0
    if not store.round and not table["alive"][table["word"] == table["word"][row]].any():
        # It was never played, so the dataset need not know of it.
        for each in STAGE_TABLES:
            del store.extras[extras.stage_key(name_of(store, row), each)]
    store.edited()


def as_policies(
    store: Store, arena: int, given: Any, had: StagePolicies = (), main: Any = None
) -> StagePolicies:
    """What `stages=` means, for a player who `had` some already and whose own policy is `main`."""
    if given is None:
        return had
    if isinstance(given, str) and given == ALL:
        return PLAYS_ALL
    if not isinstance(given, Mapping):
        raise InvalidTypeError(
            f"stages is {shorten(given)}, but it must be {ALL!r} or a dict of strategies by stage, "
            "such as {'vote': strategies.constant(2)}."
        )
    known = rows_in(store, arena)
    policies = dict.fromkeys(known, main) if had == PLAYS_ALL else dict(had)
    for name, policy in given.items():
        if name not in known and not (policy is None and name in policies):
            error = unknown("stage", name, known, f"in arena {store.name_of('arena', arena)!r}")
            raise type(error)(f"{error} Add stages before the players who play them.")
        policies[name] = None if policy is None else as_policy(policy)
    return tuple((name, policies[name]) for name in sorted(policies) if policies[name] is not None)


def check_aim(store: Store, policies: Iterable[tuple[str, Any]]) -> None:
    """Refuse a strategy that asks for a `wk.Other` in a stage that has none to give."""
    table = store.stages.rows
    for name, policy in policies:
        if not isinstance(policy, Strategy) or not policy.definition.targeted:
            continue
        namesakes = (table["word"] == store.words.rows.get(name, -1)) & (table["alive"] == 1)
        if name == MAIN or not table["targeted"][namesakes].all():
            raise InvalidValueError(
                f"The strategy {policy.name} asks for a wk.Other, but the {name!r} stage is not "
                "targeted. Give it, with stages=, to one whose engine is, such as punishment."
            )


def check_policies(store: Store, main: Any, own: StagePolicies, newcomers: int = 0) -> None:
    """Refuse a player's policies if they do not fit their stages, or their state does not fit."""
    if own or (isinstance(main, Strategy) and main.definition._staged):
        check_aim(store, [(MAIN, main), *own])
        wanted = extras.asked_for(store, [main, *(policy for _, policy in own)])
        extras.check_joining(store, wanted, players=newcomers)
