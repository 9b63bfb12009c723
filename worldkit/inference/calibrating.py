"""`calibrate`: the parameters that data allow, as a posterior for ArviZ."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from worldkit import checks
from worldkit.errors import InvalidValueError, warn
from worldkit.inference.libraries import library
from worldkit.inference.ranges import Ranges, generator
from worldkit.inference.samplers import Particles, Walkers
from worldkit.inference.scores import Measure, Score
from worldkit.inference.study import RERUN_POINTS, Study, until_interrupted, with_options
from worldkit.kernel.columns import Array
from worldkit.model.run.running import progress_bar
from worldkit.model.world import World
from worldkit.results.dataset import versions

if TYPE_CHECKING:
    from distributed import Client

MOST_DRAWS = 100_000
MOST_RHAT, LEAST_ESS = 1.05, 400
_PREDICTIONS, _PREDICTED_BYTES = 400, 2**27


@with_options
def calibrate(
    build: Callable[..., World],
    ranges: Mapping[str, Any],
    *,
    log_likelihood: Measure | None = None,
    distance: Measure | None = None,
    draws: int = 500,
    rounds: int,
    seeds: int | Iterable[int] = 1,
    seed: int | None = 0,
    variables: str | Iterable[str] | None = None,
    every: int = 1,
    workers: int | None = None,
    client: "Client | None" = None,
    progress: bool | None = None,
) -> Any:
    """Fit parameters to data, with their uncertainty. It warns if it has not converged.

    Parameters
    ----------
    build : function
        Takes the parameters by name and returns a `World`, as for `sweep`.
    ranges : dict
        For each parameter, (low, high) or a frozen SciPy distribution. These are the priors.
    log_likelihood : function, optional
        Takes the dataset of a batch, by `run` and `seed`, and gives a DataArray by `run`: the log
        of the chance of your data, or -inf. Likelihoods are averaged over seeds.
    distance : function, optional
        In its place, for a model with chance in it: how far each run is from your data, 0 or more.
        Each point is then run under fresh seeds, as many as `seeds` has.
    draws : int
        How many to keep in each chain.
    {options}

    Returns
    -------
    arviz.InferenceData, or from ArviZ 1.0 xarray.DataTree
        `posterior` has each parameter by `chain` and `draw`. `posterior_predictive` has whole runs
        for up to 400 of those draws, under fresh seeds, for `plot.fit`.

    Examples
    --------
    >>> def lake(growth=0.4, target=0.5, price=1.0):
    ...     world = wk.World()
    ...     arena = world.add_arena(wk.Arena("lake", engines.logistic(100, growth, price=price)))
    ...     arena.add_player(strategies.escapement(target))
    ...     return world
    >>> def fits(runs):  # A catch of 12 was reported, give or take 1.
    ...     return -0.5 * (runs.total_harvest.isel(round=-1) - 12) ** 2
    >>> fit = wk.calibrate(lake, {"growth": (0.1, 0.9)}, log_likelihood=fits, rounds=5)
    >>> round(fit.posterior.growth.mean().item(), 2), round(fit.posterior.growth.std().item(), 2)
    (0.48, 0.04)
    """
    if (log_likelihood is None) == (distance is None):
        raise InvalidValueError("calibrate() takes either log_likelihood= or distance=.")
    space, rng, arviz = Ranges(ranges, "chain", "draw"), generator(seed), library("arviz")
    draws = checks.whole("calibrate", "draws", draws, max(20, 4 * len(space)), MOST_DRAWS)
    study = Study(
        "calibrate",
        build,
        space,
        64 * draws,
        rounds=rounds,
        seeds=seeds,
        variables=variables,
        every=every,
        workers=workers,
        client=client,
    )
    sampler: Walkers | Particles
    if log_likelihood is not None:
        score = Score(log_likelihood, "The log-likelihood", -np.inf, is_log=True)
        sampler = Walkers(
            lambda cube: study.scores(cube, {"": score})[:, 0], len(space), draws, rng
        )
    elif distance is not None:
        score = Score(distance, "The distance", np.inf, least=0)

        def distances(cube: Array) -> Array:
            return study.scores(cube, {"": score}, study.fresh_seeds(rng), len(study.seeds))[:, 0]

        sampler = Particles(distances, len(space), draws, rng)
    with (
        until_interrupted(lambda: sampler.has_draws) as interruption,
        progress_bar("calibrate", sampler.steps, progress, unit="step") as report,
    ):
        for done, _ in enumerate(sampler.run(), 1):
            if report:
                report(done)
    found = sampler.draws()
    posterior = _by_draw(space.at(found.cube))
    doubts = found.doubts + _doubts(arviz, posterior)
    if doubts:
        warn(
            f"The calibration has not converged: {'; '.join(doubts)}. Do not rely on it. Raise "
            "`draws`, narrow the ranges, or fit fewer parameters.",
            RuntimeWarning,
        )
    converged = not doubts and not interruption.happened
    posterior.attrs = versions() | {
        "converged": int(converged),
        "interrupted": int(interruption.happened),
    }
    groups = {"posterior": posterior, "sample_stats": _by_draw(found.statistics)}
    with until_interrupted(lambda: True):
        groups["posterior_predictive"] = _predictions(study, found.cube, rng)
        if log_likelihood is not None and not interruption.happened:
            _warn_of_luck(study, found.cube, score, rng)
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)


def _by_draw(arrays: Mapping[str, Array]) -> xr.Dataset:
    ds = xr.Dataset({name: (("chain", "draw"), values) for name, values in arrays.items()})
    return ds.assign_coords({dim: np.arange(size) for dim, size in ds.sizes.items()})


def _doubts(arviz: Any, posterior: xr.Dataset) -> list[str]:
    doubts = []
    # ArviZ takes many short chains for a slip, and a parameter that never moved gives 0 / 0.
    with warnings.catch_warnings(action="ignore"):
        rhat, ess = arviz.rhat(posterior), arviz.ess(posterior)
    for name in posterior:
        if float(rhat[name]) > MOST_RHAT:
            doubts.append(f"the chains disagree on {name!r} (R-hat {float(rhat[name]):.2f})")
        elif float(ess[name]) < LEAST_ESS:
            doubts.append(f"{name!r} has only {float(ess[name]):.0f} effective draws")
    return doubts


def _warn_of_luck(study: Study, cube: Array, score: Score, rng: np.random.Generator) -> None:
    """Chains that share their seeds agree with each other, however much the seeds matter."""
    points = rng.choice(cube.reshape(-1, cube.shape[-1]), RERUN_POINTS)
    # At this variance, other seeds move the posterior by about its own standard deviation.
    if study.luck(points, score, study.scores(points, {"": score}), rng) > 0.5:
        warn(
            f"With seeds={len(study.seeds)}, the fit depends on luck: other seeds give another "
            "posterior. Raise `seeds`, or use distance=.",
            RuntimeWarning,
        )


def _predictions(study: Study, cube: Array, rng: np.random.Generator) -> xr.Dataset:
    points = cube.reshape(-1, cube.shape[-1])
    n = max(min(_PREDICTIONS, _PREDICTED_BYTES // study.run_bytes, len(points)), 1)
    batches = study.batches(rng.choice(points, n, replace=False), study.fresh_seeds(rng)[:1], 1)
    runs = xr.concat(
        list(batches), "run", data_vars="all", coords="different", compat="equals", join="outer"
    )
    runs = runs.squeeze("seed", drop=True).rename(run="draw").assign_coords(draw=np.arange(n))
    return runs.expand_dims(chain=[0])
