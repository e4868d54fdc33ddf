"""A mixture of Gaussians on a standardised scale, and the size of the kernels that it shapes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parzen._density.model.axis import Axis

SPLIT = 0.75  # standard deviations, from the mean of a cluster that is halved to each half's
SPLIT_ROWS = 5  # times one more than the features: the least cluster that is halved
WIDEST = 0.9  # h of a kernel on each row: any wider, they would all lie on their cluster's mean


class Scale(NamedTuple):
    """The warps under which some candidates are made."""

    axes: tuple[Axis, ...]
    is_cut: bool = False  # Gaussians are cut off at the edges, and not folded there
    # Held-out rows cannot show either fault: that it is folded so often as to be very slow, or that
    # it is 0 on an edge because a logarithm stands in for a mirror.
    is_poor: bool = False
    flattery: float = 0.0  # nats that a held-out row gains for having helped to shape the warps


class Frame(NamedTuple):
    """Clusters are in the coordinates (warped value − origin) / unit."""

    scale: Scale
    origin: np.ndarray
    unit: np.ndarray


class Clustering(NamedTuple):
    shares: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    frequencies: np.ndarray | None = None  # by (cluster, numbered level), if there are levels
    alphas: np.ndarray | None = None  # by column of levels; see level_view.py
    leading: int | None = None  # the column whose levels no cluster mixes, if there is one

    @property
    def gaussians(self) -> Sequence[np.ndarray]:
        return self.shares, self.means, self.covariances

    def halved(self, n: float) -> Clustering:
        """With each cluster that has rows enough split in two, along its longest direction."""
        shares, means, covariances = self.gaussians
        is_split = shares * n > SPLIT_ROWS * (means.shape[1] + 1)
        values, vectors = np.linalg.eigh(covariances)
        steps = vectors[:, :, -1] * np.sqrt(values[:, -1:]) * (SPLIT * is_split[:, None])
        steps *= np.sign(steps.sum(axis=1, keepdims=True) + 1e-9)  # LAPACK's sign is arbitrary
        shares = shares / (1 + is_split)
        covariances = covariances - steps[..., None] * steps[:, None]
        means = np.r_[means + steps, (means - steps)[is_split]]
        return Clustering(
            np.r_[shares, shares[is_split]], means, np.r_[covariances, covariances[is_split]]
        )

    def shrunk(self, share: float) -> Clustering:
        """With this share taken off every correlation."""
        kept = 1 - share * (1 - np.eye(self.means.shape[1]))
        return self._replace(covariances=self.covariances * kept)


class Seed(NamedTuple):
    """One feature's narrow peaks, which halving clusters in space would never reach."""

    feature: int
    clustering: Clustering
    frame: Frame


class Size(NamedTuple):
    """Kernels of h times their cluster's width, which keep this share of their distance from it."""

    h: float
    spread: float
    loyalties: tuple[float, ...] = ()  # by column, to the levels of their rows

    @classmethod
    def pulled(cls, h: float) -> Size:
        return cls(h, math.sqrt(max(1 - h * h, 0)))

    def narrowed(self, factor: float) -> Size:
        """If it is of kernels on the rows."""
        return (
            Size.pulled(self.h * factor)._replace(loyalties=self.loyalties) if self.spread else self
        )


WHOLE = Size(1.0, 0.0)  # the cluster's own Gaussian


class Term(NamedTuple):
    """Gaussians; or if its size has any spread, a kernel on each row."""

    weight: float
    clustering: Clustering
    size: Size
    shrinkage: float = 0.0  # that its correlations were given
