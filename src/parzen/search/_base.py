"""What searches share."""

from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from parzen._data.parameters import check_option
from parzen._data.rows import Rows
from parzen._model.fitted import ParzenModel
from parzen._model.settings import Settings
from parzen.smoothing import Smoothing

Results = dict[str, np.ndarray]


class Search(BaseEstimator):
    """Chooses a smoothing for an estimator. Running it does not change it."""

    criterion: str
    scale: bool

    def run(self, rows: Rows, settings: Settings) -> tuple[Smoothing, Results]:
        raise NotImplementedError

    def smoothed(
        self, model: ParzenModel, rows: Rows, settings: Settings
    ) -> tuple[ParzenModel, Results]:
        """The model, with the smoothing that these rows give."""
        smoothing, results = self.run(rows, settings)
        return replace(model, smoothing=smoothing), results

    def _check(self, settings: Settings, criteria: list[str]) -> None:
        check_scalar(self.scale, "scale", (bool, np.bool_))
        if settings.labels is None:
            check_option("criterion, for regression,", self.criterion, ["brier", "squared_error"])
        else:
            check_option("criterion", self.criterion, criteria)


def ranks(scores: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(scores), scores) + 1
