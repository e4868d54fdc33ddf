"""Searches that draw their candidates at random."""

from typing import Any

import numpy as np
from scipy.optimize import differential_evolution
from sklearn.utils import check_scalar

from parzen._data.parameters import check_count
from parzen._model.scores import Objective
from parzen.search._candidates import MAX_CANDIDATES, CandidateSearch, Score

COMMON_EVERY = 5  # one draw in so many looks for a common sigma, before features are moved apart
MOVED = 0.1  # of the other features, beside one, that a draw moves; more would rarely all help
SCATTER = 0.2, 0.7  # mean and deviation of a first generation's log sigmas about the common one


def _stratified(rng: np.random.Generator, low: float, high: float, size: int) -> np.ndarray:
    """Uniform draws in random order, one from each of `size` equal parts, so none leaves a gap."""
    return low + (high - low) * (rng.permutation(size) + rng.random(size)) / size


class MonteCarlo(CandidateSearch):
    """Try sigmas drawn at random, uniformly in their logarithm.

    Parameters
    ----------
    draws : int, default=100
        How many candidates to try. With one sigma, they take one pass over the distances.
    per_feature : bool, default=False
        Search one sigma for each feature. A fifth of the draws then find a common sigma, and
        each of the rest moves a few features away from the best candidate so far.
    bounds, criterion, holdout, scale
        As in `Grid`.
    random_state : int, RandomState or Generator, optional
        By default, the estimator's.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from parzen import PNNClassifier
    >>> search = MonteCarlo(per_feature=True, random_state=0)
    >>> PNNClassifier(search).fit(*load_iris(return_X_y=True)).search_results_["sigma"].shape
    (100, 4)
    """

    def __init__(
        self,
        draws: int = 100,
        *,
        per_feature: bool = False,
        bounds: tuple[float, float] | None = None,
        criterion: str = "brier",
        holdout: Any = "loo",
        scale: bool = True,
        random_state: Any = None,
    ) -> None:
        self.draws = draws
        self.per_feature = per_feature
        self.bounds = bounds
        self.criterion = criterion
        self.holdout = holdout
        self.scale = scale
        self.random_state = random_state

    def _budget(self) -> int:
        check_scalar(self.per_feature, "per_feature", (bool, np.bool_))
        return check_count("draws", self.draws, high=MAX_CANDIDATES)

    def _propose(self, score: Score, low: float, high: float, objective: Objective) -> None:
        rng, p = self._rng(objective), len(objective.spread)
        n_common = max(int(self.draws) // COMMON_EVERY, 1) if self.per_feature else self.draws
        common = np.exp(_stratified(rng, np.log(low), np.log(high), n_common))
        scores = score(common.clip(low, high))
        leader, least = np.full(p, common[scores.argmin()]), scores.min()
        for _ in range(int(self.draws) - n_common):
            moved = rng.permutation(p) <= rng.binomial(p - 1, MOVED)
            candidate = (leader * np.exp(moved * rng.normal(size=p))).clip(low, high)
            if (value := score(candidate[None])[0]) <= least:
                leader, least = candidate, value


class Genetic(CandidateSearch):
    """Evolve a population of sigmas, by SciPy's differential evolution on their logarithms.

    Parameters
    ----------
    generations : int, default=10
        How many follow the first. It stops sooner if every member scores the same.
    population : int, default=20
        Candidates in a generation. With one sigma, they take one pass over the distances.
    per_feature : bool, default=False
        Search one sigma for each feature, starting around the best common sigma.
    bounds, criterion, holdout, scale
        As in `Grid`.
    random_state : int, RandomState or Generator, optional
        By default, the estimator's.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from parzen import PNNClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> PNNClassifier(Genetic(random_state=0)).fit(X, y).score(X, y) > 0.95
    True
    """

    def __init__(
        self,
        generations: int = 10,
        *,
        population: int = 20,
        per_feature: bool = False,
        bounds: tuple[float, float] | None = None,
        criterion: str = "brier",
        holdout: Any = "loo",
        scale: bool = True,
        random_state: Any = None,
    ) -> None:
        self.generations = generations
        self.population = population
        self.per_feature = per_feature
        self.bounds = bounds
        self.criterion = criterion
        self.holdout = holdout
        self.scale = scale
        self.random_state = random_state

    def _budget(self) -> int:
        check_scalar(self.per_feature, "per_feature", (bool, np.bool_))
        batches = check_count("generations", self.generations) + 1 + self.per_feature
        total = batches * check_count("population", self.population, low=5)
        return check_count("generations × population", total, high=MAX_CANDIDATES)

    def _propose(self, score: Score, low: float, high: float, objective: Objective) -> None:
        rng, box = self._rng(objective), np.log([low, high])
        first = _stratified(rng, box[0], box[1], self.population)[:, None]

        def fitness(genes: np.ndarray) -> np.ndarray:
            sigmas = np.exp(genes).clip(low, high)
            return np.minimum(score(sigmas[0] if len(sigmas) == 1 else sigmas.T), 1e100)

        if low == high:
            fitness(first.T)
            return
        if self.per_feature:
            common = first[fitness(first.T).argmin()]
            first = common + rng.normal(*SCATTER, (self.population, len(objective.spread)))
            first[0] = common
        differential_evolution(
            fitness,
            [box] * first.shape[1],
            init=first,
            maxiter=int(self.generations),
            tol=0,
            polish=False,
            vectorized=True,
            updating="deferred",
            rng=rng,
        )
