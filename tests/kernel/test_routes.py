import pytest

import worldkit as wk
from tests.worlds import Scripted, events, pond, still, world_of
from worldkit import strategies


def crowd(n=1, *, here=100, there=100, wealth=0, **settings):
    world = world_of(still("here", here), still("there", there, **settings))
    world.arenas["here"].add_players(strategies.constant(0), n, wealth=wealth)
    return world


def movers(world, **route):
    world.add_route("here", "there", **{"probability": 1, "when": "always"} | route)
    return world.run_rounds(1).arena_arrivals.sel(round=1, arena="there").item()


def test_players_consider_a_route_with_its_probability():
    assert movers(crowd(10_000), probability=0.2) == pytest.approx(2000, abs=130)


@pytest.mark.parametrize(("there", "moved"), [(10, 0), (11, 10)])
def test_richer_compares_stock_a_head_as_it_stood_for_everybody(there, moved):
    assert movers(crowd(10, there=there), when="richer") == moved


def test_better_paid_compares_the_targets_mean_with_their_own_payoff():
    world = crowd(0)
    for ask in (1, 3, 5):
        world.arenas["here"].add_player(strategies.constant(ask))
    world.arenas["there"].add_player(strategies.constant(3))
    movers(world, when="better_paid")
    assert list(world.arenas["there"].players) == ["there-0", "here-0"]


def test_the_cost_is_paid_by_those_who_can():
    world = crowd(2, wealth=5)
    world.arenas["here"].add_player(strategies.constant(0), wealth=4.9)
    assert movers(world, cost=5) == 2
    assert world.players_frame().wealth.tolist() == [0, 0, 4.9]
    assert world.to_dataset().arena_wealth[1].values == pytest.approx([4.9, 0])


def test_a_debtor_may_take_a_free_route():
    assert movers(crowd(wealth=-3)) == 1


def test_a_poor_reputation_bars_the_way():
    world = crowd()
    world.arenas["here"].add_player(strategies.constant(2))
    world.arenas["here"].add_pact(1)
    movers(world, min_reputation=0.9)
    assert list(world.arenas["here"].players) == ["here-1"]


def test_the_last_seats_go_by_lot():
    winners = set()
    for seed in range(30):
        world = crowd(5, max_players=2).fork(seed=seed)
        assert movers(world) == 2
        winners |= set(world.arenas["there"].players)
    assert len(winners) == 5


def test_nobody_moves_twice_and_ties_between_routes_are_fair():
    world = crowd(2000)
    world.add_arena(still("yonder"))
    for source, target in (("here", "yonder"), ("there", "yonder"), ("yonder", "there")):
        world.add_route(source, target, probability=1, when="always")
    assert movers(world) == pytest.approx(1000, abs=80)
    assert world.to_dataset().arena_arrivals.sum() == 2000


def test_one_moved_by_governance_takes_no_route_in_that_round():
    world = crowd()
    world.add_route("there", "here", probability=1, when="always")
    world.schedule(wk.Migrate("here-0", "there"), at=1)
    assert world.run_rounds(2).arena_players.values.tolist() == [[1, 0], [0, 1], [1, 0]]


def test_players_leave_a_closed_arena_and_enter_none():
    world = crowd(3)
    world.add_route("there", "here", probability=1, when="always")
    world.arenas["here"].close()
    assert movers(world) == 3
    assert world.run_rounds(2).arena_players[-1].values.tolist() == [0, 3]


def test_the_excluded_take_no_route_back_into_any_arena_that_excluded_them():
    world = crowd()
    world.add_arena(still("junk"))
    world.perturb(wk.Exclude("here-0", "there"), wk.Exclude("here-0", "junk"))
    for target in ("here", "there"):
        world.add_route("junk", target, probability=1, when="always")
    world.run_rounds(3)
    assert world.players["here-0"].arena.name == "junk"
    assert world.migrate_agent("here-0", "here").to_arena == "here"


def test_an_agent_asks_to_move_and_is_told_in_the_events_why_not():
    agent = Scripted(*(wk.Decision(2, move_to=to) for to in ("nowhere", "far", "far")))
    world, _ = pond(agent)
    for name in ("nowhere", "far"):
        world.add_arena(still(name))
    world.add_route("pond", "far", probability=0, cost=5)
    world.run_rounds(3)
    assert events(world, "refused", "target", "cause") == [
        ("nowhere", "a: no route leads there"),
        ("far", "a: the player cannot pay the cost"),
    ]
    assert events(world, "migrated", "round", "arena", "target", "value") == [(3, "pond", "far", 1)]
    assert agent.views[0].routes[0][:4] == ("far", 5, 0, 100)
