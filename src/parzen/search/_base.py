"""What searches share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from parzen._local_linear import EXACT
from parzen._progress import progress
from parzen._task import Task
from parzen._validation import as_generator, check_numbers, check_option
from parzen.kernels import Kernel, Taylor
from parzen.search._criteria import LOSSES
from parzen.search._holdout import make_folds
from parzen.search._objective import Objective
from parzen.smoothing import Smoothing

Results = dict[str, np.ndarray]
Score = Callable[[np.ndarray], np.ndarray]
MAX_CANDIDATES = 100_000


class Search(BaseEstimator):
    """Chooses a smoothing for an estimator. Running it does not change it."""

    criterion: str
    scale: bool

    def run(self, task: Task) -> tuple[Smoothing, Results]:
        raise NotImplementedError

    def _check(self, task: Task, criteria: list[str]) -> None:
        check_scalar(self.scale, "scale", (bool, np.bool_))
        if task.labels is None:
            check_option("criterion, for regression,", self.criterion, ["brier", "squared_error"])
        else:
            check_option("criterion", self.criterion, criteria)


class CandidateSearch(Search):
    """Scores candidate sigmas and keeps the best. Subclasses propose the candidates."""

    bounds: tuple[float, float] | None
    holdout: Any
    random_state: Any = None

    def _budget(self) -> int:
        """How many candidates there will be, at most. Checks the subclass's parameters."""
        raise NotImplementedError

    def _propose(self, score: Score, low: float, high: float, task: Task) -> None:
        """Call `score` on batches of shape (candidates,) or (candidates, features)."""
        raise NotImplementedError

    def _rng(self, task: Task) -> np.random.Generator:
        return as_generator(task.random_state if self.random_state is None else self.random_state)

    def prepare(self, task: Task) -> Objective:
        self._check(task, list(LOSSES))
        self._budget()
        if task.labels is None and 0 < abs(task.y).max() < 1e-140:
            raise ValueError("y is so small that its squared errors underflow. Rescale it.")
        return Objective(task, make_folds(task, self.holdout), self.scale)

    def limits(self, objective: Objective, kernel: Kernel) -> tuple[float, float]:
        if self.bounds is None:
            low, high = objective.bounds()
            return low * kernel.sharpness, high * kernel.sharpness
        bounds = check_numbers("bounds", self.bounds)
        if bounds.shape != (2,) or not 0 < bounds[0] <= bounds[1]:
            raise ValueError(f"bounds must be (low, high) with 0 < low <= high; got {self.bounds}.")
        return bounds[0], bounds[1]

    def explore(
        self, objective: Objective, kernel: Kernel, limits: tuple[float, float], also: str = ""
    ) -> Results:
        """Every candidate with its score, and with the criterion `also` in a column of its own."""
        criteria = ["error" if isinstance(kernel, Taylor) else self.criterion]
        criteria += [also] if also and also != criteria[0] else []
        tried, found = [], []

        def score(sigmas: np.ndarray) -> np.ndarray:
            if sigmas.ndim == 1:
                scores = objective.scores(sigmas, criteria, kernel)
            else:
                scores = np.hstack([objective.shaped(row, criteria, kernel) for row in sigmas])
            tried.append(sigmas)
            found.append(np.where(np.isnan(scores), np.inf, scores))
            return found[-1][0]

        self._propose(score, *limits, objective.task)
        if tried[-1].ndim == 2:
            p = len(objective.spread)
            tried = [np.broadcast_to(batch.T, (p, len(batch))).T for batch in tried]
        scores = np.hstack(found)
        if np.isinf(scores[0]).all():
            raise ValueError(
                "The Taylor polynomial overflows at every sigma. Raise the bounds."
                if isinstance(kernel, Taylor)
                else "The score overflows at every sigma. Rescale y."
            )
        results = {"sigma": np.concatenate(tried), "score": scores[0], "rank": ranks(scores[0])}
        return results | ({also: scores[-1]} if also else {})

    def run(self, task: Task) -> tuple[Smoothing, Results]:
        objective = self.prepare(task)
        total = self._budget() * objective.n_queries
        with progress(type(self).__name__, total, task.verbose) as objective.progress:
            results = self.explore(objective, task.kernel, self.limits(objective, task.kernel))
        sigma = results["sigma"][best(results)]
        sigma = sigma * objective.spread if self.scale or sigma.ndim else float(sigma)
        return Smoothing(sigma, ridge=EXACT if task.degree == 1 else None), results


def ranks(scores: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(scores), scores) + 1


def best(results: Results) -> int:
    """The candidate with the least score. Of those that tie, the smoothest."""
    ties = np.flatnonzero(results["rank"] == 1)
    return int(ties[np.log(results["sigma"][ties]).reshape(len(ties), -1).sum(axis=1).argmax()])
