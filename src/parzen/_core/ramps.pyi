import numpy as np

def add_ramps(
    X: np.ndarray,
    shares: np.ndarray,
    bounds: np.ndarray,
    starts: np.ndarray,
    slopes: np.ndarray,
    feet: np.ndarray,
    rises: np.ndarray,
    out: np.ndarray,
    n_threads: int,
) -> None: ...
