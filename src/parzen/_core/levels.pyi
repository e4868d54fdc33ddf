import numpy as np

def log_sums(
    Y: np.ndarray,
    codes: np.ndarray,
    origins: np.ndarray,
    whiteners: np.ndarray,
    tables: np.ndarray,
    starts: np.ndarray,
    centres: np.ndarray,
    rates: np.ndarray,
    heights: np.ndarray,
    own: np.ndarray,
    bonuses: np.ndarray,
    loyalties: np.ndarray | None,
    n_threads: int,
) -> np.ndarray: ...
def counted(codes: np.ndarray, masses: np.ndarray, n_levels: int) -> np.ndarray: ...
def held_out(
    codes: np.ndarray, masses: np.ndarray, counts: np.ndarray, totals: np.ndarray
) -> np.ndarray: ...
