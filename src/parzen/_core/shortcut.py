"""Chooses between the fast Gauss transform and the exact loop, for each class and each knot."""

import math
from functools import cached_property

import numpy as np

from parzen._core import transform
from parzen._core.geometry import Geometry
from parzen._core.knots import Knots, Profile

LEAST_PAIRS = 2**23  # below this, deciding would take a tenth as long as the exact loop
PROBED_PATTERNS, PROBED_QUERIES = 256, 64
REACH = 9.0  # sigmas within which the exact loop meets patterns, with the slack of its boxes
LEAF_PAIRS = 200  # that it meets for any query, however narrow the kernel
MOST_TAGGED = 16  # patterns for each query, on average, that can be taken out of its sum again
MOST_OWN = 0.2  # of a sum: taking out more would magnify its error past the accuracy contract
LIGHTEST = 1e-60  # of the heaviest weight; a lighter one is raised, which no kept sum can notice
BALL = 1.7  # radii: the side of a cube with about a ball's volume, in one to three dimensions
FAR = 400  # a squared distance at which a term is nothing, but is not yet subnormal


def applies(geometry: Geometry, knots: Knots, n_queries: int) -> bool:
    """Whether the transform can serve at all, and the job is large enough to ask."""
    return (
        geometry.X.shape[1] <= transform.MAX_FEATURES
        and len(geometry.X) * n_queries >= LEAST_PAIRS * len(geometry.sizes)
        and knots.profiles[0] == Profile.GAUSSIAN
        and not geometry.n_coded
        and bool(geometry.scale.all())
    )


class Member:
    """One class of a geometry, with what it is loaded with: its weights, then each value."""

    def __init__(
        self, geometry: Geometry, code: int, weights: np.ndarray | None, values: np.ndarray | None
    ) -> None:
        rows = slice(None) if len(geometry.sizes) == 1 else np.flatnonzero(geometry.classes == code)
        self.X = np.ascontiguousarray(geometry.X[rows], np.float64)
        self.frame = geometry.frames and (geometry.frames[0][code], geometry.frames[1][code])
        self.tags = None if geometry.tags is None else geometry.tags[rows]
        stretch = np.ones(1) if geometry.stretch is None else geometry.stretch[rows]
        self.is_alike = stretch.min() == stretch.max()
        self.scale = geometry.scale * math.sqrt(2 * math.log(2) * stretch[0])  # to sigmas
        self.unit = 1.0 if weights is None else weights[rows].max()
        shares = None
        if weights is not None and weights[rows].min() < self.unit:
            shares = np.maximum(weights[rows] / self.unit, LIGHTEST)
        self.total = len(self.X) if shares is None else shares.sum()
        self.loads = [shares]
        for column in () if values is None else values[rows].T:
            self.loads.append(
                np.ascontiguousarray(column * (1.0 if shares is None else shares), float)
            )

    @cached_property
    def _by_tag(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(np.asarray(self.tags), kind="stable")
        return order, np.asarray(self.tags)[order]

    def tagged(self, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The pairs of a query and a pattern with equal tags, unless they are too many."""
        order, ordered = self._by_tag
        starts = ordered.searchsorted(tags)
        counts = ordered.searchsorted(tags, "right") - starts
        if counts.sum() > MOST_TAGGED * len(tags):
            return None
        queries = np.arange(len(tags)).repeat(counts)
        return queries, order[
            np.arange(len(queries)) + (starts - counts.cumsum() + counts)[queries]
        ]


class Job:
    """One class against some queries."""

    def __init__(self, member: Member, queries: np.ndarray, tags: np.ndarray | None) -> None:
        self.member, self.pairs, self.is_possible = member, None, member.is_alike
        if member.frame:
            queries = np.einsum("fg,ig->if", member.frame[1], queries - member.frame[0])
        self.queries = np.ascontiguousarray(queries, np.float64)
        if self.is_possible and tags is not None and member.tags is not None:
            self.pairs = member.tagged(tags)
            self.is_possible = self.pairs is not None
        some = member.X[:: len(member.X) // PROBED_PATTERNS + 1]
        probes = self.queries[1 :: len(queries) // PROBED_QUERIES + 1]
        with np.errstate(over="ignore"):
            by_axis = zip(some.T, probes.T, member.scale, strict=True)
            self.probed = sum(np.square(np.subtract.outer(x, q) * s) for x, q, s in by_axis)

    def neighbours(self, rate: float) -> float:
        """The patterns that the exact loop meets for each query."""
        share = np.count_nonzero(self.probed < REACH**2 / rate) / np.size(self.probed)
        return float(share * len(self.member.X) + LEAF_PAIRS)

    def pays(self, rate: float) -> bool:
        (m, p), member, neighbours = self.queries.shape, self.member, self.neighbours(rate)
        # The patterns fill about as many balls of that reach as they outnumber the neighbours.
        n_nodes = (BALL * REACH / transform.STEP) ** p * len(member.X) / neighbours
        spent = len(member.loads) * transform.cost(p, len(member.X) + m, n_nodes)
        return self.is_possible and spent < m * neighbours * transform.PAIR_COST

    def sums(self, rate: float, n_threads: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Log sums, the means of the values, and the queries for which neither can be trusted."""
        member, scale = self.member, self.member.scale * math.sqrt(rate)
        sums = transform.gauss_sums(
            member.X, member.loads, self.queries, scale, 4 * self.neighbours(rate), n_threads
        )
        least = member.total * transform.least_share(len(scale))
        if self.pairs is not None:
            queries, patterns = self.pairs
            steps = (self.queries[queries] - member.X[patterns]) * scale
            terms = np.exp(np.einsum("ij,ij->i", steps, steps).clip(max=FAR) / -2)
            least = np.maximum(least, (1 - MOST_OWN) * sums[0])
            for total, load in zip(sums, member.loads, strict=True):
                own = terms if load is None else terms * load[patterns]
                total -= np.bincount(queries, own, len(total))
        doubted = np.flatnonzero(sums[0] < least)
        sums[0, doubted] = 1
        sums[1:] /= sums[0]
        logs = np.log(sums[0], out=sums[0])
        return logs + math.log(member.unit) if member.unit != 1 else logs, sums[1:], doubted
