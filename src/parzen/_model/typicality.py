"""How ordinary a query is: the share of training rows that are at most as likely."""

import numpy as np
from scipy.special import logsumexp

from parzen._data.fields import UNSEEN
from parzen._data.holdout import COPIES, named_groups, sample, together
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import coordinate_spreads, distinct_rows
from parzen._model.decision import log
from parzen._model.placement import Placement
from parzen._model.terms import log_heights
from parzen.kernels import NAMED
from parzen.smoothing import Smoothing, feature_map

MAX_REFERENCES = 20_000  # training rows that are scored; their ranks are then within 0.002 at 0.05
MAX_PARTIAL_REFERENCES = 2000  # the same for each set of columns that some query lacks
WIDTH = (
    0.4  # standard deviations for each root of a column, at 1,000 rows: wide enough to be stable
)
CONSTANT_WIDTH = 1e-3  # of a constant column's size, so that any other value there is atypical
TIE = 1e-8  # log densities closer than this are equal within the accuracy contract
UNREACHED = -1e200  # times the distance: ranks the rows at which a compact kernel's density is 0
NO_GROUP = -2


def plain_placement(rows: Rows, schema: Schema) -> Placement:
    """One Gaussian width for all the standardised columns, with no regard to the targets.

    A kernel that was learned from the targets is wide along the columns that do not predict them,
    so it would miss whatever is odd there.
    """
    features = feature_map(Smoothing(1.0), rows, schema)
    E, spread = features.encoded(rows.X), np.zeros(schema.n_columns)
    np.hypot.at(
        spread, features.owners, coordinate_spreads(E, rows.weights, features.n_coded, True)
    )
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
    """

    def __init__(self, placement: Placement, rows: Rows, schema: Schema) -> None:
        self.placement = placement
        self.new_codes = np.array([len(schema.field(f).levels) for f in range(schema.n_columns)])
        rows = rows._replace(y=rows.classes)
        if (groups := named_groups(rows)) is not None and groups.min() == groups.max():
            rows = rows._replace(groups=None)  # forgetting may leave only one
        found = together(rows, schema.coded)
        rows, groups = found.rows, np.asarray(found.rows.groups)
        self.layer, self.references = (
            placement.layer(rows, groups),
            rows._replace(ids=np.arange(len(groups))),
        )
        self.order = np.argsort(keys := _keys(rows.X), kind="stable")
        self.keys = keys[self.order]
        # A large group's rows have fewer others to be near, which is allowed for. Copies get no
        # such allowance: on a lattice, however slight it were, it would break every tie one way.
        shares = np.bincount(groups, rows.weights)[groups] / rows.weights.sum()
        self.log_rests = np.log(np.maximum(1 - shares * found.is_named, TIE))
        counts = np.bincount(
            found.places, found.observations if found.is_counted else found.counts
        )[found.places]
        self.excess = (counts - COPIES) * (not found.is_named)
        self.units = np.bincount(found.places, rows.weights)[found.places] / counts
        self._complete: tuple[np.ndarray, np.ndarray] | None = None

    def __call__(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        features, X = self.placement.features, X.astype(np.float64)
        if features.encoding is not None:  # a new level is known to be new, which is no gap
            X = np.where((X == UNSEEN) & (features.encoding.n_levels >= 0), self.new_codes, X)
        scores = self._scores(X, self._matches(X), n_threads)
        is_unknown, shares = features.unknown_cells(X), np.empty(len(X))
        first, kinds = distinct_rows(is_unknown)
        members = np.split(np.argsort(kinds, kind="stable"), np.bincount(kinds).cumsum()[:-1])
        for lacking, rows in zip(is_unknown[first], members, strict=True):
            ranked, below = self._ranked(lacking, n_threads)
            at_most = scores[rows] + TIE * (1 + 1e-3 * abs(scores[rows].clip(-1e300)))
            shares[rows] = below[np.searchsorted(ranked, at_most, side="right")]
        return shares

    def _matches(self, X: np.ndarray) -> np.ndarray:
        """For each query, a training row that equals it, or −1."""
        places = np.searchsorted(self.keys, keys := _keys(X)).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.order[places], -1)

    def _ranked(self, lacking: np.ndarray, n_threads: int | None) -> tuple[np.ndarray, np.ndarray]:
        """The training rows' scores without some columns, and the share of weight up to each."""
        if not lacking.any() and self._complete:
            return self._complete
        size = MAX_PARTIAL_REFERENCES if lacking.any() else MAX_REFERENCES
        rows = sample(self.references, size, stratify=False)
        X = self.placement.features.without(rows.X, lacking)
        scores = self._scores(X, np.asarray(rows.ids), n_threads, is_own=True)
        below = np.r_[0, rows.weights[order := np.argsort(scores)].cumsum()]
        result = scores[order], below / below[-1]
        if not lacking.any():
            self._complete = result
        return result

    def _scores(
        self, X: np.ndarray, matches: np.ndarray, n_threads: int | None, is_own: bool = False
    ) -> np.ndarray:
        """Log densities, up to a term that depends only on which columns a row lacks."""
        placement, scores, is_new = self.placement, np.empty(len(X)), matches < 0
        heights = log_heights(placement.terms.log_widths[:, None], placement.n_known(X))
        groups = np.where(is_new, NO_GROUP, np.asarray(self.references.groups)[matches])
        copies = np.maximum(self.excess[matches] - is_own, 0) * self.units[matches] * ~is_new
        for block in self.layer.sums(X, n_threads, tags=groups):
            logs = logsumexp(block.sums[0] + heights[:, block.rows], axis=0)
            logs = (
                np.logaddexp(logs, log(copies[block.rows]))
                - (self.log_rests[matches] * ~is_new)[block.rows]
            )
            distances = np.sqrt(block.nearest.min(axis=0).clip(0, 1e200))
            scores[block.rows] = np.where(logs > UNREACHED, logs, UNREACHED * (1 + distances))
        return scores + placement.features.log_jacobian(X)


def _keys(X: np.ndarray) -> np.ndarray:
    """Each row as one value that sorts, and that is equal for equal rows."""
    same = np.ascontiguousarray(np.where(np.isnan(X), np.inf, X + 0.0))  # −0 + 0 is 0
    return same.view(f"V{same.itemsize * X.shape[1]}").ravel()
