"""A density on a grid: where its points go, and how the density is found at them."""

import math

import numpy as np

from parzen._core import mixtures, runtime
from parzen._core.knots import Profile
from parzen._density.answers.cdf import Cdf
from parzen._density.answers.convolution import TAIL, convolved, even_points, span
from parzen._density.model.axis import Axis
from parzen._density.model.density import Density
from parzen._density.model.merging import coarsened

MAX_POINTS = 2**25
MANY = 2**12  # kernels, past which close ones are merged before they are summed on a grid
# Where a kernel needs marks, in units of its width. The far ones end its tail before a long gap.
STEPS = np.r_[-24:-12:3, -12:-6:1.5, -6:6:0.5, 6:12:1.5, 12:25:3]
RUN = 3  # gaps that are taken as one, since two members' marks may lie close by chance
PER_MARK = 2 * RUN  # points that make straight lines within such a run right to 1% of the peak
JUMP = np.outer([-1, 1], np.geomspace(1e-3, 1, 7)).ravel()  # marks around an edge, in steps
SUMMED = 4  # points for each mark, between which straight lines are right to 0.2%
MOST_SUMMED = 400
FOLLOWED = 8  # points of a grid on a line, for each cell of kernels that it follows
STEPPED, MARKS_EACH = 2, 8  # widths in a step that passes over a kernel; and the most marks in one
RESOLVED = 0.5  # of the narrowest kernel: an even step that is as fine as the marks would be


def density_grid(
    density: Density, sizes: np.ndarray, is_even: bool, n_threads: int | None
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each axis's points, and the density at them, scaled so that its trapezoid integral is 1."""
    if math.prod(sizes.tolist()) > MAX_POINTS:
        raise ValueError(
            f"A grid of {' × '.join(map(str, sizes))} points is past the limit of {MAX_POINTS:,}. "
            f"Give a smaller size."
        )
    is_resolved = _can_convolve(density) and (is_even or _is_resolved(density, sizes))
    if is_resolved and len(sizes) == 1 and density.profile == Profile.GAUSSIAN and not is_even:
        member = (density := light(density)).members[0]  # summed sooner than it is convolved
        axes = even_points(member, sizes, *span(member, sizes)[:2])
        values = on_line(density, axes[0], n_threads)
    elif is_resolved:
        axes, values = convolved(density.members[0], sizes, n_threads)
    else:
        is_lumpy = len(sizes) == len(density.members) == 1 and density.members[0].widths is None
        density = light(density)
        most = max(sizes[0] // FOLLOWED, 1) if is_lumpy else MAX_POINTS
        found = [marks(density, f, most) for f in range(len(sizes))]
        axes = [spaced(*pair, is_even) for pair in zip(found, sizes.tolist(), strict=True)]
        if len(sizes) == 1:
            values = on_line(density, axes[0], n_threads)
            values = _averaged(density, axes[0], values, None if is_lumpy else found[0])
        else:
            values = _interpolated(density, found, axes, n_threads)
    mass = values
    for x in axes:
        mass = np.einsum("i,i...", x[1:] - x[:-1], mass[1:] + mass[:-1]) / 2
    if not mass > 0:
        raise ValueError("This grid's points all miss the density. Give a larger size.")
    return axes, values / mass


def _interpolated(
    density: Density, found: list[np.ndarray], axes: list[np.ndarray], n_threads: int | None
) -> np.ndarray:
    """On a plane or in space, the density is summed at no more points than its marks call for."""
    sizes = [min(SUMMED * len(some), MOST_SUMMED) for some in found]
    nodes = [x if len(x) <= n else spaced(m, n) for x, m, n in zip(axes, found, sizes, strict=True)]
    values = on_axes(density, nodes, n_threads)
    for f, (x, summed) in enumerate(zip(axes, nodes, strict=True)):
        if summed is not x:
            below = (summed.searchsorted(x, "right") - 1).clip(0, len(summed) - 2)
            shares = (x - summed[below]) / np.diff(summed)[below].clip(1e-300)
            shares = shares.reshape(-1, *[1] * (len(axes) - 1 - f))
            values = values.take(below, f) * (1 - shares) + values.take(below + 1, f) * shares
    return values


def on_line(density: Density, x: np.ndarray, n_threads: int | None) -> np.ndarray:
    """At ascending points, to about a thousandth."""
    if density.profile != Profile.GAUSSIAN or any(m.truncated for m in density.members):
        return on_axes(density, [x], n_threads)
    values, line_sums = np.zeros(len(x)), runtime.vectorised("clusters").line_sums
    for member, share in zip(density.members, density.shares.tolist(), strict=True):
        (axis,), shares = member.axes, member.weights * (share / member.weights.sum())
        some = slice(x.searchsorted(axis.low), x.searchsorted(axis.high, "right"))
        if len(y := axis.warp(axis.inside(x[some]))):
            sums = line_sums(y, member.centres[:, 0], member.deviations(0), shares, *member.images)
            values[some] += sums * axis.slope(x[some]) if axis.is_warped else sums
    return values


def _averaged(
    density: Density, x: np.ndarray, values: np.ndarray, marks: np.ndarray | None
) -> np.ndarray:
    """A point that steps over kernels takes the mean density around it, so their mass is kept.

    `marks` show where it does. Without them, the kernels are all of one width.
    """
    mixture, ends = density.members[0], np.concatenate((x[:1], x[1:] / 2 + x[:-1] / 2, x[-1:]))
    if marks is None:
        steps = np.diff(mixture.axes[0].warp(mixture.axes[0].inside(ends))) / mixture.sigma[0]
        coarse = np.flatnonzero(steps > STEPPED)
    else:
        coarse = np.flatnonzero(np.diff(marks.searchsorted(ends)) > STEPPED * MARKS_EACH)
    if len(coarse):
        is_needed, below = np.zeros(len(ends), bool), np.zeros(len(ends))
        is_needed[coarse] = is_needed[coarse + 1] = True
        below[is_needed] = Cdf(density, 1, is_brief=True).below(ends[is_needed])
        masses = np.maximum(below[coarse + 1] - below[coarse], 0)
        values[coarse] = masses / (ends[coarse + 1] - ends[coarse])
    return values


def _can_convolve(density: Density) -> bool:
    mixture = density.members[0]
    is_plain = not (mixture.truncated or any(axis.wraps or axis.bends for axis in mixture.axes))
    is_plain &= not any(axis.spline for axis in mixture.axes)
    is_alike = mixture.shapes is None or len(mixture.shapes) == 1
    return len(density.members) == 1 and is_plain and is_alike


def _is_resolved(density: Density, sizes: np.ndarray) -> bool:
    """Whether even points are fine enough, and the kernels are many enough to repay the FFT."""
    mixture = density.members[0]
    if len(mixture.weights) <= MANY and mixture.widths is not None:
        return False
    widths, (low, high) = mixture.sigma * mixture.width_range[0], mixture.extent(TAIL)
    if mixture.shapes is not None:  # along each axis, with the others fixed
        widths = widths / np.linalg.norm(np.linalg.inv(mixture.shapes[0]), axis=0)
    return bool((high - low < RESOLVED * widths * sizes).all())


def light(density: Density) -> Density:
    """Nearly the same density, with few enough kernels to be summed at many points."""
    members = [coarsened(m) if len(m.weights) > MANY else m for m in density.members]
    return Density(members, density.shares)


def on_axes(density: Density, axes: list[np.ndarray], n_threads: int | None) -> np.ndarray:
    points = np.stack(np.meshgrid(*axes, indexing="ij", copy=False), axis=-1)
    logs = density.log_density(points.reshape(-1, len(axes)), n_threads)
    return np.exp(logs).reshape(points.shape[:-1])


def marks(density: Density, feature: int, most: int = MAX_POINTS) -> np.ndarray:
    """Ascending values across the mass, at most half a width apart within reach of any kernel.

    Each kernel marks a lattice whose step is a power of 2, so kernels that overlap share theirs.
    At `most` so many cells of those lattices are followed.
    """
    found, ends = [], []
    for member, share in zip(density.members, density.shares.tolist(), strict=True):
        axis = member.axes[feature]
        y = member.centres[:, feature]
        widths = member.deviations(feature)
        masses = member.weights * (share * len(y) / member.weights.sum())
        reach = widths * member.kernel.reach(1, TAIL)
        if not member.kernel.profile.is_compact:  # a light kernel's tail ends sooner
            reach *= np.sqrt(1 - np.log(masses.clip(TAIL**0.5, 1)) / math.log(TAIL))
        reached = np.array([(y - reach).min(), (y + reach).max()])
        is_round = axis.wraps and not axis.low <= reached[0] <= reached[1] <= axis.high
        ends.append(_unwarped(axis, np.array(axis[:2]) if is_round else reached))
        lattice = np.unique(mixtures.marks(y, widths, masses, STEPS, most))
        found.append(_unwarped(axis, axis.folded(lattice) if axis.wraps else lattice))
        own = found[-1]
        for edge, given in zip(axis[:2], density.axes[feature][:2], strict=True):
            if edge != given:
                found.append(edge + JUMP * abs(own - edge)[own != edge].min(initial=1e300))
    low, high = min(each[0] for each in ends), max(each[1] for each in ends)
    return np.unique(np.concatenate([*found, [low, high]]).clip(low, high))


def _unwarped(axis: Axis, y: np.ndarray) -> np.ndarray:
    if not (axis.is_warped or axis.is_bounded):
        return y
    low, high = axis.mirrors
    x = axis.inverse(y).clip(-1e300, 1e300)
    return np.where(y <= low, axis.low, np.where(y >= high, axis.high, x)) if axis.is_folded else x


def spaced(marks: np.ndarray, size: int, is_even: bool = False) -> np.ndarray:
    """Points from the first mark to the last: even, except where the marks are closer than that."""
    if len(marks) < 2:
        raise ValueError("float64 cannot tell this grid's points apart. Centre or rescale X.")
    marks = np.concatenate((marks[:1], marks[RUN:-RUN:RUN], marks[-1:]))
    gaps = np.diff(marks)
    # A gap gets max(PER_MARK, gap × rate) points. Each gap's length gives one rate to try.
    ordered = np.sort(gaps)
    totals = PER_MARK * (np.arange(len(gaps)) + ordered[::-1].cumsum()[::-1] / ordered)
    if is_even or totals[0] < size:
        return np.linspace(marks[0], marks[-1], size)
    rate = np.interp(size - 1, totals[::-1], PER_MARK / ordered[::-1])
    places = np.concatenate(([0], np.maximum(gaps * rate, PER_MARK).cumsum()))
    return np.interp(np.linspace(0, places[-1], size), places, marks)
