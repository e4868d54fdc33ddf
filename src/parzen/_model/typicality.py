"""How ordinary a query is: the share of training rows that are at most as likely."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parzen._data.fields import UNSEEN
from parzen._data.holdout import COPIES, named_groups, sample, together
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import (
    Lookup,
    column_spreads,
    distinct_rows,
    log_total,
    members_by,
    places_among,
)
from parzen._model.decision import log
from parzen._model.placement import Placement
from parzen._model.terms import log_heights
from parzen.kernels import NAMED
from parzen.smoothing import Smoothing, feature_map

MAX_REFERENCES = 20_000  # training rows that are scored; their ranks are then within 0.002 at 0.05
MAX_PARTIAL_REFERENCES = 2000  # the same for each set of columns that some query lacks
# At 1,000 rows of p columns, sigma is WIDTH × √p standard deviations: wide enough to be stable.
WIDTH = 0.4
CONSTANT_WIDTH = 1e-3  # of a constant column's size, so that any other value there is atypical
TIE = 1e-8  # log densities closer than this are equal within the accuracy contract
UNREACHED = -1e200  # times the distance: ranks the rows at which a compact kernel's density is 0
N_QUANTILES = 129  # in a summary of scores, closest together among the least
NO_GROUP = -2  # a tag that no training row has, so that a new query leaves none out


class Ranks(NamedTuple):
    """Gives each score the share of some reference scores' weight that is at or below it."""

    scores: np.ndarray  # ascending
    below: np.ndarray  # the share before each, and then 1

    @classmethod
    def of(cls, scores: np.ndarray, weights: np.ndarray) -> Ranks:
        below = np.r_[0, weights[order := np.argsort(scores)].cumsum()]
        return cls(scores[order], below / below[-1])

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.below[places_among(self.scores, raised(scores), "right")]

    def reached(self, shares: np.ndarray, beyond: np.ndarray | float = -1.0) -> np.ndarray:
        """The highest scores whose ranks are at most these; or else the least, plus `beyond`."""
        places = np.searchsorted(self.below, shares, "right") - 2
        return np.where(places < 0, self.scores[0] + beyond, self.scores[places])

    def cut(self, share: float) -> float:
        """The least score whose rank is at least this share."""
        score = self.scores[max(int(self.below.searchsorted(share)) - 1, 0)]
        return float(2 * score - raised(score))


def raised(scores: np.ndarray) -> np.ndarray:
    """The highest scores that are equal to these, within the accuracy contract."""
    return scores + TIE * (1 + 1e-3 * abs(scores.clip(-1e300)))


def plain_placement(rows: Rows, schema: Schema) -> Placement:
    """One Gaussian width for all the standardised columns, with no regard to the targets.

    A kernel that was learned from the targets is wide along the columns that do not predict them,
    so it would miss whatever is odd there.
    """
    features = feature_map(Smoothing(1.0), rows, schema)
    E = features.encoded(rows.X)
    spread = column_spreads(E, rows.weights, features.n_coded, features.owners)
    p, n = max(int(np.count_nonzero(spread)), 1), len(distinct_rows(E)[0])
    sizes = np.nan_to_num(abs(np.fmax.reduce(rows.X, axis=0)))
    sigma = WIDTH * np.sqrt(p) * (n / 1000) ** (-1 / (p + 4)) * spread
    sigma = np.where(sigma > 1e-290, sigma, CONSTANT_WIDTH * np.where(sizes > 1e-290, sizes, 1))
    settings = Smoothing(sigma), NAMED["gaussian"], schema, None, np.ones(1)
    return Placement.of(*settings, rows, lambda function: function(rows))


class Typicality:
    """One rule scores training rows and queries: the density of all the rows outside their group.

    A query that equals a training row is in that row's group, and so does not count it either.
    Other rows at the very same place count only beyond the few that copying would explain.

    With `most`, a sample of so many rows carries the kernels. With several `narrowings` of the
    kernels, the score is a mean of the log densities, each weighted by its width.
    """

    def __init__(
        self,
        placement: Placement,
        rows: Rows,
        schema: Schema,
        most: int | None = None,
        narrowings: tuple[float, ...] = (1.0,),
        n_threads: int | None = None,
    ) -> None:
        self.placement = placement
        self.new_codes = np.array([len(schema.field(f).levels) for f in range(schema.n_columns)])
        rows = rows._replace(y=rows.classes)
        if (groups := named_groups(rows)) is not None and groups.min() == groups.max():
            rows = rows._replace(groups=None)  # forgetting may leave only one
        found = together(rows, schema.coded, n_threads)
        rows, groups, self.is_named = found.rows, np.asarray(found.rows.groups), found.is_named
        self.references = rows._replace(ids=np.arange(len(groups)))
        patterns = sample(self.references, most or len(groups), stratify=False)
        self.layer = placement.layer(patterns, patterns.groups, narrowings)
        self.shares = 1 / self.layer.narrowings / (1 / self.layer.narrowings).sum()
        self.lookup = Lookup(rows.X)
        # A large group's rows have fewer others to be near, which is allowed for. Copies get no
        # such allowance: on a lattice, however slight it were, it would break every tie one way.
        shares = np.bincount(groups, rows.weights)[groups] / rows.weights.sum()
        self.log_rests = np.log(np.maximum(1 - shares * found.is_named, TIE))
        counts = np.bincount(
            found.places, found.observations if found.is_counted else found.counts
        )[found.places]
        self.excess = (counts - COPIES) * (not found.is_named)
        self.units = np.bincount(found.places, rows.weights)[found.places] / counts
        self._whole: Ranks | None = None

    def __call__(
        self, X: np.ndarray, n_threads: int | None, saved: Ranks | None = None
    ) -> np.ndarray:
        """`saved` ranks are of whole rows, so any other gets the score of one as typical."""
        X, shares = self.with_new_levels(X), np.empty(len(X))
        scores = self.scores(X, self.lookup(X), n_threads)
        for lacking, rows in self.by_kind(X):
            shares[rows] = self.ranks(lacking, n_threads)(scores[rows])
            if saved and lacking.any():
                scores[rows] = self.ranks(lacking & False, n_threads).reached(shares[rows])
        return saved(scores) if saved else shares

    def ranks_among(self, others: Rows, homes: np.ndarray, n_threads: int | None) -> Ranks:
        """A summary of other rows' scores. Each leaves out its row of `homes`, if that is here."""
        scores = self.scores(self.with_new_levels(others.X), self.lookup(homes), n_threads)
        levels = np.linspace(0, 1, N_QUANTILES) ** 2
        quantiles = np.quantile(scores, levels[1:], weights=others.weights, method="inverted_cdf")
        return Ranks(quantiles, levels)

    def with_new_levels(self, X: np.ndarray) -> np.ndarray:
        """A new level is known to be new, which is no gap."""
        X, encoding = X.astype(np.float64), self.placement.features.encoding
        if encoding is None:
            return X
        return np.where((X == UNSEEN) & (encoding.n_levels >= 0), self.new_codes, X)

    def by_kind(self, X: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each mask of the columns that some rows lack, and those rows."""
        if not (is_unknown := self.placement.features.unknown_cells(X)).any():
            yield is_unknown[0], np.arange(len(X))
            return
        first, kinds = distinct_rows(is_unknown)
        yield from zip(is_unknown[first], members_by(kinds), strict=True)

    def compared(self, lacking: np.ndarray) -> Rows:
        """The training rows among which a query is ranked, without the columns that it lacks."""
        size = MAX_PARTIAL_REFERENCES if lacking.any() else MAX_REFERENCES
        rows = sample(self.references, size, stratify=False)
        if lacking.any():
            rows = rows._replace(X=self.placement.features.without(rows.X, lacking))
        return rows

    def ranks(self, lacking: np.ndarray, n_threads: int | None) -> Ranks:
        if not lacking.any() and self._whole:
            return self._whole
        rows = self.compared(lacking)
        scores = self.scores(rows.X, np.asarray(rows.ids), n_threads, is_own=True)
        ranks = Ranks.of(scores, rows.weights)
        if not lacking.any():
            self._whole = ranks
        return ranks

    def groups_of(self, matches: np.ndarray) -> np.ndarray:
        return np.where(matches < 0, NO_GROUP, np.asarray(self.references.groups)[matches])

    def scores(
        self, X: np.ndarray, matches: np.ndarray, n_threads: int | None, is_own: bool = False
    ) -> np.ndarray:
        """Log densities, up to a term that depends only on which columns a row lacks. `matches`
        are the training rows that the queries repeat, or that they are if `is_own`; or −1."""
        placement, scores, is_new = self.placement, np.empty(len(X)), matches < 0
        heights = log_heights(placement.terms.log_widths[:, None], placement.n_known(X))
        groups = self.groups_of(matches)
        copies = np.maximum(self.excess[matches] - is_own, 0) * self.units[matches] * ~is_new
        for block in self.layer.sums(X, n_threads, tags=groups):
            logs = log_total(block.sums.swapaxes(0, 1) + heights[:, None, block.rows])
            logs = (self.shares[:, None] * np.logaddexp(logs, log(copies[block.rows]))).sum(axis=0)
            logs -= (self.log_rests[matches] * ~is_new)[block.rows]
            distances = np.sqrt(block.nearest.min(axis=0).clip(0, 1e200))
            scores[block.rows] = np.where(logs > UNREACHED, logs, UNREACHED * (1 + distances))
        return scores + placement.features.log_jacobian(X)
