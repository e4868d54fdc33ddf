import numpy as np

def evaluated(
    fixed: np.ndarray,
    values: np.ndarray,
    moving: np.ndarray,
    errors: np.ndarray,
    places: np.ndarray,
    centres: np.ndarray,
    scales: np.ndarray,
    fades: np.ndarray,
    asked: np.ndarray,
    is_inverse: bool,
    n_threads: int,
) -> np.ndarray: ...
