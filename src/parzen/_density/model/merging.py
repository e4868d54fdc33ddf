"""Fewer objects that hold the same density: mixtures joined, and close kernels made one."""

from dataclasses import replace

import numpy as np

from parzen._core import line
from parzen._data.summaries import distinct_rows, sums_by
from parzen._density.model.levels import Levels
from parzen._density.model.mixture import Mixture

CELL = 0.6  # of a kernel's width. Merging within such cells changes a density by under 1%
MAX_KEY = 2**53  # cells that one float can number


def joined(mixtures: list[Mixture]) -> Mixture:
    """One mixture, from several that differ only in their kernels."""
    first = mixtures[0]
    if len(mixtures) == 1:
        return first
    widths, shapes, parts = None, None, None
    if any(mixture.widths is not None for mixture in mixtures):
        widths = np.concatenate(
            [np.ones(len(m.weights)) if m.widths is None else m.widths for m in mixtures]
        )
    if first.shapes is not None:
        own = [np.asarray(mixture.shapes) for mixture in mixtures]
        starts, shapes = np.cumsum([0, *map(len, own[:-1])]), np.concatenate(own)
        parts = np.concatenate([m.parts + start for m, start in zip(mixtures, starts, strict=True)])
    centres = np.concatenate([mixture.centres for mixture in mixtures])
    weights = np.concatenate([mixture.weights for mixture in mixtures])
    levels = first.levels and Levels.joined([m.levels for m in mixtures if m.levels])
    whole = replace(first, centres=centres, weights=weights, widths=widths, shapes=shapes)
    return replace(whole, parts=parts, levels=levels)


def coarsened(mixture: Mixture) -> Mixture:
    """Kernels that share a small cell become one, with their weight, mean and total variance."""
    weights, p = mixture.weights, len(mixture.axes)
    if p == 1 and mixture.widths is mixture.shapes is None:
        y, sigma = mixture.centres[:, 0], mixture.sigma[0]
        if (y[1:] >= y[:-1]).all():  # as under a rule; and then the cells are runs
            totals, means, blurs, _ = line.moments(y, weights, line.runs(y, CELL * sigma))
            widths = np.sqrt(1 + np.square(blurs / sigma))
            return replace(mixture, centres=means[:, None], weights=totals, widths=widths)
    Z = mixture.whitened()
    widths = np.ones(len(Z)) if mixture.widths is None else mixture.widths
    octaves = np.floor(np.log2(widths) * 2) / 2  # kernels of like width, in cells to suit them
    parts = np.zeros(len(Z)) if mixture.parts is None else mixture.parts
    cells = np.c_[parts, 2 * octaves, np.floor(Z / (CELL * np.exp2(octaves))[:, None])]
    cells = np.hstack((cells, mixture.levels.own)) if mixture.levels else cells
    cells -= cells.min(axis=0)
    sizes = cells.max(axis=0) + 1
    if np.log(sizes).sum() < np.log(MAX_KEY):  # one key sorts far faster than several
        keys = np.einsum("ij,j", cells, np.r_[sizes[:0:-1].cumprod()[::-1], 1])
        _, first, owners = np.unique(keys, return_index=True, return_inverse=True)
    else:
        first, owners = distinct_rows(cells)
    totals = np.bincount(owners, weights)
    shares, steps = weights / totals[owners], Z - Z[first][owners]
    steps -= sums_by(owners, steps, shares)[owners]
    squares = np.einsum("ij,ij->i", steps, steps) / max(p, 1)
    variances = np.bincount(owners, shares * (widths**2 + squares))
    centres = mixture.centres[first]
    centres += sums_by(owners, mixture.centres - centres[owners], shares)
    return replace(
        mixture,
        centres=centres,
        weights=totals,
        widths=np.sqrt(variances),
        parts=None if mixture.parts is None else mixture.parts[first],
        levels=mixture.levels and mixture.levels.take(first),
    )
