"""Condenses any model, and gives the result its own intervals or sets."""

from dataclasses import replace

from parzen._committee.model import CommitteeModel
from parzen._condense.committee import condensed_committee
from parzen._condense.inherited import inherited_errors, inherited_summaries
from parzen._condense.pure import condensed_kernel
from parzen._core.runtime import serial_blas
from parzen._model.fitted import Legacy, ParzenModel
from parzen.kernels import Taylor


@serial_blas()
def condensed(model: ParzenModel, n_patterns: int, n_threads: int | None) -> ParzenModel:
    """A model of at most that many patterns, numbered from 0."""
    if model.legacy:
        raise ValueError(
            "This model is condensed already, and lacks the rows on which to measure a smaller "
            "one's errors. Condense the whole model instead."
        )
    small, clusters, parents = (
        condensed_committee(model, n_patterns, n_threads)
        if isinstance(model, CommitteeModel)
        else condensed_kernel(model, n_patterns, n_threads)
    )
    if isinstance(model.kernel, Taylor) and not small.has_student:  # it has no probabilities
        return small
    legacy = Legacy(
        len(small.store),
        float(small.rows.weights.sum()),
        small.settings().labels,
        *inherited_summaries(model, small, clusters, n_threads),
        inherited_errors(model, small, clusters, parents, n_threads),
    )
    return replace(small, legacy=legacy)
