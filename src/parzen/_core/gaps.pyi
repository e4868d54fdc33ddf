import numpy as np

def fill(
    X: np.ndarray,
    precision: np.ndarray,
    noise: np.ndarray | None = None,
    lost: np.ndarray | None = None,
) -> np.ndarray: ...
