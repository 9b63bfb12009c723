"""Points that share one world give what building each of them gives."""

import cProfile
import itertools
import logging
import math
import random
from typing import Annotated

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from annotated_types import Ge

import worldkit as wk
from worldkit import engines, governance, route_choices, rules, strategies
from worldkit.experiments import templates
from worldkit.experiments.experiment import Experiment


class Zeal(wk.PlayerState, heritable=True):
    size: Annotated[float, Ge(0)] = 0.5


class Ditch(wk.ArenaState):
    upkeep: float = 1.0


@wk.strategy
def zealous(me, arena, rng, zeal: Zeal, canal: Ditch, scale=1.0):
    return scale * zeal.size * canal.upkeep * (1 + rng.random())


@pytest.fixture
def built(monkeypatch):
    """The cells that get a world of their own."""
    cells, build = [], Experiment.built

    def spy(self, cell, seed):
        cells.append(cell)
        return build(self, cell, seed)

    monkeypatch.setattr(Experiment, "built", spy)
    return cells


def one_by_one(*args, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(templates, "LEAST_POINTS", 10**9)
        return wk.sweep(*args, **options)


def assert_same_bits(ours, theirs):
    xr.testing.assert_identical(ours, theirs)
    for name in (each for each in ours if ours[each].dtype == float):
        same = ours[name].fillna(0).values.tobytes() == theirs[name].fillna(0).values.tobytes()
        assert same, name


def lake(growth=0.4, amount=2.0, **settings):
    world = wk.World()
    engine = engines.logistic(growth=growth, noise=0.1)
    world.add_arena(wk.Arena("lake", engine, **settings)).add_players(
        strategies.constant(amount), 3
    )
    return world


def points(n=20, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).uniform(0.05, 0.95, (n, 2)), columns=["x", "y"])


def swallowing(x):
    try:
        return x if x > 0.5 else 0.3
    except BaseException:
        return 0.3


def guarded(x):
    try:
        return 0.1 / (1 / (x - 0.5)) ** 2
    except ZeroDivisionError:
        return 0.77


def scaled(k):
    return lambda x: k * x


# Each takes two numbers between 0 and 1 to another.
SMOOTH = [
    lambda x, y: x,
    lambda x, y: 0.25,
    lambda x, y: x * y,
    lambda x, y: (x + 2 * y) / 3,
    lambda x, y: 1 - x**1.7,
    lambda x, y: 0.5**y,
    lambda x, y: abs(x - y),
    lambda x, y: (7 * x) % 1,
    lambda x, y: (x // 0.25) / 5,
    lambda x, y: round(x, 1),
    lambda x, y: (0.1 + x + y) / 3,
    lambda x, y: np.exp(-x),
    lambda x, y: np.sqrt(x) * np.float32(0.3),
    lambda x, y: np.float64(0.9) * np.maximum(x, y),
    lambda x, y: np.clip(2 * x, 0.2, 0.8),
    lambda x, y: scaled(y)(x),
    lambda x, y: guarded(x),
]
TELLING = [
    lambda x, y: x if y > 0.93 else 0.5,
    lambda x, y: 0.2 if 0.4 < x < 0.5 else y,
    lambda x, y: min(x, y),
    lambda x, y: x if isinstance(x, float) else 0.1,
    lambda x, y: 0.1 if type(x) is float and 0.4 < x < 0.6 else y,
    lambda x, y: 0.1 if hasattr(x, "hex") and 0.4 < x < 0.6 else y,
    lambda x, y: x if np.isscalar(x) else 0.1,
    lambda x, y: math.tanh(x),
    lambda x, y: np.mean([x, y]),
    lambda x, y: (np.array([0.3, 0.6]) * x)[1],
    lambda x, y: np.float64(0.3) ** x,
    lambda x, y: float(np.where(x > 0.5, x, y)),
    lambda x, y: int(10 * x) / 10,
    lambda x, y: len(f"{x:.3g}") / 10,
    lambda x, y: {0.5: 0.1}.get(x, y),
    lambda x, y: swallowing(x),
    lambda x, y: x or 0.4,
    lambda x, y: sum([x, y, 0.1]) / 3,
]


def random_builder(rng, is_smooth):
    """It puts a random function of its parameters wherever a world takes a number."""
    picks = [rng.choice(SMOOTH) for _ in range(40)]
    if not is_smooth:
        picks[rng.randrange(6)] = rng.choice(TELLING)
    has = {part for part in range(10) if rng.random() < 0.5}
    # Worlds with rules are not shared if they record players.
    record = "arenas" if has & {7, 8} else "players"

    def build(x, y):
        v = [each(x, y) for each in picks]
        world = wk.World(record=record)
        capacity = 50 + 100 * v[0]
        engine = engines.logistic(capacity, v[1], noise=0.1 + v[2] / 5)
        upper = world.add_arena(wk.Arena("upper", engine, stock=capacity * (0.3 + v[3] / 2)))
        lower = world.add_arena(wk.Arena("lower", engines.schaefer(90, v[4], noise=v[5] / 4)))
        upper.add_players(strategies.share(v[6]), 3, wealth=v[7] if 0 in has else 0)
        upper.add_players(strategies.share(v[8]), 2, wealth=0.1)
        lower.add_players(strategies.replay([1, 3 * v[9]] * 9), 2)
        world.add_link(upper, lower, rate=v[10])
        if 1 in has:
            upper.add_pact(1 + v[11], monitoring=v[12], fine=v[13])
            world.schedule(wk.SetPact("pact-0", fee=v[14]), at=4)
        if 2 in has:
            upper.update(imitation=v[15], selection=v[16], mutation=v[17] / 9, limit=5 + v[18])
        if 3 in has:
            world.add_route(upper, lower, probability=v[19], cost=v[20])
            world.add_route(lower, upper, probability=0.2, when=route_choices.expected_catch(v[21]))
        if 4 in has:
            world.add_treaty([upper, lower], max_harvest=20 * v[22])
            world.add_meta_agent(governance.EnforceTreaties(fine=v[23]))
            world.add_meta_agent(governance.Redistribute(v[24]))
        if 5 in has:
            world.schedule(
                wk.ScaleStock(upper, v[25]), wk.SetParameter(lower, "growth", v[26]), at=3
            )
        if 6 in has:
            lower.add_players(zealous(v[27]), 2).set(Zeal(v[28]))
            lower.set(Ditch(v[29]))
        if 7 in has:
            world.add_rule(rules.market(1 + v[30], v[31] / 50))
        if 8 in has:
            world.add_rule(rules.entry_and_exit(v[32] / 20, v[33]))
        if 9 in has:
            lower.update(engine=engines.logistic(60 + 60 * v[34]), collapse_below=50 * v[35])
            lower.set_stock(50 * v[36])
        return world

    return build


@pytest.mark.parametrize("case", range(40))
def test_sharing_a_world_gives_the_bits_of_building_each(case):
    rng = random.Random(case)
    build, table = random_builder(rng, is_smooth=case % 2), points(24, case)
    # Round numbers are where values meet defaults and each other.
    table.iloc[5], table.iloc[9], table.iloc[14] = (0.5, 0.5), (0.25, 1.0), (1.0, 0.25)
    options = {"seeds": rng.choice([1, 3]), "rounds": 12, "every": rng.choice([1, 5])}
    ours = wk.sweep(build, table, workers=rng.choice([1, 2]), **options)
    assert_same_bits(ours, one_by_one(build, table, **options))


def test_most_of_those_smooth_builders_do_share(built):
    for case in range(1, 40, 2):
        wk.sweep(random_builder(random.Random(case), True), points(24, case), seeds=1, rounds=1)
    assert len(built) < 20 * 24 / 2


@pytest.mark.parametrize("function", SMOOTH)
def test_arithmetic_needs_no_more_builds(function, built):
    def build(x, y):
        return lake(0.1 + function(x, y))

    runs = wk.sweep(build, table := points(), seeds=2, rounds=5)
    assert len(built) == 2
    for run, (x, y) in enumerate(table.values.tolist()):
        alone = build(x, y).fork(seed=1).run_rounds(5)
        assert (runs.total_stock.sel(run=run, seed=1) == alone.total_stock).all()


@pytest.mark.parametrize("function", TELLING)
def test_a_builder_that_looks_at_a_number_is_right_and_says_why_it_is_slow(function, caplog):
    def build(x, y):
        return lake(function(x, y), y)

    with caplog.at_level(logging.INFO, "worldkit"):
        runs = wk.sweep(build, points(40), seeds=1, rounds=5)
    assert "because the builder" in caplog.text
    assert_same_bits(runs, one_by_one(build, points(40), seeds=1, rounds=5))


def test_a_large_slow_sweep_says_so_unasked(caplog):
    wk.sweep(lambda x, y: lake(math.sqrt(x)), points(200), seeds=1, rounds=1)
    (record,) = caplog.records
    assert record.levelname == "WARNING"
    assert "'x' as a plain number" in record.message


def read_from_the_arena(x, y):
    world = lake(stock=100 * x)
    world.arenas["lake"].update(limit=1 if 40 < world.arenas["lake"].stock < 60 else 9)
    return world


def read_from_the_engine(x, y):
    return lake(x, 1 if 0.6 < engines.logistic(growth=x).parameters["growth"] < 0.7 else 9)


def read_from_a_change(x, y):
    change = wk.ScaleStock("lake", x)
    world = lake(amount=1 if 0.6 < change.factor < 0.7 else 9)
    world.schedule(change, at=2)
    return world


def perturbed_at_once(x, y):
    world = lake()
    world.perturb(wk.ScaleStock("lake", x))
    return world


def warmed_up(x, y):
    world = lake()
    world.run_rounds(2)
    world.arenas["lake"].update(limit=x)
    return world


def with_two_pacts(x, y):
    world = lake()
    world.arenas["lake"].add_players(strategies.compliant(5), 2)
    for quota in (x, y):
        world.arenas["lake"].add_pact(quota)
    return world


def closed_over(x, y):
    @wk.strategy(compiled=False)
    def own(me, arena, rng):
        return x

    world = lake()
    world.arenas["lake"].add_player(own)
    return world


@pytest.mark.parametrize(
    "build",
    [
        read_from_the_arena,
        read_from_the_engine,
        read_from_a_change,
        perturbed_at_once,
        warmed_up,
        with_two_pacts,
        closed_over,
    ],
)
def test_a_number_that_is_used_behind_a_stand_ins_back(build):
    options = {"seeds": 1, "rounds": 4}
    assert_same_bits(
        wk.sweep(build, points(40), **options), one_by_one(build, points(40), **options)
    )


def test_a_compiled_strategy_that_closes_over_a_parameter():
    def build(x, amount):
        @wk.strategy
        def own(me, arena, rng):
            return amount

        world = lake(x, 0)
        world.arenas["lake"].add_player(own)
        return world

    runs = wk.sweep(build, {"amount": [1.5], "x": np.linspace(0.1, 0.9, 14)}, seeds=1, rounds=1)
    assert (runs.total_harvest.sel(round=1) == 1.5).all()


def test_a_builder_with_effects_is_called_once_for_each_point_in_order():
    seen, counter = [], (n for n in itertools.count(1))

    def harvests(build):
        runs = wk.sweep(build, points(), seeds=1, rounds=1)
        return (runs.total_harvest.sel(seed=0, round=1).values / 3).tolist()

    assert harvests(lambda x, y: seen.append(x) or lake(x, len(seen))) == list(range(1, 21))
    assert seen == points().x.tolist()
    assert harvests(lambda x, y: lake(x, next(counter))) == list(range(1, 21))
    random.seed(4)
    expected = [random.randrange(20) for _ in range(20)]
    random.seed(4)
    assert harvests(lambda x, y: lake(x, random.randrange(20))) == expected


def test_points_that_agree_in_what_shapes_the_world_share_one(built):
    def build(growth, fishers, strict):
        world = lake(growth, limit=1 if strict else None)
        world.arenas["lake"].add_players(strategies.share(0.2), fishers)
        return world

    params = {"growth": np.linspace(0.1, 0.9, 30), "fishers": [1, 4], "strict": [False, True]}
    runs = wk.sweep(build, params, seeds=2, rounds=4)
    assert len(built) == 2
    assert_same_bits(runs, one_by_one(build, params, seeds=2, rounds=4))


def test_a_long_thinned_run_starts_from_its_own_stock():
    def build(x, y):
        return lake(y, stock=100 * x)

    options = {"seeds": 1, "rounds": 30_000, "every": 10_000}
    assert_same_bits(wk.sweep(build, points(), **options), one_by_one(build, points(), **options))


@pytest.mark.parametrize(
    ("column", "value", "complaint"),
    [("x", -0.5, "growth=-0.5"), ("y", 1.5, "its capacity is 100"), ("x", math.inf, "finite")],
)
def test_one_point_out_of_range_is_named(column, value, complaint):
    table = points()
    table.loc[11, column] = value
    with pytest.raises(wk.InvalidValueError, match=f"run=11, .*{complaint}"):
        wk.sweep(lambda x, y: lake(x, stock=100 * y), table, seeds=1, rounds=1)


@wk.strategy
def brittle(me, arena, rng, nerve=1.0):
    return math.nan if nerve == 0.625 else 1.0


def test_a_run_that_fails_is_named_with_its_own_numbers():
    def build(x, y):
        world = lake(y)
        world.arenas["lake"].add_player(brittle(x))
        return world

    table = points()
    table.loc[13, "x"] = 0.625
    with pytest.raises(wk.RoundError, match=r"run=13, x=0\.625, .*seed=0") as ours:
        wk.sweep(build, table, seeds=2, rounds=2)
    with pytest.raises(wk.RoundError) as theirs:
        one_by_one(build, table, seeds=2, rounds=2)
    assert str(ours.value) == str(theirs.value)


def test_a_store_is_resumed_and_refuses_other_numbers(tmp_path):
    def sweep(k, **options):
        return wk.sweep(lambda x, y: lake(k * x), points(), seeds=2, rounds=3, **options)

    for _ in range(2):
        xr.testing.assert_identical(sweep(1, store=tmp_path / "s").compute(), sweep(1))
    with pytest.raises(wk.InvalidValueError, match="different sweep"):
        sweep(0.5, store=tmp_path / "s")


def test_a_profiler_is_left_running(built):
    with cProfile.Profile() as profiler:
        wk.sweep(lambda x, y: lake(x), points(), seeds=1, rounds=1)
        scaled(1)
    assert len(built) == 2
    assert "scaled" in {getattr(each.code, "co_name", "") for each in profiler.getstats()}


def test_a_panel_that_was_opened_on_another_world_changes_nothing(built):
    wk.widgets.Runner(lake()).close()
    runs = wk.sweep(lambda x, y: lake(x, y), points(), seeds=1, rounds=3)
    assert len(built) == 2
    assert_same_bits(runs, one_by_one(lambda x, y: lake(x, y), points(), seeds=1, rounds=3))

    def peeking(x, y):
        return lake(x, lake(y).run_rounds(1).total_stock.values[-1].item() / 100)

    runs = wk.sweep(peeking, points(), seeds=1, rounds=3)
    assert_same_bits(runs, one_by_one(peeking, points(), seeds=1, rounds=3))
