"""The standardised features that a metric is learned in, and the way back to the user's units."""

from dataclasses import replace
from typing import Any

import numpy as np

from parzen._data.holdout import Fold
from parzen._data.levels import LevelMeans, LevelScorer, level_codes
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import mean_and_spread, median_and_deviation
from parzen._data.warps import choose_warp
from parzen._gradient.metric import Metric
from parzen.smoothing import IGNORED, Smoothing, feature_map

RARE_SPREAD = 0.6  # of a rare value's size, whose standard deviation would understate it
CODE_UNIT = 1.0  # so that two levels start as far apart as two numbers a deviation apart
LEAST_RELIABILITY = 0.1  # of a gap that alone says nothing, so that the search can still grow it


class Standardiser:
    """Its `features` are warped, encoded, rid of the constant ones, and divided by their spread.

    `fold` is a sample of `whole`, or all of it. With `score`, gaps and levels get coordinates to
    learn, which start as large as the evidence for them.
    """

    def __init__(
        self,
        fold: Fold,
        whole: Fold,
        schema: Schema,
        unlearned: Smoothing,
        *,
        score: bool,
        scale: bool,
        plain_spread: bool,
    ) -> None:
        rows = fold.patterns
        self.ignoring = unlearned  # which ignores every feature
        self.levels: dict[int, LevelMeans] = {}
        gaps: dict[int, float] = {}
        if score and (schema.coded or np.isnan(rows.X).any()):
            gaps = self._score(replace(whole, queries=fold.queries), schema)
        self.plain = feature_map(self.ignoring, whole.patterns, schema)
        E, d = self.plain.encoded(rows.X), self.plain.n_measured
        mean, spread = mean_and_spread(E, rows.weights)
        self.varies = spread > 1e-290
        if not plain_spread:
            spread = np.maximum(
                spread, RARE_SPREAD * median_and_deviation(E, rows.weights, 0.75)[1]
            )
        unit = (
            self._units(spread, gaps)
            if scale
            else np.full(len(spread), spread[:d].max(initial=0) or 1)
        )
        origin = mean[:d][self.varies[:d]]
        self.features = replace(
            self.plain, sigma=unit[self.varies], origin=origin, kept=self.varies
        )

    def _score(self, fold: Fold, schema: Schema) -> dict[int, float]:
        """Give `ignoring` its scores and gaps, and return the reliability of each gap."""
        scorer, sides, gaps, scores = LevelScorer(fold), (fold.patterns.X, fold.queries.X), {}, {}
        for f in np.flatnonzero(np.isnan(sides[0]).any(axis=0)).tolist():
            if f not in schema.coded:
                first, second = (np.isnan(X[:, f]).astype(np.intp) for X in sides)
                found = scorer((first, second), 2)
                gaps[f] = max(found.reliability if found else 0, LEAST_RELIABILITY)
        for f in schema.coded:
            levels = [*schema.field(f).levels, None]
            first, second = (level_codes(X[:, f], len(levels) - 1) for X in sides)
            if found := scorer((first, second), len(levels)):
                self.levels[f], scores[f] = found, dict(zip(levels, found.scores, strict=True))
        distances = dict.fromkeys(gaps, 1.0)
        self.ignoring = replace(
            self.ignoring, gap_distances=distances or None, level_scores=scores or None
        )
        return gaps

    def _units(self, spread: np.ndarray, gaps: dict[int, float]) -> np.ndarray:
        """Each encoded coordinate's. All of one column's scores share theirs."""
        if (encoding := self.plain.encoding) is None:
            return spread
        by_column = np.full(len(encoding.n_levels), CODE_UNIT)
        by_column[encoding.numeric] = spread[: len(encoding.numeric)]
        units = np.where(by_column > 1e-290, by_column, 1)[encoding.owners]
        learned, owners = units[encoding.learned], encoding.owners[encoding.learned]
        learned[: len(gaps)] = RARE_SPREAD / np.array(list(gaps.values()))
        for f, found in self.levels.items():
            learned[owners == f] = (
                np.hypot.reduce(spread[encoding.learned][owners == f]) / found.reliability
            )
        return units

    @property
    def knobs(self) -> np.ndarray:
        """For each coordinate, the code of the scale that it shares: its column's, or its gap's."""
        owners = self.plain.owners.copy()
        if encoding := self.plain.encoding:
            owners[encoding.learned][: encoding.n_learned_gaps] += len(encoding.n_levels)
        return np.unique(owners[self.varies], return_inverse=True)[1]

    def standardised(self, fold: Fold) -> Fold:
        """In the features' coordinates. A query's scores owe nothing to its own target."""
        standard = fold.map(self.features)
        if not (self.levels and (encoding := self.plain.encoding)):
            return standard
        E = self.plain.encoded(fold.queries.X)
        held_out = np.hstack([found.held_out for found in self.levels.values()])
        E[:, encoding.learned][:, encoding.n_learned_gaps :] = held_out
        queries = fold.queries._replace(X=self.features.whitened(E[:, self.varies]))
        return replace(standard, queries=queries)

    def smoothing(self, metric: Metric, labels: list[Any]) -> Smoothing:
        """The same kernel in the user's units, with widths and offsets for the given labels."""
        d, varies = self.plain.n_measured, self.varies
        widths, correlation = np.zeros(len(varies)), None  # by encoded coordinate
        if metric.matrix.ndim == 2:
            correlation = np.eye(d)
            measured, correlation[np.ix_(varies[:d], varies[:d])] = _covariance(metric.matrix)
        else:
            measured = 1 / metric.matrix
        widths[varies] = np.r_[measured, 1 / metric.code_scales] * self.features.sigma
        smoothing = self._by_column(widths, correlation)
        return metric.terms.written(smoothing, labels, self.plain.n_numeric)

    def _by_column(self, widths: np.ndarray, correlation: np.ndarray | None) -> Smoothing:
        """A column's sigma is its own coordinate's width, or failing that another's of that column.

        Its gap and its scores are rescaled so that their widths are that sigma too.
        """
        owners, sigma, encoding = self.plain.owners, self.ignoring.sigma.copy(), self.plain.encoding
        is_own = np.ones(len(owners), bool)
        is_own[self.plain.n_numeric : self.plain.n_measured] = False
        for chosen in (self.varies & ~is_own, self.varies & is_own):
            sigma[owners[chosen]] = widths[chosen]
        smoothing = replace(self.ignoring, sigma=sigma, correlation=correlation)
        if encoding is None:
            return smoothing
        learned, p = encoding.learned, len(sigma)
        factors = (sigma[owners] / np.where(self.varies, widths, np.inf))[learned]
        gaps = dict(zip(smoothing.gap_distances or {}, factors.tolist(), strict=False))
        scores = {
            f: dict(
                zip(by_level, self.levels[f].scores * factors[owners[learned] == f], strict=True)
            )
            for f, by_level in (smoothing.level_scores or {}).items()
        }
        if correlation is not None:
            places, measured = np.r_[encoding.numeric, p : p + len(factors)], correlation
            correlation = np.eye(p + len(factors))
            correlation[np.ix_(places, places)] = measured[: len(places), : len(places)]
        return replace(
            smoothing,
            correlation=correlation,
            gap_distances=gaps or None,
            level_scores=scores or None,
        )


def ignoring(rows: Rows, schema: Schema, warp: bool) -> Smoothing:
    """A smoothing with each column's warp, and so wide that no column counts."""
    p = rows.X.shape[1]
    sigma, centre, knee = np.full(p, IGNORED), np.zeros(p), np.ones(p)
    is_gap, is_numeric = np.isnan(rows.X), ~np.isin(range(p), schema.coded)
    is_whole = ~is_gap.any(axis=0)
    parts = [(np.flatnonzero(is_numeric & is_whole), rows)]
    parts += [
        (np.array([f]), rows.take(~is_gap[:, f])) for f in np.flatnonzero(is_numeric & ~is_whole)
    ]
    for columns, known in parts:
        if len(columns) and len(known.y):
            known = known._replace(X=known.X.take(columns, axis=1))
            mean, spread = mean_and_spread(known.X, known.weights)
            sigma[columns] *= abs(mean).clip(1, 1e290)
            if warp:
                centre[columns], knees = choose_warp(known, spread)
                knee[columns] = np.where(spread > 1e-290, knees, sigma[columns])
    return Smoothing(sigma, centre=centre, knee=knee) if warp else Smoothing(sigma)


def _covariance(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standard deviations and correlations of the kernel that `matrix` makes round."""
    lengths = np.linalg.norm(matrix, axis=1)
    rows = matrix / lengths[:, None]
    covariance = np.linalg.inv(rows @ rows.T + 1e-9 * np.eye(len(rows)))
    deviations = np.sqrt(covariance.diagonal())
    correlation = (covariance + covariance.T) / 2 / deviations / deviations[:, None]
    return deviations / lengths, correlation
