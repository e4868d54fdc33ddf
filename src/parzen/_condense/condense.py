"""Condenses any model, and gives the result its own intervals or sets."""

from parzen._committee.model import CommitteeModel
from parzen._condense.committee import condensed_committee
from parzen._condense.inherited import inherited_errors, inherited_summaries
from parzen._condense.model import bequeathed
from parzen._condense.pure import condensed_kernel
from parzen._core.runtime import serial_blas
from parzen._model.fitted import ParzenModel
from parzen.kernels import Taylor


@serial_blas()
def condensed(model: ParzenModel, n_patterns: int, n_threads: int | None) -> ParzenModel:
    """A model of at most that many patterns, numbered from 0."""
    if model.is_condensed:
        raise ValueError(
            "This model is condensed already, and lacks the rows on which to measure a smaller "
            "one's errors. Condense the whole model instead."
        )
    condense = condensed_committee if isinstance(model, CommitteeModel) else condensed_kernel
    small, clusters, parents = condense(model, n_patterns, n_threads)  # type: ignore[operator]
    if isinstance(model.kernel, Taylor):  # which has no probabilities
        return small
    errors = inherited_errors(model, small, clusters, parents, n_threads)
    return bequeathed(small, errors, inherited_summaries(model, small, clusters, n_threads))
