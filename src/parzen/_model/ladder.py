"""Log sums at many sigmas in one pass, for choosing among them."""

import numpy as np

from parzen._core.accuracy import FLOAT64
from parzen._core.geometry import Geometry
from parzen._core.sums import Patterns
from parzen.kernels import Kernel


def log_sums(
    geometry: Geometry,
    weights: np.ndarray | None,
    queries: np.ndarray,
    kernel: Kernel,
    sigmas: np.ndarray,
    *,
    tags: np.ndarray | None = None,
    dtype: np.dtype = FLOAT64,
    n_threads: int | None = None,
) -> np.ndarray:
    """By (sigma, class, query), for kernels of height 1."""
    knots, places = kernel.knots(kernel.unit(queries.shape[1]) / sigmas)
    logs = np.empty((len(sigmas), len(geometry.sizes), len(queries)))
    patterns = Patterns(geometry, weights)
    for block in patterns.blocks(queries, knots, tags=tags, dtype=dtype, n_threads=n_threads):
        logs[..., block.rows] = block.sums[places]
    return logs
