"""A model's training rows, kept so that adding a few does not copy them all."""

from typing import NamedTuple

import numpy as np


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray  # class codes, or targets by column
    weights: np.ndarray
    groups: np.ndarray  # -1 for a row in no group
    ids: np.ndarray  # arrival numbers, ascending

    def take(self, which: np.ndarray) -> "Rows":
        return Rows(*(column[which] for column in self))


def _join(chunks: tuple[Rows, ...]) -> Rows:
    return Rows(*map(np.concatenate, zip(*chunks, strict=True)))


class Store:
    """An unchanging sequence of rows. Each chunk is over twice the next, so there are few."""

    def __init__(self, *chunks: Rows) -> None:
        self._chunks = chunks

    def __len__(self) -> int:
        return sum(len(chunk.ids) for chunk in self._chunks)

    def plus(self, rows: Rows) -> "Store":
        chunks = self._chunks
        while chunks and len(chunks[-1].ids) <= 2 * len(rows.ids):
            chunks, rows = chunks[:-1], _join((chunks[-1], rows))
        return Store(*chunks, rows)

    @property
    def rows(self) -> Rows:
        if len(self._chunks) > 1:
            self._chunks = (_join(self._chunks),)
        return self._chunks[0]
