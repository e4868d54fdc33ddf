"""Fewer rows that stand for many, chosen with no random numbers."""

import numpy as np

from parzen._data.rows import Rows
from parzen._data.summaries import members_by

GOLDEN = 0.618034  # its multiples, modulo 1, spread evenly and follow no period


def sample(rows: Rows, size: int, stratify: bool) -> Rows:
    """Evenly spaced rows, reweighted to stand for the rest. Small classes are kept whole."""
    if len(rows.y) <= size:
        return rows
    strata = rows.y if stratify else np.zeros(len(rows.y), np.intp)
    counts = np.bincount(strata)
    shares = np.sqrt(counts) / np.sqrt(counts).sum()
    chosen, weights = [], []
    for members, share in zip(members_by(strata), shares, strict=True):
        quota = min(len(members), max(int(size * share), 2))
        if quota:
            # Golden-ratio steps within each run, so that no period in the rows is picked up.
            run = np.arange(quota + 1) * len(members) // quota
            some = members[run[:-1] + (np.arange(quota) * GOLDEN % 1 * np.diff(run)).astype(int)]
            chosen.append(some)
            weights.append(
                rows.weights[some] * rows.weights[members].sum() / rows.weights[some].sum()
            )
    order = np.argsort(np.concatenate(chosen))
    return rows.take(np.concatenate(chosen)[order])._replace(weights=np.concatenate(weights)[order])


def sampled(rows: Rows, size: int) -> Rows:
    """A sample by class, whose `ids` are its places among the rows."""
    return sample(rows._replace(ids=np.arange(len(rows.y))), size, rows.has_classes)
