"""The paper's search: knots across an interval."""

import math
from typing import Any

import numpy as np

from parzen._data.parameters import check_count, check_option
from parzen._model.scores import Objective
from parzen.search._candidates import MAX_CANDIDATES, CandidateSearch, Score


class Grid(CandidateSearch):
    """Try evenly spaced sigmas, computing each distance once for them all.

    Parameters
    ----------
    knots : int, default=48
        How many sigmas to try.
    bounds : (float, float), optional
        The least and the greatest. By default they reach from well below the gap between
        neighbouring rows to above the width of the data.
    spacing : {"geometric", "linear"}, default="geometric"
        Linear knots are the paper's.
    criterion : {"brier", "log_loss", "error"}, default="brier"
        What to minimise. For regression, "brier" (or "squared_error") is the squared error.
        A Taylor kernel always counts errors. Of sigmas that tie, the largest wins.
    holdout : "loo", "resubstitution", int or splitter, default="loo"
        "loo" scores each row without its copies, or without its group if `fit` was given
        `groups`. "resubstitution" is the paper's: rows vote for themselves, so the least sigma
        wins. Anything else is read as scikit-learn reads `cv`.
    scale : bool, default=True
        Whether sigmas, `bounds` too, are in units of each feature's standard deviation. That
        leaves out values more than 30 times the width of its middle 80% from its centre.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from parzen import PNNClassifier
    >>> model = PNNClassifier(Grid(4, bounds=(0.1, 0.8))).fit(*load_iris(return_X_y=True))
    >>> model.search_results_["sigma"].round(1)
    array([0.1, 0.2, 0.4, 0.8])
    """

    def __init__(
        self,
        knots: int = 48,
        *,
        bounds: tuple[float, float] | None = None,
        spacing: str = "geometric",
        criterion: str = "brier",
        holdout: Any = "loo",
        scale: bool = True,
    ) -> None:
        self.knots = knots
        self.bounds = bounds
        self.spacing = spacing
        self.criterion = criterion
        self.holdout = holdout
        self.scale = scale

    def _budget(self) -> int:
        check_option("spacing", self.spacing, ["geometric", "linear"])
        return check_count("knots", self.knots, high=MAX_CANDIDATES)

    def _propose(self, score: Score, low: float, high: float, objective: Objective) -> None:
        if self.knots == 1:
            score(np.array([(low + high) / 2 if self.spacing == "linear" else (low * high) ** 0.5]))
        elif self.spacing == "linear":
            score(np.linspace(low, high, self.knots))
        elif self.bounds is None and (rungs := int((self.knots - 1) / 2 / math.log2(high / low))):
            # Widen the interval until 1 / sigma² doubles every few knots: see Kernel.knots.
            steps = np.arange(self.knots) - (self.knots - 1) / 2
            score(low * math.sqrt(high / low) * 2 ** (steps / (2 * rungs)))
        else:
            score(np.geomspace(low, high, self.knots))
