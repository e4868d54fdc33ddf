"""The Matérn kernel between two small sets of rows, as a matrix in float32."""

import math

import numpy as np

from parzen._core import runtime
from parzen._core.knots import Knots, Profile

MATERN = Knots([Profile.MATERN], [1 / math.log(2)])  # the same kernel, for the engine's sums


def _padded(table: np.ndarray) -> np.ndarray:
    """In float32, with zeros that fill out each row to a whole number of vectors."""
    (n, width), lanes = table.shape, runtime.vectorised("blocks", 32).lanes
    if width % lanes == 0:
        return np.ascontiguousarray(table, np.float32)
    padded = np.zeros((n, width + -width % lanes), np.float32)
    padded[:, :width] = table
    return padded


def matern(
    A: np.ndarray, B: np.ndarray, costs: np.ndarray, with_decay: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """(1 + d) exp(−d) by (row of A, row of B), and if asked for, exp(−d).

    Rows end with one code for each of the `costs`, which add to d² where the codes differ.
    """
    d = A.shape[1] - len(costs)
    centre = B[:, :d].mean(axis=0)  # which keeps the dot products from cancelling
    a, b = (A[:, :d] - centre).astype(np.float32), _padded((B[:, :d] - centre).T)
    K = a @ (-2 * b)
    K += np.einsum("ij,ij->i", a, a)[:, None]
    K += np.einsum("ij,ij->j", b, b)
    decay = np.empty_like(K if with_decay else K[:0])
    codes = _padded(A[:, d:].T), _padded(B[:, d:].T)
    runtime.vectorised("blocks", 32).matern(K, *codes, costs.astype(np.float32), decay)
    return K[:, : len(B)], decay[:, : len(B)]


def differing_sums(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each column of some rows' codes, Σ values[i, j] over the pairs that differ in it."""
    sums = np.zeros(codes.shape[1])
    if len(sums):
        runtime.vectorised("blocks", 32).differing_sums(_padded(values), _padded(codes.T), sums)
    return sums
