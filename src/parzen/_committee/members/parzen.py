"""The Parzen kernel that `Gradient` learns, on every row."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from parzen._committee.basis import Basis
from parzen._committee.members.base import Member, MemberSettings, Output
from parzen._committee.table import Lesson, Queries, Source, Table
from parzen._committee.tasks.base import KernelOutputs
from parzen._data.holdout import Together, leave_one_out
from parzen._gradient.search import KernelSearch
from parzen._model.placement import Placement
from parzen._model.settings import Settings
from parzen.smoothing import Smoothing

# Where the features outnumber both this and the rows, the later steps of learning a sigma for each
# feature mostly fit noise, so fewer steps are taken.
WIDE = 500
FOLD_STEPS = 12  # of a fold's kernel, which only has to show what this member is worth


def learn_kernel(
    found: Together, settings: Settings, n_steps: int = KernelSearch.max_iter
) -> Smoothing:
    n, p = found.rows.X.shape
    search = KernelSearch(max_iter=math.ceil(n_steps * min(max(n, WIDE) / p, 1) ** 0.5))
    return search.on_fold(leave_one_out(found), settings, lambda n: None, is_final=False)[0]


@dataclass(frozen=True, eq=False)
class Parzen(Member):
    """It has no coefficients. For all the rows, its settings are the `Smoothing`'s own fields."""

    name = "parzen"
    serves_far = False  # its search is half of a fit, and a kernel's mean says little far away

    outputs: KernelOutputs

    @classmethod
    def learn(cls, folds: list[Lesson], whole: Lesson) -> list[MemberSettings]:
        settings = whole.table.source.settings
        return [*({"kernel": learn_kernel(f.found, settings, FOLD_STEPS)} for f in folds), {}]

    @classmethod
    def fit(cls, settings: MemberSettings, table: Table) -> Self:
        return cls._placed(settings.get("kernel", table.source.smoothing), table.source)

    def __call__(self, queries: Queries, basis: Basis, n_threads: int | None) -> Output:
        return Output(self.outputs(queries.X, n_threads))

    def saved(self) -> dict[str, Any]:
        return {}

    @classmethod
    def load(cls, state: dict[str, Any], source: Source) -> Self:
        return cls._placed(source.smoothing, source)

    @classmethod
    def _placed(cls, smoothing: Smoothing, source: Source) -> Self:
        rows, settings, _, task = source
        placement = Placement.of(
            smoothing,
            settings.kernel,
            settings.schema,
            settings.labels,
            np.ones(1),
            rows,
            lambda function: function(rows),
        )
        return cls(task.kernel_outputs(placement, rows, smoothing.ridge))
