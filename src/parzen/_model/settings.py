"""What a search needs to know of a model, beside its rows."""

from dataclasses import dataclass
from typing import Any

from parzen._data.schema import Schema
from parzen.kernels import Kernel


@dataclass(frozen=True)
class Settings:
    kernel: Kernel
    schema: Schema
    labels: list[Any] | None = None  # by class code, each of which occurs; None for regression
    degree: int | str = 0
    n_threads: int | None = None
    random_state: Any = None
    verbose: bool = False
