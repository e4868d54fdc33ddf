"""The feature map: from a table's cells to coordinates in which a kernel is round."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parzen._core.runtime import matmul, serial_blas
from parzen._data.encoding import UNKNOWN, Encoding
from parzen._data.summaries import coordinate_spreads, distinct_rows, members_by
from parzen._data.warps import Warp

HELD_DIRECTIONS = 2**21  # components of ignored directions at a time, which bounds the memory


class Marginal(NamedTuple):
    """Queries that lack equally many coordinates, ready for the engine.

    A Gaussian's marginal is the Gaussian of the sub-covariance. In round coordinates, that ignores
    the directions in which the unknown features would move a query. Where those are axes, NaN
    stands for them.
    """

    rows: np.ndarray | slice
    Z: np.ndarray
    ignored: np.ndarray | None = None  # orthonormal, by (query, direction, coordinate)
    is_unknown: np.ndarray | None = None  # by (query, coordinate); None if all are known
    log_volumes: np.ndarray | float = 0.0  # of each query's marginal kernel, less the whole one's


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """z = ((encoding(warp(x)) − origin) / sigma) @ matrix, in which every step is optional.

    The encoding's codes come last, and pass through as they are. With no origin, calling the map
    stops after the encoding and leaves the division to the engine, as `scale`. The engine can then
    subtract coordinates as they were given, and lose no digit.

    Attributes
    ----------
    sigma : ndarray
        One for each encoded coordinate that is kept, codes too.
    origin : ndarray, optional
        One for each of those but the codes.
    kept : ndarray, optional
        A mask of the encoded coordinates that are kept.
    """

    sigma: np.ndarray
    warp: Warp | None = None
    encoding: Encoding | None = None
    origin: np.ndarray | None = None
    matrix: np.ndarray | None = None
    kept: np.ndarray | None = None

    @cached_property
    def owners(self) -> np.ndarray:
        """The column that each coordinate comes from."""
        if self.encoding is None:
            return np.arange(len(self.sigma)) if self.kept is None else np.flatnonzero(self.kept)
        return self.encoding.owners if self.kept is None else self.encoding.owners[self.kept]

    @cached_property
    def n_coded(self) -> int:
        n = 0 if self.encoding is None else len(self.encoding.coded)
        return n if self.kept is None else int(self.kept[len(self.kept) - n :].sum())

    @property
    def n_measured(self) -> int:
        return len(self.sigma) - self.n_coded

    @property
    def n_numeric(self) -> int:
        """How many leading coordinates are a numeric column's own, if all are kept."""
        return len(self.sigma) if self.encoding is None else len(self.encoding.numeric)

    def warped(self, X: np.ndarray) -> np.ndarray:
        return X if self.warp is None else self.warp(X)

    def encoded(self, X: np.ndarray) -> np.ndarray:
        E = self.warped(X) if self.encoding is None else self.encoding(X, self.warped(X))
        return E if self.kept is None else E[:, self.kept]

    def whitened(self, E: np.ndarray) -> np.ndarray:
        if self.origin is None:
            return E
        d = self.n_measured
        with np.errstate(over="ignore", invalid="ignore"):
            Z = (E[:, :d] - self.origin) / self.sigma[:d]
            Z = Z if self.matrix is None else matmul(Z, self.matrix)
        return beside(Z, E[:, d:])

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Coordinates, which are round once they are multiplied by `scale`."""
        return self.whitened(self.encoded(X))

    @cached_property
    def scale(self) -> np.ndarray:
        scale = 1 / self.sigma
        if self.origin is not None:
            scale[: self.n_measured] = 1
        return scale

    @cached_property
    def rounding(self) -> np.ndarray:
        """What makes the measured coordinates round, and leaves codes as they are."""
        return np.r_[self.scale[: self.n_measured], np.ones(self.n_coded)]

    def column_variances(self, X: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """By column, half the mean squared distance that it puts between rows, in kernel widths."""
        lengths = coordinate_spreads(self.encoded(X), weights, self.n_coded) / self.sigma
        if self.matrix is not None:
            lengths[: self.n_measured] *= np.linalg.norm(self.matrix, axis=1)
        return np.bincount(self.owners, np.square(lengths.clip(max=1e150)), X.shape[1])

    def numeric_columns(self, Z: np.ndarray) -> np.ndarray:
        """The numeric columns of the rows at these coordinates, if all are kept."""
        Z, n = Z[:, : self.n_measured], self.n_numeric
        if self.origin is not None:
            Z = Z if self.matrix is None else Z @ np.linalg.inv(self.matrix)
            Z = Z * self.sigma[: self.n_measured] + self.origin
        if self.warp is None:
            return Z[:, :n]
        return Warp(*(part[self.owners[:n]] for part in self.warp)).inverse(Z[:, :n])

    @cached_property
    def log_volume(self) -> float:
        """Of the kernel in the measured coordinates. The matrix must be triangular."""
        stretched = 0.0 if self.matrix is None else np.log(self.matrix.diagonal()).sum()
        return float(np.log(self.sigma[: self.n_measured]).sum() - stretched)

    def log_jacobian(self, X: np.ndarray) -> np.ndarray | float:
        """What the warp of its known numbers adds to each row's log density."""
        if self.warp is None:
            return 0.0
        is_numeric = True if self.encoding is None else self.encoding.n_levels < 0
        return self.warp.log_slopes(X).sum(axis=1, where=np.isfinite(X) & is_numeric)

    @cached_property
    def informative(self) -> np.ndarray:
        """A mask of the columns that had some value in training."""
        return (
            np.ones(len(self.sigma), bool) if self.encoding is None else self.encoding.n_levels != 0
        )

    def unknown_cells(self, X: np.ndarray) -> np.ndarray:
        """A mask of the cells that distances leave out."""
        return np.isnan(X) if self.encoding is None else self.encoding.unknown_cells(X)

    def unknown_share(self, is_unknown: np.ndarray) -> np.ndarray:
        """By row, the share of the informative columns that a mask of cells covers."""
        return is_unknown[:, self.informative].sum(axis=1) / max(self.informative.sum(), 1)

    def without(self, X: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """X with the cells of a mask unknown, which unlike a gap says nothing."""
        return np.where(cells, np.nan if self.encoding is None else UNKNOWN, X)

    def marginals(self, X: np.ndarray) -> Iterator[Marginal]:
        """Every row of X, in sets that lack as many coordinates of each kind."""
        E = self.encoded(X)
        if not (is_unknown := np.isnan(E)).any():
            yield Marginal(slice(None), self.whitened(E))
            return
        parts = np.split(is_unknown, [self.n_numeric, self.n_measured], axis=1)
        kinds = distinct_rows(*(part.sum(axis=1) for part in parts))[1]
        for rows in members_by(kinds):
            size = is_unknown[rows[0], : self.n_measured].sum() * self.n_measured
            step = len(rows) if self.matrix is None else HELD_DIRECTIONS // (size + 1) + 1
            for start in range(0, len(rows), step):
                some = rows[start : start + step]
                yield self._marginal(some, E[some], is_unknown[some])

    def _marginal(self, rows: np.ndarray, E: np.ndarray, is_unknown: np.ndarray) -> Marginal:
        d = self.n_measured
        lacking = np.nonzero(is_unknown[:, :d])[1].reshape(len(E), -1)
        log_volumes = -np.log(self.sigma)[lacking].sum(axis=1)
        if self.matrix is None or self.origin is None or not lacking.size:
            return Marginal(rows, self.whitened(E), None, is_unknown, log_volumes)
        E[:, :d] = np.where(is_unknown[:, :d], self.origin, E[:, :d])
        first, copies = distinct_rows(lacking)
        with serial_blas():
            directions, lengths = np.linalg.qr(self.matrix[lacking[first]].mT)
        log_volumes += np.log(abs(np.linalg.diagonal(lengths))).sum(axis=1)[copies]
        return Marginal(rows, self.whitened(E), directions.mT[copies], is_unknown, log_volumes)


def beside(measured: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Measured coordinates and then codes, with no copy if there are no codes."""
    return np.hstack((measured, codes), dtype=measured.dtype) if codes.shape[1] else measured
