"""The one place that decides which rows belong together, and makes folds of them."""

from parzen._data.holdout.folds import Fold, make_folds
from parzen._data.holdout.sampling import sample
from parzen._data.holdout.splitters import repeated_splits, shuffled_splits
from parzen._data.holdout.together import (
    SPIKE_RANK,
    capped,
    merged,
    named_groups,
    without_identifiers,
)

__all__ = [
    "SPIKE_RANK",
    "Fold",
    "capped",
    "make_folds",
    "merged",
    "named_groups",
    "repeated_splits",
    "sample",
    "shuffled_splits",
    "without_identifiers",
]
