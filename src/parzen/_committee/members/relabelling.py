"""How far the trend moves when a row is relabelled, if that is too far for one Newton step.

Where classes nearly separate, the loss is flat until some row changes sides. For one class against
the rest, with logits η, terms φ and rivalry κ, a change d in row i moves the coefficients by b:

    Σ_j w_j (σ(η_j + κ φ_j b) − σ(η_j)) φ_j + b / variances = w_i d φ_i.
"""

import numpy as np
from scipy.special import log_softmax, logsumexp

from parzen._committee.ridge import Ridge
from parzen._core.dense import single
from parzen._core.runtime import checkpoint

STEPS = 12  # of conjugate gradients, at most
SEARCH_STEPS = 5  # along each direction
LEAP = 4.0  # logits: the most that any row moves in the first of those, and twice that in the next
SETTLED = 0.25  # logits: once no row moves so far, the search along a direction ends
TOLERANCE = 1e-3  # of the first step's gain, at which a row is settled


class Relabelling:
    """For one class. `ridge` has its curvature, and `terms` are its own in float32."""

    def __init__(self, ridge: Ridge, terms: np.ndarray, logits: np.ndarray, rivalry: float) -> None:
        self.ridge, self.terms, self.weights = ridge, terms, single(ridge.weights)
        self.logits, self.rivalry = single(logits), float(rivalry)
        self.fits, self.known = _logistic(self.logits), dict[tuple[int, float], np.ndarray]()

    def moves(self, rows: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """b, by (change, active term). Each is kept for later queries."""
        keys = list(zip(rows.tolist(), changes.tolist(), strict=True))
        if new := [key for key in dict.fromkeys(keys) if key not in self.known]:
            rows, changes = map(np.array, zip(*new, strict=True))
            forces = self.ridge.terms[rows] * (self.ridge.weights[rows] * changes)[:, None]
            self.known.update(zip(new, self._solved(forces), strict=True))
        return np.array([self.known[key] for key in keys])

    def _solved(self, forces: np.ndarray) -> np.ndarray:
        """By Polak and Ribière's conjugate gradients, for each force by itself."""
        precisions, left = self.ridge.roots**-2, np.arange(len(forces))
        result, direction = np.zeros((2, *forces.shape))
        logits = np.tile(self.logits, (len(forces), 1))
        downhill, earlier, before, first = forces, 0.0, np.full(len(forces), np.inf), 0.0
        for _ in range(STEPS):
            checkpoint()
            step = self.ridge.divided(downhill.T).T
            first = np.maximum(first, gain := np.vecdot(step, downhill))
            bend = (np.vecdot(step, downhill - earlier) / before).clip(0)
            if not len(left := left[is_left := gain > TOLERANCE * first]):
                break
            direction, logits = (step + bend[:, None] * direction)[is_left], logits[is_left]
            earlier, before, first = downhill[is_left], gain[is_left], first[is_left]

            rises, pulls = (
                single(direction) @ self.terms.T,
                forces[left] - precisions * result[left],
            )
            stiffness = np.square(direction) @ precisions
            lengths = self._lengths(logits, rises, np.vecdot(pulls, direction), stiffness)[:, None]
            result[left] += lengths * direction
            logits += single(self.rivalry * lengths) * rises
            errors = self.weights * (_logistic(logits) - self.fits)
            downhill = pulls - precisions * lengths * direction - errors @ self.terms
        return result

    def _lengths(
        self, logits: np.ndarray, rises: np.ndarray, pulls: np.ndarray, stiffness: np.ndarray
    ) -> np.ndarray:
        """Newton's method along each direction, kept between lengths that were short and long."""
        weighted, steps = self.weights * rises, self.rivalry * rises
        short, lengths, long = np.outer([0, 0, 1e300], np.ones(len(pulls)))
        unit, squares = 1 / (abs(steps).max(axis=1) + np.float64(1e-30)), weighted * steps
        for i in range(SEARCH_STEPS):
            fits = _logistic(logits + single(lengths)[:, None] * steps)
            slopes = pulls - stiffness * lengths - np.vecdot(weighted, fits - self.fits)
            short, long = np.where(slopes > 0, lengths, short), np.where(slopes < 0, lengths, long)
            moves = slopes / (stiffness + np.vecdot(squares, fits * (1 - fits)))
            tried = lengths + np.minimum(moves, unit * LEAP * 2**i)
            lengths = np.where((short <= tried) & (tried <= long), tried, (short + long) / 2)
            if (abs(moves) < unit * SETTLED).all():
                break
        return lengths


def against_the_rest(scores: np.ndarray) -> np.ndarray:
    """By (row, class), each one's logit against all the others, however sure it is."""
    logs, top = log_softmax(scores, axis=1), (np.arange(len(scores)), scores.argmax(axis=1))
    others = logs.copy()
    others[top] = -np.inf
    rests = np.log1p(-np.exp(others))
    rests[top] = logsumexp(others, axis=1).clip(-1e6)
    return logs - rests


def _logistic(logits: np.ndarray) -> np.ndarray:
    """In float32, this is several times as fast as SciPy's."""
    return 1 / (1 + np.exp(-logits.clip(-30, 30)))
