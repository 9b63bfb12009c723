"""Every table that the kernel can reach: a world's own, and those that a plan adds."""

from typing import Any

import numpy as np

from worldkit.kernel.compiler.pointers import declare_tables
from worldkit.kernel.fields import STRATEGIES, ArenaFields, PlayerFields, columns_for, seen_by
from worldkit.kernel.tables import SPECS, STAGE_TABLES


def _layout(*extra: tuple[Any, ...], **names: str) -> np.dtype[np.void]:
    fields = [(name, kind) for kind, each in names.items() for name in each.split()]
    return np.dtype([*fields, *extra], align=True)


def _lists(**names: str) -> dict[str, np.dtype[Any]]:
    return {name: np.dtype(kind) for kind, each in names.items() for name in each.split()}


CANDIDATES_AT_ONCE = 256
OWNERS = ("player", "arena", "world")
OF_PLAYER, OF_ARENA, OF_WORLD = range(3)
# What the round asks of `staged/births.py`, besides the orders to spawn and retire.
SAVING, RESTORING, TALLYING, ENDING = range(4)
# What is asked of `staged/matching.py`.
MATCHING_BY_RULE, ADOPTING, SEATING_BY_STAGES = range(3)
# Where a stage seats players, every arena plays up to that stage before any plays the rest.
WHOLE_TURN, BEFORE_SEATING, AFTER_SEATING = range(3)
SINGLE_ROWS = ("clock", "job", "totals", "census")
# The points in a round at which a rule can run. Python calls one that runs `ON_REQUEST`.
BEFORE_TURNS, AFTER_TURNS, AT_END, ON_REQUEST = range(4)
# Of an arena's `moratoria`, each meta-agent has a bit of its own. All else that orders shares this.
SHARED_MORATORIUM = 62
# An order's `rank` is its rule's row of `rule_calls`, or the row of its engine's arena.
ORDER = _layout(f8="value", i8="round", i4="kind subject target word cause rank")

TABLES: dict[str, np.dtype[Any]] = {
    **{name: spec.dtype for name, spec in SPECS.items()},
    # What one call is to do and what it found. Unlike the clock, it is not rolled back.
    "job": _layout(
        u8="stream rule_stream",
        i8="until round first_round run rows_per_run event_room quiet labelled arrivals "
        "moves move_candidates move_requests briefs arena_views failure failed_arena "
        "failed_seat refusal waiting watched asking passed_over "
        # The address of `staged/turn.py`. Unless the turns are `staged`, it only plays the rules.
        "staged_part staged "
        "planned_arrivals any_ties ties_listed choices opened opening "
        # The seat with which the scratch of a turn begins.
        "first_seat "
        # Which listing of cohorts is the present one, and how many rows of them it has taken.
        "listing cohorts "
        # See `steps/omitting.py`.
        "omitting records_players "
        # A round that has stopped for room goes on with the steps that are `due`.
        "due wanted obeying cursor "
        # Rounds that are played again, to undo a later one, are known to have room.
        "replaying "
        # The queue of orders. So many of those `given` are `postponed` to the governance step.
        "given given_at given_room most_orders too_many first_order postponed owing credited "
        # The rule that is being called, and the address of the part that calls those `at_end`.
        "rank cause bit at_end governing "
        # Whether rules or engines may give orders before the governance step.
        "orders_in_turns "
        # The address of `staged/matching.py`. If any stage seats, the turns have two legs.
        "matching stages_seat leg events_at_seating given_at_seating records_played_in "
        # Unless the queue `may_turn_over`, it is not searched for spawns and retirements.
        "may_turn_over births turnover spawns "
        "values_per_run only_diffusion institutions overdrawn_by",
        f8="score refused_action overdrawn",
    ),
    # Indexes: players by arena in order of arrival, pacts by arena, and members of each.
    **_lists(u4="seats pact_order signatures parties", f8="meta_agent_parameters final_wealth"),
    "functions": _layout(
        # A strategy that `fills` in an action can play only where an offer has that `action`.
        i8="address played ignores_me asked_in state_tables fills "
        # What is checked once it has returned.
        "has_capacity grows_first remembers first_guard last_guard"
    ),
    # The world's rules, and then those of its meta-agents. `parameters` is an address.
    "rule_calls": _layout(u8="key", i8="function parameters point word bit draws rota"),
    # For perfect strangers, `Rota`s end to end. Then the strategies that players may explore.
    **_lists(i8="rotas founders"),
    # What orders can name: the engines' parameters that are numbers, and the links.
    "engine_numbers": _layout(f8="low high", i8="function code slot word kind whole"),
    "links_by_ends": _layout(i8="ends row"),
    **dict.fromkeys(("schedule", "agent_moves"), ORDER),
    # One recorded variable: `width` 8-byte values, `stride` bytes apart, for a row of `target`.
    "outputs": _layout(i8="source stride width target"),
    # The same for `size` numbers in each row, of any `kind`. A `witness` is a column of floats.
    "array_outputs": _layout(i8="source stride width target size kind witness witness_stride"),
    # The mean of a field of players' state, by label. Strides are in floats.
    "means": _layout(i8="source source_stride target target_stride"),
    # A field of arenas' state that links carry. Its stride is in floats.
    "carried": _layout(i8="word first stride"),
    "backups": _layout(i8="table copy size player_size"),
    "runs": _layout(u8="seed", i8="last_round"),
    # Where runs differ in their numbers: a row of `run_values` for each, and where they go.
    "patches": _layout(i8="address column"),
    "run_values": np.dtype("f8"),
    # For `staged/trials.py`: the addresses of a call's arrays, two sizes, and if it drew.
    "trials": _layout(
        i8="stocks profiles streams weights payoffs after pacts sure_pacts real_pacts "
        "pact_bytes draws drew"
    ),
    # Scratch, sized by the plan because the kernel never allocates.
    **_lists(f8="actions harvests payoffs others", u8="keys spare_keys rng"),
    **_lists(u4="strategies_by_place spare_seats", i4="queue marks", u1="moved"),
    # Bit i of `members` stands for the place `first + i`. `listings` says where an arena's are.
    "cohorts": _layout(u8="members", u4="first function parameters"),
    "listings": _layout(i8="listing", u4="first size"),
    "moves": _layout(i4="player target"),
    "move_candidates": _layout(i4="player route place"),
    "move_requests": _layout(u8="lot", f8="score", i4="player route next"),
    # What a player run by Python is told. Neighbours who see the same share one arena view.
    "briefs": _layout(
        *columns_for(seen_by(STRATEGIES, PlayerFields)),
        i8="row seat strategy arena_view arena stage",
        u8="stream",
    ),
    "arena_views": _layout(*columns_for(seen_by(STRATEGIES, ArenaFields))),
    # The rest are for `staged/`. An arena's acts are its stages in order, with -1 for the main one.
    "acts": _layout(i8="stage name word offer"),
    # What an engine declares. A choice has `options`, and a table of `counts`. A `wk.Action` has a
    # `table` and `defaults`, and in each row the offsets of what is `measured` and `decided`.
    "offers": _layout(
        f8="low high step",
        i8="kind bound escapes_limits stride first_option last_option counts "
        "action table defaults measured measured_size decided",
    ),
    "options": _layout(f8="number", i8="column"),
    # What is blanked as a round opens: the counts of choices, and who has filled in an action.
    "decision_marks": _layout(i8="first stride size owner"),
    # For each arena: its acts and network, the stage that it is in, and its other stages' sums.
    "turns": _layout(
        f8="asked reputation harvest payoff growth",
        u8="salt repeated",
        i8="first_act last_act first_edge last_edge networked tied act phase placed stage word "
        "start function parameters in_order targeted players_at arenas_at memories_at played "
        # The act that may seat players, or -1, and the one before which this leg of the turn ends.
        "seating_act stop "
        "offer first_order last_order",
    ),
    # By the name of a stage, the addresses of its tables. Then those tables' layouts.
    "stage_tables": _layout(i8=" ".join(STAGE_TABLES)),
    **{f"stage_{name}": spec.dtype for name, spec in STAGE_TABLES.items()},
    # Rows of `strategies`, or -1 to abstain: by such a row and the name of a stage, and by seat.
    **_lists(i4="stage_plays plays"),
    # The addresses of each function's state, and for each word the index of the arena so named.
    **_lists(i8="state_tables named_arenas"),
    "sums": _layout(f8="harvest payoff last_harvest last_payoff"),
    "edges": _layout(u4="a b"),
    **_lists(i8="tie_starts tie_sources tie_targets candidates", f8="tie_actions", u4="places"),
    "heritable": _layout(i8="table size"),
    "mutable": _layout(i8="first stride size", f8="low high", u8="key"),
    # An array in state, and the range that it has to keep to.
    "guards": _layout(i8="first stride size whole owner", f8="low high"),
    "spare_state": np.dtype("u1"),
    # By seat, what `pay` has promised. By row, what has yet to count in a player's turn.
    "owed": np.dtype("f8"),
    "credited": _layout(f8="payoff harvest"),
    # By seat and by index, how far a rule has drawn for each. Then the row of each index.
    **_lists(u8="player_draws arena_draws", i8="arena_rows"),
    # The rest are for births. The tables of players then run on past the `rows` that are in use.
    # `living` has the rows of the players and of this round's `leavers` in order, or none if
    # `listed` is -1. It keeps the cost of a round from growing with those who have left.
    "census": _layout(i8="rows listed leavers"),
    # `taken` are the keys of earlier newborns in order, and `litters` count each parent's births.
    **_lists(u4="living", u8="taken", i8="litters"),
    "player_tables": _layout(i8="table size default heritable"),
    # The fields that are blanked when a player leaves, and the address of what with.
    "blanks": _layout(i8="first stride size source flow"),
}
declare_tables(TABLES, SINGLE_ROWS)
# The fields that can hold an address within a table of players.
ADDRESSES: dict[str, list[Any]] = {
    "outputs": ["source"],
    "array_outputs": ["source", "witness"],
    "offers": ["table"],
    "decision_marks": ["first"],
    "backups": ["table"],
    "means": ["source"],
    "heritable": ["table"],
    "mutable": ["first"],
    "guards": ["first"],
    "player_tables": ["table"],
    "blanks": ["first"],
    "stage_tables": list(STAGE_TABLES),
    "state_tables": [...],
}
