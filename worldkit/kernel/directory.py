"""Every table that the kernel can reach: a world's own, and those that a plan adds."""

from typing import Any

import numpy as np

from worldkit.kernel.tables import MEMORY, SPECS, STAGE_TABLES


def _layout(*extra: tuple[Any, ...], **names: str) -> np.dtype[np.void]:
    fields = [(name, kind) for kind, each in names.items() for name in each.split()]
    return np.dtype([*fields, *extra], align=True)


def _lists(**names: str) -> dict[str, np.dtype[Any]]:
    return {name: np.dtype(kind) for kind, each in names.items() for name in each.split()}


CANDIDATES_AT_ONCE = 256
CAUTIONS = OVERFLOWED, UNHELD, NO_PACT = range(3)
# What an engine can give orders about.
ORDERED = ("limit", "quota", "fine", "monitoring", "fee")
SINGLE_ROWS = ("clock", "job", "totals")
# A perturbation. `rank` is its issuer's place in the order of governance.
ORDER = _layout(f8="value", i8="round", i4="kind subject target word cause rank")
_MOVE_REQUEST = _layout(u8="lot", i4="player route next")

TABLES: dict[str, np.dtype[Any]] = {
    **{name: spec.dtype for name, spec in SPECS.items()},
    # What one call is to do and what it found. Unlike the clock, it is not rolled back.
    "job": _layout(
        u8="stream",
        i8="until round first_round run rows_per_run event_room ban_room quiet labelled arrivals "
        "orders moves move_candidates move_requests briefs arena_views failure failed_arena "
        "failed_seat refusal staged waiting watched asking passed_over "
        "planned_arrivals ties_listed",
    ),
    # For each of CAUTIONS, 1 more than the row of an arena in which it arose, or else 0.
    "cautions": np.dtype("i8"),
    # Indexes: players by arena in order of arrival, pacts by arena, and members of each.
    **_lists(u4="seats pact_order signatures parties", f8="governor_parameters final_wealth"),
    "functions": _layout(i8="address played asked_in state_tables"),
    "governors": _layout(i8="address parameters bit cause rank"),
    **dict.fromkeys(("schedule", "agent_moves", "orders"), ORDER),
    # One recorded variable: `width` 8-byte values, `stride` bytes apart, for a row of `target`.
    "outputs": _layout(i8="source stride width target"),
    # The mean of a field of players' state, by label. Strides are in floats.
    "means": _layout(i8="source source_stride target target_stride"),
    "backups": _layout(i8="table copy size"),
    "runs": _layout(u8="seed", i8="last_round"),
    # Scratch, sized by the plan because the kernel never allocates.
    **_lists(f8="actions harvests payoffs others", u8="callers keys spare_keys rng"),
    **_lists(u4="slots spare_seats", i4="queue marks", u1="moved"),
    "moves": _layout(u4="player target"),
    **dict.fromkeys(("move_candidates", "move_requests"), _MOVE_REQUEST),
    # What a player run by Python is told. Neighbours who see the same share one arena view.
    "briefs": _layout(
        ("memory", "f8", (MEMORY,)),
        f8="wealth last_action last_harvest last_payoff others_last_mean reputation quota "
        "main_action",
        i8="offences row seat strategy arena_view arena place stage",
        u8="stream",
    ),
    "arena_views": np.dtype(
        [("stock", "f8"), ("capacity", "f8"), ("n_players", "i8"), ("turn", "i8")]
        + [(name, "f8") for name in ("action", "payoff", "reputation", "monitoring", "fine")]
        + [("asked", "f8"), ("index", "i8")]
    ),
    # The rest are for `staged/`. An arena's acts are its stages in order, with -1 for the main one.
    "acts": _layout(i8="stage name word"),
    # For each arena: its acts and network, the stage that it is in, and its other stages' sums.
    "turns": _layout(
        ("orders", "f8", (len(ORDERED),)),
        f8="asked reputation harvest payoff growth",
        u8="salt repeated",
        i8="first_act last_act first_edge last_edge networked tied act phase placed stage word "
        "start function parameters in_order targeted players_at arenas_at memories_at",
    ),
    # By the name of a stage, the addresses of its tables. Then those tables' layouts.
    "stage_tables": _layout(i8=" ".join(STAGE_TABLES)),
    **{f"stage_{name}": spec.dtype for name, spec in STAGE_TABLES.items()},
    # Rows of `strategies`, or -1 to abstain: by such a row and the name of a stage, and by seat.
    **_lists(i4="stage_plays plays"),
    # The addresses of each function's state, and for each word the arena of that name.
    **_lists(i8="state_tables named_arenas"),
    "sums": _layout(f8="harvest payoff last_harvest last_payoff"),
    "edges": _layout(u4="a b"),
    **_lists(i8="tie_starts tie_sources tie_targets candidates", f8="tie_actions", u4="places"),
    "heritable": _layout(i8="table size"),
    "mutable": _layout(i8="first stride size", f8="low high", u8="key"),
    "spare_state": np.dtype("u1"),
}
