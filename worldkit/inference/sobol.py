"""`sensitivity`: how much of an outcome's variance each parameter accounts for."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from worldkit import checks
from worldkit._memory import free_memory
from worldkit.errors import InvalidValueError, LimitError, warn
from worldkit.experiments.grid import MOST_RUNS
from worldkit.inference.libraries import library
from worldkit.inference.ranges import Ranges, generator, sobol_points
from worldkit.inference.scores import Measure, Score
from worldkit.inference.study import RERUN_POINTS, Study, until_interrupted, with_options
from worldkit.kernel.columns import Array
from worldkit.model.run.running import progress_bar
from worldkit.model.world import World
from worldkit.results.dataset import versions

if TYPE_CHECKING:
    from distributed import Client

LEVEL = 0.95
_LEAST, _RESAMPLES, _ROWS_AT_ONCE = 16, 300, 2**12
_MOST_LUCK = 0.05


@with_options
def sensitivity(
    build: Callable[..., World],
    ranges: Mapping[str, Any],
    outcome: Measure,
    *,
    n: int = 1024,
    rounds: int,
    seeds: int | Iterable[int] = 1,
    seed: int | None = 0,
    variables: str | Iterable[str] | None = None,
    every: int = 1,
    workers: int | None = None,
    client: "Client | None" = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Rank parameters by their Sobol' indices: the shares of an outcome's variance due to each.

    Parameters
    ----------
    build : function
        Takes the parameters by name and returns a `World`, as for `sweep`.
    ranges : dict
        For each parameter, (low, high) or a frozen SciPy distribution.
    outcome : function
        Takes the dataset of a batch, by `run` and `seed`, and gives a DataArray that keeps `run`.
        Seeds are averaged. Other dimensions, such as `round`, stay in the result.
    n : int
        The size of the base sample, which is rounded up to a power of 2. For d parameters,
        n (d + 2) points are run.
    {options}

    Returns
    -------
    xarray.Dataset
        By `parameter`: `first`, its effect alone, and `total`, with all its interactions. Their
        95% intervals are `first_low`, `first_high`, `total_low` and `total_high`. All are NaN
        where the outcome does not vary.

    Examples
    --------
    >>> def lake(growth=0.4, target=0.5, price=1.0):
    ...     world = wk.World()
    ...     arena = world.add_arena(wk.Arena("lake", engines.logistic(100, growth, price=price)))
    ...     arena.add_player(strategies.escapement(target))
    ...     return world
    >>> ranges = {"growth": (0.1, 0.9), "price": (0.9, 1.1)}
    >>> wealth = lambda runs: runs.total_wealth.isel(round=-1)
    >>> wk.sensitivity(lake, ranges, wealth, n=512, rounds=50).total.round(1).values.tolist()
    [1.0, 0.0]
    """
    space, rng = Ranges(ranges), generator(seed)
    score = Score(outcome, "The outcome", keeps_dims=True)
    n, each = 1 << (checks.whole("sensitivity", "n", n, _LEAST) - 1).bit_length(), len(space) + 2
    study = Study(
        "sensitivity",
        build,
        space,
        n * each,
        rounds=rounds,
        seeds=seeds,
        variables=variables,
        every=every,
        workers=workers,
        client=client,
    )
    if n * each * len(study.seeds) > MOST_RUNS:
        raise LimitError(
            f"That is {n * each * len(study.seeds):,} runs, and the limit is {MOST_RUNS:,}."
        )
    found, done, like = np.empty(0), 0, xr.DataArray()
    first = np.empty(0)
    with (
        until_interrupted(lambda: done >= _LEAST * each) as interruption,
        progress_bar("sensitivity", n * each, progress, unit="point") as report,
    ):
        for cube in _design(n, len(space), rng):
            first = first if done else cube[::each][:RERUN_POINTS]
            for given in map(score.of, study.batches(cube, study.seeds)):
                if not done:
                    like = given.isel(run=0, drop=True)
                    found = _allocate(n * each, like)
                _check_alike(given, like)
                found[done : done + len(given)] = given.to_numpy().reshape(len(given), -1)
                done += len(given)
                if report:
                    report(done)
    n = 1 << (done // each).bit_length() - 1
    indices = _indices(found[: n * each].reshape(n, each, -1), rng)
    if np.isnan(indices["total"]).all():
        message = "The outcome is the same at every point, so the indices are NaN."
        warn(message, RuntimeWarning)
    elif not interruption.happened:
        with until_interrupted(lambda: True):
            _warn_of_luck(study, first, score, found[::each], rng)
    dims, shape = ("parameter", *like.dims), (len(space), *like.shape)
    coords = {k: v.variable for k, v in like.coords.items() if v.ndim}
    return xr.Dataset(
        {name: (dims, values.reshape(shape)) for name, values in indices.items()},
        coords | {"parameter": np.array(space.names, object)},
        versions() | {"n": n, "level": LEVEL, "interrupted": int(interruption.happened)},
    )


def _warn_of_luck(
    study: Study, first: Array, score: Score, found: Array, rng: np.random.Generator
) -> None:
    """The intervals are for the seeds that were used, so they cannot show this."""
    luck, spread = study.luck(first, score, found[: len(first)], rng), found.var(axis=0).sum()
    if luck > _MOST_LUCK * spread > 0:
        warn(
            f"With seeds={len(study.seeds)}, about {min(luck / spread, 1):.0%} of the outcome's "
            "variance is luck, so other seeds may give another ranking. Raise `seeds`.",
            RuntimeWarning,
        )


def _design(n: int, d: int, rng: np.random.Generator) -> Iterator[Array]:
    """Saltelli's points. Those of a row come together, so that any first rows are of use."""
    pairs = sobol_points(n, 2 * d, rng)
    # A, B, and then A with each of its columns taken from B in turn.
    from_b = np.vstack([np.zeros(d, bool), np.ones(d, bool), np.eye(d, dtype=bool)])
    for rows in np.split(pairs[:, None], range(_ROWS_AT_ONCE, n, _ROWS_AT_ONCE)):
        yield np.where(from_b, rows[..., d:], rows[..., :d]).reshape(-1, d)


def _allocate(points: int, like: xr.DataArray) -> Array:
    # Resampling holds a few copies.
    if (size := 4 * 8 * points * like.size) > free_memory():
        raise LimitError(
            f"An outcome of {like.size:,} numbers at {points:,} points needs {size / 1e9:,.1f} GB, "
            "which is not free. Keep fewer rounds or arenas in it, or lower n."
        )
    return np.empty((points, like.size))


def _check_alike(given: xr.DataArray, like: xr.DataArray) -> None:
    labels = (given.indexes[dim].equals(index) for dim, index in like.indexes.items())
    if (given.dims[1:], given.shape[1:]) != (like.dims, like.shape) or not all(labels):
        raise InvalidValueError(
            f"The outcome must have the same labels at every point, but had {dict(like.sizes)} at "
            f"first and then {dict(given.isel(run=0).sizes)}. Reduce the dimensions that change."
        )


def _indices(found: Array, rng: np.random.Generator) -> dict[str, Array]:
    """`found` is by row, point and number of the outcome. Each index is by parameter and number."""
    stats, (n, each, width) = library("scipy.stats"), found.shape

    def estimate(rows: Array) -> Array:
        f = found[rows].transpose(1, 2, 0)
        with np.errstate(all="ignore"):
            both = stats.sobol_indices(func={"f_A": f[0], "f_B": f[1], "f_AB": f[2:]}, n=n)
        return np.reshape([both.first_order, both.total_order], (2, width, each - 2)).swapaxes(1, 2)

    # SciPy's own bootstrap takes time in step with the square of n.
    resampled = [estimate(rng.integers(n, size=n)) for _ in range(_RESAMPLES)]
    low, high = np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
    varies = np.ptp(found[:, :2], axis=(0, 1)) > 0
    parts = {"": estimate(np.arange(n)), "_low": low, "_high": high}
    return {
        kind + end: np.where(varies, values[place], np.nan)
        for place, kind in enumerate(("first", "total"))
        for end, values in parts.items()
    }
