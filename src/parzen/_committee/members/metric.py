"""Learns the coordinates of the pattern weights, on the leave-group-out loss of small blocks.

Each numeric column becomes a rising function of itself, with a weight for its bent term and for
each ramp. A categorical column gives up to two scores, from the trend, and a cost of differing. The
coordinates are then mixed by a matrix that starts as the identity.

In a block with kernel matrix K and α = K⁻¹T, the held-out residuals are R = D⁻¹α, where D is K⁻¹
with only the entries within groups. If G is the loss's downhill slope in the predictions and H =
D⁻¹G, twice its downhill slope in K is

    K⁻¹ H αᵀ + α Hᵀ K⁻¹ − K⁻¹ (H Rᵀ + R Hᵀ, within groups) K⁻¹.

Most blocks are one row's nearest neighbours, and so as dense as the whole table at a fixed cost.
`_core/blocks.pyx` works out a block's slopes.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from parzen._committee.basis import Kind
from parzen._committee.ridge import Note
from parzen._committee.table import Lesson, Table
from parzen._core.dense import blocks, matern, single
from parzen._core.runtime import checkpoint
from parzen._data.encoding import gap_coded
from parzen._data.holdout import sampled
from parzen._data.mixing import mixing_share
from parzen._data.weights import NEGLIGIBLE, evened

WEIGHTED_ROWS = 10_000  # that get pattern weights: each step of their solve costs the square
# A block has so many rows, up to a table of the second size. Beyond, it grows by the fourth root,
# since the cost of a step is its cube.
BLOCK, SHORT_TABLE = 128, 1200
BLOCKS_AT_A_TIME = 10  # that are chosen in the same coordinates
MAX_SCORES = 2  # for one categorical column
LEAST_SCORE = 1e-4  # of the trend's variance, for a score to be worth a coordinate
LEAST_NOISE = 3e-4  # of the kernel's height: float32 must still factor a block
RATE = 0.3  # of Adam, in the logarithm of a scale
MIXING_RATE = 0.3  # times RATE, over the root of the number of coordinates, for the mixing
MOMENTUM, MEMORY, DAMPING = 0.7, 0.9, 0.3  # Adam's, short because there are few steps
# The precisions of normal priors. The loss is in nats, summed over the table.
PRIORS = {"overall": 0.1, "scales": 2.0, "shapes": 0.5, "mixing": 20.0}
# Starting values: the variances of the trend and of the noise, where the kernel's is 1; and the
# factor that turns outputs into logits.
FIRST = np.array([0.7, 0.2, 2])
NOISE = 1  # its place among the parameters
# A row is drawn in proportion to the trend's error there, over the mean error, plus this. So rows
# that the trend gets right are still seen.
EASY_ODDS = 0.3
INDEPENDENT_TARGETS = 3  # at most: many numbers mostly repeat each other, so they count for no more
SCATTERED = 3  # every third block is drawn from all over, or no step would see the broad shape


class Layout(NamedTuple):
    """Which coordinates there are. Every fold has the same, so that results can be averaged."""

    n_terms: int
    terms: np.ndarray  # those that have a weight of their own
    sizes: np.ndarray  # their first weights
    owners: np.ndarray  # the coordinate of each of those, then of each score
    scores: list[tuple[np.ndarray, np.ndarray]]  # a column's terms, and a direction of the targets
    coded: np.ndarray  # the columns that have a cost of differing

    @classmethod
    def of(cls, table: Table, coefficients: np.ndarray) -> Layout:
        plan, terms = table.basis.plan, table.terms
        coded = np.array(list(plan.levels), np.intp)
        own = np.flatnonzero((plan.kinds != Kind.STRAIGHT) & ~np.isin(plan.owners, coded))
        is_flag, is_ramp = plan.kinds[own] == Kind.FLAGS, plan.kinds[own] == Kind.RAMPS
        owners = np.unique(2 * plan.owners[own] + is_flag, return_inverse=True)[1]
        sizes = np.where(np.isin(owners, owners[is_ramp]), 0.5, 1.0)  # shared by bend and ramps
        for coordinate in np.unique(owners[is_ramp]):
            ramps = is_ramp & (owners == coordinate)
            sizes[ramps] /= terms[:, own[ramps]].sum(axis=1).std() or 1

        scores, least = [], LEAST_SCORE * max((terms @ coefficients[:-1]).var(axis=0).mean(), 1e-9)
        for f in coded:
            levels = np.flatnonzero((plan.owners == f) & (plan.kinds == Kind.FLAGS))
            values = terms[:, levels] @ coefficients[levels]
            _, roots, axes = np.linalg.svd(values / np.sqrt(len(values)), full_matrices=False)
            for root, axis in list(zip(roots, axes, strict=True))[
                : min(MAX_SCORES, max(len(levels) - 2, 0))
            ]:
                if root**2 > least:
                    scores.append((levels, axis * (np.sqrt(0.5) / root)))
        owners = np.r_[owners, owners.max(initial=-1) + 1 + np.arange(len(scores))].astype(np.intp)
        return cls(len(plan.owners), own, sizes, owners, scores, coded)

    @property
    def n_coordinates(self) -> int:
        return int(self.owners.max(initial=-1)) + 1

    def inputs(self, coefficients: np.ndarray) -> sparse.coo_array:
        """By (term, input): what is weighted to make the coordinates, given a trend."""
        places = [self.terms, *(levels for levels, _ in self.scores)]
        values = [self.sizes, *(coefficients[levels] @ axis for levels, axis in self.scores)]
        inputs = np.arange(len(self.owners)).repeat(
            [1] * len(self.terms) + list(map(len, places[1:]))
        )
        shape = self.n_terms, len(self.owners)
        return sparse.coo_array((np.concatenate(values), (np.concatenate(places), inputs)), shape)


class MetricLearner:
    """Parameters are one vector: four overall logs, then log scales, log shapes and the mixing."""

    def __init__(self, layout: Layout, lesson: Lesson, trend: Note) -> None:
        table, self.n_patterns = lesson.table, round(WEIGHTED_ROWS * lesson.effort)
        rows = sampled(lesson.grouped(table.rows), self.n_patterns)
        self.layout, self.task, self.worth = layout, table.task, lesson.worth
        self.groups = np.array(rows.groups, np.int64)
        self.inputs = layout.inputs(trend.coefficients)
        self.block = round(BLOCK * max(len(self.groups) / SHORT_TABLE, 1) ** 0.25 / 8) * 8
        self.is_alone = len(np.unique(self.groups)) == len(self.groups)
        self.q, n_coded, weights = layout.n_coordinates, len(layout.coded), evened(rows)
        terms, self.values = table.terms[rows.ids], table.values[rows.ids]
        self.weights = (weights / np.average(weights, weights=weights)).astype(np.float32)
        variance = np.average(np.square(self.values).sum(axis=1), weights=weights) / self.task.rank
        self.targets = (self.values / np.sqrt(variance + 1e-12)).astype(np.float32)
        self.columns = single(terms @ self.inputs.tocsr())
        self.codes = single(gap_coded(rows.X[:, layout.coded]))

        self.variances = trend.variances / (trend.variances @ np.square(terms).mean(axis=0) or 1)
        is_used = self.variances > 0
        self.blocks = blocks().Metric(
            self.columns,
            layout.owners.astype(np.int64),
            self.q,
            self.codes,
            single(terms[:, is_used] * np.sqrt(self.variances[is_used])),
            single(self.targets),
            single(self.values),
            self.weights,
            self.task.frequencies,
        )
        outputs = terms @ trend.coefficients[:-1] + trend.coefficients[-1]
        self.hardness = np.linalg.norm(self.values - self.task.expected(outputs), axis=1)
        self.mixing = mixing_share(self.q)
        counts = [4, self.q + n_coded, len(layout.owners), self.q**2 * (self.mixing > 0)]
        self.cuts = np.cumsum(counts)[:-1].tolist()
        self.priors = np.repeat(list(PRIORS.values()), counts)
        self.rates = RATE * np.repeat(
            [1, 1, 1, MIXING_RATE * self.mixing / np.sqrt(max(self.q, 1))], counts
        )
        self.rates[NOISE] *= 2  # it has the farthest to go

    def _unpack(self, x: np.ndarray) -> tuple[Any, ...]:
        """The trend's share, noise, logits' gain, inputs' weights, codes' scales and mixing."""
        a, b, c = self.cuts
        overall, scales, shapes, mixing = x[:a], x[a:b], x[b:c], x[c:]
        scales = np.exp(scales + overall[2]) / np.sqrt(max(len(scales), 1))
        matrix = np.eye(self.q) + mixing.reshape(self.q, self.q) if len(mixing) else None
        share, noise, gain = np.exp(overall[[0, 1, 3]]) * FIRST
        return (
            share,
            noise + LEAST_NOISE,
            gain,
            scales[self.layout.owners] * np.exp(shapes),
            scales[self.q :],
            matrix,
        )

    def gradient(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of minus the held-out loss of a block, summed over its rows."""
        share, noise, gain, weights, code_scales, matrix = self._unpack(x)
        groups = self.groups[rows]
        found = self.blocks.slopes(
            rows,
            None if self.is_alone or len(set(groups.tolist())) == len(groups) else groups,
            single(weights),
            None if matrix is None else single(matrix),
            single(np.square(code_scales)),
            share,
            noise,
            gain if len(self.task.frequencies) else min(self.task.rank, INDEPENDENT_TARGETS),
        )
        if found is None:  # K is singular in float32, so point toward more noise
            return np.where(np.arange(len(x)) == NOISE, len(rows), 0.0)
        (by_share, by_noise, by_gain), by_size, by_mixing = found
        by_shape, by_code = by_size[: len(weights)], by_size[len(weights) :]
        by_scale = np.bincount(self.layout.owners, by_shape, self.q)
        overall = by_share, by_noise * (1 - LEAST_NOISE / noise), by_size.sum(), by_gain
        return np.concatenate((overall, by_scale, by_code, by_shape, by_mixing.ravel())) / 2

    def learn(self, n_steps: int, start: np.ndarray | None = None) -> np.ndarray:
        """Adam, at a rate that falls to 0."""
        x, n = np.zeros(len(self.priors)) if start is None else start, len(self.values)
        rng, mean, square = np.random.default_rng(0), 0.0, 0.0
        odds = self.weights * (self.hardness / (self.hardness.mean() or 1) + EASY_ODDS)
        odds = np.maximum(odds, NEGLIGIBLE * odds.mean())  # a block needs so many that can be drawn
        anchors = rng.choice(n, n_steps, p=(odds := odds / odds.sum()))
        for step in range(n_steps):
            checkpoint()
            if n > self.block and step % BLOCKS_AT_A_TIME == 0:
                nearest = self._neighbours(x, anchors[step : step + BLOCKS_AT_A_TIME])
            rows = nearest[step % BLOCKS_AT_A_TIME] if n > self.block else np.arange(n)
            if step % SCATTERED == 0 and n > self.block:
                rows = rng.choice(n, self.block, replace=False, p=odds)
            with np.errstate(all="ignore"):
                uphill = self.gradient(x, rows)
            uphill[~np.isfinite(uphill)] = 0
            uphill = uphill * (self.worth / self.weights[rows].sum()) - self.priors * x
            mean = MOMENTUM * mean + (1 - MOMENTUM) * uphill
            square = MEMORY * square + (1 - MEMORY) * np.square(uphill)
            pace = (
                mean
                / (1 - MOMENTUM ** (step + 1))
                / (np.sqrt(square / (1 - MEMORY ** (step + 1))) + DAMPING)
            )
            x = x + self.rates * min(1 if start is None else 0.5, 2 * (1 - step / n_steps)) * pace
        return x

    def _neighbours(self, x: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """For each anchor, the rows of its block."""
        *_, weights, code_scales, matrix = self._unpack(x)
        places = np.arange(len(weights)), self.layout.owners
        mapping = sparse.coo_array((single(weights), places), (len(weights), self.q))
        Z = self.columns @ (mapping if matrix is None else single(mapping @ matrix))
        Z = np.hstack((Z, self.codes))
        K = matern(Z[anchors], Z, np.square(code_scales))
        return np.argpartition(-K, self.block)[:, : self.block]

    def settings(self, x: np.ndarray) -> dict[str, Any]:
        """For `PatternWeights.fit`."""
        share, noise, _, weights, code_scales, matrix = self._unpack(x)
        return {
            "terms": self.inputs.row,
            "coordinates": self.layout.owners[self.inputs.col],
            "weights": self.inputs.data * weights[self.inputs.col],
            "n_coordinates": self.q,
            "n_patterns": self.n_patterns,
            "mixing": matrix,
            "coded": self.layout.coded,
            "code_scales": code_scales,
            "variances": share * self.variances,
            "noise": float(noise),
        }
