"""What `sample`, `sensitivity`, `optimize` and `calibrate` promise, whatever the model."""

import itertools
import math

import numpy as np
import pytest
import xarray as xr
from distributed import Client
from scipy import stats

import worldkit as wk
from worldkit import engines, strategies
from worldkit.inference import calibrating, samplers, sobol, study

RANGES = {"growth": (0.1, 0.9), "target": (0.2, 0.8)}


@pytest.fixture(autouse=True)
def _tiny_studies(monkeypatch):
    """These are far too small to trust. test_right_or_refused.py has the checks that say so."""
    monkeypatch.setattr(samplers, "_LEAST_TIMES", 0)
    monkeypatch.setattr(calibrating, "_check_convergence", lambda found: None)
    monkeypatch.setattr(calibrating, "_MOST_LUCK", math.inf)
    monkeypatch.setattr(sobol, "_MOST_LUCK", 1e9)


def lake(growth: wk.Placeholder = 0.4, target: wk.Placeholder = 0.5, n=1, noise=0.0):
    world = wk.World()
    arena = world.add_arena(wk.Arena("lake", engines.logistic(100, growth, noise=noise)))
    arena.add_players(strategies.escapement(target), n)
    return world


def stormy(growth: wk.Placeholder = 0.4, target: wk.Placeholder = 0.5):
    return lake(growth, target, noise=0.1)


def catch(runs):
    return runs.total_harvest.isel(round=-1)


def sensitivity(score, build=lake, ranges=RANGES, **options):
    return wk.sensitivity(build, ranges, score, **{"n": 64, "rounds": 5} | options)


def optimize(score, build=lake, ranges=RANGES, **options):
    return wk.optimize(build, ranges, {"catch": score}, **{"generations": 8, "rounds": 5} | options)


def by_likelihood(score, build=lake, ranges=RANGES, **options):
    options = {"draws": 20, "rounds": 5} | options
    return xr.Dataset(dict(wk.calibrate(build, ranges, log_likelihood=score, **options).posterior))


def by_distance(score, build=stormy, ranges=RANGES, **options):
    options = {"draws": 20, "rounds": 5} | options
    return xr.Dataset(dict(wk.calibrate(build, ranges, distance=score, **options).posterior))


every_study = pytest.mark.parametrize("call", [sensitivity, optimize, by_likelihood, by_distance])


@pytest.mark.parametrize("method", ["sobol", "latin", "random"])
def test_samples_follow_their_distributions_and_their_seed(method):
    ranges = {"a": (2, 4), "b": stats.norm(10, 2), "c": stats.randint(1, 4)}
    table = wk.sample(ranges, 1000, method=method)
    assert stats.kstest(table.a, stats.uniform(2, 2).cdf).pvalue > 0.01
    assert stats.kstest(table.b, ranges["b"].cdf).pvalue > 0.01
    assert (table.c.dtype, set(table.c)) == (np.int64, {1, 2, 3})
    assert table.equals(wk.sample(ranges, 1000, method=method))
    assert not table.equals(wk.sample(ranges, 1000, method=method, seed=1))


@pytest.mark.parametrize("span", [(1, 1), (2, 1), (0, math.inf), 3, (1, 2, 3), "ab", stats.norm])
def test_a_bad_range_is_named(span):
    with pytest.raises(wk.WorldkitError, match="The range of 'growth'"):
        wk.sample({"growth": span}, 4)


@pytest.mark.slow
@every_study
def test_a_call_repeats_whatever_its_workers_and_batches(call, monkeypatch):
    first = call(catch, stormy, seeds=2, workers=1)
    monkeypatch.setattr(study, "_WORTH_THREADS_SECONDS", 0)
    xr.testing.assert_identical(first, call(catch, stormy, seeds=2, workers=2))
    monkeypatch.setattr(study, "_MOST_POINTS", 50)
    xr.testing.assert_allclose(first, call(catch, stormy, seeds=2))
    assert not first.equals(call(catch, stormy, seeds=2, seed=1))


def test_a_cluster_gives_the_same():
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        xr.testing.assert_identical(sensitivity(catch, client=client), sensitivity(catch))


def test_a_builder_that_is_built_point_by_point_gives_the_same():
    def slow(growth, target):
        return lake(growth, target)

    xr.testing.assert_identical(sensitivity(catch, slow), sensitivity(catch))


@every_study
@pytest.mark.parametrize(
    ("score", "gave"),
    [
        (lambda runs: catch(runs).mean(), r"It gave \(\)"),
        (lambda runs: catch(runs).values, "It gave ndarray of shape"),
        (lambda runs: runs, "It gave Dataset"),
        (lambda runs: catch(runs)[:3], r"It gave \(run: 3, seed: 1\)"),
    ],
)
def test_a_score_of_the_wrong_shape_is_shown_the_right_one(call, score, gave):
    with pytest.raises(wk.InvalidValueError, match=rf"dimensions \(run: \d+\).*{gave}"):
        call(score)


@every_study
def test_a_score_that_is_nan_in_one_seed_is_reported_with_its_point(call):
    def score(runs):
        return catch(runs).where((runs.growth < 0.8) | (runs.seed == 0))

    with pytest.raises(wk.InvalidValueError, match=r"is nan for growth=0\.[89].*target=.*seed=1"):
        call(score, seeds=2)


@every_study
def test_a_point_that_the_model_refuses_is_reported(call):
    with pytest.raises(wk.InvalidValueError, match=r"growth=-0\.\d+.* failed"):
        call(catch, ranges={"growth": (-0.1, 0.9)})


def interrupting(after):
    calls = itertools.count()

    def score(runs):
        if next(calls) == after:
            raise KeyboardInterrupt
        return catch(runs)

    return score


@pytest.mark.parametrize(
    ("call", "after", "options"),
    [
        (sensitivity, 5, {"n": 1024}),
        (optimize, 5, {}),
        (by_likelihood, 60, {"draws": 100}),
        (by_distance, 7, {}),
    ],
)
def test_ctrl_c_gives_what_was_found(call, after, options, monkeypatch):
    monkeypatch.setattr(study, "_MOST_POINTS", 100)
    with pytest.warns(RuntimeWarning, match="Interrupted"):
        found = call(interrupting(after), **options)
    assert all(each.size and each.notnull().all() for each in found.values())
    with pytest.raises(KeyboardInterrupt):
        call(interrupting(0), **options)


def test_interrupted_indices_are_those_of_a_smaller_sample(monkeypatch):
    monkeypatch.setattr(study, "_MOST_POINTS", 100)
    with pytest.warns(RuntimeWarning, match="Interrupted"):
        found = sensitivity(interrupting(5), n=1024)
    assert (found.attrs["n"], found.attrs["interrupted"]) == (64, 1)
    xr.testing.assert_allclose(found.total, sensitivity(catch, n=64).total)


@every_study
def test_progress_is_shown(call, capsys):
    call(catch, progress=True)
    assert "%|" in capsys.readouterr().err


def test_batches_stay_small(monkeypatch):
    monkeypatch.setattr(study, "BATCH_BYTES", 2**20)
    sizes = []
    sensitivity(lambda runs: sizes.append(runs.nbytes) or catch(runs), n=1024, rounds=50)
    assert max(sizes) < 1.1 * 2**20 < sum(sizes) / 10


def test_indices_keep_the_outcomes_dimensions_and_are_nan_where_it_is_fixed():
    found = sensitivity(lambda runs: runs.total_harvest, n=256)
    assert found.total.dims == ("parameter", "round")
    assert found.total.sel(round=0).isnull().all()
    assert found.total.sel(round=1).values == pytest.approx([0, 1], abs=0.02)


def test_a_best_point_is_scored_on_seeds_that_the_search_did_not_see():
    seen = []
    best = optimize(lambda runs: seen.append(runs) or catch(runs), stormy, seeds=3)
    assert {tuple(each.seed.values) for each in seen[:-1]} == {(0, 1, 2)}
    assert not set(seen[-1].seed.values) & {0, 1, 2}
    assert best.catch.item() == catch(seen[-1]).mean().item()


def test_whole_numbers_are_searched():
    def score(runs):
        return -abs(runs.total_players.isel(round=-1) - 4)

    assert optimize(score, ranges={"n": stats.randint(1, 9)}).n.item() == 4


def test_likelihoods_and_not_their_logs_are_averaged_over_seeds():
    def score(runs):
        # The seeds allow different parts of the range, and what both allow counts twice.
        allowed = xr.where(runs.seed == 0, runs.growth < 0.5, runs.growth > 0.3)
        return xr.where(allowed, 0, -np.inf)

    found = by_likelihood(score, ranges={"growth": (0.1, 0.9)}, seeds=2, draws=100)
    assert found.growth.quantile([0.1, 0.5, 0.9]).values == pytest.approx(
        [0.2, 0.45, 0.8], abs=0.03
    )
