"""Tied values as independent observations, for the rules that read ties.

Such a rule collapses if the rows are taken for even slightly more observations than they are. So,
unlike the default, it puts no excess of noise down to chance.
"""

import numpy as np

from parzen._core import line
from parzen._data.summaries import effective_size, quantile
from parzen._density.model.axis import Axis
from parzen._density.sample.resolution import Resolution, copies
from parzen._density.sample.tally import Tally

CELL_POINTS, ALL_POINTS = 8, 2**11  # that stand for one rounded value; and for all of them
LEAST_NOISY = 20  # values, before their counts can show more noise than Poisson's
CHI2_MEDIAN = 0.455  # with one degree of freedom
LONG_TAIL = 5  # times the median noise, that its mean may be. Any more is the density's own shape
LENGTHS, N_STRETCHES = (24, 48), 256  # of stretches on a fine lattice, in values; and their number
MARGIN = 1.1  # a standard error of their noise


def untied(values: Resolution, axis: Axis) -> Tally:
    """With no spikes, and spread evenly over their cells."""
    x, counts, cells = values.x, values.counts, values.cells
    if not values.has_ties:
        return Tally(x, counts)
    if cells is None:  # copies: no value may vouch for itself
        return Tally(x, counts * (effective_size(counts) / counts.sum()))
    if (most := min(CELL_POINTS, ALL_POINTS // len(x))) < 2:  # too fine to need spreading
        noise = np.mean([line.inflation(x, counts, length, N_STRETCHES) for length in LENGTHS])
        return Tally(x, counts / max(MARGIN * noise, 1))
    counts = counts / _noise(counts)
    owner, levels, shares = copies(np.rint(counts).clip(1, most))
    x = axis.unwarped.folded(x[owner] + (levels - 0.5) * cells[owner])
    margin = cells.min() / CELL_POINTS**2  # a logarithm cannot take the edge itself
    order = np.argsort(x := x.clip(axis.low + margin, axis.high - margin), kind="stable")
    return Tally(x[order], (counts[owner] * shares)[order])


def _noise(counts: np.ndarray) -> float:
    """Of neighbouring cells, over Poisson's: survey weights and copies raise it."""
    if len(counts) < LEAST_NOISY:
        return 1.0
    variances = np.convolve(counts, [1, 16, 36, 16, 1], "valid")
    squares = np.diff(counts, 4) ** 2
    usual = quantile(squares / variances, np.sqrt(variances), 0.5) / CHI2_MEDIAN
    return max(min(squares.sum() / variances.sum(), LONG_TAIL * usual), usual, 1.0)
