"""How a kernel's answer to one query depends on the target of each row."""

from collections.abc import Callable

import numpy as np

from parzen._core.sums import Block
from parzen._data.features import Marginal
from parzen._data.rows import Rows
from parzen._data.summaries import sums_by
from parzen._model import decision
from parzen._model.layer import mapped
from parzen._model.local_linear import EXACT, LocalLinear
from parzen._model.placement import Placement
from parzen._model.reasons import steps_between
from parzen._model.regression import ignored_directions

UNREACHED = 1e-12  # of the nearest row's kernel, which a compact kernel's other rows get at least
FARTHEST = 1e100  # sigmas, so that no square overflows


class KernelInfluence:
    """Of some rows, under a placement. Each query is a table of one row."""

    def __init__(self, placement: Placement, rows: Rows, ridge: float | None) -> None:
        self.placement, self.rows, self.ridge = placement, rows, ridge
        self.Z = mapped(features := placement.features, rows.X).astype(np.float64, copy=False)
        self.unit = placement.kernel.unit(features.n_numeric + features.n_coded)
        if ridge is not None:
            scale = features.scale[: features.n_measured] * placement.kernel.sharpness
            self.plane = LocalLinear(self.Z, scale, rows.weights, ridge > EXACT)
            self.coordinates = self.plane.coordinates(self.Z)

    def _steps(self, x: np.ndarray, Z: np.ndarray) -> tuple[Marginal, np.ndarray]:
        (part,) = self.placement.features.marginals(x)
        steps = steps_between(self.placement.features, part, Z)[0]
        return part, steps.clip(-FARTHEST, FARTHEST) * self.unit

    def weights(self, x: np.ndarray) -> np.ndarray:
        """Each row's, in a regression's local mean or plane."""
        part, steps = self._steps(x, self.Z)
        squares = np.einsum("if,if->i", steps, steps)
        logs = self._logs(squares, squares.min())
        shares = self.rows.weights * np.exp(logs - logs.max())
        shares /= shares.sum()
        if self.ridge is None:
            return shares
        ignored = ignored_directions(part, len(self.plane.axes))
        return self.plane.weights(shares, self.coordinates, part.Z, self.ridge, ignored)

    def relabelled(self, x: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """A function of some rows, and by (row, class) the share of each that comes or goes. By
        (class, row), it gives the log joint after that row's change.

        A row that joins a class takes its width and its pull, and moves its mean.
        """
        placement, terms, (_, y, weights, *_) = self.placement, self.placement.terms, self.rows
        d, k = placement.features.n_measured, len(placement.totals)
        steps, stretch = self._steps(x, self.Z)[1], np.exp(-2 * terms.log_widths)
        steps, codes = steps[:, :d], np.square(steps[:, d:]).sum(axis=1)
        means = np.zeros((k, d))
        if placement.means is not None:
            means = self._steps(x, np.pad(placement.means, ((0, 0), (0, self.Z.shape[1] - d))))[1]
            means = means[:, :d]
        own, pulled = (1 - terms.pull) * steps, terms.pull * means
        lengths = np.einsum("if,if->i", own, own)[:, None] + np.square(pulled).sum(axis=1)
        squares = (lengths + 2 * own @ pulled.T).clip(0) * stretch + codes[:, None]

        mine = np.arange(len(y)), y
        logs = self._logs(squares, squares[mine].min()) + np.log(weights)[:, None]
        sums = np.full(k, -FARTHEST)
        np.logaddexp.at(sums, y, logs[mine])
        block = Block(slice(None), sums[None, :, None], np.zeros((k, 1)), np.zeros(0), None)
        log_joint, totals = placement.log_joint(block, x).T, np.bincount(y, weights, k)

        # A pull is learned for Gaussians, whose log sum has this slope in its class's mean.
        centres = sums_by(y, own, np.exp(logs[mine] - sums[y]), k) + pulled
        slopes = -2 * np.log(2) * terms.pull * stretch[:, None] * centres
        origins = np.einsum("kf,kf->k", slopes, means)

        def moved(rows: np.ndarray, changes: np.ndarray) -> np.ndarray:
            shares = logs[rows] - sums + decision.log(abs(changes))
            lost = np.log(np.maximum(-np.expm1(shares.clip(max=0)), UNREACHED))
            moves = np.where(changes < 0, lost, np.logaddexp(0, shares))
            if terms.pull:
                shifts = changes * weights[rows, None]
                shifts /= np.maximum(totals + shifts, UNREACHED * totals)
                moves += shifts * (steps[rows] @ slopes.T - origins)
            return (log_joint + moves).T

        return moved

    def _logs(self, squares: np.ndarray, least: float) -> np.ndarray:
        """A query that a compact kernel does not reach goes by its nearest rows."""
        logs = self.placement.kernel.log_profile(squares)
        if self.placement.kernel.profile.is_compact and least >= 1:
            return np.where(squares <= least * (1 + 1e-9), 0, np.log(UNREACHED))
        return logs
