import numpy as np

def spatial_order(
    X: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
    features: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    leaf: int,
    n_threads: int,
) -> np.ndarray: ...
def build_nodes(bounds: np.ndarray, leaf: int) -> tuple[np.ndarray, np.ndarray]: ...
def pack(
    X: np.ndarray,
    row: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    stretch: np.ndarray | None,
    nodes: np.ndarray,
    boxed: np.ndarray,
    n_measured: int,
    n_threads: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
def pack_values(
    values: np.ndarray,
    X: np.ndarray,
    p: int,
    row: np.ndarray,
    weights: np.ndarray,
    multiple: int,
    n_threads: int,
) -> np.ndarray: ...
