import numpy as np

def transform(
    X: np.ndarray,
    weights: np.ndarray | None,
    queries: np.ndarray,
    origin: np.ndarray,
    scale: np.ndarray,
    n_cells: np.ndarray,
    cells: np.ndarray,
    windows: np.ndarray,
    rate: float,
    n_parts: int,
    chunk: int,
    n_threads: int,
) -> np.ndarray: ...
