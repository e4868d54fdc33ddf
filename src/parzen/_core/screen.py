"""Gaussian sums in float32, each with a rigorous bound on its error.

With ε = 2⁻²⁴, and norms taken from the centre in scaled units, a squared distance d² is off by

- at most (p + 16) ε (|q| + |x|)² as a dot product, rounding of the inputs included;
- at most TOLERANCE + 8 (p + 16) ε d² + 8 ε d (|q| + |x|) as the engine measures it, since it
  subtracts coordinates wherever the first bound is worse than this.

Each code's cost adds one rounding. Only patterns within reach of the nearest matter, and for those
|x| ≤ |q| + d.
"""

import math
from collections.abc import Iterator

import numpy as np

from parzen._core.accuracy import FLOAT32, Accuracy
from parzen._core.geometry import Geometry
from parzen._core.knots import Knots, Profile
from parzen._core.packing import LEAF, survey
from parzen._core.sums import Block, Patterns

EPSILON = 2.0**-24
TOLERANCE = 0.02  # in base-2 exponents
SKIPPED = 2.0**-15  # share of a sum
LIMIT = 1e15  # on a scaled coordinate
KNOTS = Knots([Profile.GAUSSIAN], [1.0])


class Screen:
    """A float32 twin of some patterns. `usable` is False if float32 cannot hold them."""

    def __init__(self, patterns: Patterns) -> None:
        exact = patterns.geometry
        self.n_measured = d = exact.n_measured
        is_measured = np.arange(len(exact.scale)) < d  # codes are kept as they are
        self.scale = np.where(is_measured, exact.scale, 1)
        self.centre = survey(exact.X)[0] * is_measured
        X, norms = self._rounded(exact.X)
        rounded = Geometry(
            X,
            np.where(is_measured, 1, exact.scale),
            exact.classes,
            n_coded=exact.n_coded,
            stretch=exact.stretch,
            centred=True,
        )
        self.patterns = Patterns(rounded, patterns.weights)
        self.radius = norms.max()
        self.least_stretch = 1.0 if exact.stretch is None else exact.stretch.min()
        self.usable = self.patterns.fits_float32 and self.radius < LIMIT

    def _rounded(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rounded = np.empty(X.shape, np.float32)
        step = 2**15 // X.shape[1] + 1
        with np.errstate(over="ignore"):
            for start in range(0, len(X), step):
                rows = slice(start, start + step)
                rounded[rows] = (X[rows] - self.centre) * self.scale
            np.clip(rounded, -LIMIT, LIMIT, out=rounded)
            measured = rounded[:, : self.n_measured]
            return rounded, 1.01 * np.sqrt(np.einsum("ij,ij->i", measured, measured), dtype=float)

    def blocks(
        self, queries: np.ndarray, n_threads: int | None
    ) -> Iterator[tuple[Block, np.ndarray]]:
        """Yield blocks, each with the most that its log sums can be off by, by (class, row)."""
        queries, norms = self._rounded(queries)
        rounding = (queries.shape[1] + 16) * EPSILON
        adding = (8 + self.patterns.geometry.n_coded) * EPSILON
        negligible = self.patterns.doublings - math.log2(SKIPPED)
        accuracy = Accuracy(2 * rounding, TOLERANCE, 8 * rounding, negligible)
        n_leaves = self.patterns.geometry.sizes.max() / LEAF + 1
        summing = 2 * SKIPPED + (LEAF + 100 + 2 * n_leaves) * EPSILON
        for block in self.patterns.blocks(
            queries, KNOTS, dtype=FLOAT32, accuracy=accuracy, n_threads=n_threads
        ):
            norm, reach = norms[block.rows], abs(block.nearest) + negligible
            d = np.sqrt(2 * reach / self.least_stretch)
            both = norm + np.minimum(norm + d, self.radius)
            measured = TOLERANCE + 8 * rounding * d * d + 8 * EPSILON * d * both
            error = np.minimum(rounding * both**2, measured)
            error = np.where((error < reach / 2) & (norm < LIMIT), error + adding * reach, np.inf)
            # Each new nearest pattern rescales a sum by an exponential, whose error is at most
            # 3e-6, and at most 1e-4 of its exponent. Terms that were rescaled by more than the
            # reach no longer matter.
            rescaling = 3e-6 + min(3e-6 * n_leaves, 1e-4 * negligible)
            yield block, error * math.log(2) + (summing + rescaling)
