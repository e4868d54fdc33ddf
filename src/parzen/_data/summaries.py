"""Weighted summaries of columns, safe at any magnitude."""

from typing import Any

import numpy as np

from parzen._core.binning import extent
from parzen._core.packing import survey
from parzen._core.rows import rank_rows

NO_UNDERFLOW = -700  # exponents below this are slow, and add nothing to a sum that holds a 1
WILD = 30  # times the width of a column's middle 80%: a value that would flatten the rest
NORMAL_IQR = 1.349  # a normal law's interquartile range, in standard deviations


def are_whole(weights: np.ndarray) -> bool:
    """The first weight is asked first, since it nearly always settles the matter."""
    return bool(
        weights[0] % 1 == 0 and weights.max() < 2**53 and (weights == np.rint(weights)).all()
    )


def frequencies(weights: np.ndarray) -> np.ndarray:
    """Weights as numbers of rows: whole ones as they are, others scaled to their effective size."""
    if are_whole(weights):
        return weights
    shares = weights / weights.max()
    shares *= shares.sum() / np.einsum("i,i", shares, shares)
    return shares


def effective_size(weights: np.ndarray) -> float:
    """Kish's: the number of equal weights that would give a mean the same variance."""
    shares = weights / weights.max()
    return float(shares.sum() ** 2 / np.einsum("i,i", shares, shares))


def log_total(logs: np.ndarray) -> np.ndarray:
    """log Σ exp along the first axis, in a third of the time that SciPy's takes on small arrays."""
    if len(logs) == 1:
        return logs[0]
    top = logs.max(axis=0)
    steps = logs - np.where(top > -np.inf, top, 0)
    return top + np.log(np.exp(steps.clip(NO_UNDERFLOW, out=steps), out=steps).sum(axis=0))


def distinct_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One index for each distinct row, in dictionary order, and each row's place in that order."""
    table = columns[0] if len(columns) == 1 else np.column_stack(columns)
    ranks = rank_rows(np.ascontiguousarray(table, np.float64))
    first = np.empty(ranks.max() + 1, np.intp)
    first[ranks] = np.arange(len(ranks))
    return first, ranks


def members_by(codes: np.ndarray) -> list[np.ndarray]:
    """For each code from 0, the rows that have it."""
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])


def places_among(ascending: np.ndarray, x: np.ndarray, side: Any = "left") -> np.ndarray:
    """`searchsorted`, which is several times as fast if the values come in order."""
    order, places = np.argsort(x), np.empty(len(x), np.intp)
    places[order] = ascending.searchsorted(x[order], side)
    return places


class Lookup:
    """Finds for each query the first of some rows that equals it, or −1. NaN equals NaN."""

    def __init__(self, X: np.ndarray) -> None:
        self.X, keys = X, self._keys(self._bits(X))
        self.keys, self.first = np.unique(keys, return_index=True)

    @staticmethod
    def _bits(X: np.ndarray) -> np.ndarray:
        same = np.add(X, 0.0, dtype=np.float64, order="C")  # −0 + 0 is 0
        same[np.isnan(same)] = np.inf
        return same.view(np.uint64)

    @staticmethod
    def _keys(bits: np.ndarray) -> np.ndarray:
        """A hash of each row. A round number's low bits are 0, so the high ones are folded in."""
        factors = np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64)
        return (bits ^ (bits >> 32)) @ (factors | 1)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        keys = self._keys(bits := self._bits(X))
        found = self.first.take(places_among(self.keys, keys), mode="clip")
        return np.where((self._bits(self.X.take(found, axis=0)) == bits).all(axis=1), found, -1)


def mean_and_spread(X: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, which is exactly 0 for a constant."""
    shares = weights / weights.sum()
    with np.errstate(over="ignore"):
        shifted = X - X[0].astype(np.float64)
    size = np.maximum(shifted.max(axis=0), -shifted.min(axis=0))
    if not (size < 1e300).all():
        raise ValueError(f"Column {np.argmax(size)} spans more than 1e300. Rescale it.")
    shifted /= np.where(size > 0, size, 1)
    mean = np.einsum("i,ij->j", shares, shifted)
    shifted -= mean
    return X[0] + mean * size, np.sqrt(np.einsum("i,ij,ij->j", shares, shifted, shifted)) * size


def quantile(x: np.ndarray, weights: np.ndarray, q: float) -> float:
    """The least value with at least that share of the weight at or below it."""
    if weights.min() == weights.max():
        rank = max(int(np.ceil(q * len(x))) - 1, 0)
        return float(np.partition(x, rank)[rank])
    return float(np.quantile(x, q, weights=weights, method="inverted_cdf"))


def median_and_deviation(
    X: np.ndarray, weights: np.ndarray, q: float = 0.5
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and a quantile of its non-zero deviations from that (0 if none)."""
    medians, deviations = np.empty(X.shape[1]), np.zeros(X.shape[1])
    for f, x in enumerate(np.asarray(X.T, np.float64, order="C")):
        medians[f] = quantile(x, weights, 0.5)
        off = x != medians[f]
        if off.any():
            deviations[f] = quantile(abs(x[off] - medians[f]), weights[off], q)
    return medians, deviations


def sums_by(codes: np.ndarray, X: np.ndarray, weights: np.ndarray, n_codes: int = 0) -> np.ndarray:
    """The weighted sum of the rows that have each code."""
    sums = np.empty((max(n_codes, codes.max(initial=-1) + 1), X.shape[1]))
    for f, column in enumerate(X.T):
        sums[:, f] = np.bincount(codes, weights * column, n_codes)
    return sums


def means_by(codes: np.ndarray, X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return sums_by(codes, X, weights / np.bincount(codes, weights)[codes])


def gross_outliers(X: np.ndarray, widths: float) -> np.ndarray | None:
    """The cells, if any, that lie this many times a column's middle 80% from its centre."""
    centre, width = survey(X)
    with np.errstate(over="ignore"):
        fence = np.where(width > 0, widths * width, np.inf)
        low, high = extent(np.ascontiguousarray(X, np.float64), None, np.zeros(len(fence)))
        return (
            abs(X - centre) > fence
            if (np.maximum(high - centre, centre - low) > fence).any()
            else None
        )


def robust_spread(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Standard deviations, leaving out values so wild that they would flatten their feature."""
    spread = mean_and_spread(X, weights)[1]
    if (wild := gross_outliers(X, WILD)) is not None:
        for f in np.flatnonzero(wild.any(axis=0)):
            spread[f] = mean_and_spread(X[~wild[:, f], f, None], weights[~wild[:, f]])[1][0]
    return spread


def coordinate_spreads(
    Z: np.ndarray, weights: np.ndarray, n_coded: int, robust: bool = False
) -> np.ndarray:
    """Standard deviations. A code's is what would give two rows the same mean squared distance."""
    measured, codes = np.split(Z, [Z.shape[1] - n_coded], axis=1)
    spreads = np.zeros(0)
    if measured.size:
        spreads = (
            robust_spread(measured, weights) if robust else mean_and_spread(measured, weights)[1]
        )
    shares = [np.bincount(np.unique(c, return_inverse=True)[1], weights) for c in codes.T]
    differing = [(s * (s.sum() - s)).sum() for s in (some / some.sum() for some in shares)]
    return np.r_[spreads, np.sqrt(np.divide(differing, 2))] if n_coded else spreads


def column_spreads(
    Z: np.ndarray, weights: np.ndarray, n_coded: int, owners: np.ndarray
) -> np.ndarray:
    """By column, the root of the summed robust variances of the coordinates that it owns."""
    spreads = np.zeros(owners.max() + 1)
    np.hypot.at(spreads, owners, coordinate_spreads(Z, weights, n_coded, robust=True))
    return spreads
