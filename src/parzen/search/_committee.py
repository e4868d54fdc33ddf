"""The default search: a Parzen kernel, a trend and pattern weights, blended on unseen rows."""

import math
from dataclasses import replace

import numpy as np

from parzen._committee.blend import MEMBERS
from parzen._committee.learning import N_FOLDS, learn_committee
from parzen._core.runtime import serial_blas
from parzen._data.holdout import Together, leave_one_out, together, without_identifiers
from parzen._data.parameters import check_count
from parzen._data.rows import Rows
from parzen._data.warps import Warp
from parzen._display.progress import progress
from parzen._model.settings import Settings
from parzen.kernels import Gaussian
from parzen.search._base import Results, Search, ranks
from parzen.search._gradient import Gradient
from parzen.smoothing import Smoothing

# Where the features outnumber both this and the rows, the later steps of learning a sigma for each
# feature mostly fit noise, so fewer steps are taken.
WIDE = 500

FOLD_STEPS = 12  # of a fold's Parzen kernel, which only has to show what that member is worth


class Committee(Search):
    """Learn three models, and blend them by how each does on rows that it has not seen.

    The members are the Parzen kernel that `Gradient` learns; an additive trend; and learned pattern
    weights, which is kernel ridge regression. Their weights are in ``smoothing_.members``. This is
    what ``sigma="auto"`` means for Gaussian kernels. It gives the same result on every run.

    A regressor with ``degree=0`` or ``1`` gets that local fit alone.

    Parameters
    ----------
    steps : int, default=60
        Of gradient descent on the distances that the pattern weights use. Each looks at one small
        block of neighbouring rows. More may help a long table with little noise.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from parzen import PNNClassifier
    >>> list(PNNClassifier(Committee()).fit(*load_iris(return_X_y=True)).smoothing_.members)
    ['parzen', 'trend', 'pattern_weights']
    """

    def __init__(self, steps: int = 60) -> None:
        self.steps = steps

    def run(self, rows: Rows, settings: Settings) -> tuple[Smoothing, Results]:
        n_steps = check_count("steps", self.steps, low=0, high=100_000)
        coded = settings.schema.coded
        if not isinstance(settings.kernel, Gaussian):
            raise ValueError(
                f"Committee needs a Gaussian or Sharpened kernel, not {settings.kernel.name}. "
                "Use Grid."
            )
        is_blended = len(settings.labels) > 1 if settings.labels else settings.degree == "auto"
        if not is_blended:
            return Gradient().run(rows, settings)

        def learn_parzen(found: Together, settings: Settings, steps: int = FOLD_STEPS) -> Smoothing:
            n, p = found.rows.X.shape
            steps = math.ceil(steps * min(max(n, WIDE) / p, 1) ** 0.5)
            search, fold = Gradient(max_iter=steps), leave_one_out(found)
            return search.on_fold(fold, settings, lambda n: None, is_final=False)[0]

        with serial_blas(), progress("Committee", N_FOLDS + 1, settings.verbose) as advance:
            found = together(without_identifiers(rows, coded), coded, settings.n_threads)
            smoothing = learn_parzen(found, settings, Gradient().max_iter)
            advance(1)
            warp = Warp(np.asarray(smoothing.centre), np.asarray(smoothing.knee))
            committee, losses = learn_committee(
                found, settings, warp, learn_parzen, n_steps, advance
            )
        weights = np.array([*committee["weights"].values(), 1.0])
        results = {
            "member": np.array([*MEMBERS, "committee"]),
            "weight": weights,
            "score": losses,
            "rank": ranks(losses),
        }
        return replace(smoothing, committee=committee), results
