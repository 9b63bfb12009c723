"""Types are recovered, their likelihood is the one written by hand, and doubts are reported."""

from enum import IntEnum

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import worldkit as wk
from tests.people.subjects import RANGES, TRUTH, TYPES, game, partners, strangers
from worldkit import engines, rules, strategies

THREE = {"rider": strategies.constant, "giver": strategies.constant, "matcher": strategies.linear}
APART = {"rider": {"amount": (0, 8)}, "giver": {"amount": (12, 20)}, "matcher": {"slope": (0, 2)}}


@pytest.fixture(scope="module")
def fit():
    return wk.fit_choices(partners(0), game(), THREE, APART)


def test_the_likelihood_is_that_of_a_censored_mixture(fit):
    gave = partners(0)["action"].to_numpy().reshape(8, 12, 4)
    others = (gave.sum(axis=2, keepdims=True) - gave)[:-1] / 3
    found = fit.summary.estimate.to_series()
    line = found["matcher.intercept"] + found["matcher.slope"] * others
    meant = {
        "rider": found["rider.amount"],
        "giver": found["giver.amount"],
        "matcher": np.concatenate([np.full((1, 12, 4), found["matcher.start"]), line.clip(0)]),
    }
    likelihood = 0
    for name, mean in meant.items():
        error = stats.norm(mean, found[f"{name}.noise"])
        chance = np.select([gave == 0, gave == 20], [error.cdf(0), error.sf(20)], error.pdf(gave))
        likelihood += found[f"{name}.share"] * chance.prod(axis=0)
    assert fit.summary.log_likelihood == pytest.approx(np.log(likelihood).sum())
    assert fit.summary.bic == pytest.approx(10 * np.log(48) - 2 * np.log(likelihood).sum())
    assert found["matcher.slope"] == pytest.approx(0.9, abs=0.15)
    assert fit.notes == ()
    assert fit.summary.noise.dims == ("type",)


def test_people_with_memory_stages_and_rematching_are_recovered():
    table, rides = strangers(0)
    world = game(punishing=True)
    found = wk.fit_choices(table, world, TYPES, RANGES, starts=1).summary
    for name, truth in TRUTH.items():
        assert found.estimate.loc[name] == pytest.approx(truth, rel=0.25), name
    guessed = found.membership.sel(type="rider", player=list(map(str, range(len(rides)))))
    assert ((guessed > 0.5) == rides).mean() > 0.97
    assert (world.global_clock, len(world.arenas), len(world.players)) == (0, 1, 0)


@pytest.mark.slow
def test_intervals_cover_the_truth_nine_times_in_ten():
    truth = pd.Series(TRUTH)
    covered = []
    for seed in range(30):
        table, _ = strangers(seed, pools=16, rounds=5)
        fit = wk.fit_choices(table, game(punishing=True), TYPES, RANGES, starts=1, seed=seed)
        ends = fit.summary[["low", "high"]].to_dataframe().loc[truth.index]
        covered.append((ends["low"] <= truth) & (truth <= ends["high"]))
    assert 0.84 < np.mean(covered) < 0.95
    assert np.mean(covered, axis=0).min() > 0.7


def test_a_fitted_mix_plays_as_its_people_did(fit):
    world = wk.World(record="players", seed=1)
    for number in range(40):
        arena = world.add_arena(wk.Arena(f"g{number}", engines.public_goods(giving=True)))
        assert len(fit.populate(arena, n=4)) == 4
    ds = world.run_rounds(4)
    labels = pd.Series([player.label for player in world.players.values()])
    for name, share in fit.summary.share.to_series().items():
        assert (labels == name).mean() == pytest.approx(share, abs=0.12)
    first = ds.player_action.sel(round=1).values[labels == "matcher"]
    assert first.mean() == pytest.approx(fit.summary.estimate.loc["matcher.start"].item(), abs=0.8)
    assert first.std() == pytest.approx(fit.summary.noise.loc["matcher"].item(), rel=0.25)
    assert (ds.player_action.min(), ds.player_action.max()) == (0, 20)

    means, shares = wk.plot.choices(fit, ds).figure.axes
    real, simulated = means.lines
    assert real.get_ydata() == pytest.approx(partners(0).groupby("round")["action"].mean())
    assert simulated.get_ydata() == pytest.approx(ds.player_action.mean("player").values[1:])
    assert [sum(bars.datavalues) for bars in shares.containers] == pytest.approx([1, 1])


def test_doubts_are_reported():
    table = partners(0)
    twins = {"one": strategies.constant(9), "other": strategies.constant(9)}
    alike = table.assign(action=np.random.default_rng(0).normal(9, 2, len(table)))
    notes = wk.fit_choices(alike, game(), twins).notes
    assert "The data cannot tell the types 'one' and 'other' apart." in notes

    fit = wk.fit_choices(table, game(), {"all": strategies.constant}, {"all": {"amount": (0, 3)}})
    assert fit.summary.at_bound.loc["all.amount"]
    assert np.isnan(fit.summary.low.loc["all.amount"])
    assert "all.amount is at its bound, 3" in repr(fit)

    # Nobody has a second round, in which the line would show.
    fit = wk.fit_choices(table, game(), {"all": strategies.linear}, where={"round": slice(None, 1)})
    assert "Other values fit as well for all.intercept, all.slope." in fit.notes


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr("worldkit.inference.people.search.MOST_STEPS", 1)
    fit = wk.fit_choices(partners(0), game(), THREE, APART, starts=1)
    assert not fit.summary.settled
    assert "did not settle" in fit.summary.attrs["notes"]


class Move(IntEnum):
    KEEP = 0
    GIVE = 1


class Grudge(wk.PlayerState):
    held: float = 0.0


@wk.engine(action=Move, compiled=False)
def dilemma(arena, actions, harvest, payoff, rng):
    payoff[:] = 2 * actions.mean() - actions


@wk.strategy
def patient(me, arena, rng, grudge: Grudge, patience: int):
    grudge.held += arena.turn > 0 and me.others_last_mean < 1
    return Move.GIVE if grudge.held <= patience else Move.KEEP


def test_a_choice_trembles_and_a_type_may_have_state_and_a_whole_parameter():
    rng = np.random.default_rng(0)
    held = np.zeros((30, 2))
    rows = []
    for number in range(1, 13):
        gives = np.where(rng.random((30, 2)) < 0.3, rng.random((30, 2)) < 0.5, held <= 2)
        held += ~gives[:, ::-1]
        rows += [(g, f"{g}-{p}", number, Move(int(x)).name) for (g, p), x in np.ndenumerate(gives)]
    table = pd.DataFrame(rows, columns=["group", "player", "round", "action"])
    world = wk.World()
    arena = world.add_arena(wk.Arena("pair", dilemma()))
    fit = wk.fit_choices(table, world, {"all": patient}, {"all": {"patience": (0, 5)}}, starts=1)
    patience = fit.summary.sel(parameter="all.patience")
    assert (patience.low, patience.estimate, patience.high) == (2, 2, 2)
    assert fit.summary.noise.item() == pytest.approx(0.3, abs=0.05)
    fit.populate(arena, 2)
    assert world.run_rounds(3).arena_choices.sum() == 6


@wk.engine(action=wk.Amount("tokens", high=4, step=2), compiled=False)
def coarse(arena, actions, harvest, payoff, rng):
    pass


def test_an_amount_is_rounded_to_its_step():
    actions = [0] * 2 + [2] * 5 + [4] * 3
    table = pd.DataFrame({"group": range(10), "player": range(10), "round": 1, "action": actions})
    world = wk.World()
    world.add_arena(wk.Arena("lab", coarse()))
    found = wk.fit_choices(table, world, {"all": strategies.constant}).summary
    # Two parameters fit the three shares exactly.
    error = stats.norm(found.estimate.loc["all.amount"], found.noise.item())
    assert [error.cdf(1), error.sf(3)] == pytest.approx([0.2, 0.3], abs=2e-3)


@wk.strategy(compiled=False)
def follower(me, arena, rng, part):
    return part * (me.last_payoff + arena.asked + arena.stock / 10) + me.place


def lakes(seed):
    world = wk.World(seed=seed, record="players")
    for name in "ab":
        lake = wk.Arena(name, engines.logistic(noise=0.3), in_order=True)
        world.add_arena(lake).add_players(follower(0.2), 2)
    world.add_rule(rules.rematch())
    return world


def test_a_run_is_retraced_exactly_given_its_stocks_and_the_order_of_play():
    world = lakes(seed=1)
    rows = []
    for number in range(1, 6):
        stocks = {name: arena.stock for name, arena in world.arenas.items()}
        actions = world.run_rounds(1).player_action[-1]
        for name, arena in world.arenas.items():
            for place, player in enumerate(arena.players):
                rows.append((name, player, number, actions.loc[player].item(), stocks[name], place))
    table = pd.DataFrame(rows, columns=["group", "player", "round", "action", "stock", "place"])
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)
    options = {"types": {"all": follower}, "ranges": {"all": {"part": (0, 1)}}, "starts": 1}
    fit = wk.fit_choices(table, lakes(seed=2), **options)
    assert fit.summary.estimate.loc["all.part"] == pytest.approx(0.2, abs=1e-5)
    assert fit.summary.at_bound.loc["all.noise"]
    with pytest.raises(wk.InvalidValueError, match="depends on chance"):
        wk.fit_choices(table.drop(columns="stock"), lakes(seed=2), **options)
