"""Keeps a projection of a wide table from separating its training rows by chance.

With many features for each row, some direction parts any labels at all, and a classifier fitted to
the projected rows would believe it. So the search may be held to the leading principal components:
as many as leave that classifier right about unseen rows.
"""

import numpy as np

from parzen._core.accuracy import FLOAT32
from parzen._core.geometry import Geometry
from parzen._data.holdout import Fold
from parzen._data.rows import Rows
from parzen._model.criteria import log_loss
from parzen._model.decision import log_posterior
from parzen._model.ladder import log_sums
from parzen._projection.starts import moment_directions
from parzen.kernels import NAMED

ROWS_PER_DIRECTION = 30  # with this many, chance separates nothing that matters
SIGMAS = 0.5 ** np.arange(-1, 6, 0.5)
DOUBT = 2.0  # standard errors by which fewer directions must win
FLOOR = 1e-3  # on a probability, so that no one row decides


def directions_worth_keeping(rows: Rows, n_components: int, n_threads: int | None) -> int:
    """How many of the last columns of X, which are the whitened components by rising variance."""
    p, least = rows.X.shape[1], max(n_components, len(rows.y) // ROWS_PER_DIRECTION)
    counts = np.unique(np.maximum(p >> np.arange(p.bit_length()), min(least, p)))
    pairs = list(Fold(rows, rows, len(rows.y)).thirds()) if len(counts) > 1 else []
    if not pairs:
        return p
    shares = np.concatenate([testing.queries.weights for _, testing in pairs])
    losses = np.array(
        [
            np.concatenate([_losses(fold, k, n_components, n_threads) for _, fold in pairs])
            for k in counts
        ]
    )
    best = (losses @ shares).argmin()
    excess, shares = losses[-1] - losses[best], shares / shares.sum()
    error = np.sqrt(np.square(excess - excess @ shares) @ shares**2)
    return int(counts[best] if excess @ shares > DOUBT * error else p)


def _losses(fold: Fold, k: int, n_components: int, n_threads: int | None) -> np.ndarray:
    """Of the held-out rows, under LDA's projection and the sigma that its own rows would choose."""
    rows, queries = fold.patterns, fold.queries
    shares = rows.weights / rows.weights.sum()
    W = moment_directions(rows.X[:, -k:].T, rows.y, shares)[0][:n_components]
    geometry = Geometry(rows.X[:, -k:] @ W.T, np.ones(len(W)), rows.y, tags=rows.groups)

    def losses(some: Rows, sigmas: np.ndarray) -> np.ndarray:
        ladder = geometry, rows.weights, some.X[:, -k:] @ W.T, NAMED["gaussian"], sigmas
        logs = log_posterior(
            np.maximum(
                log_sums(*ladder, tags=some.groups, dtype=FLOAT32, n_threads=n_threads), -1e30
            )
        )
        return log_loss(np.logaddexp(logs, np.log(FLOOR)), some.y)

    return losses(queries, SIGMAS[[(losses(rows, SIGMAS) @ rows.weights).argmin()]])[0]
