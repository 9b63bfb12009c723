"""Draw from a posterior, a step at a time.

A point here has a standard normal prior along each axis, which `in_cube` turns into a share of
the parameter's range. So no step can leave the ranges, whatever their distributions.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from worldkit.errors import InvalidValueError
from worldkit.inference.libraries import library
from worldkit.inference.ranges import sobol_points
from worldkit.kernel.columns import Array

Evaluate = Callable[[Array], Array]
POPULATIONS, MOST_GENERATIONS = 4, 100
_TRIED_FOR_EACH_WALKER = 32
_LEAST_ACCEPTED, _LEAST_EFFECTIVE = 0.02, 0.1


@dataclass
class Draws:
    """Points of the cube by chain and draw, what else is known of each, and reasons for doubt."""

    cube: Array
    statistics: dict[str, Array]
    doubts: list[str] = field(default_factory=list)


def in_cube(points: Array) -> Array:
    return np.asarray(library("scipy.special").ndtr(points))


def _from_prior(n: int, d: int, rng: np.random.Generator) -> Array:
    return np.asarray(library("scipy.special").ndtri(sobol_points(n, d, rng).clip(1e-12)))


def _log_prior(points: Array) -> Array:
    return np.asarray(-(points**2).sum(axis=-1) / 2 - points.shape[-1] * np.log(2 * np.pi) / 2)


class Walkers:
    """emcee's ensemble, which starts from the best of many points and first takes `draws` / 2."""

    def __init__(
        self, log_likelihood: Evaluate, d: int, draws: int, rng: np.random.Generator
    ) -> None:
        self._log_likelihood, self._d, self._rng = log_likelihood, d, rng
        self._warm_up, self.steps, self.width = draws // 2, draws // 2 + draws, max(64, 16 * d)
        self._past: list[tuple[Array, Array]] = []

    @property
    def has_draws(self) -> bool:
        return len(self._past) >= 8

    def _log_posterior(self, points: Array) -> Array:
        return np.asarray(self._log_likelihood(in_cube(points)) + _log_prior(points))

    def run(self) -> Iterator[None]:
        emcee = library("emcee")
        tried = _from_prior(_TRIED_FOR_EACH_WALKER * self.width, self._d, self._rng)
        found = self._log_posterior(tried)
        best = np.argsort(-found, kind="stable")[: self.width]
        if np.isinf(found[best[-1]]):
            raise InvalidValueError(
                f"The log-likelihood is -inf at all but {np.isfinite(found).sum()} of "
                f"{len(found):,} points tried, and {self.width} are needed. Narrow the ranges."
            )
        moves = [(emcee.moves.DEMove(), 0.5), (emcee.moves.KDEMove(), 0.5)]
        sampler = emcee.EnsembleSampler(self.width, self._d, None, moves=moves, vectorize=True)
        # Given to the constructor, it would be wrapped in something that prints every error.
        sampler.log_prob_fn = self._log_posterior
        chance = np.random.RandomState(self._rng.integers(2**32)).get_state()
        start = emcee.State(tried[best], found[best], random_state=chance)
        for state in sampler.sample(start, iterations=self.steps, store=False):
            self._past.append((state.coords.copy(), state.log_prob - _log_prior(state.coords)))
            yield

    def draws(self) -> Draws:
        kept = self._past[min(self._warm_up, len(self._past) // 2) :]
        points, found = (np.stack(each, axis=1) for each in zip(*kept, strict=True))
        return Draws(in_cube(points), {"log_likelihood_of_draw": found})


class Particles:
    """Adaptive population Monte Carlo (Lenormand, Jabot and Deffuant 2013), several times over.

    Each population keeps its `draws` nearest points. A generation proposes twice as many more
    around those, and it ends when almost none of them is nearer.
    """

    steps = MOST_GENERATIONS

    def __init__(self, distance: Evaluate, d: int, draws: int, rng: np.random.Generator) -> None:
        self._distance, self._d, self._draws, self._rng = distance, d, draws, rng
        self.width = 2 * draws * POPULATIONS
        # By population and particle: points, distances and the logs of weights.
        self._kept: list[Array] = []
        self._has_settled = False

    @property
    def has_draws(self) -> bool:
        return bool(self._kept)

    def run(self) -> Iterator[None]:
        n = 2 * self._draws
        points = np.stack([_from_prior(n, self._d, self._rng) for _ in range(POPULATIONS)])
        logs: Any = np.zeros((POPULATIONS, n))
        for _ in range(self.steps):
            distances = self._distance(in_cube(points).reshape(-1, self._d)).reshape(logs.shape)
            both = [points, distances, logs]
            if self._kept:
                self._has_settled = self._is_settled(distances)
                both = [np.concatenate(pair, axis=1) for pair in zip(self._kept, both, strict=True)]
            nearest = np.argsort(both[1], axis=1, kind="stable")[:, : self._draws]
            self._kept = [each[np.arange(POPULATIONS)[:, None], nearest] for each in both]
            yield
            if self._has_settled or self._kept[0].std(axis=1).min() < 1e-7:
                return
            points, logs = map(np.stack, zip(*map(self._proposed, range(POPULATIONS)), strict=True))

    def _is_settled(self, distances: Array) -> bool:
        kept = self._kept[1]
        tolerance = kept[:, -1:]
        # Many runs may be equally far off, as when all of them collapse. Those must go first.
        on_a_plateau = ((kept == tolerance) & (tolerance > kept.min())).mean() > 0.05
        is_finite = np.isfinite(tolerance).all()
        return bool(
            (distances < tolerance).mean() < _LEAST_ACCEPTED and is_finite and not on_a_plateau
        )

    def _weights(self, population: int) -> Array:
        return np.asarray(library("scipy.special").softmax(self._kept[2][population]))

    def _proposed(self, population: int) -> tuple[Array, Array]:
        points, weights = self._kept[0][population], self._weights(population)
        # Half come from a wider kernel, which keeps the weights in the tails from growing large.
        kernels = [library("scipy.stats").gaussian_kde(points.T, w, weights) for w in (0.7, 2.0)]
        proposed = np.hstack([each.resample(self._draws, self._rng) for each in kernels])
        density = np.mean([each.pdf(proposed) for each in kernels], axis=0)
        return proposed.T, _log_prior(proposed.T) - np.log(density)

    def draws(self) -> Draws:
        weights = np.stack([self._weights(each) for each in range(POPULATIONS)])
        chosen = np.stack([self._rng.choice(self._draws, self._draws, p=each) for each in weights])
        points, distances = (
            each[np.arange(POPULATIONS)[:, None], chosen] for each in self._kept[:2]
        )
        found = Draws(in_cube(points), {"distance": distances})
        if not self._has_settled:
            found.doubts.append(
                "the distances had not settled (a model with no chance in it needs log_likelihood=)"
            )
        if np.ptp(self._kept[1]) == 0 and self._kept[1].any():
            found.doubts.append("every point was at the same distance")
        if (1 / (weights**2).sum(axis=1)).min() < _LEAST_EFFECTIVE * self._draws:
            found.doubts.append("a few points carry nearly all the weight")
        return found
