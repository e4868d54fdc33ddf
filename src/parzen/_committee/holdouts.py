"""Which rows are held out together: near the rows, copies and twins; far from them, clusters.

No test of the rows can tell repeated subjects from a rough function, so both readings are learned.
A cluster is sized to hold whole clumps, whose size is Ripley's. Draw *strangers* from a smooth law
like the table's, and let R be the distance within which most of them have a row. The rows within R
of a row, less those within R of a stranger, are its clump. For independent rows that is 1.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from parzen._committee.basis import Kind
from parzen._committee.nearby import Nearby, Places
from parzen._committee.panel import FAR, NEAR
from parzen._committee.ridge import Ridge
from parzen._committee.table import Table
from parzen._core.knots import Knots, Profile
from parzen._core.sums import NEAREST_ONLY
from parzen._data.features import FeatureMap
from parzen._data.holdout import Together, dealt, sampled
from parzen._data.levels import spelled_out
from parzen._data.rows import Rows
from parzen._data.summaries import sums_by

N_FOLDS = 3
# At each scale, folds are added until they are worth the first of these in independent rows, and up
# to the second are scored: a few weights and gains are known from so many.
LEAST_SCORED, SCORED_ROWS = 1000, 2100
SCORED_NUMBERS = 2**19  # cells and targets of held-out rows, which bounds a wide table's folds
# Near the rows, a long table scores twice as many, since its members differ by less. Its one fold
# is as little as an eighth of it, so that they are judged at nearly the size at which they answer.
MOST_SCORED, MOST_FOLDS = 2 * SCORED_ROWS, 8
FAR_ROWS = 4096  # with terms, in a fold of clusters: a few hundred clusters need no more
N_PROBES = 400  # rows, and strangers: they place a clump's size within about a tenth
N_QUANTILES = 9  # between which a stranger's numbers are spread evenly, so that no clump shows
REACHED = 0.75  # of the strangers have a row within R, so R also spans clumps that overlap
CLUMPS = 2.5  # in a cluster, so that a cluster's border seldom cuts one
FEWEST_CLUSTERS, MOST_CLUSTERS = 24, 256  # each fold needs several, and each several linked rows
FAR_EFFORT = 0.4  # clusters are fewer than rows, and have less to teach
LINKED_ROWS = 1200  # that Ward's method sees, since it costs their square


class HoldoutScale(NamedTuple):
    name: str
    groups: np.ndarray  # by row: those that share one are held out together
    worth: float  # how many independent rows the table is worth
    n_folds: int
    n_scored: int
    most_rows: int  # with terms, in a fold
    effort: float = 1.0  # the share of the steps of learning and of the patterns that it gets


def near_scale(found: Together) -> HoldoutScale:
    n_folds = min(max(len(found.places) // MOST_SCORED, N_FOLDS), MOST_FOLDS)
    groups = np.asarray(found.rows.groups)
    return HoldoutScale(NEAR, groups, found.size, n_folds, MOST_SCORED, len(groups))


def far_scale(found: Together, table: Table, places: Places) -> HoldoutScale:
    """Twins count as one row, and a group that the user named lies in one cluster.

    Rows that clump are worth less than their number only if their residuals go together too.
    """
    _, first, twins = np.unique(found.twins.codes, return_index=True, return_inverse=True)
    rows, n_threads = found.rows.take(first), table.n_threads
    places = places.take(first)
    clump = _clump(rows.X, places, n_threads)
    n_clusters = int(np.clip(len(first) / clump / CLUMPS, FEWEST_CLUSTERS, MOST_CLUSTERS))
    codes = _linked(rows, places, n_clusters, n_threads)[twins]
    if found.is_named:
        _, first, groups = np.unique(
            np.asarray(found.rows.groups), return_index=True, return_inverse=True
        )
        codes = codes[first][groups] if len(first) > n_clusters else groups
    shared = table.weights.sum() / _design_effect(table, codes[np.asarray(table.rows.ids)])
    worth = max(found.size / clump, min(shared, found.size), 1)
    return HoldoutScale(FAR, codes, worth, N_FOLDS, SCORED_ROWS, FAR_ROWS, FAR_EFFORT)


def held_out(rows: Rows, scale: HoldoutScale, n_targets: int) -> list[np.ndarray]:
    """The rows that each fold holds out. A long table needs only its first folds, and one whose
    rows are dear, for their columns or their classes, makes do with them."""
    folds = dealt(rows._replace(groups=scale.groups), scale.n_folds)
    tests = [test for k in range(scale.n_folds) if len(test := np.flatnonzero(folds == k))]
    n_affordable = SCORED_NUMBERS / (rows.X.shape[1] + n_targets)
    share = min(LEAST_SCORED / scale.worth, n_affordable / len(folds))
    return tests[: min(math.ceil(scale.n_folds * share), N_FOLDS)]


def stranger_distance(found: Together, places: Places, n_threads: int | None) -> float:
    """The median log distance from a stranger to the rows, which the far scale stands for."""
    first = np.unique(found.twins.codes, return_index=True)[1]
    nearest = _nearest_strangers(found.rows.X[first], Nearby(places.take(first)), n_threads)
    return math.log(nearest[1]) / 2 if nearest else np.inf


def untested(rows: Rows) -> np.ndarray:
    """A mask of the rows whose class lies in one group, and would vanish with it."""
    return dealt(rows, N_FOLDS) < 0


def _clump(X: np.ndarray, places: Places, n_threads: int | None) -> float:
    """The size of a clump."""
    if not (nearest := _nearest_strangers(X, nearby := Nearby(places), n_threads)):
        return 1.0
    strangers, _, reach = nearest

    def within(queries: np.ndarray, n_own: int) -> float:
        """The geometric mean of 1 + the other rows within R."""
        knots = Knots([Profile.TOPHAT], [1 / reach])
        blocks = nearby.patterns.blocks(queries, knots, n_threads=n_threads)
        counts = np.exp(np.concatenate([block.sums[0, 0] for block in blocks]))
        return float(np.exp(np.log1p((counts - n_own).clip(0)).mean()))

    return 1 + max(within(places.Z[:: len(X) // N_PROBES + 1], 1) - within(strangers, 0), 0)


def _nearest_strangers(
    X: np.ndarray, nearby: Nearby, n_threads: int | None
) -> tuple[np.ndarray, float, float] | None:
    """Those of the nearer law, their median squared distance to the rows, and R². None if the rows
    fill their grid, or are all alone."""
    found: list[tuple[np.ndarray, float, float]] = []
    for own in _strangers(X, nearby.patterns.geometry.X, nearby.features):
        blocks = nearby.patterns.blocks(own, NEAREST_ONLY, with_nearest=True, n_threads=n_threads)
        squares = np.concatenate([block.nearest[0] for block in blocks]).clip(0, 1e300)
        median, reach = np.quantile(squares, [0.5, REACHED])
        found.append((own, median, reach))
    strangers, median, reach = min(found, key=lambda own: own[2])
    return (strangers, median, reach) if 1e-12 < median <= reach < 1e12 else None


def _strangers(X: np.ndarray, Z: np.ndarray, features: FeatureMap) -> list[np.ndarray]:
    """From two laws, of which the nearer to the rows counts: independent, and normal."""
    rng, d = np.random.default_rng(0), features.n_measured
    drawn = np.take_along_axis(X, rng.integers(len(X), size=(N_PROBES, X.shape[1])), axis=0)
    marks = np.linspace(0, 1, N_QUANTILES)
    for f in features.owners[: features.n_numeric]:
        known, is_known = X[~np.isnan(X[:, f]), f], ~np.isnan(drawn[:, f])
        if (n_values := len(np.unique(known))) > N_QUANTILES:
            quantiles = np.quantile(known, marks.clip(1 / n_values, 1 - 1 / n_values))
            drawn[is_known, f] = np.interp(rng.random(is_known.sum()), marks, quantiles)
    independent, some = features(drawn), Z[:: len(Z) // N_PROBES + 1, :d]
    normal, mean = independent.copy(), some.mean(axis=0)
    normal[:, :d] = mean + rng.normal(0, len(some) ** -0.5, (N_PROBES, len(some))) @ (some - mean)
    return [independent, normal]


def _linked(rows: Rows, places: Places, n_clusters: int, n_threads: int | None) -> np.ndarray:
    """Ward's clusters of a sample. Every other row joins the nearest of those."""
    nearest = np.arange(len(rows.y))
    if len(nearest) <= n_clusters:
        return nearest
    features, linked = places.features, np.asarray(sampled(rows, LINKED_ROWS).ids)
    patterns = Nearby(places.take(linked)).patterns
    Z, d = patterns.geometry.X * features.rounding, features.n_measured
    tree = ward(spelled_out(Z.clip(-1e100, 1e100), features.scale[d:]))
    if len(Z) < len(nearest):
        for block in patterns.blocks(places.Z, NEAREST_ONLY, largest=1, n_threads=n_threads):
            nearest[block.rows] = np.asarray(block.sources)[0, 0]
    return fcluster(tree, n_clusters, "maxclust")[nearest].astype(np.intp)


def _design_effect(table: Table, codes: np.ndarray) -> float:
    """Kish's: the variance of the clusters' sums of residuals, over what independent rows give.

    The residuals are from the straight terms, held too firmly to absorb what a cluster shares.
    """
    terms, weights = table.terms[:, table.basis.plan.kinds == Kind.STRAIGHT], table.weights
    variance = len(np.unique(codes)) / weights.sum() / max(terms.shape[1], 1)
    fit = Ridge.fitted(terms, table.values, weights, table.task, np.full(terms.shape[1], variance))
    residuals = weights[:, None] * (table.values - table.task.expected(fit.outputs))
    together = np.square(sums_by(codes, residuals, np.ones(len(codes)))).sum()
    return float((together + 1e-100) / (np.square(residuals).sum() + 1e-100))
