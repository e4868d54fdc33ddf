import numpy as np

lanes: int
type Points = tuple[np.ndarray, np.ndarray, np.ndarray]

def kernel(first: Points, second: Points, costs: np.ndarray, out: np.ndarray) -> None: ...
def add_outer(square: np.ndarray, A: np.ndarray, factor: float) -> None: ...
def cholesky(square: np.ndarray) -> bool: ...
def solve(L: np.ndarray, B: np.ndarray, by_transpose: bool) -> None: ...

class Metric:
    def __init__(
        self,
        inputs: np.ndarray,
        owners: np.ndarray,
        q: int,
        codes: np.ndarray,
        additive: np.ndarray,
        targets: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray,
        frequencies: np.ndarray,
    ) -> None: ...
    def slopes(
        self,
        rows: np.ndarray,
        groups: np.ndarray | None,
        sizes: np.ndarray,
        mixing: np.ndarray | None,
        costs: np.ndarray,
        share: float,
        noise: float,
        gain: float,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None: ...
