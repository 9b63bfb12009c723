"""The worth of a stock: a curve through a grid of stocks, and the value of following a policy."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline, PPoly
from scipy.sparse.linalg import spsolve

from worldkit.kernel.columns import Floats
from worldkit.theory.game import Future

_PAST_ANY_LOG = 1500


@dataclass(frozen=True)
class StockGrid:
    """Rising `stocks`. A game ends below `collapse_below`, and cannot go on below `floor`.

    Curves run along log(stock + `offset`), since a small stock is often worth far more than its
    size. The offset is 0 if a stock of 0 is not playable, as with a payoff of log(catch).
    """

    stocks: Floats
    floor: float
    collapse_below: float
    offset: float

    def place(self, stocks: Floats) -> Floats:
        return np.log(np.maximum(stocks, self.floor) + self.offset)

    def between(self, parts: int) -> "StockGrid":
        """A grid with these stocks, and each gap cut into so many parts."""
        places = self.place(self.stocks)
        stocks = np.exp(np.linspace(places[:-1], places[1:], parts, endpoint=False)) - self.offset
        stocks[0] = self.stocks[:-1]
        return replace(self, stocks=np.append(stocks.T, self.stocks[-1]))


class Curves:
    """Cubic splines of so many `pieces` fitted to values on a grid, or with None straight lines.

    Beyond the grid they go straight on. Those `in_root` run along the square root of the stock, on
    which one piece can be a straight line in the stock.
    """

    def __init__(
        self, grid: StockGrid, discount: float, pieces: int | None = None, in_root: bool = False
    ) -> None:
        self.grid = grid
        self.discount = discount
        self._place = np.sqrt if in_root else grid.place
        self.is_smooth = bool(pieces)
        self._degree = 3 if pieces else 1
        places = self._places = self._place(grid.stocks)
        breaks = places
        if pieces and 2 * pieces > len(places):
            # This spline goes through every value.
            breaks = np.delete(places, [1, -2])
        elif pieces:
            breaks = places[np.linspace(0, len(places) - 1, pieces + 1).round().astype(int)]
        self._knots = np.pad(breaks, self._degree, mode="edge")
        self._fit = sparse.eye_array(len(places), format="csr")
        if pieces:
            self._fit = np.linalg.pinv(self._basis(places).toarray())

    def _basis(self, places: Floats) -> sparse.csr_array:
        return BSpline.design_matrix(places, self._knots, self._degree)

    def _curve(self, values: Floats) -> Future:
        """A function of places."""
        spline = PPoly.from_spline((self._knots, self._fit @ values, self._degree))
        ends = self._places[[0, 1, -2, -1]]
        heights = spline(ends)
        # The first piece and the last have no width, and so serve only beyond the grid.
        terms = spline.c.copy()
        terms[:, [0, -1]] = 0
        terms[-2, [0, -1]] = np.diff(heights)[::2] / np.diff(ends)[::2]
        terms[-1, [0, -1]] = heights[[0, -1]]
        curve: Future = PPoly.construct_fast(terms, spline.x)
        if self.is_smooth:
            return curve
        # NumPy follows straight lines faster.
        places = np.r_[ends[0] - _PAST_ANY_LOG, self._places, ends[-1] + _PAST_ANY_LOG]
        corners = curve(places)
        return lambda at: np.interp(at, places, corners)

    def future(self, values: Floats) -> Future:
        """The discounted curve through one value for each stock."""
        grid = self.grid
        curve = self._curve(values * self.discount)

        def future(stocks: Floats) -> Floats:
            worth = curve(self._place(stocks))
            if grid.floor:
                worth[stocks < grid.floor] = -math.inf
            if grid.collapse_below:
                worth[stocks < grid.collapse_below] = 0.0
            return worth

        return future

    def _expectation(self, after: Floats, weights: Floats) -> sparse.csr_array:
        """What turns a curve's coefficients into its discounted mean over each row of `after`."""
        places = self._place(after.ravel())
        inside = np.clip(places, self._places[0], self._places[-1])
        inner = np.where(places > inside, self._places[-2], self._places[1])
        beyond = np.divide(places - inside, inside - inner, out=0 * inner, where=places != inside)
        shares = self.discount * ((after >= self.grid.collapse_below) * weights).ravel()
        starts = np.arange(len(after) + 1) * len(weights)

        def mean_of(at: Floats, times: Floats) -> sparse.csr_array:
            return sparse.csr_array((shares * times, np.arange(len(at)), starts)) @ self._basis(at)

        within = mean_of(inside, 1 + beyond)
        return within - mean_of(inner, beyond) if beyond.any() else within

    def step_back(self, payoffs: Floats, after: Floats, weights: Floats, later: Floats) -> Floats:
        """The values of one round, given those of the next."""
        values: Floats = payoffs + self._expectation(after, weights) @ (self._fit @ later)
        return values

    def for_ever(self, payoffs: Floats, after: Floats, weights: Floats) -> Floats:
        """The values of playing the same policy in every round."""
        expectation = self._expectation(after, weights)
        system = sparse.eye_array(self._fit.shape[0]) - self._fit @ expectation
        solve = np.linalg.solve if self.is_smooth else spsolve
        coefficients = solve(system, self._fit @ payoffs).reshape(-1, *payoffs.shape[1:])
        values: Floats = payoffs + expectation @ coefficients
        return values
