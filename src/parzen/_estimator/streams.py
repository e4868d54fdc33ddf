"""Decides when a model has changed enough, since its last search, to search again."""

from typing import Any, NamedTuple

import numpy as np

from parzen._data.rows import Rows

TURNOVER = 0.5  # of a kind of row. All the searches of a growing stream then cost three fits
LEAST_CHANGE = 0.02  # of all the rows, so that many small classes do not each call for a search
N_ROWS = 256  # that show each feature's usual value


class Ledger(NamedTuple):
    """Counts of each kind of row: those there at the last search, and those come or gone since.

    A kind is all rows; the rows of one class; or those in which one column is off its usual value,
    which for most columns is nearly every row.
    """

    searched: np.ndarray
    changed: np.ndarray

    @classmethod
    def of(cls, rows: Rows, usual: np.ndarray, n_classes: int) -> Ledger:
        counts = _counts(rows, usual, n_classes)
        return cls(counts, np.zeros_like(counts))

    def plus(self, rows: Rows, usual: np.ndarray) -> Ledger:
        n_classes = len(self.changed) - 1 - len(usual)
        return self._replace(changed=self.changed + _counts(rows, usual, n_classes))

    def relabelled(self, before: Any, after: Any) -> Ledger:
        """For other sorted labels, which have gained or lost some."""
        if len(before) == len(after):
            return self
        counts = np.array(self)
        by_class = np.zeros((2, len(after)), counts.dtype)
        by_class[:, np.isin(after, before)] = counts[:, -len(before) :][:, np.isin(before, after)]
        return Ledger(*np.hstack((counts[:, : -len(before)], by_class)))

    @property
    def is_due(self) -> bool:
        """When a kind first appears, or when enough of one has come or gone."""
        is_new = (self.searched == 0) & (self.changed > 0)
        is_turned = (self.changed > 0) & (self.changed >= TURNOVER * self.searched)
        return bool(
            is_new.any() or (is_turned.any() and self.changed[0] >= LEAST_CHANGE * self.searched[0])
        )


def usual_values(X: np.ndarray) -> np.ndarray:
    """Each column's middle value in a few rows: its commonest, if one is common. NaN is last."""
    some = X[:: len(X) // N_ROWS + 1]
    return np.sort(some, axis=0)[len(some) // 2]


def _counts(rows: Rows, usual: np.ndarray, n_classes: int) -> np.ndarray:
    is_off = (usual != rows.X) & ~(np.isnan(usual) & np.isnan(rows.X))
    by_class = np.bincount(rows.y, minlength=n_classes) if n_classes else np.zeros(0, int)
    return np.r_[len(rows.y), is_off.sum(axis=0), by_class].astype(np.int64)
