"""The marginals and conditionals of a Gaussian density, which are such densities too."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from parzen._core.runtime import serial_blas
from parzen._data.summaries import NO_UNDERFLOW, distinct_rows, log_total, members_by
from parzen._density.model.axis import imaged, log_slopes, warped, within_turn
from parzen._density.model.density import Density
from parzen._density.model.levels import LEAST_SEEN
from parzen._density.model.merging import joined
from parzen._density.model.mixture import FAR, Mixture


def marginal(density: Density, features: list[int]) -> Density:
    """Of any numbers among them, and then of any columns of levels."""
    p, members = len(density.axes), []
    numbers, columns = [f for f in features if f < p], [f - p for f in features if f >= p]
    for member in density.members:
        shapes = member.shapes if member.shapes is None else _factors(member.shapes, numbers)
        levels = member.levels and member.levels.of(columns)
        members.append(replace(_restricted(member, numbers, shapes), levels=levels))
    return Density(members, density.shares)


def partial_log_density(density: Density, X: np.ndarray, n_threads: int | None) -> np.ndarray:
    """For rows with gaps, that of the marginal of the features that each has."""
    is_known, logs = ~np.isnan(X), np.zeros(len(X))
    is_known[:, len(density.axes) :] = True  # the sums themselves skip a gap among levels
    for features, rows in by_known(is_known):
        if len(features) == X.shape[1]:
            logs[rows] = density.log_density(X[rows], n_threads)
        elif features:
            known = X[np.ix_(rows, features)]
            logs[rows] = marginal(density, features).log_density(known, n_threads)
    return logs


def by_known(is_known: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
    """Each set of features that some rows have, and those rows."""
    if is_known.all():
        yield list(range(is_known.shape[1])), np.arange(len(is_known))
        return
    first, kinds = distinct_rows(is_known)
    for mask, rows in zip(is_known[first], members_by(kinds), strict=True):
        yield np.flatnonzero(mask).tolist(), rows


def is_seen(density: Density, column: int, code: float) -> bool:
    """Whether a code is of a level that some training row had."""
    if code not in range(density.n_levels[column]):
        return False
    levels = density.members[0].levels
    return bool(
        levels and levels.frequencies[:, levels.spans[column]][:, int(code)].max() > LEAST_SEEN
    )


def among(density: Density, allowed: dict[int, np.ndarray]) -> tuple[float, Density]:
    """The mass where some columns have any of their allowed codes; and given that, the density of
    the other features. The columns are counted from the first of levels."""
    members, rest = [], [c for c in range(len(density.n_levels)) if c not in allowed]
    for member, share in zip(density.members, density.shares.tolist(), strict=True):
        assert member.levels
        weights = member.weights * (share / member.weights.sum())
        for column, codes in allowed.items():
            weights = weights * member.levels.chances(column, codes)
        weights = weights.clip(np.exp(NO_UNDERFLOW / 2))
        members.append(replace(member, weights=weights, levels=member.levels.of(rest)))
    return min(sum(member.weights.sum() for member in members), 1.0), Density.of(members)


def _factors(shapes: np.ndarray, features: list[int]) -> np.ndarray:
    """The Cholesky factors of some features' covariances, found without squaring anything."""
    with serial_blas():
        factors = np.asarray(np.linalg.qr(shapes[:, features].mT, mode="r")).mT
    return factors * np.sign(np.linalg.diagonal(factors))[:, None]


def _restricted(member: Mixture, features: list[int], shapes: np.ndarray | None) -> Mixture:
    axes = [member.axes[f] for f in features]
    centres = member.centres.take(np.array(features, np.intp), axis=1)
    return replace(member, centres=centres, sigma=member.sigma[features], axes=axes, shapes=shapes)


def conditional(density: Density, known: list[int], values: np.ndarray) -> Density | None:
    """Of the other features, given values of some; None if the density there is 0."""
    p = len(density.axes)
    pairs = zip(known, values.tolist(), strict=True)
    if allowed := {f - p: np.array([x], np.intp) for f, x in pairs if f >= p}:
        if not all(is_seen(density, c, values[known.index(p + c)]) for c in allowed):
            return None
        density, values = among(density, allowed)[1], values[np.less(known, p)]
        if not (known := [f for f in known if f < p]):
            return density
    axes = [density.axes[f] for f in known]
    values = within_turn(axes, values[None])[0]
    found = [
        (mixture, logs + np.log(share))
        for member, share in zip(density.members, density.shares, strict=True)
        for mixture, logs in _conditioned(member, known, values)
    ]
    if not found:
        return None
    top, members = max(logs.max() for _, logs in found), []
    for mixture, logs in found:
        if (is_kept := logs - top > NO_UNDERFLOW / 2).any():
            members.append(
                replace(mixture, weights=np.exp((logs - top).clip(NO_UNDERFLOW))).take(is_kept)
            )
    return Density.of(members)


def conditional_covariance(matrix: np.ndarray, known: list[int], rest: list[int]) -> np.ndarray:
    order = np.ix_(known + rest, known + rest)
    factor = np.linalg.cholesky(matrix[order])[len(known) :, len(known) :]
    return factor @ factor.T


def narrowing(joint: Density, conditioned: Density, rest: list[int]) -> np.ndarray:
    """By feature, a conditional's typical kernel width as a multiple of the marginal's."""
    is_default = joint.members[0].tail is not None  # only its bandwidths are in the user's units

    def log_width(density: Density, f: int) -> float:
        total = 0.0
        for member, share in zip(density.members, density.shares.tolist(), strict=True):
            logs, axis = np.log(member.deviations(f)), member.axes[f]
            if is_default:
                logs -= axis.log_slope(axis.inside(axis.inverse(member.centres[:, f])))
            total += share * np.average(logs, weights=member.weights)
        return total

    return np.exp([log_width(conditioned, k) - log_width(joint, f) for k, f in enumerate(rest)])


def _conditioned(
    member: Mixture, known: list[int], values: np.ndarray
) -> list[tuple[Mixture, np.ndarray]]:
    """The kernels for every image of the values, with the logarithms of their weights.

    With the known features first, a kernel's factor is [[A, 0], [B, C]]. If z = A⁻¹ (y − centre),
    it moves by B z, has the factor C, and weighs in proportion to exp(−|z|² / 2) / det A.
    """
    axes, k = [member.axes[f] for f in known], len(known)
    rest = [f for f in range(len(member.axes)) if f not in known]
    is_inside = all(axis.low <= x <= axis.high for axis, x in zip(axes, values, strict=True))
    if not (is_inside and np.isfinite(y := warped(axes, values[None])).all()):
        return []
    widths = np.ones(len(member.weights)) if member.widths is None else member.widths
    heights = np.log(member.weights / member.weights.sum()) - member.log_kept(known)
    heights += (
        log_slopes(axes, values[None]) - np.log(member.sigma[known]).sum() - k * np.log(widths)
    )
    factors = None if member.shapes is None else _factors(member.shapes, known + rest)
    others = _restricted(member, rest, None if factors is None else factors[:, k:, k:].copy())
    others = replace(others, tail=None)  # a conditional can be tiny anywhere
    if factors is not None:
        heights -= np.log(np.linalg.diagonal(factors)[:, :k]).sum(axis=1)[member.parts]
        whiteners = np.linalg.inv(factors[:, :k, :k])

    mixtures, logs = [], []
    for image in imaged(member.image_maps(known), y):
        with np.errstate(over="ignore"):
            Z = ((image - member.centres[:, known]) / member.sigma[known]).clip(
                -(FAR**0.5), FAR**0.5
            )
        if factors is not None:
            Z = member.by_part(whiteners, Z)
            moves = member.by_part(factors[:, k:, :k], Z) * others.sigma
            mixtures.append(replace(others, centres=others.centres + moves))
        logs.append(heights - np.square(Z / widths[:, None]).sum(axis=1) / 2)
    if factors is None:
        return [(others, log_total(np.array(logs)))]
    return [(joined(mixtures), np.concatenate(logs))]
