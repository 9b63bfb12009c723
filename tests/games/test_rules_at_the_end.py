"""Rules at the end of the round, and the orders that give a rule a perturbation's reach."""

import math
import pickle
from typing import Literal

import pandas as pd
import pytest
import xarray as xr

import worldkit as wk
from worldkit import engines, governance, rules, strategies
from worldkit.runtime.rounds import resuming

both_ways = pytest.mark.parametrize("compiled", [True, False], ids=["compiled", "python"])
SCALE, GROWTH, CAPACITY, TYPO, LINK, NO_LINK, TERM, PAUSE, RESUME, PAY = range(10)


def order_once(arenas, players, orders, rng, what: int, value=0.0):
    if what == SCALE:
        orders.scale_stock(0, value)
    elif what == GROWTH:
        orders.set_parameter(0, "growth", value)
    elif what == CAPACITY:
        orders.set_parameter(arenas[0], "capacity", value)
    elif what == TYPO:
        orders.set_parameter(0, "grwoth", value)
    elif what == LINK:
        orders.set_link_rate(0, 1, value)
    elif what == NO_LINK:
        orders.set_link_rate(1, 0, value)
    elif what == TERM:
        orders.set_escalation(0, value, 1)
    elif what == PAUSE:
        orders.pause_harvest(0)
    elif what == RESUME:
        orders.resume_harvest(0)
    else:
        orders.pay(0, value)


WAYS = {True: wk.rule(order_once), False: wk.rule(order_once, compiled=False)}


def two_lakes():
    world = wk.World(seed=3, record="players")
    upper = world.add_arena(wk.Arena("upper", engines.logistic(capacity=100, growth=0.3)))
    world.add_arena(wk.Arena("lower", engines.logistic(capacity=100, growth=0.3), stock=10))
    upper.add_player(strategies.constant(9), name="ada")
    upper.add_player(strategies.constant(2), name="bo")
    upper.add_pact(quota=20, name="loose")
    upper.add_pact(quota=3, fine=1, name="tight")
    world.add_link("upper", "lower", rate=0.05)
    return world


def assert_alike(world, other, rounds):
    xr.testing.assert_equal(world.run_rounds(rounds), other.run_rounds(rounds))
    pd.testing.assert_frame_equal(*(w.events().drop(columns="cause") for w in (world, other)))


@both_ways
@pytest.mark.parametrize(
    ("what", "value", "change"),
    [
        (SCALE, 0.9, wk.ScaleStock("upper", 0.9)),
        (GROWTH, 0.1, wk.SetParameter("upper", "growth", 0.1)),
        (CAPACITY, 50, wk.SetParameter("upper", "capacity", 50)),
        (LINK, 0.2, wk.SetLinkRate("upper->lower", 0.2)),
        (TERM, 2, wk.SetPact("tight", escalation=2)),
        (PAUSE, 0, wk.PauseHarvest("upper")),
        (PAY, 5, wk.Transfer("ada", 5, payoff=True)),
    ],
)
def test_an_order_at_the_end_does_what_the_scheduled_perturbation_does(
    compiled, what, value, change
):
    ruled = two_lakes()
    ruled.add_rule(WAYS[compiled](what, value), at_end=True)
    scheduled = two_lakes()
    for at in (1, 2, 3):
        scheduled.schedule(change, at=at)
    assert_alike(ruled, scheduled, 3)
    assert not ruled.run_rounds(0).equals(two_lakes().run_rounds(3))
    assert not ruled._store.plan.machine.job["staged_part"]


@both_ways
@pytest.mark.parametrize(
    ("what", "value", "problem"),
    [
        (SCALE, -1, "must be finite and 0 or more"),
        (GROWTH, math.inf, "must be finite"),
        (CAPACITY, -1, "the value -1.0"),
        (TYPO, 1, "sets 'grwoth', and the engine of arena 'upper' has no such number"),
        (LINK, 1.5, "must be from 0 to 1"),
        (NO_LINK, 0.1, "a link from arena 'lower' that is not there"),
    ],
)
def test_a_bad_order_undoes_the_round(compiled, what, value, problem):
    world = two_lakes()
    world.add_rule(WAYS[compiled](what, value), at_end=True)
    with pytest.raises(wk.RoundError, match=f"the rule order_once .*{problem}"):
        world.tick()
    assert (world.global_clock, world.players["ada"].wealth) == (0, 0)


def test_a_rule_cannot_have_an_engine_pay_for_what_a_market_buys():
    @wk.rule(compiled=False)
    def subsidise(arenas, players, orders, rng):
        orders.set_parameter(0, "price", 1)

    world = wk.World()
    world.add_arena(wk.Arena("sea", engines.logistic(price=0))).add_player(strategies.constant(1))
    world.add_rule(rules.market())
    world.add_rule(subsidise(), at_end=True)
    with pytest.raises(wk.RoundError, match="from 0 to 0"):
        world.tick()


def test_only_a_meta_agent_lifts_its_own_moratorium():
    world = two_lakes()
    world.add_meta_agent(governance.Moratorium(below=1, reopen=1))
    world.add_rule(WAYS[True](RESUME), at_end=True)
    world.perturb(wk.PauseHarvest("upper"), wk.PauseHarvest("upper"))
    assert world.run_rounds(3).arena_harvest.sel(arena="upper").sum() == 0
    upper = world.events().query("arena == 'upper'")
    assert upper[["round", "kind"]].values.tolist() == [
        [0, "moratorium"],
        [1, "reopened"],
        [1, "moratorium"],
    ]


@pytest.mark.parametrize(
    "agent",
    [
        governance.ExcludeViolators("lower", after=2),
        governance.Moratorium(below=0.8, reopen=0.85),
        governance.EnforceTreaties(rounds=2, fine=1),
        governance.Redistribute(0.3),
    ],
    ids=repr,
)
def test_a_built_in_meta_agent_is_a_rule_that_a_user_could_add(agent):
    governed, ruled = two_lakes(), two_lakes()
    for world in (governed, ruled):
        world.add_treaty(["upper", "lower"], max_harvest=10)
    governed.add_meta_agent(agent)
    arguments = agent.arguments | ({"to": 1} if "to" in agent.arguments else {})
    as_python = wk.Definition(agent._definition.function, wk.Rule, compiled=False)
    ruled.add_rule(as_python(**arguments), at_end=True)
    assert_alike(governed, ruled, 12)
    assert (governed.events()["cause"] == repr(agent)).any()


def test_all_who_govern_see_one_world_and_are_obeyed_in_order():
    seen = []

    @wk.rule(compiled=False)
    def ministry(arenas, players, orders, rng):
        seen.append((arenas[0].stock, arenas[0].turn))
        orders.set_stock(0, 40)

    class Warden:
        def govern(self, snapshot):
            seen.append((snapshot.arenas["upper"].stock, snapshot.arenas["upper"].turn))
            return wk.ScaleStock("upper", 0.5)

    for in_order in (False, True):  # With the plain turn, and with the staged one.
        world = two_lakes()
        world.arenas["upper"].update(in_order=in_order)
        world.add_meta_agent(Warden())
        world.add_rule(ministry(), at_end=True)
        world.add_rule(ministry(), at_end=True)
        world.tick()
        assert world.arenas["upper"].stock == 20
    assert set(seen) == {(two_lakes().run_rounds(1).arena_stock[1, 0].item(), 1)}


def test_when_a_rule_runs_is_kept_in_every_copy():
    world = two_lakes()
    world.add_rule(rules.survey_quota(), at_end=True)
    restored, scope = wk.World(), {}
    restored.restore(world.snapshot())
    exec(world.to_code(), scope)
    loaded = wk.scenarios.loads(wk.scenarios.dumps(world))
    for copy in (restored, scope["world"], loaded, pickle.loads(pickle.dumps(world))):
        assert copy.rule_options == ({"before": False, "at_end": True},)
    assert "at the end of the round" in str(world.describe())


def test_a_rule_runs_at_one_point():
    world = two_lakes()
    with pytest.raises(wk.InvalidValueError, match="both before=True and at_end=True"):
        world.add_rule(rules.survey_quota(), before=True, at_end=True)
    world.add_rule(rules.survey_quota(), at_end=True)
    world.replace_rule(0, rules.survey_quota(0.2))
    assert world.rule_options == ({"before": False, "at_end": True},)
    world.replace_rule(0, rules.survey_quota(), before=True)
    assert world.rule_options == ({"before": True, "at_end": False},)


def test_ctrl_c_while_a_meta_agents_orders_wait_for_room_undoes_the_round(monkeypatch):
    def interrupt(store, plan):
        if plan.machine.job["due"]:
            raise KeyboardInterrupt
        make_room(store, plan)

    world, undisturbed = two_lakes(), two_lakes()
    for governed in (world, undisturbed):
        governed.arenas["lower"].add_players(strategies.constant(0), n=200)
        governed.add_meta_agent(governance.Redistribute(0.5))
    make_room = resuming.make_room
    with monkeypatch.context() as patch:
        patch.setattr(resuming, "make_room", interrupt)
        with pytest.raises(KeyboardInterrupt):
            world.run_rounds(3)
    assert (world.global_clock, world.players["ada"].wealth) == (0, 0)
    assert_alike(world, undisturbed, 3)


def test_a_parameter_may_be_named_by_a_word_that_the_rule_is_given():
    @wk.rule
    def tune(arenas, players, orders, rng, name: Literal["price", "growth"], where: wk.Arena):
        orders.set_parameter(where, name, 0.25)

    world = two_lakes()
    world.add_rule(tune("growth", "lower"), at_end=True)
    world.tick()
    growth = [arena.engine.parameters["growth"] for arena in world.arenas.values()]
    assert growth == [0.3, 0.25]
