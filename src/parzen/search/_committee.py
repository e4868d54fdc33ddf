"""The default search: a Parzen kernel, a trend and pattern weights, blended on unseen rows."""

from dataclasses import replace

import numpy as np

from parzen._committee.model import CommitteeModel, seated
from parzen._committee.panel import all_seats
from parzen._committee.stack import learn
from parzen._core.runtime import serial_blas
from parzen._data.parameters import check_count
from parzen._data.rows import Rows
from parzen._display.progress import progress
from parzen._model.fitted import ParzenModel
from parzen._model.settings import Settings
from parzen.kernels import Gaussian
from parzen.search._base import Results, Search, ranks
from parzen.search._gradient import Gradient


class Committee(Search):
    """Learn three models, and blend them by how each does on rows that it has not seen.

    The members are the Parzen kernel that `Gradient` learns; an additive trend, which windows on
    its residuals correct; and learned pattern weights, which is kernel ridge regression. They are
    blended once with rows held out and once with whole clusters, and a query's distance to the rows
    mixes the two. Their weights are in ``smoothing_.members``. This is what ``sigma="auto"`` means
    for Gaussian kernels. It gives the same result on every run.

    A regressor with ``degree=0`` or ``1`` gets that local fit alone.

    Parameters
    ----------
    steps : int, default=90
        Of gradient descent on the distances that the pattern weights use. Each looks at one small
        block of neighbouring rows. More may help a long table with little noise.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from parzen import PNNClassifier
    >>> list(PNNClassifier(Committee()).fit(*load_iris(return_X_y=True)).smoothing_.members)
    ['parzen', 'trend', 'pattern_weights']
    """

    def __init__(self, steps: int = 90) -> None:
        self.steps = steps

    def smoothed(
        self, model: ParzenModel, rows: Rows, settings: Settings
    ) -> tuple[ParzenModel, Results]:
        n_steps = check_count("steps", self.steps, low=0, high=100_000)
        if not isinstance(settings.kernel, Gaussian):
            raise ValueError(
                f"Committee needs a Gaussian or Sharpened kernel, not {settings.kernel.name}. "
                "Use Grid."
            )
        is_blended = len(settings.labels) > 1 if settings.labels else settings.degree == "auto"
        if not is_blended:
            return Gradient().smoothed(model, rows, settings)
        with (
            serial_blas(),
            progress("Committee", len(all_seats()) + 1, settings.verbose) as advance,
        ):
            smoothing, trials, losses = learn(rows, settings, n_steps, advance)
        model, scores = seated(replace(model, smoothing=smoothing)), np.array([*losses.values()])
        assert isinstance(model, CommitteeModel)
        model.keep_trials(trials)
        return model, {
            "member": np.array(list(losses)),
            "weight": np.array([*smoothing.members.values(), 1.0]),
            "score": scores,
            "rank": ranks(scores),
        }
