"""Learns the coordinates of the pattern weights, on the leave-group-out loss of small blocks.

Each numeric column becomes a rising function of itself, with a weight for its bent term and for
each ramp. A categorical column gives up to two scores, from the trend, and a cost of differing. The
coordinates are then mixed by a matrix that starts as the identity.

In a block with kernel matrix K and α = K⁻¹T, the held-out residuals are R = D⁻¹α, where D is K⁻¹
with only the entries within groups. If G is the loss's downhill slope in the predictions and H =
D⁻¹G, twice its downhill slope in K is

    K⁻¹ H αᵀ + α Hᵀ K⁻¹ − K⁻¹ (H Rᵀ + R Hᵀ, within groups) K⁻¹.

Most blocks are one row's nearest neighbours, and so as dense as the whole table at a fixed cost.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.special import softmax

from parzen._committee.basis import Basis, Kind
from parzen._committee.solver import matern
from parzen._committee.targets import Targets
from parzen._data.mixing import mixing_share
from parzen._data.weights import NEGLIGIBLE

BLOCK = 160  # rows: the cost of a step is its cube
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
# A row is drawn in proportion to the trend's error there, over the mean error, plus this. So rows
# that the trend gets right are still seen.
EASY_ODDS = 0.3
INDEPENDENT_TARGETS = 3  # at most: many targets mostly repeat each other, so they count for no more
SCATTERED = 3  # every third block is drawn from all over, or no step would see the broad shape


class Layout(NamedTuple):
    """Which coordinates there are. Every fold has the same, so that results can be averaged."""

    basis: Basis
    terms: np.ndarray  # those that have a weight of their own
    sizes: np.ndarray  # their first weights
    owners: np.ndarray  # the coordinate of each of those, then of each score
    scores: list[tuple[np.ndarray, np.ndarray]]  # a column's terms, and a direction of the targets
    coded: np.ndarray  # the columns that have a cost of differing

    @classmethod
    def of(cls, basis: Basis, terms: np.ndarray, coefficients: np.ndarray) -> Layout:
        coded = np.array(list(basis.settings["levels"]), np.intp)
        own = np.flatnonzero((basis.kinds != Kind.STRAIGHT) & ~np.isin(basis.owners, coded))
        is_flag, is_ramp = basis.kinds[own] == Kind.FLAGS, basis.kinds[own] == Kind.RAMPS
        owners = np.unique(2 * basis.owners[own] + is_flag, return_inverse=True)[1]
        sizes = np.where(np.isin(owners, owners[is_ramp]), 0.5, 1.0)  # shared by bend and ramps
        for coordinate in np.unique(owners[is_ramp]):
            ramps = is_ramp & (owners == coordinate)
            sizes[ramps] /= terms[:, own[ramps]].sum(axis=1).std() or 1

        scores, least = [], LEAST_SCORE * max((terms @ coefficients[:-1]).var(axis=0).mean(), 1e-9)
        for f in coded:
            levels = np.flatnonzero((basis.owners == f) & (basis.kinds == Kind.FLAGS))
            values = terms[:, levels] @ coefficients[levels]
            _, roots, axes = np.linalg.svd(values / np.sqrt(len(values)), full_matrices=False)
            for root, axis in list(zip(roots, axes, strict=True))[
                : min(MAX_SCORES, max(len(levels) - 2, 0))
            ]:
                if root**2 > least:
                    scores.append((levels, axis * (np.sqrt(0.5) / root)))
        owners = np.r_[owners, owners.max(initial=-1) + 1 + np.arange(len(scores))].astype(np.intp)
        return cls(basis, own, sizes, owners, scores, coded)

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
        shape = len(self.basis.owners), len(self.owners)
        return sparse.coo_array((np.concatenate(values), (np.concatenate(places), inputs)), shape)


class MetricLearner:
    """Parameters are one vector: four overall logs, then log scales, log shapes and the mixing."""

    def __init__(
        self,
        layout: Layout,
        terms: np.ndarray,
        targets: Targets,
        groups: np.ndarray,
        variances: np.ndarray,
        coefficients: np.ndarray,
    ) -> None:
        self.layout, self.groups, self.inputs = layout, groups, layout.inputs(coefficients)
        self.targets, self.q, n_coded = targets, layout.n_coordinates, len(layout.coded)
        self.weights = (
            targets.weights / np.average(targets.weights, weights=targets.weights)
        ).astype(np.float32)
        unit = np.sqrt(
            np.average(np.square(targets.values).sum(axis=1), weights=targets.weights)
            / targets.rank
        )
        self.values = (targets.values / (unit or 1)).astype(np.float32)
        self.columns = (terms @ self.inputs.tocsr()).astype(np.float32)
        self.starts = np.searchsorted(np.sort(layout.owners), range(self.q))
        self.order = np.argsort(layout.owners, kind="stable")
        self.columns = np.ascontiguousarray(self.columns[:, self.order])

        levels = np.flatnonzero(
            np.isin(layout.basis.owners, layout.coded) & (layout.basis.kinds == Kind.FLAGS)
        )
        self.flags = (terms[:, levels] + layout.basis.settings["means"][levels] > 0.5).astype(
            np.float32
        )
        self.flag_owners = np.searchsorted(layout.coded, layout.basis.owners[levels])
        self.variances = variances / (variances @ np.square(terms).mean(axis=0) or 1)
        self.additive = (terms[:, variances > 0] * np.sqrt(self.variances[variances > 0])).astype(
            np.float32
        )

        expected = targets.expected(terms @ coefficients[:-1] + coefficients[-1])
        self.hardness = np.linalg.norm(targets.values - expected, axis=1)
        self.mixing = mixing_share(self.q)
        counts = [4, self.q + n_coded, len(layout.owners), self.q**2 * (self.mixing > 0)]
        self.cuts = np.cumsum(counts)[:-1]
        self.priors = np.repeat(list(PRIORS.values()), counts)
        self.rates = RATE * np.repeat(
            [1, 1, 1, MIXING_RATE * self.mixing / np.sqrt(max(self.q, 1))], counts
        )
        self.rates[1] *= 2  # the noise has the farthest to go

    def _unpack(self, x: np.ndarray) -> tuple[Any, ...]:
        """The trend's share, noise, logits' gain, inputs' weights, codes' scales and mixing."""
        overall, scales, shapes, mixing = np.split(x, self.cuts)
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

    def _coordinates(
        self, rows: Any, weights: np.ndarray, matrix: np.ndarray | None
    ) -> tuple[np.ndarray, ...]:
        """The weighted inputs, the coordinates before mixing, and those after."""
        parts = self.columns[rows] * weights[self.order].astype(np.float32)
        plain = np.add.reduceat(parts, self.starts, axis=1) if self.q else parts
        return parts, plain, plain if matrix is None else plain @ matrix.astype(np.float32)

    def gradient(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of minus the held-out loss of a block, summed over its rows."""
        share, noise, gain, weights, code_scales, matrix = self._unpack(x)
        parts, plain, Z = self._coordinates(rows, weights, matrix)
        Z, flags, apart = Z - Z[0], self.flags[rows], 0.0
        if len(code_scales):
            costs = np.square(code_scales, dtype=np.float32)
            apart = costs.sum() - (flags * costs[self.flag_owners]) @ flags.T
            np.fill_diagonal(apart, 0)
        K, decay = matern(Z, Z, apart)
        additive = self.additive[rows] @ self.additive[rows].T
        K += np.float32(share) * additive + 1
        noises = (noise / self.weights[rows]).clip(max=1e6)
        K.flat[:: len(K) + 1] += noises
        factor, failed = lapack.spotrf(K.T, lower=True, overwrite_a=True)
        if failed:  # K is singular in float32, so point toward more noise, which is parameter 1
            return np.eye(1, len(x), 1)[0] * len(rows)
        root = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
        slope, by_gain = self._slope(root.T @ root, rows, gain)

        by_share = share * np.vdot(slope, additive)
        by_noise = slope.diagonal() @ noises * (1 - LEAST_NOISE / noise)
        slope *= decay
        np.fill_diagonal(slope, 0)
        totals = slope.sum(axis=1)
        by_z = 2 * (slope @ Z - totals[:, None] * Z)
        matches = np.bincount(
            self.flag_owners, np.einsum("ij,ij->j", flags, slope @ flags), len(code_scales)
        )
        by_code = np.square(code_scales) * (matches - totals.sum())
        by_mixing = [] if matrix is None else (plain.T @ by_z).ravel()
        by_plain = by_z if matrix is None else by_z @ matrix.T.astype(np.float32)
        by_shape = np.empty(len(weights))
        by_shape[self.order] = np.einsum(
            "ij,ij->j", parts, by_plain[:, self.layout.owners[self.order]]
        )
        by_scale = np.r_[np.bincount(self.layout.owners, by_shape, self.q), by_code]
        return (
            np.r_[by_share, by_noise, by_scale.sum(), 2 * by_gain, by_scale, by_shape, by_mixing]
            / 2
        )

    def _slope(
        self, inverse: np.ndarray, rows: np.ndarray, gain: float
    ) -> tuple[np.ndarray, float]:
        """Twice the downhill slope in K, and that in the log of the logits' gain."""
        T, weights, groups = self.values[rows], self.weights[rows, None], self.groups[rows]
        alpha, is_alone = inverse @ T, len(np.unique(groups)) == len(groups)
        if is_alone:
            R = alpha / inverse.diagonal()[:, None]
        else:
            same = groups[:, None] == groups
            within = lapack.spotrf(inverse * same, lower=True)[0]
            R = lapack.spotrs(within, alpha, lower=True)[0]
        by_gain = 0.0
        if self.targets.are_classes:
            P = softmax(gain * (T - R) + np.log(self.targets.mean), axis=1)
            G = (gain * weights * (self.targets.values[rows] + self.targets.mean - P)).astype(
                np.float32
            )
            by_gain = float(np.vdot(G, T - R))
        else:  # a normal law, whose variance is that of these residuals
            variance = np.vdot(weights * R, R) / weights.sum() + np.float32(1e-12)
            G = weights * R / variance * min(T.shape[1], INDEPENDENT_TARGETS)
        if is_alone:
            H = G / inverse.diagonal()[:, None]
            inner = inverse * np.einsum("ij,ij->i", H, R)
        else:
            H = lapack.spotrs(within, G, lower=True)[0]
            inner = inverse @ (H @ R.T * same)
        half = (inverse @ H) @ alpha.T - inner @ inverse
        return half + half.T, by_gain

    def learn(self, n_steps: int, size: float, start: np.ndarray | None = None) -> np.ndarray:
        """Adam, at a rate that falls to 0. The rows are worth `size` independent ones."""
        x, n = np.zeros(len(self.priors)) if start is None else start, len(self.values)
        rng, mean, square = np.random.default_rng(0), 0.0, 0.0
        odds = self.weights * (self.hardness / (self.hardness.mean() or 1) + EASY_ODDS)
        odds = np.maximum(odds, NEGLIGIBLE * odds.mean())  # a block needs so many that can be drawn
        anchors = rng.choice(n, n_steps, p=odds / odds.sum())
        for step in range(n_steps):
            if n > BLOCK and step % BLOCKS_AT_A_TIME == 0:
                blocks = self._neighbours(x, anchors[step : step + BLOCKS_AT_A_TIME])
            rows = blocks[step % BLOCKS_AT_A_TIME] if n > BLOCK else np.arange(n)
            if step % SCATTERED == 0 and n > BLOCK:
                rows = rng.choice(n, BLOCK, replace=False, p=odds / odds.sum())
            with np.errstate(all="ignore"):
                uphill = np.nan_to_num(self.gradient(x, rows), posinf=0, neginf=0)
            uphill = uphill * (size / self.weights[rows].sum()) - self.priors * x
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
        Z = self._coordinates(slice(None), weights, matrix)[2]
        costs = np.square(code_scales, dtype=np.float32)[self.flag_owners]
        distances = (
            np.einsum("ij,ij->i", Z, Z)
            - 2 * Z[anchors] @ Z.T
            - self.flags[anchors] * costs @ self.flags.T
        )
        return np.argpartition(distances, BLOCK, axis=1)[:, :BLOCK]

    def settings(self, x: np.ndarray) -> dict[str, Any]:
        """For `PatternWeights`."""
        share, noise, _, weights, code_scales, matrix = self._unpack(x)
        return {
            "terms": self.inputs.row,
            "coordinates": self.layout.owners[self.inputs.col],
            "weights": self.inputs.data * weights[self.inputs.col],
            "n_coordinates": self.q,
            "mixing": matrix,
            "coded": self.layout.coded,
            "code_scales": code_scales,
            "variances": share * self.variances,
            "noise": float(noise),
        }
