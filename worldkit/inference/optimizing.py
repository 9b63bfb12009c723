"""`optimize`: the best parameters for one objective, or the Pareto front of several."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from worldkit import checks
from worldkit.checks import shorten
from worldkit.errors import InvalidTypeError, InvalidValueError
from worldkit.inference.libraries import library
from worldkit.inference.ranges import Ranges, generator, sobol_points
from worldkit.inference.scores import Measure, Score
from worldkit.inference.study import Study, until_interrupted, with_options
from worldkit.kernel.columns import Array
from worldkit.model.run.running import progress_bar
from worldkit.model.world import World
from worldkit.results.dataset import versions

if TYPE_CHECKING:
    from distributed import Client

MOST_POPULATION = 10_000
# As a share of each range.
_SETTLED = 1e-5


@with_options
def optimize(
    build: Callable[..., World],
    ranges: Mapping[str, Any],
    objectives: Mapping[str, Measure],
    *,
    population: int | None = None,
    generations: int = 100,
    rounds: int,
    seeds: int | Iterable[int] = 1,
    seed: int | None = 0,
    variables: str | Iterable[str] | None = None,
    every: int = 1,
    workers: int | None = None,
    client: "Client | None" = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Find the parameters that maximise an objective, or the trade-off between several.

    It uses differential evolution for one, and NSGA-II for more.

    Parameters
    ----------
    build : function
        Takes the parameters by name and returns a `World`, as for `sweep`.
    ranges : dict
        For each parameter, (low, high) or a frozen SciPy distribution.
    objectives : dict
        By name, functions that take the dataset of a batch, by `run` and `seed`, and give a
        DataArray by `run`. Seeds are averaged. Negate one to minimise it, and give -inf to rule a
        point out.
    population : int, optional
        The points in a generation. By default 10 for each parameter, and at least 30, or 100 for
        several objectives.
    generations : int
        The most to breed. With one objective it stops once the points agree.
    {options}

    Returns
    -------
    xarray.Dataset
        Each parameter and objective along `solution`: the best point, or the Pareto front in order
        of the first objective. Scores come from as many fresh seeds, so that luck which the search
        exploited does not flatter them.

    Examples
    --------
    >>> def lake(growth=0.4, target=0.5, price=1.0):
    ...     world = wk.World()
    ...     arena = world.add_arena(wk.Arena("lake", engines.logistic(100, growth, price=price)))
    ...     arena.add_player(strategies.escapement(target))
    ...     return world
    >>> catch = lambda runs: runs.total_harvest.isel(round=-1)
    >>> best = wk.optimize(lake, {"target": (0.1, 0.9)}, {"catch": catch}, rounds=20)
    >>> round(best.target.item(), 2), round(best.catch.item(), 2)
    (0.5, 10.0)
    """
    space, rng = Ranges(ranges, "solution"), generator(seed)
    scores = _scores(objectives, space)
    usual = max(10 * len(space), 30 if len(scores) == 1 else 100)
    size = checks.whole(
        "optimize", "population", usual if population is None else population, 8, MOST_POPULATION
    )
    generations = checks.whole("optimize", "generations", generations, 1)
    study = Study(
        "optimize",
        build,
        space,
        size * generations,
        rounds=rounds,
        seeds=seeds,
        variables=variables,
        every=every,
        workers=workers,
        client=client,
    )
    fresh, best, bred = study.fresh_seeds(rng), np.empty((0, len(space))), 0
    with (
        until_interrupted(lambda: len(best)) as interruption,
        progress_bar("optimize", generations, progress, unit="generation") as report,
    ):
        for bred, leaders in enumerate(_search(study, scores, size, generations, rng), 1):
            best = leaders
            if report:
                report(bred)
    if not len(best):
        raise InvalidValueError("Every point that was tried has an objective of -inf.")
    # Points of the cube that differ may be the same whole numbers.
    best = best[
        np.unique(np.column_stack([*space.at(best).values()]), axis=0, return_index=True)[1]
    ]
    found = study.scores(best, scores, fresh)
    sorting = library("pymoo.util.nds.non_dominated_sorting").NonDominatedSorting()
    front = sorting.do(-found, only_non_dominated_front=True)
    front = front[np.argsort(found[front, 0], kind="stable")]
    columns = space.at(best[front]) | dict(zip(scores, found[front].T, strict=True))
    return xr.Dataset(
        {
            name: ("solution", values, {"role": "objective" if name in scores else "parameter"})
            for name, values in columns.items()
        },
        {"solution": np.arange(len(front))},
        versions() | {"generations": bred, "interrupted": int(interruption.happened)},
    )


def _scores(objectives: Any, space: Ranges) -> dict[str, Score]:
    if not isinstance(objectives, Mapping) or not objectives:
        raise InvalidTypeError(
            f"objectives is a dict such as {{'gain': function}}, not {shorten(objectives)}."
        )
    for name in objectives:
        if checks.name("An objective's name", name) in (*space.names, "solution"):
            raise InvalidValueError(f"The result has a {name!r} already. Rename the objective.")
    return {k: Score(each, f"The objective {k!r}", -np.inf) for k, each in objectives.items()}


def _search(
    study: Study, scores: dict[str, Score], size: int, generations: int, rng: np.random.Generator
) -> Iterator[Array]:
    """The best points after each generation."""
    d, is_single = len(study.ranges), len(scores) == 1
    problem = library("pymoo.core.problem").Problem(
        n_var=d, n_obj=len(scores), n_ieq_constr=1, xl=0.0, xu=1.0
    )
    start = sobol_points(size, d, rng)
    if is_single:
        method = library("pymoo.algorithms.soo.nonconvex.de").DE(
            size, sampling=start, variant="DE/rand/1/bin", CR=0.9, F=0.6
        )
    else:
        method = library("pymoo.algorithms.moo.nsga2").NSGA2(size, sampling=start)
    method.setup(problem, termination=("n_gen", generations), seed=int(rng.integers(2**32)))
    while method.has_next() and (points := method.ask()) is not None:
        found = study.scores(points.get("X"), scores)
        is_out = np.isinf(found).any(axis=1, keepdims=True)
        known = library("pymoo.problems.static").StaticProblem(
            problem, F=np.where(is_out, 0, -found), G=is_out.astype(float)
        )
        method.evaluator.eval(known, points)
        method.tell(infills=points)
        yield method.opt.get("X")[method.opt.get("feas")][: 1 if is_single else None]
        if is_single and np.ptp(method.pop.get("X"), axis=0).max() < _SETTLED:
            return
