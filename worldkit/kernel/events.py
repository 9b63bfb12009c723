"""The kinds of event, and how the kernel logs one."""

from worldkit.kernel.columns import Tables
from worldkit.kernel.jit import compiled

# Snapshots hold these positions, so new names go at the end.
KINDS = (
    "set_stock",
    "scale_stock",
    "set_parameter",
    "set_limit",
    "set_link_rate",
    "transfer",
    "migrated",
    "excluded",
    "closed",
    "moratorium",
    "reopened",
    "caught",
    "breached",
    "redistributed",
    "refused",
    "signed",
    "left",
    "added",
    "removed",
    "note",
    "merged",
    "split",
)
# The first eleven double as the kinds of order.
SET_STOCK, SCALE_STOCK, SET_PARAMETER, SET_LIMIT, SET_LINK_RATE, TRANSFER = range(6)
MIGRATE, EXCLUDE, CLOSE, PAUSE, REOPEN = range(6, 11)
CAUGHT, BREACHED, REDISTRIBUTED, REFUSED = range(11, 15)
# Orders that are logged under another kind, or not one by one.
SET_CAPACITY, QUIET_TRANSFER = 100, 101

REASONS = (
    "",
    "the player is already there",
    "the arena is closed",
    "the arena is full",
    "it names something that is not in the world",
    "no route leads there",
    "the player was excluded from there",
    "the player's reputation is too low",
    "the player cannot pay the cost",
    "the player has already moved this round",
    "a player's governance agent may perturb only their own arena",
)
ALREADY_THERE, IS_CLOSED, IS_FULL, GONE, NO_ROUTE, BANNED, DISREPUTABLE, POOR, MOVED = range(1, 10)
OUT_OF_REACH = 10

# Every world's list of words begins with these.
FIRST_WORDS = ("collapsed", "max_turns", "manual", "governance")
COLLAPSED, MAX_TURNS, MANUAL, GOVERNANCE = range(4)


@compiled
def log(
    t: Tables, kind: int, arena: int, player: int, target: int, value: float, cause: int, why: int
) -> None:
    """Add an event. `player` is a row, `why` a refusal's reason, and the other names are words."""
    if t.job.quiet:
        return
    event = t.events[t.clock.events]
    event.round, event.kind, event.reason = t.job.round, kind, why
    event.arena, event.player, event.target = arena, player, target
    event.value, event.cause = value, cause
    t.clock.events += 1
