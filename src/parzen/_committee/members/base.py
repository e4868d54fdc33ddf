"""What a member of the committee is."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from parzen._committee.basis import Basis, Product
from parzen._committee.moves import Influence
from parzen._committee.table import Lesson, Queries, Source, Table

MemberSettings = dict[str, Any]  # plain numbers and arrays, none of which is a row's value


class Output(NamedTuple):
    means: np.ndarray  # by (target, row), in the task's outputs
    variances: np.ndarray | float = 0.0  # by row: what the query's unknown cells leave open


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted model that never changes. Its fields are what is saved."""

    name: ClassVar[str]
    prior_count: ClassVar[float] = 0.25  # its weight in a blend before any row has spoken
    serves_far: ClassVar[bool] = True  # whether it is also learned with whole clusters held out
    after: ClassVar[str | None] = None  # the member whose notes it learns from

    @classmethod
    def learn(cls, folds: list[Lesson], whole: Lesson) -> list[MemberSettings]:
        """Settings for each fold, which owe nothing to its held-out targets; then for the whole."""
        return [{} for _ in (*folds, whole)]

    @classmethod
    def n_kernels(cls, settings: MemberSettings, n_rows: int) -> int:
        """How many it sums for a query, given a fold's settings: the time that it must pay for."""
        return 0

    @classmethod
    def fit(cls, settings: MemberSettings, table: Table) -> Self:
        raise NotImplementedError

    def __call__(self, queries: Queries, basis: Basis, n_threads: int | None) -> Output:
        raise NotImplementedError

    def influence(self, settings: MemberSettings, table: Table) -> Influence:
        """How its outputs depend on the targets of the table that it was fitted to."""
        raise NotImplementedError

    def saved(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def load(cls, state: dict[str, Any], source: Source) -> Self:
        return cls(**state)

    def product(self, basis: Basis, matrix: Any) -> Product:
        """What multiplies a query's terms by this member's one matrix, made once."""
        if "_product" not in self.__dict__:
            self.__dict__["_product"] = Product(basis, matrix)
        return self.__dict__["_product"]
