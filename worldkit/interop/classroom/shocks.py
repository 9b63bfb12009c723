"""The changes that a teacher makes between rounds: which are on offer, and making them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from worldkit import core as wk
from worldkit._support.words import number
from worldkit.errors import InvalidValueError
from worldkit.scenarios.changes import Change, make_changes

_OF_STOCK = {"ScaleStock": "Multiply the stock by", "SetStock": "Set the stock to"}


def _stocks_in_main_stage(world: wk.World, arenas: list[str], share: float) -> dict[str, float]:
    """What the next round's main stages would find, if it began with this share of capacity."""
    trial = world.fork()
    witnesses = []
    for arena in map(trial.arenas.__getitem__, arenas):
        arena.set_stock(share * arena.capacity)
        witnesses.append(next(iter(arena.players)))
    found = {}
    with wk.Seats(trial, witnesses) as seats:
        seats.begin_round()
        while seats.asked:
            answers = {}
            for name, view in seats.asked.items():
                if view.stage == "main":
                    found[view.arena_name] = view.arena.stock
                own = seats.own_strategy(name)
                answers[name] = None if own is None else own.decide(view)
            seats.answer(answers)
    return found


def _arenas_with_stock(world: wk.World) -> list[str]:
    """Those whose stock is worth changing. An early stage may set it anew, as a canal does."""
    arenas = [arena for arena in world.arenas.values() if arena.capacity]
    doubtful = [
        arena.name
        for arena in arenas
        if arena.status == "running" and arena.players
        if {stage.every for stage in arena.stages.values() if stage.before} == {1}
    ]
    # A trial would call the world's agents, which may be slow or cost money.
    if doubtful and not world.holds_objects:
        try:
            low, high = (_stocks_in_main_stage(world, doubtful, share) for share in (0.4, 0.9))
        except wk.WorldkitError:
            low = high = {}
        idle = {name for name in doubtful if name in low and low[name] == high.get(name)}
        arenas = [arena for arena in arenas if arena.name not in idle]
    return [arena.name for arena in arenas]


def on_offer(world: wk.World) -> list[dict[str, Any]]:
    """Each has a `label`, the `change` less its value, and the `arenas` in which it tells."""
    stocked = _arenas_with_stock(world)
    offers = [
        {"label": label, "change": {"kind": kind}, "arenas": stocked}
        for kind, label in _OF_STOCK.items()
    ]
    capped = [
        name for name, arena in world.arenas.items() if arena.engine.action_space.kind != "choice"
    ]
    label = "Cap every action at (blank lifts the cap)"
    offers.append({"label": label, "change": {"kind": "SetLimit"}, "arenas": capped})
    holders: dict[tuple[str, str], list[str]] = {}
    for arena in world.arenas.values():
        engines = {"": arena.engine} | {name: stage.engine for name, stage in arena.stages.items()}
        for stage, engine in engines.items():
            for name, value in engine.parameters.items():
                if isinstance(value, int | float):
                    holders.setdefault((stage, name), []).append(arena.name)
    for (stage, name), arenas in sorted(holders.items()):
        change = {"kind": "SetParameter", "name": name} | ({"stage": stage} if stage else {})
        offers.append({"label": f"Set {_parameter(change)} to", "change": change, "arenas": arenas})
    return [offer for offer in offers if offer["arenas"]]


def spread(change: Change, offers: Iterable[Mapping[str, Any]]) -> list[Change]:
    """The change for its arena, or if that is blank, for each arena in which it tells."""
    wanted = {key: change[key] for key in ("kind", "name", "stage") if key in change}
    arenas: list[str] = next((offer["arenas"] for offer in offers if offer["change"] == wanted), [])
    chosen = [name for name in arenas if change.get("arena") in ("", name)]
    if not chosen:
        why = " Either it has no stock, or a stage sets the stock anew in every round."
        raise InvalidValueError(
            f"That would change nothing there.{why if change.get('kind') in _OF_STOCK else ''}"
        )
    return [change | {"arena": name} for name in chosen]


def apply_shocks(
    world: wk.World, shocks: Sequence[dict[str, Any]]
) -> tuple[list[Change], list[str]]:
    """Those that follow the round just played. Returns what was made, and why any was refused."""
    made = []
    refused = []
    for shock in shocks:
        try:
            if shock["after"] == world.global_clock:
                make_changes(world, shock["changes"])
                made += shock["changes"]
        except wk.WorldkitError as error:
            refused.append(f"After round {shock['after']}: {error}")
    return made, refused


def _parameter(change: Change) -> str:
    stage = f" in the stage “{change['stage']}”" if "stage" in change else ""
    return f"{change.get('name')}{stage}"


def shock_in_words(shock: Mapping[str, Any]) -> str:
    first, *more = shock["changes"]
    where = f"{len(more) + 1:,} arenas" if more else first.get("arena", "")
    value = next((first[key] for key in ("factor", "value", "limit") if key in first), None)
    verbs = _OF_STOCK | {
        "SetLimit": "Cap actions at",
        "SetParameter": f"Set {_parameter(first)} to",
    }
    verb = verbs.get(first["kind"], first["kind"])
    change = "Lift the cap" if value is None else f"{verb} {number(value)}"
    return f"{change}, in {where}, after round {shock['after']}."
