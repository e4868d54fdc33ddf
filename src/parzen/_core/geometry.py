"""Where the patterns are: all that the engine packs once, whatever they weigh."""

import copy
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from parzen._core import runtime
from parzen._core.accuracy import Accuracy
from parzen._core.knots import Knots
from parzen._core.packing import Pack

if TYPE_CHECKING:
    from parzen._core.engine import Engine


class Packed(NamedTuple):
    pack: Pack
    engine: Engine
    tile: int  # how many queries the engine takes at a time


class Geometry:
    """The places of some patterns, packed on first use in each precision.

    The scaled squared distance from a query q to pattern j is
    ``u = stretch[j] * sum(((q - X[j]) * scale) ** 2)`` over the measured features, plus
    ``scale ** 2`` for each code in which they differ. Where q is NaN, a feature does not count.

    Parameters
    ----------
    X : ndarray of shape (n, p), float32 or float64
        Not copied, and never written to.
    scale : ndarray of shape (p,)
    classes : ndarray of shape (n,), optional
        Codes from 0 up, each of which occurs. Each class is summed apart.
    n_coded : int
        How many of the last features are codes: whole numbers that are only compared.
    stretch : ndarray of shape (n,), optional
        Positive.
    tags : ndarray of shape (n,), optional
        Integers. A pattern is left out for the queries that have its tag.
    frames : (origins, matrices), optional
        For each class, the origin and the lower triangular matrix of its own coordinates,
        ``matrix @ (q - origin)``. X is in those already, and queries are put in them.
    centred : bool
        Whether X is centred already.
    least_ordered : int
        The size that some class must pass before spatial order is worth its cost.
    """

    def __init__(
        self,
        X: np.ndarray,
        scale: np.ndarray,
        classes: np.ndarray | None = None,
        *,
        n_coded: int = 0,
        stretch: np.ndarray | None = None,
        tags: np.ndarray | None = None,
        frames: tuple[np.ndarray, np.ndarray] | None = None,
        centred: bool = False,
        least_ordered: int = 256,
    ) -> None:
        self.X, self.tags, self.centred, self.least_ordered = X, tags, centred, least_ordered
        self.classes = np.zeros(len(X), np.int8) if classes is None else classes
        self.sizes = np.array([len(X)]) if classes is None else np.bincount(classes)
        if not (len(X) and self.sizes.all() and scale.shape == X.shape[1:]):
            raise ValueError("Every class needs a pattern, and every feature a scale.")
        self.check(self.classes, stretch, tags)
        self.frames, shape = frames, (len(self.sizes), X.shape[1], X.shape[1])
        if frames and (n_coded or (frames[0].shape, frames[1].shape) != (shape[:2], shape)):
            raise ValueError("Every class needs a frame, and frames take no codes.")
        self.n_measured = range(X.shape[1] + 1)[-1 - n_coded]
        self.n_coded = X.shape[1] - self.n_measured
        if stretch is not None:
            scale = scale.copy()
            scale[: self.n_measured] *= math.sqrt(stretch.max())
            stretch = stretch / stretch.max()
        self.scale, self.stretch = scale, stretch
        used = scale[scale > 0]
        self.fits_float32 = bool(
            self.sizes.max() <= 2**20  # beyond this a float32 total drops small terms
            and len(X) <= 2**24  # and tags and codes are no longer exact
            and ((used > 1e-15) & (used < 1e15)).all()
        )
        self._packed: dict[tuple[np.dtype, str], Packed] = {}

    def check(self, *by_row: np.ndarray | None) -> None:
        """Compiled code trusts these lengths."""
        if any(array is not None and len(array) != len(self.X) for array in by_row):
            raise ValueError("Every array needs one entry for each pattern.")

    @property
    def is_packed(self) -> bool:
        return bool(self._packed)

    def unordered(self) -> Geometry:
        """A twin that is packed with no tree, which is quicker for a few queries."""
        twin = copy.copy(self)
        twin.least_ordered, twin._packed = len(self.X), {}
        return twin

    def packed(self, dtype: np.dtype, knots: Knots, accuracy: Accuracy, n_threads: int) -> Packed:
        """The first call's reach decides whether the patterns are put in spatial order."""
        key = (dtype, runtime.simd)
        if key not in self._packed:
            family = knots.profiles[0]
            span = (1 if family.is_compact else accuracy.negligible) / max(knots.rates)
            span **= 2 if family.takes_root else 1
            pack = Pack(self, dtype, span, n_threads)
            engine, tile = runtime.engine(dtype)
            self._packed.setdefault(key, Packed(pack, engine(pack), tile))
        return self._packed[key]
