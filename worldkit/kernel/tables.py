"""The tables of a world, and all that is said about each field.

Row layouts, rollback, copies, snapshots, the dataset, turn logs, the handles' settings, scenario
keys and forms are derived from here. Snapshots match fields by name, so those never change.

A row is never moved or given to something else, so a row number is an identity. A `word` is an
index into the world's list of texts, and -1 means none.
"""

import math

from worldkit.kernel.columns import (
    Column,
    TableSpec,
    choice,
    flag,
    number,
    optional,
    recorded,
    recorded_action,
    whole,
)

MEMORY = 4
NEVER = 2**62
# An arena's `most_offences`, from when it may have fallen until a rule needs it.
UNCOUNTED = 2**31 - 1
SCHEDULERS = ("simultaneous", "sequential", "random")
SIMULTANEOUS, SEQUENTIAL, RANDOM = range(3)
# Snapshots hold a condition by its place, so a new one goes last.
CONDITIONS = ("richer", "better_paid", "always", "better_catch")
RICHER, BETTER_PAID, ALWAYS, BETTER_CATCH = range(4)
IMITATION = ("fermi", "best")
FERMI, BEST = range(2)
# The most that an arena's rates of diffusion may add up to, with room for rounding.
MOST_DIFFUSION = 1 + 1e-12


@TableSpec("clock", kept="clock")
class Clock:
    seed = Column("u8")
    round = closed = events = bans = arrivals = scheduled = portable = Column("i8")
    # The `arrivals` when the last turns ended. Whoever has come later did not play where they are.
    turns_ended = Column("i8", NEVER)
    refused = Column("i8")  # So far in this round.


@TableSpec("totals", kept="tally")
class Totals:
    stock, capacity = recorded("total stock"), recorded("total capacity")
    wealth, players = recorded("total wealth"), recorded("players", "i8")
    harvest = recorded("total harvest", flow=True)
    running, closed = recorded("arenas running", "i8"), recorded("arenas closed", "i8")
    refused = recorded("orders refused", default=math.nan, flow=True)


class ArenaSettings:
    scheduler = choice(
        "Who gets served when players ask for more than there is.",
        SCHEDULERS,
        label="Serving order",
    )
    limit = optional(
        number("The largest action. More is cut down to it.", math.inf, label="Limit on actions")
    )
    collapse_below = optional(
        number("The arena closes after a turn that leaves less stock than this.", -1), "never"
    )
    max_turns = optional(whole("The arena closes after so many turns.", NEVER, low=1))
    max_players = optional(whole("The most players that the arena admits.", NEVER))
    imitation = number(
        "Each player's chance, in a turn, of looking for a neighbour to copy.", high=1
    )
    selection = number("How much payoffs matter in copying. At 0, players copy at random.", 1)
    imitate = choice(
        "Whom a player copies: a neighbour picked by chance, or with 'best' the best-paid one. "
        "With 'best' they look in every turn, unless `imitation` gives another chance.",
        IMITATION,
    )
    mutation = number("The size of the noise that is added to heritable state when it is copied.")
    in_order = flag("Players decide one by one, in order of arrival.")


# Thousands of arenas do not stay in cache. Links and routes read the first cache line of a row, and
# a turn reads all three of these.
_MOST_READ = """
    stock capacity players running limit moratoria inflow outflow
    alive first last function parameters tightest wealth harvest payoff growth new_stock
    key turn mean_action mean_payoff collapse_below max_turns played
"""


@TableSpec("arenas", of="arena", leading=_MOST_READ)
class ArenaRows(ArenaSettings):
    stock, capacity = recorded("stock"), recorded("capacity")
    players, wealth = recorded("players", "i8"), recorded("wealth")
    running, collapsed = recorded("running", "i8", 1), recorded("collapsed", "i8")
    payoff, growth = recorded("payoff", flow=True), recorded("growth", flow=True)
    harvest = recorded("harvest", flow=True)
    inflow, outflow = recorded("inflow", flow=True), recorded("outflow", flow=True)
    perturbed = recorded("stock changed from outside", flow=True, between_rounds=True)
    arrivals = recorded("arrivals", "i8", flow=True, between_rounds=True)
    departures = recorded("departures", "i8", flow=True, between_rounds=True)
    bound = recorded("players bound by a pact", "i8", flow=True)
    violations = recorded("violations", "i8", flow=True)
    caught, fines = recorded("violations caught", "i8", flow=True), recorded("fines", flow=True)
    played = recorded("players who played", default=math.nan, flow=True)
    mean_action = mean_payoff = Column("f8")
    # Those two for whoever has left since the last round, as the next turn overwrites them.
    parting_action = parting_payoff = Column("f8")
    turn = moratoria = numbered = Column("i8")
    key, alive, reason = Column("u8"), Column("i4", 1, absent=0), Column("i4", -1)
    word = function = parameters = Column("i4")
    x = y = Column("f8", math.nan)
    # The plan's indexes.
    first = last = first_pact = last_pact = tightest = signed = most_offences = Column("i4")
    last_breach = Column("i8", -NEVER)  # The latest round in which one of its treaties was.
    index = Column("i4")  # Its place among the arenas that are in the world.
    # Each of these means something within one step only.
    new_stock = rates_out = offered = passed = Column("f8")
    free_seat = next_request = vacancies = Column("i4")


class StageSettings:
    before = flag("It is played before the main stage, and not after it.")
    every = whole("It is played in the first turn, and then once in so many.", 1, low=1)
    repeat = whole("It is played so many times in a row.", 1, low=1, high=1000)
    in_order = ArenaSettings.in_order


@TableSpec("stages", of="stage", fixed_in_rounds=True)
class StageRows(StageSettings):
    key, alive = Column("u8"), Column("i4", 1, absent=0)
    # `added` rises in the order of adding, since a name that comes back has its old row.
    arena = word = added = function = parameters = targeted = Column("i4")


# For each name of a stage a world has these tables as well, each with what its rows are of.
STAGE_TABLES = {
    "arenas": TableSpec("", "arena").with_columns(
        {"action": recorded_action("sum of actions"), "mean_action": Column("f8")}
    ),
    "players": TableSpec("", "player").with_columns(
        {"action": recorded_action("action")}
        | dict.fromkeys(("last_action", "others_mean"), Column("f8"))
        | {"mean_action": Column("f8", math.nan)}
    ),
    "memories": TableSpec("", "player").with_columns({"memory": Column(f"({MEMORY},)f8")}),
}


class LinkSettings:
    rate = number("The share that flows in a round.", high=1, example=0.05, label="Rate (0 to 1)")


@TableSpec("links", of="link")
class LinkRows(LinkSettings):
    outflow, inflow = recorded("stock sent", flow=True), recorded("stock received", flow=True)
    spillage = recorded("stock spilled", flow=True)
    alive = Column("i4", 1, absent=0)
    source = target = word = Column("i4")
    # It `keeps` in the source what does not fit. `carries` is the word "Class.field" of some state.
    diffuses = keeps = Column("?")
    carries = Column("i4", -1)


class RouteSettings:
    probability = number(
        "Each player's chance, in a round, of considering the route.",
        high=1,
        example=0.02,
        label="Probability (0 to 1)",
    )
    when = choice("What makes a player take the route.", CONDITIONS, default=BETTER_CATCH)
    cost = number("What a player pays to take the route.")
    min_reputation = number("The reputation that a player needs to take the route.", high=1)


@TableSpec("routes", of="route", fixed_in_rounds=True)
class RouteRows(RouteSettings):
    key, alive = Column("u8"), Column("i4", 1, absent=0)
    # `function` is that of a route choice, or 0 if `when` applies.
    source = target = word = function = parameters = Column("i4")


# In the order of adding. No row of these is an identity, so one that is removed is deleted.
@TableSpec("rules", fixed_in_rounds=True)
class RuleRows:
    key = Column("u8")
    before = at_end = Column("?")
    word = function = parameters = Column("i4")


class PactSettings:
    quota = number("The largest action that is no violation.", example=5)
    monitoring = number("The chance of being caught.", 1, high=1, label="Monitoring (0 to 1)")
    fine = number("What a first offence costs.")
    escalation = number("What each further offence multiplies the fine by.", 1)
    fee = number("What each bound player pays in each turn.", label="Fee a turn")
    fine_per_unit = number("What each unit over the quota adds to the fine.")


@TableSpec("pacts", of="pact")
class PactRows(PactSettings):
    key, alive = Column("u8"), Column("i4", 1, absent=0)
    arena = word = signed = first = last = Column("i4")


class TreatySettings:
    max_harvest = optional(
        number(
            "The most that its arenas may harvest together in a round.",
            math.inf,
            label="Max joint harvest",
        )
    )
    min_stock = optional(
        number("The least stock that each of its arenas must keep.", -1, label="Min stock in each")
    )


@TableSpec("treaties", of="treaty")
class TreatyRows(TreatySettings):
    alive, breached = recorded("", "i8", 1), recorded("breached", "i8", flow=True)
    harvest, last_breach = Column("f8"), Column("i8", -NEVER)
    word = first = last = Column("i4")


@TableSpec("labels", of="label", kept="tally")
class LabelRows:
    players, wealth = recorded("players", "i8"), recorded("wealth")
    followers, harvest = recorded("followers", "i8"), recorded("harvest", flow=True)


# Every turn touches this row, so it is kept to one cache line.
@TableSpec("players", of="player")
class PlayerRows:
    wealth, arena = recorded("wealth"), recorded("arena", "i8", absent=-1)
    action = recorded_action("action")
    harvest = recorded("harvest", flow=True)
    payoff, others_mean, key = recorded("payoff", flow=True), Column("f8"), Column("u8")
    strategy = label = Column("u4")


# What a pact touches. Four share a cache line.
@TableSpec("standing", of="player")
class StandingRows:
    reputation = recorded("reputation", default=1)
    # `mark` is twice the last round in which a pact marked the player, plus 1 if they were caught.
    offences = mark = Column("i4", absent=0)


# What a round seldom needs. It outlasts a player, with the bans of any who return with their arena.
# What a move touches lies in one cache line, and so does the memory.
@TableSpec(
    "player_details",
    of="player",
    stored_as="dossiers",
    leading="arrival played_in migrated ban pact memory",
    multiple_of=32,
)
class PlayerDetailRows:
    # Their last turn is kept here while they play none, which a NaN for their `action` shows.
    last_action = last_harvest = last_payoff = Column("f8")
    memory, arrival = Column(f"({MEMORY},)f8"), Column("i8")
    ban = pact = Column("i4", -1)
    # It is filled in when they move, and for the record. Read it with `last_arena`.
    played_in = recorded("arena played in", "i8", -1, absent=-1, idle=-1)
    migrated = Column("i8")  # Their latest `arrival` that was no seating.


@TableSpec("strategies", fixed_in_rounds=True)
class StrategyRows:
    function = parameters = origin = imitable = Column("u4")
    # Its place, from 1, among those that `rules.imitation` may bring back. Otherwise 0.
    founded = Column("u4")


@TableSpec("parameters")
class ParameterRows:
    """The numbers of every strategy, engine, rule and route choice, end to end."""


@TableSpec("events", kept="log")
class EventRows:
    value = Column("f8")
    round = arena = player = target = cause = Column("i4")
    kind = reason = Column("i2")


@TableSpec("bans", kept="log")
class BanRows:
    arena = next = Column("i4")


SPECS = {each.name: each for each in globals().values() if isinstance(each, TableSpec)}
STATE = {name: spec for name, spec in SPECS.items() if spec.kept != "tally"}
_ARENAS = SPECS["arenas"]
FLOWS_BETWEEN_ROUNDS = tuple(name for name, each in _ARENAS.columns.items() if each.between_rounds)
FLOWS_OF_A_ROUND = tuple(name for name in _ARENAS.flows if name not in FLOWS_BETWEEN_ROUNDS)
