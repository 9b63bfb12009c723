import asyncio

import numpy as np
import pytest
import xarray as xr

import worldkit as wk
from tests.widgets.hands import until
from tests.widgets.worlds import river
from worldkit import strategies
from worldkit.widgets import Explorer
from worldkit.widgets.panels.sliders import stops_of


def test_a_slider_redraws_the_bands_of_the_same_ensemble_as_a_sweep(use):
    hands = use(Explorer(river, {"rate": (0.0, 0.2), "greedy": [2, 3, 4]}, seeds=30, rounds=12))
    assert hands.panel.values == {"rate": 0.05, "greedy": 3}
    first = hands.figure["charts"][0]["lines"][2]["y"]
    hands.fill({"rate": 0.12, "greedy": 4})

    runs = wk.sweep(river, {"rate": [0.12], "greedy": [4]}, seeds=30, rounds=12)
    runs = runs.isel(rate=0, greedy=0)
    xr.testing.assert_identical(hands.panel.dataset, runs)
    assert hands.panel.world.links["upper->middle"].rate == 0.12
    chart, stock = hands.figure["charts"][0], runs.arena_stock.sel(arena="lower")
    np.testing.assert_allclose(chart["lines"][2]["y"], stock.mean("seed"))
    np.testing.assert_allclose(chart["lines"][2]["low"], stock.quantile(0.025, "seed"))
    np.testing.assert_allclose(chart["lines"][2]["high"], stock.quantile(0.975, "seed"))
    assert chart["abandoned"][2]["y"] == first


def test_positions_that_a_slider_has_already_left_are_never_run(use):
    asked = []

    def build(rate=0.0):
        asked.append(rate)
        return river(rate)

    async def session():
        hands = use(Explorer(build, {"rate": (0.0, 0.2)}, seeds=2, rounds=2))
        asked.clear()
        for rate in (0.01, 0.02, 0.03, 0.04):
            hands.fill({"rate": rate})
        await until(lambda: hands.panel.values != {"rate": 0.0})
        assert (set(asked), hands.panel.values) == ({0.04}, {"rate": 0.04})

    asyncio.run(session())


def test_a_value_that_the_builder_refuses_is_shown_and_the_last_ensemble_stays(use):
    hands = use(Explorer(river, {"rate": [0.05, 0.1, 7]}, seeds=2, rounds=2))
    hands.fill({"rate": 7}, refused="rate=7")
    assert hands.panel.values == {"rate": 0.05}
    hands.fill({"rate": 0.1})
    assert hands.panel.values == {"rate": 0.1}


def test_a_builder_may_take_words_and_the_seed(use):
    def build(seed, mood="calm"):
        world = wk.World(seed=seed)
        amount = {"wild": 9, "calm": 1}[mood] + seed
        world.add_arena(wk.Arena("lake")).add_player(strategies.constant(amount))
        return world

    hands = use(
        Explorer(build, {"mood": ["wild", "calm"]}, seeds=3, rounds=1, variables="total_harvest")
    )
    assert hands.figure["charts"][0]["lines"][0]["y"] == [0, 2]
    hands.fill({"mood": "wild"})
    assert hands.figure["charts"][0]["lines"][0]["y"] == [0, 10]


def test_a_slider_may_run_over_labelled_objects(use):
    def build(rule):
        world = wk.World()
        world.add_arena(wk.Arena("lake")).add_player(rule, name="ada")
        return world

    rules = {"little": strategies.constant(1), "half": strategies.share(0.5)}
    hands = use(Explorer(build, {"rule": rules}, seeds=1, rounds=1))
    hands.fill({"rule": "half"})
    assert hands.panel.dataset.total_harvest.values.tolist() == [[0, 50]]
    assert hands.panel.world.players["ada"].strategy == rules["half"]


@pytest.mark.parametrize(
    ("spec", "stops"),
    [
        ((1, 4), [1, 2, 3, 4]),
        ((0, 0.3, 0.1), [0, 0.1, 0.2, 0.3]),
        ((-0.3, 0.1, 0.1), [-0.3, -0.2, -0.1, 0, 0.1]),
        ((0.0, 0.2), [n / 100 for n in range(21)]),
        (np.array([3, 1]), [3, 1]),
        ((1, 250), [*range(1, 250, 10), 250]),
        (range(3), [0, 1, 2]),
    ],
)
def test_the_values_of_a_slider(spec, stops):
    assert stops_of("x", spec) == stops


def test_a_default_between_the_stops_of_a_range_is_offered_too(use):
    assert use(Explorer(river, {"rate": (0, 1)}, seeds=2, rounds=2)).panel.values == {"rate": 0.05}


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"params": {"rate": (0.2, 0.1)}}, "pass a list"),
        ({"params": {"rate": (0, 0.05, 0.1)}}, "pass a list"),
        ({"params": {"rate": (0, 1, 1e-12)}}, "larger step"),
        ({"params": {"rate": range(10**12)}}, "larger step"),
        ({"params": {"rate": 0.1}}, "list of values"),
        ({"params": {"rat": [0.1]}}, "rat"),
        ({"variables": ["final_gini"]}, "one value a run"),
        ({"build": river()}, "function that builds a world"),
    ],
)
def test_mistakes_in_the_arguments_are_raised_in_the_cell(arguments, reason):
    with pytest.raises(wk.WorldkitError, match=reason):
        Explorer(**{"build": river, "params": {"rate": [0.1]}} | arguments, seeds=2, rounds=2)


def test_a_value_typed_beside_a_slider_is_run_or_refused(use):
    hands = use(Explorer(river, {"rate": (0.0, 0.2), "greedy": [2, 3, 4]}, seeds=2, rounds=2))
    hands.fill({"rate value": "0.123", "greedy value": "4.0"})
    assert hands.panel.values == {"rate": 0.123, "greedy": 4}
    assert (hands.shown("rate"), hands.shown("greedy value")) == ("0.123", "4")
    hands.fill({"rate value": "0.3"}, refused="from 0 to 0.2")
    hands.fill({"greedy value": "5"}, refused="one of the slider's values")
    hands.fill({"rate": 0.2})
    assert (hands.shown("rate value"), hands.panel.values["rate"]) == ("0.2", 0.2)


def test_a_chart_says_when_it_is_busy_or_out_of_date(use):
    async def session():
        hands = use(Explorer(river, {"rate": [0.05, 0.1, 7]}, seeds=2, rounds=2))
        hands.fill({"rate": 7})
        assert "running" in hands.text
        await until(lambda: "out of date" in hands.text)
        assert "wk-stale" in hands.panel._charts._dom_classes
        hands.fill({"rate": 0.1})
        await until(lambda: "wk-stale" not in hands.panel._charts._dom_classes)
        assert not hands.notice

    asyncio.run(session())


def test_a_slider_of_labelled_objects_starts_at_the_builders_default(use):
    half = strategies.share(0.5)

    def build(rule=half):
        world = wk.World()
        world.add_arena(wk.Arena("lake")).add_player(rule)
        return world

    rules = {"little": strategies.constant(1), "half": strategies.share(0.5)}
    assert use(Explorer(build, {"rule": rules}, seeds=1, rounds=1)).panel.values == {"rule": "half"}


def test_the_dataset_is_the_run_that_was_drawn_whatever_has_changed_since(use):
    greedy = [3]
    hands = use(Explorer(lambda rate: river(rate, greedy[0]), {"rate": [0.1]}, seeds=2, rounds=9))
    greedy[0] = 8
    drawn = hands.figure["charts"][1]["lines"][0]["y"]
    np.testing.assert_allclose(hands.panel.dataset.total_wealth.mean("seed"), drawn)
