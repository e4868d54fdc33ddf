import numpy as np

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
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
