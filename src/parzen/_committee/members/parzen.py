"""The Parzen kernel that `Gradient` learns, on every row."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from parzen._committee.basis import Basis
from parzen._committee.members.base import Member, MemberSettings, Output
from parzen._committee.moves import Change, Influence
from parzen._committee.table import Lesson, Queries, Source, Table
from parzen._committee.tasks.base import KernelOutputs
from parzen._data.holdout import Together, leave_one_out
from parzen._gradient.search import KernelSearch
from parzen._model.influence import KernelInfluence
from parzen._model.placement import Placement
from parzen._model.settings import Settings
from parzen.smoothing import Smoothing

# Where the features outnumber both this and the rows, the later steps of learning a sigma for each
# feature mostly fit noise, so fewer steps are taken.
WIDE = 500
# A fold's kernel takes so many steps on so many rows, and only shows what this member is worth.
# Several folds score half as many each.
FOLD_STEPS, FOLD_SCORED = 12, 1024
# Below the first of these weights, a better kernel would hardly move the blend. From the second, it
# is searched for as `Gradient` does.
SMALL_WEIGHT, FULL_WEIGHT = 0.1, 0.5
PATTERNS_EACH = 12  # carry kernels in a search, for each row that it scores
PLANE_COST = 4  # about how many times as long a local-linear fit takes
# So it must save up to this share of the loss, and half of that at so many rows.
PLANE_PRICE, PLANE_ROWS = 0.025, 20_000


def learn_kernel(whole: Lesson, pilot: Smoothing | None, weight: float) -> Smoothing:
    """For all the rows. It scores more of them, the more `weight` this member has earned; and with
    little, a fold's kernel will do, unless the table is so short that a search costs little."""
    if pilot and weight < SMALL_WEIGHT and len(whole.found.places) > FOLD_SCORED:
        return pilot
    effort = min(weight / FULL_WEIGHT, 1) ** 2
    n_scored = round(FOLD_SCORED + (KernelSearch.max_rows - FOLD_SCORED) * effort)
    return _searched(whole, KernelSearch.max_iter, n_scored)


def unlearned_kernel(found: Together, settings: Settings) -> Smoothing:
    """The warps that `learn_kernel` will have, which the other members need first."""
    return KernelSearch().unlearned(leave_one_out(found), settings)


def _searched(lesson: Lesson, n_steps: int, n_scored: int) -> Smoothing:
    """The penalty eases if few of the rows are scored, or it would hold every width back."""
    (n, p), (_, settings, warps, _) = lesson.found.rows.X.shape, lesson.table.source
    n_steps = math.ceil(n_steps * min(max(n, WIDE) / p, 1) ** 0.5)
    search = KernelSearch(
        max_iter=n_steps,
        max_rows=n_scored,
        penalty=min(n_scored / min(n, KernelSearch.max_rows), 1) ** 0.5,
        max_patterns=min(PATTERNS_EACH * n_scored, KernelSearch.max_patterns),
        plane_price=PLANE_PRICE * n / (n + PLANE_ROWS),
    )
    return search.on_fold(leave_one_out(lesson.found), settings, lambda n: None, warps)[0]


@dataclass(frozen=True, eq=False)
class Parzen(Member):
    """It has no coefficients. For all the rows, its settings are the `Smoothing`'s own fields."""

    name = "parzen"
    serves_far = False  # its search is dear, and a kernel's mean says little far away

    placement: Placement
    outputs: KernelOutputs

    @classmethod
    def learn(cls, folds: list[Lesson], whole: Lesson) -> list[MemberSettings]:
        """One fold after another, since a short search mostly holds the GIL."""
        n_scored = FOLD_SCORED // (2 if len(folds) > 1 else 1)
        return [*({"kernel": _searched(fold, FOLD_STEPS, n_scored)} for fold in folds), {}]

    @classmethod
    def n_kernels(cls, settings: MemberSettings, n_rows: int) -> int:
        is_linear = "kernel" in settings and settings["kernel"].ridge is not None
        return n_rows * (PLANE_COST if is_linear else 1)

    @classmethod
    def fit(cls, settings: MemberSettings, table: Table) -> Self:
        return cls._placed(settings.get("kernel", table.source.smoothing), table.source)

    def __call__(self, queries: Queries, basis: Basis, n_threads: int | None) -> Output:
        return Output(self.outputs(queries.X, n_threads))

    def influence(self, settings: MemberSettings, table: Table) -> Influence:
        kernel = KernelInfluence(self.placement, table.distinct, table.source.smoothing.ridge)

        def influence(queries: Queries, query: int) -> Callable[[Change], np.ndarray]:
            moved = table.task.kernel_moves(kernel, queries.X[query : query + 1])
            return lambda change: moved(change.rows, change.values) - change.drift

        return lambda queries: partial(influence, queries)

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
        ).by_frequency()
        return cls(placement, task.kernel_outputs(placement, rows, smoothing.ridge))
