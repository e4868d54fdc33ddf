"""How far a query lies beyond the distances at which a model was tested."""

import numpy as np

USUAL = 0.99  # of held-out rows lie within the usual distance
LEAST = 4.0  # in the engine's squared units: about two kernel widths are never remote


def usual_distance(nearest: np.ndarray) -> float:
    """From held-out rows' least squared distances to a pattern."""
    return max(float(np.quantile(nearest, USUAL)), LEAST) if len(nearest) else np.inf


def nearness(nearest: np.ndarray, usual: np.ndarray | float) -> np.ndarray:
    """1 within the usual distance, falling to 0 at a few times that."""
    return np.exp(np.minimum(1 - nearest / usual, 0))
