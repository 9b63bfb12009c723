"""Every table that the kernel can reach: a world's own, and those that a plan adds."""

from typing import Any

import numpy as np

from worldkit.kernel.tables import MEMORY, SPECS


def _layout(*extra: tuple[Any, ...], **names: str) -> np.dtype[np.void]:
    fields = [(name, kind) for kind, each in names.items() for name in each.split()]
    return np.dtype([*fields, *extra], align=True)


def _lists(**names: str) -> dict[str, np.dtype[Any]]:
    return {name: np.dtype(kind) for kind, each in names.items() for name in each.split()}


CANDIDATES_AT_ONCE = 256
CAUTIONS = OVERFLOWED, UNHELD = range(2)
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
        "failed_seat refusal",
    ),
    # For each of CAUTIONS, 1 more than the row of an arena in which it arose, or else 0.
    "cautions": np.dtype("i8"),
    # Indexes: players by arena in order of arrival, pacts by arena, and members of each.
    **_lists(u4="seats pact_order signatures parties", f8="governor_parameters final_wealth"),
    "functions": _layout(i8="address played"),
    "governors": _layout(i8="address parameters bit cause rank"),
    **dict.fromkeys(("schedule", "agent_moves", "orders"), ORDER),
    # One recorded variable: `width` 8-byte values, `stride` bytes apart, for a row of `target`.
    "outputs": _layout(i8="source stride width target"),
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
        f8="wealth last_action last_harvest last_payoff others_last_mean reputation quota",
        i8="offences row seat strategy arena_view arena",
        u8="stream",
    ),
    "arena_views": np.dtype(
        [("stock", "f8"), ("capacity", "f8"), ("n_players", "i8"), ("turn", "i8")]
        + [(name, "f8") for name in ("action", "payoff", "reputation", "monitoring", "fine")]
    ),
}
