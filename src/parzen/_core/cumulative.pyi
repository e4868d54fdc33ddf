import numpy as np

def window_sums(
    profile: int,
    centres: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    x: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    n_threads: int,
) -> np.ndarray: ...
