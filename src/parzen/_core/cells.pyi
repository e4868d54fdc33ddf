import numpy as np

def means(
    x: np.ndarray,
    weights: np.ndarray | None,
    low: float,
    width: float,
    n_cells: int,
    n_threads: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool, bool]: ...
def powers(
    x: np.ndarray,
    weights: np.ndarray | None,
    origin: float,
    density: float,
    n_cells: int,
    n_threads: int,
) -> np.ndarray: ...
def values(
    x: np.ndarray, polynomials: np.ndarray, origin: float, density: float, n_threads: int
) -> np.ndarray: ...
