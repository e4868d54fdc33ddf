"""Condenses any model, and gives the result its own intervals or sets."""

from dataclasses import replace

from parzen._committee.model import CommitteeModel
from parzen._condense.committee import condensed_committee
from parzen._condense.inherited import inherited
from parzen._condense.pure import condensed_kernel
from parzen._core.runtime import serial_blas
from parzen._model.fitted import ParzenModel
from parzen._uncertainty.calibration import keep_calibration
from parzen.kernels import Taylor


@serial_blas()
def condensed(model: ParzenModel, n_patterns: int, n_threads: int | None) -> ParzenModel:
    """A model of at most that many patterns, numbered from 0."""
    if model.is_condensed:
        raise ValueError(
            "This model is condensed already, and lacks the rows on which to measure a smaller "
            "one's errors. Condense the whole model instead."
        )
    if isinstance(model, CommitteeModel):
        student, *origins = condensed_committee(model, n_patterns, n_threads)
        return replace(student, calibration=inherited(model, student, *origins, n_threads))
    small, *origins = condensed_kernel(model, n_patterns, n_threads)
    if not isinstance(model.kernel, Taylor):
        keep_calibration(small, inherited(model, small, *origins, n_threads))
    return small
