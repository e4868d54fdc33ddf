"""Checks of parameters: options, counts, numbers and seeds."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from parzen._data.arguments import check_floats


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    if not (np.isscalar(value) and value in options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_count(name: str, value: Any, low: int = 1, high: int | None = None) -> int:
    """A Python int, from any integer type. NumPy's narrow ones would overflow in arithmetic."""
    return int(check_scalar(value, name, Integral, min_val=low, max_val=high))


def check_threads(n_threads: Any) -> None:
    if n_threads is not None and check_scalar(n_threads, "n_threads", Integral) == 0:
        raise ValueError("n_threads must be None, positive or negative, but not 0.")


def check_numbers(name: str, value: Any) -> np.ndarray:
    """A parameter as a new array of finite floats."""
    numbers = check_floats(name, value).copy()
    if not np.isfinite(numbers).all():
        raise ValueError(f"{name} must be finite; got {value!r}.")
    return numbers


def as_generator(random_state: Any) -> np.random.Generator:
    """From a Generator, or from what scikit-learn takes as a random_state."""
    if isinstance(random_state, np.random.Generator | Integral):
        return np.random.default_rng(random_state)  # type: ignore[arg-type]
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


def as_seed(random_state: Any) -> int:
    """For what must give the same result on every run: None is 0."""
    if random_state is None or isinstance(random_state, Integral):
        return int(random_state or 0)
    return int(as_generator(random_state).integers(2**31))


def check_coverage(coverage: Any) -> float:
    found = check_numbers("coverage", coverage)
    if found.ndim or not 0 < found < 1:
        raise ValueError(f"coverage must be a number strictly between 0 and 1; got {coverage!r}.")
    return float(found)
