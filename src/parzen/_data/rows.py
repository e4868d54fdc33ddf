"""The one container for rows, and a store of them that grows without copying them all."""

from typing import NamedTuple

import numpy as np


class Rows(NamedTuple):
    """Columns of one length. A model's rows have them all; a fold's need the first four."""

    X: np.ndarray
    y: np.ndarray  # class codes as a vector, or targets as a table
    weights: np.ndarray
    groups: np.ndarray | None = None  # rows that are held out together share one; -1 is none
    ids: np.ndarray | None = None  # arrival numbers, ascending
    keys: np.ndarray | None = None  # what the user knows each row by: the frame's index

    @property
    def has_classes(self) -> bool:
        return self.y.ndim == 1

    @property
    def classes(self) -> np.ndarray:
        """Each row's class code. The rows of a regression are all of one class."""
        return self.y if self.has_classes else np.zeros(len(self.y), np.intp)

    def take(self, which: np.ndarray | slice) -> Rows:
        return Rows._make(None if column is None else column[which] for column in self)


def joined(*parts: Rows) -> Rows:
    columns = zip(*parts, strict=True)
    return Rows._make(None if some[0] is None else np.concatenate(some) for some in columns)


class Store:
    """An unchanging sequence of rows. Each chunk is over twice the next, so there are few."""

    def __init__(self, *chunks: Rows) -> None:
        self._chunks = chunks

    def __len__(self) -> int:
        return sum(len(chunk.y) for chunk in self._chunks)

    def plus(self, rows: Rows) -> Store:
        chunks = self._chunks
        while chunks and len(chunks[-1].y) <= 2 * len(rows.y):
            chunks, rows = chunks[:-1], joined(chunks[-1], rows)
        return Store(*chunks, rows)

    @property
    def rows(self) -> Rows:
        if len(chunks := self._chunks) > 1:
            self._chunks = chunks = (joined(*chunks),)
        return chunks[0]
