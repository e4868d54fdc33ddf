import numpy as np

def nearest(
    Z: np.ndarray,
    tags: np.ndarray,
    n_coded: int,
    leaves: np.ndarray,
    queries: np.ndarray,
    query_tags: np.ndarray,
    starts: np.ndarray,
    k: int,
    n_threads: int,
) -> tuple[np.ndarray, np.ndarray]: ...
