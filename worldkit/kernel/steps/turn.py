"""The steps of one arena's turn. A step returns False when user code has failed."""

import math

from numba import literal_unroll

from worldkit.kernel.columns import Floats, Row, Tables
from worldkit.kernel.compiler.jit import compiled, inlined
from worldkit.kernel.compiler.pointers import call, prefetch, rows_from
from worldkit.kernel.events import CLOSE, COLLAPSED, MAX_TURNS, log
from worldkit.kernel.serving import add_up
from worldkit.kernel.steps.pacts import residents_fee, update_reputation
from worldkit.kernel.tables import FLOWS_OF_A_ROUND, MEMORY

STRATEGY_RAISED, BAD_ACTION, ENGINE_RAISED, BAD_OUTCOME, RULE_RAISED, CHOICE_RAISED = range(1, 7)
OVERDRAWN, UNHELD, BAD_MEMORY, BAD_STATE, BAD_WEALTH = range(7, 12)
OVERFULL = 20
# These stand for a player's place, where a failure is not a player's. A rule comes with its row.
BY_ENGINE, BY_RULE, BY_PACTS, BY_OTHERS = range(-4, 0)
LOOK_AHEAD = 512
_HUGE = 1e9
# A harvest may pass the stock by rounding: by this share, or this amount of a vanishing stock.
_ROUNDING = 1e-6
_NEXT_TO_NOTHING = 1e-300


@compiled
def fail(t: Tables, failure: int, arena_row: int, place: int) -> bool:
    t.job.failure, t.job.failed_arena, t.job.failed_seat = failure, arena_row, place
    return False


@inlined
def check_wealth(t: Tables, wealth: float, row: int, culprit: int) -> bool:
    """`wealth` is a sum, which is not finite if any of its terms is not."""
    return math.isfinite(wealth) or fail(t, BAD_WEALTH, row, culprit)


@inlined
def has_nan(memory: Floats) -> bool:
    found = False
    for cell in range(MEMORY):
        found |= math.isnan(memory[cell])
    return found


@inlined
def try_calling(t: Tables, failure: int, slot: int, row: int, player: int, place: int) -> bool:
    """Call a rule or a route choice, which clears the failure if it comes to its end.

    It may be Python's, and after a Ctrl-C in that there is no telling what is returned.
    """
    fail(t, failure, row, place)
    call(t.functions[slot].address, t, row, player, place)
    return not t.job.failure


@inlined
def are_usable(actions: Floats) -> bool:
    usable = True
    # With no way out of this loop, it runs on several actions at once.
    for place in range(len(actions)):
        usable &= (actions[place] >= 0.0) & (actions[place] < math.inf)
    return usable


@inlined
def clear_outcomes(t: Tables, start: int, n: int) -> None:
    harvests = rows_from(t.harvests, start, n)
    payoffs = rows_from(t.payoffs, start, n)
    for place in range(n):
        harvests[place] = payoffs[place] = 0.0


@inlined
def cap(arena: Row, actions: Floats) -> None:
    limit = 0.0 if arena.moratoria else arena.limit
    for place in range(len(actions) if limit < math.inf else 0):
        actions[place] = limit if actions[place] > limit else actions[place]


@compiled
def play(t: Tables, arena_row: int, start: int) -> bool:
    """A main stage: cap the actions and run a compiled engine, which answers in `new_stock`."""
    arena = t.arenas[arena_row]
    n = arena.last - arena.first
    actions = rows_from(t.actions, start, n)
    if not are_usable(actions):
        return fail(t, BAD_ACTION, arena_row, 0)
    cap(arena, actions)
    clear_outcomes(t, start, n)
    address = t.functions[arena.function].address
    if address and call(address, t, arena_row, start, n) >= 0:
        return fail(t, ENGINE_RAISED, arena_row, 0)
    return True


@inlined
def _pay(
    t: Tables, arena: Row, start: int, bound: bool, in_full: bool
) -> tuple[float, float, float]:
    """Write the turn into the players' rows, and sum their harvests, payoffs and wealth.

    What a pact asks of every resident is done here too, while each row is at hand. The sums are
    from before its fee. A harvest below 0 makes their sum NaN.
    """
    n = arena.last - arena.first
    seats = rows_from(t.seats, arena.first, n)
    actions = rows_from(t.actions, start, n)
    harvests = rows_from(t.harvests, start, n)
    payoffs = rows_from(t.payoffs, start, n)
    others = t.others
    # Pacts and routes draw from the keys by seat.
    keys = rows_from(t.keys, arena.first, n if len(t.keys) else 0)
    fee = residents_fee(t, arena) if bound else 0.0
    # Migration scatters an arena's rows, so those of the seats to come are fetched early.
    ahead = rows_from(
        t.seats, arena.first + LOOK_AHEAD, n if arena.last + LOOK_AHEAD <= len(t.seats) else 0
    )
    harvest = payoff = wealth = least = 0.0
    for place in range(n):
        if len(ahead):
            prefetch(t.players, ahead[place])
            if bound:
                prefetch(t.standing, ahead[place])
        row, taken, paid = seats[place], harvests[place], payoffs[place]
        player = t.players[row]
        owned = player.wealth + paid
        player.wealth, player.action, player.harvest = owned - fee, actions[place], taken
        if in_full:
            player.payoff = paid - fee
            player.others_mean = others[place]
        if bound or len(keys):
            keys[place] = player.key
        if bound:
            update_reputation(t.standing[row])
        wealth += owned
        harvest += taken
        payoff += paid
        least = taken if taken < least else least
    return math.nan if least < 0.0 else harvest, payoff, wealth


@compiled
def _means_of_huge(actions: Floats, others: Floats, asked: float) -> float:
    """Mend the others' means where the sum overflowed or one ask swamped it, and give the mean."""
    n, mean, top, rest = len(actions), 0.0, 0, 0.0
    for place in range(n):
        mean += actions[place] / n
        top = place if actions[place] > actions[top] else top
    for place in range(n if n > 1 else 0):
        rest += actions[place] / (n - 1) * (place != top)
        if asked == math.inf:
            others[place] = (mean - actions[place] / n) * (n / (n - 1))
    if asked == math.inf or asked - actions[top] < 1e-6 * asked:
        others[top] = rest
    return mean if asked == math.inf else asked / n


@inlined
def others_means(actions: Floats, others: Floats, wanted: bool = True) -> tuple[float, float]:
    """Fill in the mean of all the actions but each one's own, and give the sum and the mean."""
    n, asked = len(actions), add_up(actions)
    company = float(n - 1) if n > 1 else math.inf
    for place in range(n if wanted else 0):
        others[place] = (asked - actions[place]) / company
    if asked > _HUGE:
        return asked, _means_of_huge(actions, others, asked)
    return asked, asked / n if n else 0.0


@inlined
def check_stock(t: Tables, arena_row: int, slot: int, harvest: float) -> bool:
    """Whether the arena had what the engine in `slot` handed out, and can hold what it left."""
    arena = t.arenas[arena_row]
    if not arena.capacity and not t.functions[arena.function].has_capacity:
        # A game with no stock may have harvests from elsewhere.
        return arena.new_stock <= 0.0 or fail(t, UNHELD, arena_row, BY_ENGINE)
    margin = _ROUNDING * harvest + _NEXT_TO_NOTHING
    if harvest <= arena.stock + margin:
        return True
    if t.functions[slot].grows_first and arena.new_stock >= -margin:
        return True
    t.job.overdrawn = harvest
    t.job.overdrawn_by = slot
    return fail(t, OVERDRAWN, arena_row, BY_ENGINE)


@inlined
def restock(arena: Row, harvest: float) -> float:
    """Take on the stock that an engine has left, and give the growth."""
    stock = within_capacity(arena, arena.new_stock)
    growth: float = stock - (arena.stock - harvest)
    arena.stock = stock
    return growth


@inlined
def settle(t: Tables, arena_row: int, start: int) -> bool:
    """Pay the players and enter the turn in the arena's books."""
    arena = t.arenas[arena_row]
    n = arena.last - arena.first
    actions = rows_from(t.actions, start, n)
    _, mean_action = others_means(actions, t.others, not t.job.omitting)
    # Three calls, so that each is compiled without the others' work.
    if t.job.omitting:
        harvest, payoff, wealth = _pay(t, arena, start, False, False)
    elif arena.tightest >= 0:
        harvest, payoff, wealth = _pay(t, arena, start, True, True)
    else:
        harvest, payoff, wealth = _pay(t, arena, start, False, True)
    if not abs(harvest) + abs(payoff) + abs(arena.new_stock) < math.inf:
        return fail(t, BAD_OUTCOME, arena_row, 0)
    if not check_stock(t, arena_row, arena.function, harvest):
        return False
    arena.growth = restock(arena, harvest)
    arena.mean_action = mean_action
    arena.played = n
    arena.harvest, arena.payoff, arena.wealth = harvest, payoff, wealth
    return check_wealth(t, wealth, arena_row, BY_ENGINE)


@compiled
def within_capacity(arena: Row, stock: float) -> float:
    return 0.0 if stock < 0.0 else arena.capacity if stock > arena.capacity else stock


@compiled
def end_turn(t: Tables, arena: Row) -> None:
    """Count the turn, and close the arena if it has collapsed or played its last."""
    arena.mean_payoff = arena.payoff / arena.played if arena.played else 0.0
    arena.turn += 1
    if not arena.running:  # An order has closed it.
        return
    if arena.stock < arena.collapse_below:
        arena.collapsed = 1
        close(t, arena, COLLAPSED, -1)
    elif arena.turn >= arena.max_turns:
        close(t, arena, MAX_TURNS, -1)


@compiled
def close(t: Tables, arena: Row, reason: int, by: int) -> None:
    arena.running, arena.reason = 0, reason
    log(t, CLOSE, arena.word, -1, -1, arena.stock, by if by >= 0 else reason, 0)


@compiled
def rest(t: Tables, arena: Row) -> None:
    """A closed arena's turn, in which nothing is asked, taken or paid."""
    for flow in literal_unroll(FLOWS_OF_A_ROUND):
        arena[flow] = 0
    arena.mean_action = arena.mean_payoff = arena.wealth = 0.0
    for seat in range(arena.first, arena.last):
        player = t.players[t.seats[seat]]
        if len(t.keys):
            t.keys[seat] = player.key
        if not math.isnan(player.action):
            details = t.player_details[t.seats[seat]]
            details.last_action = player.action
            details.last_harvest = player.harvest
            details.last_payoff = player.payoff
        player.action = math.nan
        player.harvest = player.payoff = 0.0
        arena.wealth += player.wealth
