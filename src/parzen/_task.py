"""A model's rows and settings, as a search or a layer takes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from parzen.kernels import Kernel


@dataclass(frozen=True)
class Task:
    X: np.ndarray
    y: np.ndarray  # class codes, each of which occurs; or targets by column
    weights: np.ndarray
    groups: np.ndarray | None  # rows to hold out together
    kernel: Kernel
    n_threads: int | None = None
    random_state: Any = None
    verbose: bool = False
    labels: list[Any] | None = None  # by code; None for regression
    degree: int | str = 0
