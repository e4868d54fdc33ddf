"""The terms that the trend and the pattern weights are built from.

A numeric column has a straight term, a bent one that follows its warp, and ramps between its
quantiles. A common level or a gap has a term that flags it, and rare levels share a few terms:
their shrunken mean targets. Every term is centred, so 0 stands for an average row.

A `Plan` says which terms there are, and holds no row's value. A `Basis` is a plan laid on rows.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from parzen._core.ramps import add_ramps
from parzen._core.runtime import thread_count
from parzen._data.encoding import unknown_cells
from parzen._data.fields import UNSEEN
from parzen._data.holdout import Fold
from parzen._data.levels import (
    LevelScorer,
    centred_targets,
    commonest,
    level_codes,
    shrunken_means,
)
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import mean_and_spread
from parzen._data.warps import Warp
from parzen._gradient.standard import ignoring

MAX_RAMPS = 20  # for one column: enough to place a threshold within 5% of the rows
RAMP_BUDGET = 480  # for all columns together, since the trend costs the square of its terms
MAX_LEVELS, LEVEL_BUDGET = 48, 640  # likewise, for levels that have a term of their own
RARE_TERMS = 4  # for one column's other levels: the first targets, or the heaviest classes
STRAIGHT_REACH = 3.0  # times the farthest row: the straight term bends only beyond this
SHARED_ROWS = 256  # below which a second thread costs more than it saves


class Kind(IntEnum):
    """Of a block of terms. Blocks of one kind are expected to matter about equally."""

    STRAIGHT = 0
    BENT = 1
    RAMPS = 2
    FLAGS = 3


class Plan(NamedTuple):
    """Terms come in this order: straight, bent, gaps, levels, rare levels and ramps."""

    owners: np.ndarray  # by term, its column
    kinds: np.ndarray  # by term. Those of rare levels count as straight
    numeric: np.ndarray  # the columns that have straight and bent terms
    ramped: np.ndarray  # by ramp, its column's place among those
    ranks: np.ndarray  # by (end, ramp): among its column's distinct values, from 0 to 1
    flagged: np.ndarray  # the numeric columns that had gaps
    levels: dict[int, dict[Any, int]]  # by column, then by level, its term. None is a gap
    rare: dict[int, float]  # by column, the rows of no effect that shrink its rare levels' means
    has_gaps: np.ndarray  # by column

    @classmethod
    def of(cls, rows: Rows, schema: Schema) -> Plan:
        X = rows.X
        is_gap, varies = np.isnan(X), np.fmax.reduce(X, axis=0) > np.fmin.reduce(X, axis=0)
        is_numeric = ~np.isin(range(schema.n_columns), schema.coded)
        numeric = np.flatnonzero(is_numeric & varies)
        flagged = np.flatnonzero(is_numeric & is_gap.any(axis=0))
        n_ramps = min(MAX_RAMPS, RAMP_BUDGET // max(len(numeric), 1))
        ranks = [_ramps(X[~is_gap[:, f], f], n_ramps) for f in numeric]
        ramped = np.arange(len(numeric)).repeat([own.shape[1] for own in ranks])

        owners, levels, rare = [*numeric, *numeric, *flagged], {}, {}
        scorer = LevelScorer(Fold(rows, rows, 0)) if schema.coded else None
        for f in schema.coded:
            names = [*schema.field(f).levels, None]
            codes = level_codes(X[:, f], len(names) - 1)
            most = min(MAX_LEVELS, max(LEVEL_BUDGET // len(schema.coded), 4))
            common, counts = commonest(codes, most)
            if len(common) > 1 and len(common := common[counts > 1]):
                levels[f] = {names[code]: len(owners) + i for i, code in enumerate(common)}
                owners += [f] * len(common)
                if len(common) == most and scorer and (found := scorer((codes, codes), len(names))):
                    rare[f] = found.prior
        p = len(numeric)
        sizes = p, p, len(owners) - 2 * p, RARE_TERMS * len(rare), len(ramped)
        return cls(
            np.r_[owners, np.repeat(list(rare), RARE_TERMS), numeric[ramped]].astype(np.intp),
            np.repeat([Kind.STRAIGHT, Kind.BENT, Kind.FLAGS, Kind.STRAIGHT, Kind.RAMPS], sizes),
            numeric,
            ramped,
            np.hstack([np.zeros((2, 0)), *ranks]),
            flagged,
            levels,
            rare,
            is_gap.any(axis=0),
        )

    @property
    def n_plain(self) -> int:
        """The terms before the ramps."""
        return len(self.owners) - len(self.ramped)

    @property
    def blocks(self) -> np.ndarray:
        """By term, a code for those that share its column and its kind."""
        return np.unique(self.kinds * len(self.has_gaps) + self.owners, return_inverse=True)[1]


def _ramps(x: np.ndarray, n_ramps: int) -> np.ndarray:
    """Half end at quantiles of the rows, and half at those of the distinct values."""
    distinct, ranks = np.unique(x, return_inverse=True)
    ends = np.arange(len(distinct))
    if len(ends) > n_ramps + 1:
        by_row = np.quantile(ranks, np.linspace(0, 1, n_ramps // 2 + 1))
        ends = np.unique(np.r_[by_row, np.linspace(0, ends[-1], n_ramps // 2 + 2)].round(2))
    shares = ends / ends[-1] if len(ends) > 2 and n_ramps > 1 else ends[:0]
    return np.array([shares[:-1], shares[1:]])


class Terms(NamedTuple):
    """Some rows' terms, with the ramps left unformed: all but one of a column's are 0 or 1."""

    plain: np.ndarray
    bent: np.ndarray  # by (row, numeric column)
    shares: np.ndarray  # likewise, a factor on that cell's terms: 0 if it has no value


@dataclass(frozen=True, eq=False)
class Basis:
    plan: Plan
    centre: np.ndarray  # by numeric column, as are the next two
    knee: np.ndarray
    reach: np.ndarray  # in knees
    starts: np.ndarray  # by ramp, on its column's bent scale
    slopes: np.ndarray
    slots: dict[int, np.ndarray]  # for each code, a gap and an unseen level: its term, or `n_plain`
    rare_means: dict[int, np.ndarray]  # likewise, by (code, term); 0 for a level with a slot
    means: np.ndarray  # by term
    scales: np.ndarray

    @classmethod
    def fitted(cls, plan: Plan, schema: Schema, warp: Warp, rows: Rows) -> tuple[Basis, np.ndarray]:
        """The basis, and the terms of its own rows, which leave their groups out of any mean."""
        centre, knee, n = warp.centre[plan.numeric], warp.knee[plan.numeric], plan.n_plain
        t = _in_knees(rows.X[:, plan.numeric], centre, knee)
        farthest = np.fmax.reduce(abs(t), axis=0, initial=1e-100)
        ends = np.zeros_like(plan.ranks)
        for k in np.unique(plan.ramped):
            if len(distinct := np.arcsinh(np.unique(t[~np.isnan(t[:, k]), k]))):
                own = plan.ramped == k
                ranks = np.linspace(0, 1, len(distinct))
                ends[:, own] = np.interp(plan.ranks[:, own], ranks, distinct)
        widths = ends[1] - ends[0]
        slots = {
            f: np.array([own.get(level, n) for level in (*schema.field(f).levels, None, ...)])
            for f, own in plan.levels.items()
        }
        rare_means, own_means = _rare_means(plan, slots, rows)
        raw = cls(
            plan,
            centre,
            knee,
            2 ** np.ceil(np.log2(STRAIGHT_REACH * farthest)),
            ends[0],
            1 / np.where(widths > 1e-100, widths, np.inf),
            slots,
            rare_means,
            np.zeros(len(plan.owners)),
            np.ones(len(plan.owners)),
        )
        terms = raw.formed(raw.terms(rows.X))
        terms[:, n - own_means.shape[1] : n] = own_means

        is_value = np.isin(plan.owners, plan.numeric) & (plan.kinds != Kind.FLAGS)
        is_known = ~raw.unknown_cells(rows.X)[:, plan.owners]
        is_known &= ~(is_value & np.isnan(rows.X)[:, plan.owners])
        shares, blocks = rows.weights / rows.weights.sum(), plan.blocks
        means = shares @ terms / np.maximum(shares @ is_known, 1e-300)
        terms -= means
        terms *= is_known
        variances = np.bincount(blocks, np.einsum("i,ij,ij->j", shares, terms, terms))
        scales = np.where(variances > 1e-24, variances, np.inf)[blocks] ** -0.5
        scales[plan.kinds == Kind.FLAGS] = 1
        terms *= scales
        return replace(raw, means=means, scales=scales), terms

    @classmethod
    def unsearched(cls, rows: Rows, schema: Schema) -> tuple[Basis, np.ndarray]:
        """As `fitted`, with the plan and the warps that these rows give before any search."""
        smoothing = ignoring(rows, schema, warp=True)
        warp = Warp(np.asarray(smoothing.centre), np.asarray(smoothing.knee))
        return cls.fitted(Plan.of(rows, schema), schema, warp, rows)

    def within(self, rows: Rows, terms: np.ndarray) -> tuple[Basis, np.ndarray]:
        """As `fitted`, for some of its rows and their terms. Only what targets decide is new."""
        rare_means, own = _rare_means(self.plan, self.slots, rows)
        run = slice(self.plan.n_plain - own.shape[1], self.plan.n_plain)
        terms[:, run] = (own - self.means[run]) * self.scales[run]
        return replace(self, rare_means=rare_means), terms

    def unknown_cells(self, X: np.ndarray) -> np.ndarray:
        """A mask of the cells about which training can say nothing, unseen levels among them."""
        is_unknown = unknown_cells(X, self.plan.has_gaps)
        for f in self.slots:
            is_unknown[:, f] |= X[:, f] == UNSEEN
        return is_unknown

    def bent(self, X: np.ndarray) -> np.ndarray:
        """The numeric columns on the scale of their warps, with NaN where they have no value."""
        cells = X[:, self.plan.numeric]
        return np.where(
            np.isfinite(cells), np.arcsinh(_in_knees(cells, self.centre, self.knee)), np.nan
        )

    def terms(self, X: np.ndarray, guess: tuple[np.ndarray, np.ndarray] | None = None) -> Terms:
        """`guess` gives `Terms.bent` and `Terms.shares`, in place of those of X."""
        plan, p, n = self.plan, len(self.plan.numeric), self.plan.n_plain
        bent, shares = guess or (own := self.bent(X), 1.0 - np.isnan(own))
        bent, raw = np.where(shares > 0, bent, 0), np.zeros((len(X), n + 1))
        raw[:, :p], raw[:, p : 2 * p] = np.arcsinh(np.sinh(bent) / self.reach), bent
        raw[:, 2 * p : 2 * p + len(plan.flagged)] = np.isnan(X[:, plan.flagged])
        start = n - RARE_TERMS * len(plan.rare)
        for f, slots in self.slots.items():
            codes = level_codes(X[:, f], len(slots) - 2)
            raw[np.arange(len(X)), slots[codes]] = 1
            if f in plan.rare:
                raw[:, start : start + RARE_TERMS] = self.rare_means[f][codes]
                start += RARE_TERMS
        plain = (raw[:, :n] - self.means[:n]) * self.scales[:n]
        plain[:, :p] *= shares
        plain[:, p : 2 * p] *= shares
        if n > 2 * p:
            plain[:, 2 * p :] *= ~self.unknown_cells(X)[:, plan.owners[2 * p : n]]
        return Terms(plain, bent, shares)

    def formed(self, terms: Terms) -> np.ndarray:
        """By (row, term), the ramps too."""
        parts, n = [terms.plain], self.plan.n_plain
        for k in np.unique(self.plan.ramped):
            own = np.flatnonzero(self.plan.ramped == k)
            rises = np.diag(self.scales[n + own])
            parts.append(np.zeros((len(terms.plain), len(own))))
            add_ramps(
                terms.bent[:, k, None],
                terms.shares[:, k, None],
                np.array([0, len(own)], np.int64),
                self.starts[own],
                self.slopes[own],
                _feet(rises, self.means[n + own]),
                rises,
                parts[-1],
                1,
            )
        return np.hstack(parts)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Where each numeric column's ramps start, and where the last end."""
        return np.searchsorted(self.plan.ramped, np.arange(len(self.plan.numeric) + 1)).astype(
            np.int64
        )

    def saved(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__ if name != "plan"}


class Product:
    """A basis's terms times a matrix by (term, output), which is dense or sparse."""

    def __init__(self, basis: Basis, matrix: Any) -> None:
        n = basis.plan.n_plain
        self.basis, self.plain = basis, matrix[:n]
        rises = matrix[n:].toarray() if sparse.issparse(matrix) else matrix[n:]
        self.rises = np.ascontiguousarray(rises * basis.scales[n:, None])
        self.feet = np.empty_like(self.rises)
        for k in np.unique(basis.plan.ramped):
            run = slice(*basis.bounds[k : k + 2])
            self.feet[run] = _feet(self.rises[run], basis.means[n:][run])

    def __call__(self, terms: Terms, n_threads: int | None) -> np.ndarray:
        basis, result = self.basis, np.ascontiguousarray(terms.plain @ self.plain)
        n_threads = thread_count(n_threads) if len(result) > SHARED_ROWS else 1
        add_ramps(
            terms.bent,
            terms.shares,
            basis.bounds,
            basis.starts,
            basis.slopes,
            self.feet,
            self.rises,
            result,
            n_threads,
        )
        return result


def _feet(rises: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The centred sum of one column's ramps, where each of them starts."""
    return rises.cumsum(axis=0) - rises - means @ rises


def _in_knees(X: np.ndarray, centre: np.ndarray, knee: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.minimum(np.maximum((X - centre) / knee, -1e100), 1e100)


def rare_targets(rows: Rows) -> np.ndarray:
    """By (row, term), what a rare level's terms are the means of."""
    targets = centred_targets(rows, RARE_TERMS)[:, :RARE_TERMS]
    targets /= mean_and_spread(targets, rows.weights)[1].max() or 1
    return np.pad(targets, ((0, 0), (0, RARE_TERMS - targets.shape[1])))


def _rare_means(
    plan: Plan, slots: dict[int, np.ndarray], rows: Rows
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """By column, each level's terms; and side by side, each row's without its group."""
    tables, own = {}, [np.zeros((len(rows.y), 0))]
    if plan.rare:
        targets = rare_targets(rows)
    for f, prior in plan.rare.items():
        is_rare = (slots[f] == plan.n_plain)[:, None]
        codes = level_codes(rows.X[:, f], len(is_rare) - 2)
        means, held_out = shrunken_means(
            Fold(rows, rows, 0), (codes, codes), len(is_rare), targets, prior
        )
        tables[f] = means * is_rare
        own.append(held_out * is_rare[codes])
    return tables, np.hstack(own)
