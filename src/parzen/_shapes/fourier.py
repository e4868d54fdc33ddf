"""The exact Fourier coefficients of closed polygons."""

from collections.abc import Iterator

import numpy as np

BATCH = 20_000  # vertices, which stay in cache through every harmonic


def coefficients(polygons: Iterator[np.ndarray], top: int) -> np.ndarray:
    """By (harmonic, polygon), for harmonics from −top to top. Row −k is harmonic −k."""
    return np.hstack([_coefficients(batch, top) for batch in _batches(polygons)])


def _batches(polygons: Iterator[np.ndarray]) -> Iterator[list[np.ndarray]]:
    batch, size = [], 0
    for polygon in polygons:
        batch.append(polygon)
        if (size := size + len(polygon)) > BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _coefficients(polygons: list[np.ndarray], top: int) -> np.ndarray:
    """By (harmonic, polygon), up to a positive factor for each polygon. Each ends where it began.

    With unit edge directions u_j, and t_j the share of the perimeter before vertex j,
    a_k ∝ k⁻² Σ_j (u_(j−1) − u_j) exp(−2πi k t_j).
    """
    sizes = np.array([len(polygon) for polygon in polygons])
    firsts, z = sizes.cumsum() - sizes, np.concatenate(polygons)
    edges = np.diff(z, append=0)
    edges[firsts + sizes - 1] = 0
    edges /= np.add.reduceat(abs(edges), firsts).repeat(sizes)
    lengths = abs(edges)
    directions = edges / np.where(lengths > 0, lengths, 1)
    turns = np.roll(directions, 1) - directions
    wave = np.exp(-2j * np.pi * (lengths.cumsum() - lengths))  # each polygon adds a whole turn
    a = np.zeros((2 * top + 1, len(polygons)), complex)
    forward, backward = turns, turns.conj()
    for k in range(1, top + 1):
        forward, backward = forward * wave, backward * wave
        a[k] = np.add.reduceat(forward, firsts) / k**2
        a[-k] = np.add.reduceat(backward, firsts).conj() / k**2
    # Tracing a polygon the other way round swaps k and -k.
    corners = edges.cumsum()
    clockwise = np.add.reduceat((corners.conj() * edges).imag, firsts) < 0
    a[1:, clockwise] = a[:0:-1, clockwise]
    return a
