"""The one place that decides which rows belong together, and makes folds of them."""

from parzen._data.holdout.column_order import column_order
from parzen._data.holdout.copies import (
    SPIKE_RANK,
    Merged,
    capped,
    comparable,
    merged,
    named_groups,
    without_identifiers,
)
from parzen._data.holdout.folds import Fold, dealt, leave_one_out, make_folds
from parzen._data.holdout.sampling import GOLDEN, sample, sampled
from parzen._data.holdout.splitters import repeated_splits, shuffled_splits
from parzen._data.holdout.together import COPIES, Together, filling, observations, together
from parzen._data.holdout.twins import MOST_TWINS

__all__ = [
    "COPIES",
    "GOLDEN",
    "MOST_TWINS",
    "SPIKE_RANK",
    "Fold",
    "Merged",
    "Together",
    "capped",
    "column_order",
    "comparable",
    "dealt",
    "filling",
    "leave_one_out",
    "make_folds",
    "merged",
    "named_groups",
    "observations",
    "repeated_splits",
    "sample",
    "sampled",
    "shuffled_splits",
    "together",
    "without_identifiers",
]
