"""The Gauss transform of `transform.py` for a line that is crowded with points.

Each step between nodes is cut into cells. About a cell's centre c, with u = z − c and t = x − c,

    exp(−(z − x)²) = Σ_k H_k(u) exp(−u²) t^k / k!

in Hermite's polynomials. So patterns need only add their powers of t to their cell, and a query
needs only its cell's polynomial; the nodes are met once for each cell. The first term that is left
out is a relative (2 u t)^TERMS / TERMS!, which is 2e-10 at a window's end, and 1e-12 halfway there.
"""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.hermite import hermvander

from parzen._core import cells
from parzen._core.runtime import matmul

CELLS = 16  # between two nodes
TERMS = 8  # as in cells.pyx
WINDOW = 34  # nodes, half of them on each side of a step
CROWDED = 40  # points for each node, from which this is sooner done than spreading each point


@cache
def _table(step: float) -> np.ndarray:
    """By (cell and power, node), for offsets that are measured in cells."""
    u = (np.arange(WINDOW) - (WINDOW // 2 - 1) - (np.arange(CELLS)[:, None] + 0.5) / CELLS) * step
    factors = [(step / CELLS) ** k / math.factorial(k) for k in range(TERMS)]
    terms = hermvander(u, TERMS - 1) * np.exp(-u * u)[..., None] * factors
    return terms.transpose(0, 2, 1).reshape(-1, WINDOW)


def expanded(
    x: np.ndarray,
    weights: np.ndarray | None,
    queries: np.ndarray,
    origin: float,
    scale: float,
    step: float,
    n_steps: int,
    n_threads: int,
) -> np.ndarray:
    """As `lattice.transform`, for nodes that are `step` / `scale` apart."""
    table, density = _table(step), scale / step * CELLS
    powers = cells.powers(x, weights, origin, density, n_steps * CELLS, n_threads)
    spread = matmul(powers.reshape(n_steps, -1), table)
    nodes = np.bincount(np.add.outer(np.arange(n_steps), np.arange(WINDOW)).ravel(), spread.ravel())
    polynomials = matmul(np.ascontiguousarray(sliding_window_view(nodes, WINDOW)), table.T)
    return cells.values(queries, polynomials.reshape(-1, TERMS), origin, density, n_threads)
