import numpy as np

def summed(
    X: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    is_coded: np.ndarray,
    knots: np.ndarray,
    table: np.ndarray,
    n_threads: int,
) -> tuple[np.ndarray, np.ndarray]: ...
