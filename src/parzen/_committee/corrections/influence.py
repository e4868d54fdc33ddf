"""How a query's correction depends on each row's target, and on its fit before any correction.

A window's steps are s = D B Sᵀ g, where S picks each row's cell, B blurs, and D is the rate over
the cell's curvature. Going back through the windows, with r the response to each row's fit so far
and e the query's cell, u = S B D (e + Sᵀ r) is the response to its slope g. Then r loses u h.
"""

import numpy as np
from scipy import sparse

from parzen._committee.corrections.axes import padded
from parzen._committee.corrections.fitted import places_of
from parzen._committee.corrections.steps import (
    MOST_AXES,
    RATE,
    Residuals,
    Window,
    largest_step,
    steps_of,
)
from parzen._core.windows import blur


class CorrectionInfluence:
    """`rivalry` is, by corrected target, the factor by which the others' steps add to its own."""

    def __init__(self, windows: list[Window], part: Residuals, rivalry: np.ndarray) -> None:
        self.taken, self.rivalry, k = [], rivalry, part.targets.shape[1]
        for window, places in zip(windows, padded(places_of(windows), MOST_AXES), strict=True):
            steps = steps_of(sums := part.sums(places), window.ridge, part.are_odds)
            is_free = abs(steps) < largest_step(part.are_odds)
            self.taken.append((places, steps, RATE * is_free / (sums[..., k:] + window.ridge)))
            part = part.stepped(places, steps)
        self.last = part

    def __call__(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The responses to the targets and to the fits, by (row, query, corrected target)."""
        part, axes, (n, k) = self.last, self.last.axes, self.last.targets.shape
        asked, queries = axes.codes(X, 1), np.arange(len(X))
        to_targets, to_fits = np.zeros((2, n, len(X), k))
        for places, steps, rates in reversed(self.taken):
            part = part.stepped(places, -steps) if part.are_odds else part
            used = places[places >= 0]
            cells = np.ravel_multi_index(tuple(part.codes[used]), axes.sizes[used])
            picks = sparse.csc_array((np.ones(n), cells, np.arange(n + 1)), (len(steps), n))
            table = (picks @ to_fits.reshape(n, -1)).reshape(len(steps), len(X), k)
            own = np.ravel_multi_index(tuple(asked[used]), axes.sizes[used], mode="clip")
            table[own, queries] += (asked[used] < axes.sizes[used, None]).all(axis=0)[:, None]
            table = blur((table * rates).reshape(len(steps), -1), axes.sizes, axes.is_blurred, used)
            to_slopes = table[cells].reshape(to_fits.shape)
            to_targets += to_slopes
            to_slopes *= part.slopes[..., k:] * self.rivalry
            to_fits -= to_slopes
        return to_targets * part.weights[:, None, None], to_fits
