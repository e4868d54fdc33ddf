"""What a model has learned of its own errors: made once, and saved with it."""

from typing import Any

import numpy as np

from parzen._committee.model import CommitteeModel
from parzen._committee.panel import NEAR
from parzen._core.runtime import serial_blas
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._model.fitted import ParzenModel
from parzen._uncertainty.distribution import Distribution
from parzen._uncertainty.held_out import HeldOut, held_out, sounded
from parzen._uncertainty.kinds import Kinds
from parzen._uncertainty.sets import Sets

NAME = "calibration"
QUICK_TARGETS = 4  # each takes about a tenth of a second
# A classifier's sets; or by target its distribution, of which there is none without any errors.
Calibration = Sets | list[Distribution]


def calibration(model: ParzenModel, n_threads: int | None) -> Any:
    if model.legacy:
        return model.legacy.calibration
    return model.derived(
        NAME,
        lambda: learned(
            held_out(model, n_threads), model.rows, model.links, model.schema, n_threads
        ),
    )


def is_quick(model: ParzenModel) -> bool:
    """Whether it is made with the model, and before any saving. Others wait until it is needed."""
    return isinstance(model, CommitteeModel) and model.rows.y[0].size <= QUICK_TARGETS


def saved_calibration(model: ParzenModel, n_threads: int | None) -> Any:
    if not (is_quick(model) or model.legacy or NAME in vars(model)):
        return None
    own = calibration(model, n_threads)
    return own.saved() if isinstance(own, Sets) else [each.saved() for each in own]


def load_calibration(state: Any) -> Calibration:
    return (
        [Distribution.load(own) for own in state] if isinstance(state, list) else Sets.load(state)
    )


def keep_calibration(model: ParzenModel, own: Calibration) -> None:
    model.derived(NAME, lambda: own)


@serial_blas()
def learned(
    held: dict[str, HeldOut],
    rows: Rows,
    links: dict[int, float],
    schema: Schema,
    n_threads: int | None,
) -> Calibration:
    if rows.has_classes:
        return Sets.of(held, Kinds.of(held), np.bincount(rows.y, rows.weights))
    return [
        Distribution.learned(held, t, rows, links.get(t, np.inf), schema, n_threads)
        for t in range(rows.y.shape[1] if NEAR in held else 0)
    ]


def sets(model: ParzenModel, X: np.ndarray, coverage: float, n_threads: int | None) -> np.ndarray:
    """By (row, class). A class that has no rows cannot be ruled out."""
    assert model.classes is not None
    found = np.ones((len(X), len(model.classes.labels)), bool)
    own = calibration(model, n_threads)
    found[:, model.classes.present] = own(sounded(model, X, n_threads), coverage).T
    return found


def distributed(
    model: ParzenModel, X: np.ndarray, asked: np.ndarray, is_inverse: bool, n_threads: int | None
) -> np.ndarray:
    """By (row, asked, target): probabilities of values, or inversely quantiles."""
    if not (by_target := calibration(model, n_threads)):
        raise ValueError(
            "A distribution needs at least two distinct training rows, to measure errors on."
        )
    sounding = sounded(model, X, n_threads)
    with serial_blas():
        return np.dstack(
            [own(X, sounding, t, asked, is_inverse, n_threads) for t, own in enumerate(by_target)]
        )
