"""Beyond the rows, members answer at the edge of a column's range, and a slope goes on from there.

That slope is the trend's over the outer part of the column. So a curve that has levelled off stays
level. A slope s with standard error e counts as s³ / (s² + (DOUBT × e)²), and what is doubted or
unknown of it adds to the output's variance. A step that closely correlated columns do not take too
is likely a slip, and its slope was never seen by itself, so little of it counts.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from parzen._committee.basis import Basis
from parzen._committee.guess import Guess
from parzen._committee.ridge import Ridge
from parzen._committee.table import Table

OUTER = 0.25  # of a column's warped range, over which the slope at each end is taken
DOUBT = 1.5  # standard errors, at which half of a slope is continued
FARTHEST = 1e3  # ranges of the column, at which a query is as far as can be
STRAIGHT = 3.0  # ranges of the column, beyond which a step counts by its logarithm


def end_slopes(ridge: Ridge, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The rise for each knee, by (end, numeric column, target); and its variance."""
    sums, p = _slope_sums(ridge, table), len(table.basis.plan.numeric)
    slopes, errors, kept = _believed(ridge, sums)
    variances = errors + np.square(slopes).mean(axis=1) * np.square(1 - kept)
    return (slopes * kept[:, None]).reshape(2, p, table.values.shape[1]), variances.reshape(2, p)


def slope_responses(ridge: Ridge, table: Table) -> sparse.csr_array:
    """How those rises change with the active coefficients, by (end and column, term)."""
    kept = _believed(ridge, sums := _slope_sums(ridge, table))[2]
    return sparse.csr_array(sums * (kept * (3 - 2 * kept))[:, None])


def _slope_sums(ridge: Ridge, table: Table) -> sparse.csr_array:
    """By (end and column, active term), what gives the slopes before they are doubted."""
    basis, plan, used = table.basis, table.basis.plan, ridge.active[:-1]
    extremes = np.array([end.reduce(table.rows.X, axis=0) for end in (np.fmin, np.fmax)])
    ends, p = np.nan_to_num(basis.bent(extremes)), len(plan.numeric)
    points = np.vstack((ends, ends + OUTER * (ends[::-1] - ends)))
    terms = basis.formed(basis.terms(table.rows.X[[0] * 4], (points, np.ones_like(points))))
    runs = np.sinh(points[:2]) - np.sinh(points[2:])
    runs = np.where(abs(runs) > 1e-100, runs, np.inf)

    own = np.flatnonzero(np.isin(plan.owners[used], plan.numeric))
    columns = np.searchsorted(plan.numeric, plan.owners[used[own]])
    rises = (terms[:2] - terms[2:])[:, used[own]] / runs[:, columns]
    places = np.r_[columns, p + columns], np.r_[own, own]
    return sparse.csr_array((rises.ravel(), places), (2 * p, len(ridge.active)))


def _believed(ridge: Ridge, sums: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The slopes, their squared errors, and the share of each that counts."""
    slopes = sums @ ridge.coefficients[ridge.active]
    errors, sizes = ridge.variances_of(sums) * ridge.noise(), np.square(slopes).mean(axis=1)
    return slopes, errors, sizes / (sizes + DOUBT**2 * errors + 1e-300)


class Edges(NamedTuple):
    low: np.ndarray  # by column; infinite for levels
    high: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, coded: list[int], are_closed: bool) -> Edges:
        """The range of some rows; or unless they `are_closed`, no edges at all."""
        low, high = (end.reduce(X, axis=0).astype(np.float64) for end in (np.fmin, np.fmax))
        is_open = np.isnan(low) | np.isin(range(len(low)), coded) | (not are_closed)
        return cls(np.where(is_open, -np.inf, low), np.where(is_open, np.inf, high))

    def are_passed(self, X: np.ndarray) -> bool:
        return bool(((self.low > X) | (self.high < X)).any())

    def clamped(self, X: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(X), X.clip(self.low, self.high), X)

    def heeded(self, X: np.ndarray, heeds: np.ndarray) -> np.ndarray:
        """With only a share, by column, of each step past an edge."""
        inside = self.clamped(X)
        with np.errstate(invalid="ignore"):
            return np.where(inside != X, inside * (1 - heeds) + X * heeds, X)

    def widened(self, X: np.ndarray) -> np.ndarray:
        """Cells that are still far where those of X are, but whose distances cannot overflow."""
        with np.errstate(over="ignore"):
            reach = FARTHEST * (self.high - self.low)
            return Edges(self.low - reach, self.high + reach).clamped(X)

    def continued(
        self, X: np.ndarray, basis: Basis, guess: Guess, slopes: np.ndarray, variances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What the steps past the edges add to an output, by (target, row), and to its variance."""
        steps = self.steps(X, basis, guess)
        return (steps @ slopes).sum(axis=0).T, np.einsum("enp,ep->n", np.square(steps), variances)

    def steps(self, X: np.ndarray, basis: Basis, guess: Guess) -> np.ndarray:
        """Past the edges, in knees, by (end, row, numeric column)."""
        numeric = basis.plan.numeric
        cells, low, high = X[:, numeric], self.low[numeric], self.high[numeric]
        with np.errstate(all="ignore"):
            reach, inside = STRAIGHT * (high - low), cells.clip(low, high)
            likely = basis.centre + basis.knee * np.sinh(guess.corroborated(basis.bent(X)))
            likely = likely.clip(np.minimum(cells, inside), np.maximum(cells, inside))
            steps = np.arcsinh(((likely - inside) / reach).clip(-1e300, 1e300))
            steps *= reach / basis.knee
        steps = np.where(np.isfinite(cells) & np.isfinite(steps), steps, 0)
        return np.array([steps.clip(max=0), steps.clip(0)])
