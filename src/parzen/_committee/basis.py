"""The terms that the trend and the pattern weights are built from.

A numeric column has a straight term, a bent one that follows its warp, and ramps between its
quantiles. A level or a gap has a term that flags it. Every term is centred, so 0 stands for
unknown.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from parzen._committee.rare import WIDTH, RareMeans
from parzen._data.encoding import UNKNOWN
from parzen._data.fields import UNSEEN
from parzen._data.holdout import Fold
from parzen._data.levels import LevelScorer, level_codes
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.warps import Warp

MAX_RAMPS = 20  # for one column: enough to place a threshold within 5% of the rows
RAMP_BUDGET = 480  # for all columns together, since the trend costs the square of its terms
MAX_LEVELS, LEVEL_BUDGET = 48, 640  # likewise. Rarer levels share a few terms: see `rare`
STRAIGHT_REACH = 3.0  # times the farthest row: the straight term bends only beyond this
GRAIN = 2.0**-10  # of a knee: what is stored is rounded to it, and so is no row's own value


class Kind(IntEnum):
    """Of a block of terms. Blocks of one kind are expected to matter about equally."""

    STRAIGHT = 0
    BENT = 1
    RAMPS = 2
    FLAGS = 3


class Basis:
    """Terms come in this order: straight, bent, gaps, levels, rare levels and ramps.

    Those of rare levels count as straight, and are derived from `rows`, the whole table.

    Attributes
    ----------
    owners, kinds, blocks : ndarray
        By term: its column, its kind, and a code for the terms that share both.
    """

    def __init__(self, settings: dict[str, Any], schema: Schema, rows: Rows) -> None:
        self.settings, self.owners, self.kinds = settings, settings["owners"], settings["kinds"]
        self.blocks = np.unique(self.kinds * schema.n_columns + self.owners, return_inverse=True)[1]
        self.n_plain = len(self.owners) - len(settings["ramped"])  # the terms before the ramps
        # For each code, then for a gap, then for an unseen level: its term, or `n_plain` if none.
        self._slots = {
            f: np.array(
                [slots.get(level, self.n_plain) for level in (*schema.field(f).levels, None, ...)]
            )
            for f, slots in settings["levels"].items()
        }
        is_rare = {f: self._slots[f] == self.n_plain for f in settings["rare"]}
        self._rare = RareMeans(rows, settings["rare"], is_rare) if is_rare else None

    @classmethod
    def learn(cls, whole: Rows, rows: Rows, schema: Schema, warp: Warp) -> Basis:
        """`rows` are a sample of `whole`, or all of it."""
        X = rows.X
        is_gap, varies = np.isnan(X), np.fmax.reduce(X, axis=0) > np.fmin.reduce(X, axis=0)
        is_numeric = ~np.isin(range(schema.n_columns), schema.coded)
        numeric = np.flatnonzero(is_numeric & varies)
        flagged = np.flatnonzero(is_numeric & is_gap.any(axis=0))
        knee = warp.knee[numeric]
        centre = warp.centre[numeric] - np.fmod(warp.centre[numeric], knee * GRAIN)
        t = _in_knees(X[:, numeric], centre, knee)
        n_ramps = min(MAX_RAMPS, RAMP_BUDGET // max(len(numeric), 1))
        knots = [_knots(x[~np.isnan(x)], n_ramps) for x in np.arcsinh(t.T)]
        ramped = np.arange(len(numeric)).repeat([len(some[1:]) for some in knots])

        owners, levels = [*numeric, *numeric, *flagged], {}
        scorer, rare = LevelScorer(Fold(whole, whole, 0)) if schema.coded else None, {}
        for f in schema.coded:
            names = [*schema.field(f).levels, None]
            most = min(MAX_LEVELS, max(LEVEL_BUDGET // len(schema.coded), 4))
            if len(common := _common(level_codes(X[:, f], len(names) - 1), most)):
                levels[f] = {names[code]: len(owners) + i for i, code in enumerate(common)}
                owners += [f] * len(common)
                codes = level_codes(whole.X[:, f], len(names) - 1)
                if len(common) == most and scorer and (found := scorer((codes, codes), len(names))):
                    rare[f] = found.prior
        p = len(numeric)
        sizes = p, p, len(owners) - 2 * p, WIDTH * len(rare), len(ramped)
        settings = {
            "owners": np.r_[owners, np.repeat(list(rare), WIDTH), numeric[ramped]].astype(np.intp),
            "kinds": np.repeat(
                [Kind.STRAIGHT, Kind.BENT, Kind.FLAGS, Kind.STRAIGHT, Kind.RAMPS], sizes
            ),
            "numeric": numeric,
            "centre": centre,
            "knee": knee,
            "reach": 2 ** np.ceil(np.log2(STRAIGHT_REACH * np.fmax.reduce(abs(t), axis=0))),
            "ramped": ramped,
            "starts": np.concatenate([[], *(some[:-1] for some in knots)]),
            "slopes": 1 / np.concatenate([[], *map(np.diff, knots)]),
            "flagged": flagged,
            "levels": levels,
            "rare": rare,
            "has_gaps": is_gap.any(axis=0),
        }
        basis = cls(settings, schema, whole)
        raw, shares = basis._with_ramps(*basis._raw(X, rows)), rows.weights / rows.weights.sum()
        is_known = ~np.isnan(raw)
        means = shares @ np.where(is_known, raw, 0) / np.maximum(shares @ is_known, 1e-300)
        variances = np.bincount(
            basis.blocks, shares @ np.square(np.where(is_known, raw - means, 0))
        )
        scales = np.where(variances > 1e-200, variances, np.inf)[basis.blocks] ** -0.5
        settings |= {"means": means, "scales": np.where(basis.kinds == Kind.FLAGS, 1, scales)}
        return basis

    def unknown_cells(self, X: np.ndarray) -> np.ndarray:
        """A mask of the cells about which training can say nothing."""
        is_unknown = (np.isnan(X) & ~self.settings["has_gaps"]) | (X == UNKNOWN)
        for f in self._slots:
            is_unknown[:, f] |= X[:, f] == UNSEEN
        return is_unknown

    def __call__(self, X: np.ndarray, own: Rows | None = None) -> np.ndarray:
        """The terms of queries, or of some `own` training rows, whose X this is."""
        s, n = self.settings, self.n_plain
        terms = self._with_ramps(*self.plain(X, own))
        terms[:, n:] = np.nan_to_num((terms[:, n:] - s["means"][n:]) * s["scales"][n:], copy=False)
        return terms

    def plain(self, X: np.ndarray, own: Rows | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The terms before the ramps; and the bent columns, with NaN where they have no value."""
        s, n, (raw, bent) = self.settings, self.n_plain, self._raw(X, own)
        terms = (raw - s["means"][:n]) * s["scales"][:n]
        if self._slots or not np.isfinite(X).all():
            is_unknown = self.unknown_cells(X)
            terms[np.isnan(terms) | is_unknown[:, self.owners[:n]]] = 0
            bent[is_unknown[:, s["numeric"]]] = np.nan
        return terms, bent

    def _raw(self, X: np.ndarray, own: Rows | None) -> tuple[np.ndarray, np.ndarray]:
        s, raw = self.settings, np.zeros((len(X), self.n_plain + 1))
        p, t = len(s["numeric"]), _in_knees(X[:, s["numeric"]], s["centre"], s["knee"])
        raw[:, :p], raw[:, p : 2 * p] = np.arcsinh(t / s["reach"]), (bent := np.arcsinh(t))
        if len(s["flagged"]):
            raw[:, 2 * p : 2 * p + len(s["flagged"])] = np.isnan(X[:, s["flagged"]])
        for f, slots in self._slots.items():
            raw[np.arange(len(X)), slots[level_codes(X[:, f], len(slots) - 2)]] = 1
        if self._rare:
            raw[:, -1 - WIDTH * len(s["rare"]) : -1] = self._rare(X, own)
        return raw[:, :-1], bent

    def _with_ramps(self, terms: np.ndarray, bent: np.ndarray) -> np.ndarray:
        s = self.settings
        return np.hstack((terms, ((bent[:, s["ramped"]] - s["starts"]) * s["slopes"]).clip(0, 1)))


def _in_knees(X: np.ndarray, centre: np.ndarray, knee: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.minimum(np.maximum((X - centre) / knee, -1e100), 1e100)


def _knots(x: np.ndarray, n_ramps: int) -> np.ndarray:
    """Half are quantiles of the rows, and half of the distinct values, which ties do not crowd."""
    knots = np.unique(x)
    if len(knots) > n_ramps + 1:
        shares = (np.linspace(0, 1, n_ramps // 2 + extra) for extra in (1, 2))
        knots = np.concatenate(
            [np.quantile(*pair) for pair in zip((x, knots), shares, strict=True)]
        )
    knots = np.unique(np.rint(knots / GRAIN) * GRAIN)
    return knots if len(knots) > 2 and n_ramps > 1 else knots[:0]


def _common(codes: np.ndarray, most: int) -> np.ndarray:
    """The commonest codes that recur, if there is any to tell them from. Ties go by first row."""
    levels, first, counts = np.unique(codes, return_index=True, return_counts=True)
    order = np.lexsort((first, -counts))[:most]
    return levels[order[(counts[order] > 1) & (len(levels) > 1)]]
