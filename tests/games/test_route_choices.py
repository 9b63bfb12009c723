import math

import pytest

import worldkit as wk
from tests.games import parts
from tests.games.parts import both_ways
from tests.worlds import Scripted, still, world_of
from worldkit import governance, route_choices, strategies

pytestmark = pytest.mark.filterwarnings("error")


@wk.route_choice
def scoring(me, here, there, rng, score, from_place=0.0):
    if me.place >= from_place and math.isinf(score):
        return score - score if score > 0 else 1 / (me.place - me.place)
    return min(abs(score), 9) * (1 if score > 0 else -1)


def crossroads(whens, n=1000):
    world = world_of("home", *(f"to{place}" for place in range(len(whens))))
    world.arenas["home"].add_players(strategies.constant(0), n)
    for place, when in enumerate(whens):
        world.add_route("home", f"to{place}", probability=1, when=when)
    return world


def spread(world):
    return world.run_rounds(1).arena_players[-1].values.tolist()


@both_ways
def test_the_highest_score_above_zero_wins_and_a_condition_scores_one(way):
    def at(*scores):
        return spread(crossroads([s if isinstance(s, str) else way(scoring(s)) for s in scores]))

    assert at(0, -1) == [1000, 0, 0]
    assert at(1, 3, 2) == [0, 0, 1000, 0]
    assert at(0.5, "always") == [0, 0, 1000]
    assert at("always", 1.5) == [0, 0, 1000]
    assert at(1, "always", 0.5) == [*spread(crossroads(["always"] * 2)), 0]
    assert at(2, 2) == pytest.approx([0, 500, 500], abs=50)


def test_nobody_who_expects_a_catch_moves_into_a_reserve():
    def in_reserve(when):
        world = world_of(wk.Arena("sea"), wk.Arena("reserve", limit=0))
        world.arenas["sea"].add_players(strategies.constant(3), 10)
        for ends in (("sea", "reserve"), ("reserve", "sea")):
            world.add_route(*ends, probability=0.2, when=when)
        return world.run_rounds(50).arena_players.sel(arena="reserve").max()

    assert in_reserve("richer") > 5
    assert in_reserve(route_choices.expected_catch()) == 0


def test_expected_catch_weighs_limits_crowding_and_moratoria():
    def goes(here, there, *meta_agents, margin=0):
        world = world_of(still("here", **here), still("there", **there))
        world.arenas["here"].add_players(strategies.constant(0), 4)
        world.add_route("here", "there", probability=1, when=route_choices.expected_catch(margin))
        for agent in meta_agents:
            world.add_meta_agent(agent)
        return spread(world)[1] > 0

    assert [goes({}, {"stock": stock}) for stock in (25, 26)] == [False, True]
    assert [goes({}, {"limit": limit}) for limit in (25, 26)] == [False, True]
    assert goes({"limit": 0}, {"stock": 1})
    assert not goes({}, {"stock": 30}, margin=5)
    assert not goes({}, {"stock": 40}, governance.Moratorium(below=0.5, reopen=0.9))


@both_ways
@pytest.mark.parametrize(
    ("score", "problem"), [(math.inf, "returned nan"), (-math.inf, "raised Zero")]
)
def test_a_choice_that_fails_undoes_the_round(way, score, problem):
    world = crossroads(["always", way(scoring(score, from_place=700))])
    message = f"choice scoring of route 'home->to1', for player 'home-700', {problem}"
    for _ in range(2):
        with pytest.raises(wk.RoundError, match=message):
            world.tick()
    world.routes["home->to1"].update(when="always")
    assert spread(world) == spread(crossroads(["always"] * 2))


def remembering(me, here, there, rng):
    me.memory[0] = 1.0
    return 0.0


def learning(me, here, there, rng, mind: parts.Mind):
    mind.trust = 1.0
    return 0.0


@pytest.mark.parametrize("function", [remembering, learning])
def test_all_that_a_choice_sees_is_read_only(function):
    for error in (wk.CompileError, wk.RoundError):
        world = crossroads([wk.route_choice(function, compiled=error is wk.CompileError)], 1)
        with pytest.raises(error, match=f"(?s){function.__name__}.*read-only"):
            world.tick()


def test_a_python_agent_who_asks_to_move_skips_the_choice():
    world = crossroads([scoring(-1), scoring(5)], 0)
    world.arenas["home"].add_player(Scripted(wk.Decision(0, move_to="to0")))
    assert spread(world) == [0, 1, 0]


def test_a_route_shows_and_changes_its_choice():
    route = crossroads([scoring(2)]).routes["home->to0"]
    route.update(cost=1)
    assert route.when == route.settings["when"] == scoring(2)
    for wrong in (remembering, strategies.constant(1)):
        with pytest.raises(wk.InvalidTypeError, match=r"@wk.route_choice"):
            route.update(when=wrong, cost=2)
    route.update(when="richer")
    assert (route.when, route.cost) == ("richer", 1)
