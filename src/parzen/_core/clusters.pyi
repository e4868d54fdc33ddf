import numpy as np

def log_density(
    X: np.ndarray, means: np.ndarray, whiteners: np.ndarray, heights: np.ndarray, n_threads: int
) -> np.ndarray: ...
def line_sums(
    x: np.ndarray,
    centres: np.ndarray,
    deviations: np.ndarray,
    shares: np.ndarray,
    images: np.ndarray,
) -> np.ndarray: ...

class Sample:
    weight: float
    def __init__(
        self, images: np.ndarray, weights: np.ndarray, blur: np.ndarray | None
    ) -> None: ...
    def refined(
        self,
        shares: np.ndarray,
        means: np.ndarray,
        covariances: np.ndarray,
        steps: int,
        gain: float,
        prior: float,
        by_row: bool = True,
        log_factors: np.ndarray | None = None,
    ) -> tuple[np.ndarray, ...]: ...
