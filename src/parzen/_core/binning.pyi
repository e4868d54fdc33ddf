from collections.abc import Sequence

import numpy as np

def extent(X: np.ndarray, widths: np.ndarray | None, margin: np.ndarray) -> np.ndarray: ...
def linear_bins(
    X: np.ndarray,
    weights: np.ndarray | None,
    origin: np.ndarray,
    step: np.ndarray,
    shape: Sequence[int],
    rungs: np.ndarray | None,
    n_rungs: int,
    n_threads: int,
) -> np.ndarray: ...

class Power:
    def __init__(self, coefficients: np.ndarray, fundamental: float) -> None: ...
    def moment(self, order: int, width: float) -> float: ...
