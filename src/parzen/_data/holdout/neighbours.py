"""Each row's nearest others, in standardised columns."""

from typing import NamedTuple

import numpy as np

from parzen._core.geometry import Geometry
from parzen._core.knots import Knots, Profile
from parzen._core.packing import neighbourly_order
from parzen._core.sums import Patterns
from parzen._data.summaries import coordinate_spreads

CHUNK = 4096  # neighbouring rows searched at a time, which keeps the cost linear
N_PROBES = 96  # rows that are looked at first. What none of them shows is too rare to matter


class Space(NamedTuple):
    """Rows with their measured columns first, and then their codes."""

    Z: np.ndarray
    scale: np.ndarray  # 0 for a constant column
    columns: np.ndarray  # the table's, in this order
    n_coded: int
    n_threads: int | None

    @classmethod
    def of(cls, X: np.ndarray, coded: list[int], n_threads: int | None) -> Space:
        """X has no gaps."""
        columns = np.r_[np.setdiff1d(range(X.shape[1]), coded), coded].astype(np.intp)
        Z = X[:, columns] if coded else X
        some = Z[:: len(Z) // CHUNK + 1]
        spread = coordinate_spreads(some, np.ones(len(some)), len(coded), robust=True)
        return cls(Z, 1 / np.where(spread > 1e-290, spread, np.inf), columns, len(coded), n_threads)

    @property
    def probes(self) -> np.ndarray:
        return np.arange(0, len(self.Z), len(self.Z) // N_PROBES + 1)

    def chunks(self, rows: np.ndarray) -> list[np.ndarray]:
        """Those rows in compact sets of about equal size."""
        n_chunks = -(-len(rows) // CHUNK)
        if n_chunks < 2:
            return [rows]
        with np.errstate(over="ignore", invalid="ignore"):
            order = neighbourly_order(
                (self.Z[rows] - self.Z[rows[0]]) * self.scale, -(-len(rows) // n_chunks)
            )
        return [np.sort(chunk) for chunk in np.array_split(rows[order], n_chunks)]

    def steps(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """From each row to another, in standard deviations."""
        with np.errstate(over="ignore", invalid="ignore"):
            steps, d = self.Z[others] - self.Z[rows], len(self.scale) - self.n_coded
            steps[..., d:] = steps[..., d:] != 0
            return (steps * self.scale).clip(-1e100, 1e100)

    def neighbours(
        self, rows: np.ndarray, among: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each of some rows, up to k others and their distances, nearest first."""
        k, Z = min(k, len(among) - 1), self.Z
        geometry = Geometry(
            Z[among] if len(among) < len(Z) else Z,
            self.scale,
            n_coded=self.n_coded,
            tags=among,
            least_ordered=len(Z),
        )
        others = np.empty((len(rows), k), np.intp)
        knots = Knots([Profile.GAUSSIAN], [1 / np.count_nonzero(self.scale)])
        for block in Patterns(geometry).blocks(
            Z[rows], knots, tags=rows, largest=k, n_threads=self.n_threads
        ):
            others[block.rows] = among[np.asarray(block.sources)[0].T]
        parts = np.array_split(np.arange(len(rows)), others.size * Z.shape[1] // 2**18 + 1)
        distances = np.vstack(
            [np.linalg.norm(self.steps(rows[part, None], others[part]), axis=2) for part in parts]
        )
        distances = np.nan_to_num(distances, nan=1e150).clip(1e-150, 1e150)
        order = np.argsort(distances, axis=1, kind="stable")
        return np.take_along_axis(others, order, 1), np.take_along_axis(distances, order, 1)
