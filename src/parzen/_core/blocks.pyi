import numpy as np

lanes: int

def matern(
    u: np.ndarray, first: np.ndarray, second: np.ndarray, costs: np.ndarray, decay: np.ndarray
) -> None: ...
def differing_sums(values: np.ndarray, codes: np.ndarray, out: np.ndarray) -> None: ...
