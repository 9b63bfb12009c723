"""The table of payoffs, against numbers worked by hand."""

import numpy as np
import pytest
import xarray as xr

import worldkit as wk
from tests.evolution.games import PAIR, dilemma, group, options
from tests.worlds import Scripted
from worldkit import engines, evolution, limits, rules
from worldkit.strategies import constant, reciprocal, uniform

KINDS = options("give", "keep")
ASKS = {"modest": constant(10), "greedy": constant(80)}


def in_mix(game, *players):
    return game.isel(mix=(game.players == list(players)).all("strategy")).squeeze("mix")


def test_a_group_stays_together_for_its_rounds_and_nobody_imitates():
    world = group(PAIR, 2, imitate="best")
    world.add_rule(rules.rematch())
    world.add_rule(rules.imitation(100, 0.5))
    before = world.snapshot()
    game = evolution.payoffs(world, {"mirror": reciprocal(0), "keep": constant(1)}, rounds=10)
    assert in_mix(game, 1, 1).payoff.values == pytest.approx([0.975, 1.075])
    assert not game.payoff_error.fillna(0).any()
    assert world.snapshot() == before


def test_a_strategy_by_stage_replaces_all_of_a_players():
    world = group(PAIR, 2)
    world.arenas["group"].add_stage("punish", engines.punishment(cost=1, impact=3))
    world.players["group-1"].update(stages={"punish": constant(5)})
    kinds = {"stern": {"main": constant(0), "punish": constant(1)}, "keep": constant(1)}
    assert in_mix(evolution.payoffs(world, kinds), 1, 1).payoff.values.tolist() == [-0.25, -1.25]
    with pytest.raises(wk.UnknownNameError, match="Did you mean 'punish'"):
        evolution.payoffs(world, KINDS | {"odd": {"main": constant(0), "punsh": constant(1)}})


def test_every_seat_and_seed_gets_a_fresh_copy_of_a_python_agent():
    game = evolution.payoffs(group(PAIR, 2), {"give": Scripted(0), "keep": Scripted(1)})
    xr.testing.assert_equal(game, dilemma())


def test_an_agent_that_plays_its_fallback_is_refused():
    absent = Scripted(wk.Decision(0, note="fallback: the server is down"))
    with pytest.raises(wk.RoundError, match=r"decide for itself.*the server is down") as refusal:
        evolution.payoffs(group(PAIR, 2), {"absent": absent, "keep": constant(1)})
    assert "'absent'" in refusal.value.__notes__[-1]


def test_payoffs_are_averaged_over_who_sits_where():
    game = evolution.payoffs(group(engines.logistic(), 3, scheduler="sequential", stock=100), ASKS)
    # The modest player gets 10, 10 or 0, from the head of the canal to its tail.
    assert in_mix(game, 1, 2).payoff.values == pytest.approx([20 / 3, 140 / 3])


def test_past_the_limit_seatings_are_drawn(monkeypatch):
    def canal(scheduler):
        return group(engines.logistic(), 5, scheduler=scheduler, stock=100)

    exact = {how: evolution.payoffs(canal(how), ASKS) for how in ("sequential", "simultaneous")}
    monkeypatch.setattr(limits, "MAX_SEATINGS", 4)
    xr.testing.assert_allclose(
        evolution.payoffs(canal("simultaneous"), ASKS), exact["simultaneous"]
    )
    with pytest.raises(wk.InvalidValueError, match="who sits where"):
        evolution.payoffs(canal("sequential"), ASKS)
    drawn = in_mix(evolution.payoffs(canal("sequential"), ASKS, seeds=9), 3, 2)
    assert (drawn.payoff_error > 0).all()
    assert (abs(drawn - in_mix(exact["sequential"], 3, 2)).payoff < 3 * drawn.payoff_error).all()


def test_chance_gives_standard_errors_and_refuses_one_seed():
    kinds = {"random": uniform(0, 1), "keep": constant(1)}
    with pytest.raises(wk.InvalidValueError, match="chance in it"):
        evolution.payoffs(group(PAIR, 2), kinds)
    found = in_mix(evolution.payoffs(group(PAIR, 2), kinds, seeds=2000), 2, 0).sel(
        strategy="random"
    )
    # The pair's mean payoff is 1.5 − (the sum of what they keep) / 4.
    assert found.payoff_error == pytest.approx(np.sqrt(2 / 12 / 2000) / 4, rel=0.05)
    assert found.payoff == pytest.approx(1.25, abs=3 * float(found.payoff_error))


def test_a_rare_fine_is_chance_too():
    world = group(PAIR, 2)
    world.arenas["group"].add_pact(0, monitoring=0.01, fine=100)
    with pytest.raises(wk.InvalidValueError, match="chance in it"):
        evolution.payoffs(world, KINDS)


def test_stocks_give_the_change_a_round():
    game = evolution.payoffs(group(engines.logistic(), 2), ASKS, stocks=[70, 10])
    modest = in_mix(game, 2, 0)
    assert modest.stock_change.to_series().to_dict() == {10: -10, 70: -10}
    assert modest.payoff.sel(strategy="modest").values.tolist() == [5, 10]
    with pytest.raises(wk.InvalidValueError, match="left those at which"):
        evolution.replicator(game, {"modest": 1, "stock": 50}, time=100)


def test_worlds_that_are_not_one_fresh_group_are_refused():
    played, two, turning_over = group(PAIR, 2), group(PAIR, 2), group(PAIR, 2)
    played.tick()
    two.add_arena(wk.Arena("other"))
    turning_over.add_rule(rules.entry_and_exit(rate=1))
    reasons = {
        "played": played,
        "2 arenas": two,
        "no players": group(PAIR, 0),
        "born": turning_over,
    }
    for reason, world in reasons.items():
        with pytest.raises(wk.InvalidValueError, match=reason):
            evolution.payoffs(world, KINDS)


def test_bad_requests_are_refused():
    with pytest.raises(wk.LimitError, match="176,851 mixes"):
        evolution.payoffs(group(PAIR, 100), options(*"abcd"))
    with pytest.raises(wk.InvalidValueError, match="has no stock"):
        evolution.payoffs(group(PAIR, 2), KINDS, stocks=5)
    with pytest.raises(wk.InvalidTypeError, match="not a strategy"):
        evolution.payoffs(group(PAIR, 2), {"a": 0, "b": 1})
