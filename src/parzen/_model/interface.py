"""What every fitted model offers, wherever its rows are and however many members it has."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

Rule = Callable[[np.ndarray], np.ndarray] | None


class Model(Protocol):
    """Unchanging once made. X holds checked cells; results are lazy if X is."""

    def log_joint(self, X: Any, n_threads: int | None = None, then: Rule = None) -> Any:
        """By (class, row), log prior plus log density, up to a constant for each row.

        `then`, such as Bayes' rule, is applied to each block of rows while that is in cache.
        """

    def log_density(self, X: Any, n_threads: int | None = None) -> Any:
        """By (class, row), the logarithm of each class's density."""

    def means(self, X: Any, n_threads: int | None = None) -> Any:
        """By (row, target), what a regression predicts."""
