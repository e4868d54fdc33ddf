"""A mixture's density on a regular grid, by linear binning and the FFT."""

import math
from functools import cache

import numpy as np
from scipy import fft

from parzen._core import binning
from parzen._core.geometry import Geometry
from parzen._core.runtime import thread_count
from parzen._density.model.axis import fold
from parzen._density.model.mixture import Mixture
from parzen._model.ladder import log_sums

MAX_CELLS = 2**27  # with the padding and the ladder of widths
TAIL = 1e-6  # of a kernel's mass, beyond the grid's ends
RUNG = 1.2  # the greatest ratio between neighbouring widths
FINE_CELLS = {1: 2**15, 2: 2**18, 3: 2**21}  # by features: the most bins, if finer than the grid
SHARED_CELLS, RUN_CELLS = 2**16, 2**20  # from which an FFT gains by threads; and cells at a time


def convolved(
    mixture: Mixture, sizes: np.ndarray, n_threads: int | None
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each axis's points, evenly spaced on the warped scale, and a multiple of the density at them.

    The mixture has one shape at most, and is neither cut nor periodic.
    """
    d, (narrowest, widest) = len(sizes), mixture.width_range
    mirrors = np.array([axis.mirrors for axis in mixture.axes]).T
    low, high, step = span(mixture, sizes)

    # Bin more finely than the grid if its points alone would blur the narrowest kernel.
    blur = step / (mixture.sigma * narrowest)
    room = max(int((FINE_CELLS[d] / sizes.prod()) ** (1 / d)), 1)
    fineness = np.where(blur <= 1, np.ceil(4 * blur).clip(1, room), 1).astype(np.intp)
    fine, shape = step / fineness, (sizes - 1) * fineness + 1
    n_rungs = 1 + math.ceil(math.log(widest / narrowest) / math.log(RUNG if d == 1 else RUNG**2))
    half = np.ceil(np.minimum(mixture.reach(TAIL) * widest / fine, MAX_CELLS)).astype(np.int64)
    mirrored = (low == mirrors[0]) | (high == mirrors[1])
    # Beyond an open end there is no mass, so there the convolution may wrap around.
    padded = np.where(mirrored, shape + 2 * half, np.maximum(shape, 2 * half + 1))
    if math.prod(padded.tolist()) * (n_rungs + 1) > MAX_CELLS:
        raise ValueError(
            f"With this bandwidth, a grid of {' × '.join(map(str, sizes))} points needs more than "
            f"{MAX_CELLS:,} cells. Give a smaller size."
        )
    padded = [fft.next_fast_len(int(n), real=True) for n in padded]

    ladder, rungs = narrowest * (widest / narrowest) ** np.linspace(0, 1, n_rungs), None
    if mixture.widths is not None and n_rungs > 1:
        rungs = np.interp(mixture.widths, ladder, np.arange(n_rungs))
    n_threads = thread_count(n_threads)
    bins = binning.linear_bins(
        mixture.centres, mixture.weights, low, fine, shape.tolist(), rungs, n_rungs, n_threads
    )
    masses = _convolve(bins, _kernels(mixture, ladder, fine, half, n_threads), padded, n_threads)
    for f in range(d):
        masses = _fold_axis(
            masses, f, shape[f], half[f], low[f] == mirrors[0, f], high[f] == mirrors[1, f]
        )
    density = np.maximum(masses[tuple(slice(None, None, k) for k in fineness)], 0)

    points = even_points(mixture, sizes, low, high)
    for f, (axis, x) in enumerate(zip(mixture.axes, points, strict=True)):
        if axis.is_warped:
            density *= axis.slope(x).reshape(-1, *[1] * (d - 1 - f))
    return points, density


def span(mixture: Mixture, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By feature, the ends and the step of an even grid on the warped scale."""
    mirrors = np.array([axis.mirrors for axis in mixture.axes]).T
    low, high = mixture.extent(TAIL)
    spare = (high - low) / (sizes - 3)  # empty end points, so that any rule of summing gives 1
    low, high = np.maximum(low - spare, mirrors[0]), np.minimum(high + spare, mirrors[1])
    step = (high - low) / (sizes - 1)
    if not (np.isfinite(step) & (step > np.spacing(np.maximum(abs(low), abs(high))))).all():
        raise ValueError("float64 cannot tell this grid's points apart. Centre or rescale X.")
    return low, high, step


def even_points(
    mixture: Mixture, sizes: np.ndarray, low: np.ndarray, high: np.ndarray
) -> list[np.ndarray]:
    points = []
    for f, axis in enumerate(mixture.axes):
        points.append(x := axis.inverse(np.linspace(low[f], high[f], sizes[f])))
        if axis.is_warped:
            x[[0, -1]] = np.where(np.equal(axis.mirrors, [low[f], high[f]]), axis[:2], x[[0, -1]])
    return points


@cache
def _origin(d: int) -> Geometry:
    return Geometry(np.zeros((1, d)), np.ones(d))


def _kernels(
    mixture: Mixture, ladder: np.ndarray, step: np.ndarray, half: np.ndarray, n_threads: int
) -> np.ndarray:
    """Each rung's kernel on the nodes around its centre, summing to 1."""
    d, kernel = len(step), mixture.kernel
    steps = np.indices(2 * half + 1).reshape(d, -1).T - half
    nodes = steps * step / mixture.sigma
    if mixture.shapes is not None:
        nodes = np.einsum("fg,ig->if", np.linalg.inv(mixture.shapes[0]), nodes)
    logs = log_sums(_origin(d), None, nodes, kernel, ladder, n_threads=n_threads)
    heights = np.exp(logs[:, 0].clip(-100))
    return (heights / heights.sum(axis=1, keepdims=True)).reshape(len(ladder), *(2 * half + 1))


def _convolve(
    bins: np.ndarray, kernels: np.ndarray, shape: list[int], n_threads: int
) -> np.ndarray:
    """The sum over rungs of circular convolutions, which move everything by half a kernel."""
    options = {"s": shape, "workers": n_threads if math.prod(shape) > SHARED_CELLS else 1}
    step, total = max(RUN_CELLS // math.prod(shape), 1), np.zeros(1)
    for start in range(0, len(bins), step):
        first, second = (fft.rfftn(a[start : start + step], **options) for a in (bins, kernels))
        total = total + (first * second).sum(axis=0)
    return fft.irfftn(total, **options)


def _fold_axis(
    masses: np.ndarray, axis: int, size: int, half: int, at_low: bool, at_high: bool
) -> np.ndarray:
    """Cut an axis to its nodes, and add what lies beyond a mirror to its image."""
    result = masses.take(np.arange(half, half + size), axis, mode="wrap")
    if at_low or at_high:
        outside = np.r_[-half : 0 if at_low else -half, size : size + half * at_high]
        images = fold(outside, 0 if at_low else -np.inf, size - 1 if at_high else np.inf)
        inner, spilt = np.moveaxis(result, axis, 0), np.moveaxis(masses, axis, 0)[outside + half]
        np.add.at(inner, images.clip(0, size - 1).astype(np.intp), spilt)
        inner[[0] * bool(at_low) + [-1] * bool(at_high)] *= 2  # a node on a mirror is its own image
    return result
