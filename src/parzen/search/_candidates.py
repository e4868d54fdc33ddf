"""Searches that score candidate sigmas and keep the best."""

from collections.abc import Callable
from typing import Any

import numpy as np

from parzen._data.holdout import make_folds, without_identifiers
from parzen._data.parameters import as_generator, check_numbers
from parzen._data.rows import Rows
from parzen._display.progress import progress
from parzen._model.criteria import LOSSES
from parzen._model.local_linear import EXACT
from parzen._model.scores import Objective
from parzen._model.settings import Settings
from parzen.kernels import Kernel, Taylor
from parzen.search._base import Results, Search, ranks
from parzen.smoothing import Smoothing, feature_map

Score = Callable[[np.ndarray], np.ndarray]
MAX_CANDIDATES = 100_000


class CandidateSearch(Search):
    """Scores candidate sigmas and keeps the best. Subclasses propose the candidates."""

    bounds: tuple[float, float] | None
    holdout: Any
    random_state: Any = None

    def _budget(self) -> int:
        """How many candidates there will be, at most. Checks the subclass's parameters."""
        raise NotImplementedError

    def _propose(self, score: Score, low: float, high: float, objective: Objective) -> None:
        """Call `score` on batches of shape (candidates,) or (candidates, features)."""
        raise NotImplementedError

    def _rng(self, objective: Objective) -> np.random.Generator:
        own = self.random_state
        return as_generator(objective.settings.random_state if own is None else own)

    def prepare(self, rows: Rows, settings: Settings) -> Objective:
        self._check(settings, list(LOSSES))
        self._budget()
        if not rows.has_classes and 0 < abs(rows.y).max() < 1e-140:
            raise ValueError("y is so small that its squared errors underflow. Rescale it.")
        if self.scale:
            rows = without_identifiers(rows, settings.schema.coded)
        return self.objective(rows, settings, self.holdout, self.scale)

    @staticmethod
    def objective(rows: Rows, settings: Settings, holdout: Any, spread: Any) -> Objective:
        counted = rows if rows.weights.all() else rows.take(rows.weights > 0)
        features = feature_map(Smoothing(1.0), counted, settings.schema)
        folds = [
            fold.map(features)
            for fold in make_folds(rows, holdout, settings.schema.coded, settings.n_threads)
        ]
        table = counted._replace(X=features(counted.X)) if folds[0].is_split else None
        return Objective(settings, folds, spread, (), table, features.n_coded, features.owners)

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

        objective.narrowing(np.array(limits), kernel)  # an optimiser would hide this refusal
        self._propose(score, *limits, objective)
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

    def run(self, rows: Rows, settings: Settings) -> tuple[Smoothing, Results]:
        objective = self.prepare(rows, settings)
        total = self._budget() * objective.n_queries
        with progress(type(self).__name__, total, settings.verbose) as objective.progress:
            results = self.explore(
                objective, settings.kernel, self.limits(objective, settings.kernel)
            )
        sigma = results["sigma"][self.best(results)]
        sigma = sigma * objective.spread if self.scale or sigma.ndim else float(sigma)
        return Smoothing(sigma, ridge=EXACT if settings.degree == 1 else None), results

    @staticmethod
    def best(results: Results) -> int:
        """The candidate with the least score. Of those that tie, the smoothest."""
        ties = np.flatnonzero(results["rank"] == 1)
        return int(ties[np.log(results["sigma"][ties]).reshape(len(ties), -1).sum(axis=1).argmax()])
