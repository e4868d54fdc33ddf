import numpy as np

n_chains: int

def binned(
    X: np.ndarray,
    columns: np.ndarray,
    sizes: np.ndarray,
    is_blurred: np.ndarray,
    starts: np.ndarray,
    marks: np.ndarray,
    n_threads: int,
) -> np.ndarray: ...
def looked_up(
    codes: np.ndarray,
    sizes: np.ndarray,
    windows: np.ndarray,
    starts: np.ndarray,
    answers: np.ndarray,
    n_threads: int,
) -> np.ndarray: ...
def blur(
    table: np.ndarray, sizes: np.ndarray, is_blurred: np.ndarray, axes: np.ndarray
) -> np.ndarray: ...
def slopes_at(
    fits: np.ndarray, targets: np.ndarray, weights: np.ndarray, are_odds: bool, n_threads: int
) -> np.ndarray: ...

class Windows:
    def __init__(
        self,
        codes: np.ndarray,
        sizes: np.ndarray,
        is_blurred: np.ndarray,
        bounds: np.ndarray,
        slopes: np.ndarray,
        most_axes: int,
    ) -> None: ...
    def gains(
        self, windows: np.ndarray, ridges: np.ndarray, rate: float, largest: float, n_threads: int
    ) -> np.ndarray: ...
    def sums(self, axes: np.ndarray) -> np.ndarray: ...
    def moved(
        self, axes: np.ndarray, steps: np.ndarray, fits: np.ndarray, are_odds: bool, n_threads: int
    ) -> np.ndarray: ...
