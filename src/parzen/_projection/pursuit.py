"""Finds the projection, and by cross-validation how fine a series it should use."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import null_space

from parzen._core.accuracy import FLOAT32
from parzen._core.geometry import Geometry
from parzen._data.holdout import Fold, sample
from parzen._data.rows import Rows
from parzen._model.criteria import brier
from parzen._model.decision import with_absent
from parzen._model.ladder import log_sums
from parzen._projection.criterion import Criterion, n_functions
from parzen._projection.starts import moment_directions, starts
from parzen.kernels import NAMED

MAX_BLOCK = 3  # directions in one tensor basis
MAX_TERMS = 130  # in one tensor basis: room for Hermite's order 4 in three directions, which is 5³
SEARCH_ROWS, POLISH_ROWS = 3000, 50_000  # for the climbs from the starts, and for the last one
STARTS, FOLD_STARTS = 6, 3  # of the final search, and of each fold's while the order is chosen
STEPS, TRIAL_STEPS = 30, 20  # of L-BFGS: from the best start, and from each one
LDA = 0  # the order that stands for no climb at all
SIGMAS = 0.5 ** np.arange(0, 6, 0.5)
ORDERS = (2, 4, 8)  # that "auto" tries: for a spread, for two modes, and for finer shapes
SEARCH_ORDER = 4  # at most, from the starts, since a finer series has many local maxima


@dataclass(frozen=True)
class Pursuit:
    """Rows hold whitened features. Projections are orthonormal rows."""

    n_components: int
    basis: str
    kind: str
    rng: np.random.Generator
    n_threads: int
    advance: Callable[[int], object]

    def orders(self) -> list[int]:
        """The orders that "auto" tries, within the limit on terms."""
        d = min(self.n_components, MAX_BLOCK)
        fits = [m for m in range(1, ORDERS[-1] + 1) if n_functions(self.basis, m) ** d <= MAX_TERMS]
        return sorted({min(order, max(fits)) for order in ORDERS})

    def _middle_order(self) -> int:
        """The one of those at which "auto" searches."""
        return min(self.orders()[-1], SEARCH_ORDER)

    def criterion(self, rows: Rows) -> Criterion:
        shares = rows.weights / rows.weights.sum()
        targets = np.equal.outer(np.unique(rows.y), rows.y).astype(np.float64)
        targets -= (targets @ shares)[:, None]
        Z = np.ascontiguousarray(rows.X.T)
        return Criterion(Z, targets, shares, self.basis, self.kind, self.n_threads)

    def _block_size(self, order: int) -> int:
        size = n_functions(self.basis, order)
        return max([1] + [d for d in range(1, MAX_BLOCK + 1) if size**d <= MAX_TERMS])

    def search(
        self, rows: Rows, order: int, n_starts: int, known: list[np.ndarray]
    ) -> list[np.ndarray]:
        """LDA's projection, and the best that climbs from several starts reach."""
        whole, d = self.criterion(rows), min(self.n_components, self._block_size(order))
        lda, *others = starts(whole, rows.y, self.n_components, order, d, self.rng)
        sets = [lda[:d], *others[: n_starts - 1], *(W[:d] for W in known)]
        tried = [whole.climb(W, order, TRIAL_STEPS) for W in sets]
        W = whole.climb(max(tried, key=lambda found: found[0])[1], order, STEPS)[1]
        # A tensor basis grows too fast for more directions. They come in further blocks, each at
        # right angles to those before, and aimed at what those left unexplained.
        block = W
        while len(W) < self.n_components:
            whole = replace(whole, targets=whole.residuals(block, order))
            rest, size = null_space(W).T, min(d, self.n_components - len(W))
            inner = replace(whole, Z=rest @ whole.Z)
            sets = starts(inner, rows.y, size, order, size, self.rng)[:2]
            block = (
                max((inner.climb(V, order, STEPS) for V in sets), key=lambda found: found[0])[1]
                @ rest
            )
            W = np.vstack((W, block))
        self.advance(1)
        return [lda, W]

    def polish(self, rows: Rows, W: np.ndarray, order: int, steps: int) -> np.ndarray:
        """Climb on from W's first block at another order, and keep the rest at right angles."""
        d = min(len(W), self._block_size(order))
        first = self.criterion(rows).climb(W[:d], order, steps)[1]
        return np.linalg.qr(np.vstack((first, W[d:])).T)[0].T

    def _losses(self, fold: Fold, W: np.ndarray, n_classes: int) -> np.ndarray:
        """Each held-out row's Brier score under the Parzen rule, by (sigma, row)."""
        patterns, queries = fold.patterns, fold.queries
        present = np.bincount(patterns.y, minlength=n_classes) > 0
        geometry = Geometry(patterns.X @ W.T, np.ones(len(W)), (present.cumsum() - 1)[patterns.y])
        ladder = geometry, patterns.weights, queries.X @ W.T, NAMED["gaussian"], SIGMAS
        logs = log_sums(*ladder, dtype=FLOAT32, n_threads=self.n_threads)
        return brier(with_absent(logs, present, -np.inf), queries.y)

    def choose_order(self, rows: Rows) -> tuple[int, list[np.ndarray]]:
        """The simplest order within a standard error of the best, and what each fold found."""
        orders, losses, weights, known = [LDA, *self.orders()], [], [], []
        middle = self._middle_order()
        for learning, testing in Fold(rows, rows, len(rows.y)).thirds():
            lda, W = self.search(learning.patterns, middle, FOLD_STARTS, [])
            found = [
                self.polish(learning.patterns, W, m, TRIAL_STEPS) if m != middle else W
                for m in orders[1:]
            ]
            losses.append([self._losses(testing, V, rows.y.max() + 1) for V in [lda, *found]])
            weights.append(testing.queries.weights)
            known.append(W)
        if not losses:
            return LDA, []
        table, shares = np.concatenate(losses, axis=2), np.concatenate(weights)
        shares = shares / shares.sum()
        table = table[np.arange(len(orders)), (table @ shares).argmin(axis=1)]
        excess = table - table[(table @ shares).argmin()]
        means = excess @ shares
        errors = np.sqrt(np.square(excess - means[:, None]) @ shares**2)
        return orders[np.argmax(means <= errors)], known

    def run(self, rows: Rows, order: int | None) -> tuple[np.ndarray, int]:
        """The projection and its order, which is chosen if None."""
        some = sample(rows, SEARCH_ROWS, stratify=True)
        first = self._middle_order() if order is None else min(order, SEARCH_ORDER)
        known: list[np.ndarray] = []
        if order is None:
            order, known = self.choose_order(some)
        many = sample(rows, POLISH_ROWS, stratify=True)
        if order == LDA:
            whole = self.criterion(many)
            return moment_directions(whole.Z, many.y, whole.shares)[0][: self.n_components], LDA
        W = self.search(some, first, STARTS, known)[1]
        return self.polish(many, W, order, 2 * STEPS), order
