"""How freely a learned metric may mix its features."""

FULLY_MIXED, UNMIXED = 100, 200  # features: a matrix costs their square, in time and in overfitting


def mixing_share(n_features: int) -> float:
    """1 for a full matrix and 0 for a diagonal one, with no step in between."""
    return min(max((UNMIXED - n_features) / (UNMIXED - FULLY_MIXED), 0), 1) * (n_features > 1)
