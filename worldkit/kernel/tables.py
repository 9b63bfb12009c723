"""The layout of every table that the kernel reads or writes.

A row is never moved or given to something else, so a row number is an identity. What has left
the world keeps its row, with NaN for its amounts and 0 for its counts, which is also how it is
recorded. A `word` is an index into the world's list of texts, and -1 means none.
"""

from typing import Any, TypeAlias

import numpy as np

# numba gives records attribute access, which no static type describes.
Row: TypeAlias = Any
Tables: TypeAlias = Any
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Array: TypeAlias = np.ndarray[Any, Any]

MEMORY = 4
NEVER = 2**62
URGES_AT_ONCE = 256
SCHEDULERS = ("simultaneous", "sequential", "random")
SIMULTANEOUS, SEQUENTIAL, RANDOM = range(3)
CONDITIONS = ("richer", "better_paid", "always")
RICHER, BETTER_PAID, ALWAYS = range(3)


def _layout(*extra: tuple[Any, ...], **names: str) -> np.dtype[np.void]:
    fields = [(name, kind) for kind, each in names.items() for name in each.split()]
    return np.dtype([*fields, *extra], align=True)


CLOCK = _layout(u8="seed", i8="round closed events bans arrivals scheduled portable")
ARENA = _layout(
    f8="stock capacity wealth payoff growth harvest inflow outflow perturbed fines "
    "mean_action mean_payoff limit collapse_below imitation selection asked new_stock",
    i8="players running collapsed arrivals departures bound violations caught "
    "turn max_turns max_players moratoria numbered",
    u8="key",
    i4="alive scheduler word reason function parameters "
    "first last first_pact last_pact tightest signed cursor worst vacancies",
)
# Every turn touches a PLAYER, so it is kept to one cache line. A pact touches a STANDING too,
# of which four share a line. What a round seldom needs is in a DOSSIER.
PLAYER = _layout(
    f8="wealth action harvest payoff others_mean", u8="key", i8="arena", u4="strategy label"
)
# `mark` is twice the last round in which a pact marked the player, plus 1 if they were caught.
STANDING = _layout(f8="reputation", i4="offences mark")
DOSSIER = _layout(("memory", "f8", (MEMORY,)), i8="arrival", i4="ban pact")
STRATEGY = _layout(u4="function parameters origin imitable")
LINK = _layout(f8="rate outflow inflow spillage", i4="alive source target word")
ROUTE = _layout(f8="probability cost min_reputation", u8="key", i4="alive source target word when")
PACT = _layout(
    f8="quota monitoring fine escalation fee", u8="key", i4="alive arena word signed first last"
)
TREATY = _layout(
    f8="max_harvest min_stock harvest", i8="alive breached last_breach", i4="word first last"
)
LABEL = _layout(f8="wealth harvest", i8="players followers")
TOTALS = _layout(f8="stock capacity wealth harvest", i8="players running closed")
BAN = _layout(i4="arena next")
EVENT = _layout(f8="value", i4="round arena player target cause", i2="kind reason")

# A perturbation. `rank` is its issuer's place in the order of governance.
ORDER = _layout(f8="value", i8="round", i4="kind subject target word cause rank")
GOVERNOR = _layout(f8="first second", i8="bit", i4="kind target cause rank")
WISH = _layout(u8="lot", i4="player route next")
MOVE = _layout(u4="player target")
FUNCTION = _layout(i8="address played")
# One recorded variable: `width` 8-byte values, `stride` bytes apart, copied to a row of `target`.
OUTPUT = _layout(i8="source stride width target")
BACKUP = _layout(i8="table copy size")
RUN = _layout(u8="seed", i8="last_round")
# What one call is to do and what it found. Unlike the clock, it is not rolled back.
JOB = _layout(
    u8="luck",
    i8="until round first_round run rows_per_run event_room ban_room quiet labelled "
    "arrivals orders moves urges wishes briefs sights failure failed_arena failed_seat refusal",
)
# What a player run by Python is told. Neighbours who see the same arena share one SIGHT.
BRIEF = _layout(
    ("memory", "f8", (MEMORY,)),
    f8="wealth last_action last_harvest last_payoff others_last_mean reputation quota",
    i8="offences row seat strategy sight arena",
    u8="luck",
)
SIGHT = np.dtype(
    [("stock", "f8"), ("capacity", "f8"), ("n_players", "i8"), ("turn", "i8")]
    + [(name, "f8") for name in ("action", "payoff", "reputation", "monitoring", "fine")]
)

SINGLE_ROWS = {"clock": CLOCK, "job": JOB, "totals": TOTALS}
TABLES: dict[str, np.dtype[Any]] = {
    **SINGLE_ROWS,
    "arenas": ARENA,
    "players": PLAYER,
    "standing": STANDING,
    "dossiers": DOSSIER,
    "strategies": STRATEGY,
    "parameters": np.dtype("f8"),
    "links": LINK,
    "routes": ROUTE,
    "pacts": PACT,
    "treaties": TREATY,
    "labels": LABEL,
    "bans": BAN,
    "events": EVENT,
    # Indexes: players by arena in order of arrival, pacts by arena, and members of each.
    "seats": np.dtype("u4"),
    "pact_order": np.dtype("u4"),
    "signatures": np.dtype("u4"),
    "parties": np.dtype("u4"),
    "functions": FUNCTION,
    "governors": GOVERNOR,
    "schedule": ORDER,
    "requests": ORDER,
    "outputs": OUTPUT,
    "backups": BACKUP,
    "runs": RUN,
    "final_wealth": np.dtype("f8"),
    # Scratch, sized by the caller because the kernel never allocates.
    "actions": np.dtype("f8"),
    "harvests": np.dtype("f8"),
    "payoffs": np.dtype("f8"),
    "others": np.dtype("f8"),
    "slots": np.dtype("u4"),
    "callers": np.dtype("u8"),
    "keys": np.dtype("u8"),
    "spare_keys": np.dtype("u8"),
    "queue": np.dtype("i4"),
    "spare_seats": np.dtype("u4"),
    "marks": np.dtype("i4"),
    "moved": np.dtype("u1"),
    "moves": MOVE,
    "orders": ORDER,
    "urges": WISH,
    "wishes": WISH,
    "briefs": BRIEF,
    "sights": SIGHT,
    "rng": np.dtype("u8"),
}
