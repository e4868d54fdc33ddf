import numpy as np

from parzen._core.packing import Pack

tile_size: int

class Engine:
    def __init__(self, pack: Pack) -> None: ...
    def run(
        self,
        queries: np.ndarray,
        tags: np.ndarray | None,
        ignored: np.ndarray | None,
        roots: np.ndarray,
        first_class: int,
        profiles: np.ndarray,
        rates: np.ndarray,
        weights: np.ndarray,
        values: np.ndarray | None,
        n_split: int,
        largest: int,
        is_signed: bool,
        accuracy: tuple[float, float, float, float],
        n_threads: int,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]: ...
