"""A warp of any shape, whose log slope runs straight from one knot to the next.

Across a gap h wide, in which the log slope rises by d from l, the warp has at a share t of the way

    y = y[k] + h exp(l) (exp(d t) − 1) / d

Beyond the last knots it goes on as a logarithm, so that tails are heavy.
"""

import numpy as np
from scipy.special import exprel

LOG_LIMIT = 700  # the exponential of more is near the end of float64


class Spline:
    def __init__(self, x: np.ndarray, log_slopes: np.ndarray) -> None:
        self.x, self.log_slopes = x, log_slopes
        self.gaps, self.rises = np.diff(x), np.diff(log_slopes)
        self.steps = np.exp((np.log(self.gaps) + log_slopes[:-1]).clip(-LOG_LIMIT))
        self.y = np.concatenate(([0], (self.steps * exprel(self.rises)).cumsum()))
        self.lengths = np.exp(-log_slopes[[0, -1]])  # one over the slope at each end

    def _places(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each value's gap, its share of the way across, and the signed logarithm beyond."""
        within = np.clip(x, self.x[0], self.x[-1])
        k = self.x[1:-1].searchsorted(within, "right")
        with np.errstate(over="ignore"):
            beyond = np.log1p(abs(x - within) / self.lengths[np.greater(x, within).astype(np.intp)])
        return k, (within - self.x[k]) / self.gaps[k], np.copysign(beyond, x - within)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        k, t, beyond = self._places(x)
        return self.y[k] + self.steps[k] * t * exprel(self.rises[k] * t) + beyond

    def log_slope(self, x: np.ndarray) -> np.ndarray:
        k, t, beyond = self._places(x)
        return self.log_slopes[k] + self.rises[k] * t - abs(beyond)

    def inverse(self, y: np.ndarray) -> np.ndarray:
        within = np.clip(y, 0, self.y[-1])
        k = self.y[1:-1].searchsorted(within, "right")
        t = (within - self.y[k]) / self.steps[k]
        bent = np.maximum(self.rises[k] * t, -1 + 1e-16)
        t = t * np.divide(np.log1p(bent), bent, out=np.ones(np.shape(y)), where=bent != 0)
        with np.errstate(over="ignore"):
            beyond = np.expm1(np.minimum(abs(y - within), LOG_LIMIT))
            beyond = beyond * self.lengths[np.greater(y, within).astype(np.intp)]
        return self.x[k] + self.gaps[k] * np.minimum(t, 1) + np.copysign(beyond, y - within)
