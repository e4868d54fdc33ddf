"""The formulas, written plainly and slowly, for the fast code to be tested against."""

import itertools
import math

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

POWERS = {"tophat": 0, "epanechnikov": 1, "biweight": 2}
KERNELS = ["gaussian", "exponential", *POWERS]


def assert_contract(found, exact, absolute=1e-9, relative=1e-12):
    np.testing.assert_allclose(found, exact, atol=absolute, rtol=relative)


def squared_distances(queries, X, sigma=1.0):
    queries, X = np.asarray(queries, float), np.asarray(X, float)
    return np.stack([np.square((query - X) / sigma).sum(axis=1) for query in queries])


def log_kernel(queries, X, sigma, kernel="gaussian"):
    """The logarithm of each pattern's normalised kernel, by (query, pattern)."""
    d2, p = squared_distances(queries, X, sigma), np.shape(X)[1]
    log_volume = np.log(np.broadcast_to(sigma, p)).sum()
    log_ball = p / 2 * np.log(np.pi) - gammaln(p / 2 + 1)
    if kernel == "gaussian":
        return -d2 / 2 - p / 2 * np.log(2 * np.pi) - log_volume
    if kernel == "exponential":
        return (
            -np.sqrt(d2 * (p + 1)) + p / 2 * np.log(p + 1) - log_ball - gammaln(p + 1) - log_volume
        )
    power = POWERS[kernel]
    r2 = p + 2 * power + 2
    mean_height = [1, 2 / (p + 2), 8 / ((p + 2) * (p + 4))][power]
    with np.errstate(divide="ignore"):
        profile = np.log(np.where(d2 <= r2, (1 - d2 / r2) ** power, 0))
    return profile - np.log(mean_height) - log_ball - p / 2 * np.log(r2) - log_volume


def log_density(queries, X, sigma, weights=None, kernel="gaussian"):
    weights = np.ones(len(X)) if weights is None else weights
    with np.errstate(divide="ignore"):
        terms = log_kernel(queries, X, sigma, kernel) + np.log(weights / weights.sum())
        return logsumexp(terms, axis=1)


def class_log_density(queries, X, y, sigma, weights=None, kernel="gaussian"):
    weights = np.ones(len(X)) if weights is None else weights
    columns = [
        log_density(queries, X[y == k], sigma, weights[y == k], kernel) for k in np.unique(y)
    ]
    return np.column_stack(columns)


def log_posterior(log_densities, priors):
    joint = log_densities + np.log(priors)
    return joint - logsumexp(joint, axis=1, keepdims=True)


def taylor_terms(queries, X, sigma, order, constant=True):
    z = -squared_distances(queries, X, sigma) / 2
    return sum(z**k / math.factorial(k) for k in range(0 if constant else 1, order + 1))


def holdout_losses(X, y, sigma, hidden, criterion, kernel="gaussian"):
    """Each row's loss when it cannot see the rows marked in its line of `hidden`."""
    terms = np.where(hidden, -np.inf, log_kernel(X, X, sigma, kernel))
    with np.errstate(divide="ignore"):
        sums = np.column_stack([logsumexp(terms[:, y == k], axis=1) for k in np.unique(y)])
    nearest = y[np.where(hidden, np.inf, squared_distances(X, X, sigma)).argmin(axis=1)]
    missed = np.isinf(sums).all(axis=1)
    sums[missed, nearest[missed]] = 0
    logs, truth = log_posterior(sums, 1), y[:, None] == np.unique(y)
    if criterion == "brier":
        return np.square(np.exp(logs) - truth).sum(axis=1)
    return -logs[truth] if criterion == "log_loss" else logs.argmax(axis=1) != y


def local_fit(queries, X, y, sigma, weights, degree, kernel="gaussian"):
    fits = []
    for query, logs in zip(queries, log_kernel(queries, X, sigma, kernel), strict=True):
        root = np.sqrt(np.exp(logs - logs.max()) * weights)[:, None]
        design = np.c_[np.ones(len(X)), X - query][:, : 1 + degree * X.shape[1]]
        fits.append(np.linalg.lstsq(design * root, y * root, rcond=None)[0][0])
    return np.array(fits)


def basis_values(y, basis, order):
    """Orthonormal functions on one axis, by (point, function)."""
    if basis == "hermite":
        norms = [np.sqrt(2**j * math.factorial(j) * np.sqrt(np.pi)) for j in range(order + 1)]
        return np.polynomial.hermite.hermvander(y, order) * np.exp(-(y**2) / 2)[:, None] / norms
    return np.exp(1j * np.outer(y, np.arange(-order, order + 1))) / np.sqrt(2 * np.pi)


def series_kernel(A, B, basis, order):
    """The paper's K_m between two sets of points."""
    tables = [[basis_values(y, basis, order) for y in pair] for pair in zip(A.T, B.T, strict=True)]
    return np.prod([a @ b.conj().T for a, b in tables], axis=0).real


def warped(X, smoothing):
    if smoothing.knee is None:
        return np.asarray(X, float)
    return smoothing.knee * np.arcsinh((X - smoothing.centre) / smoothing.knee)


def covariance(smoothing, p):
    sigma = np.broadcast_to(smoothing.sigma, p)
    return np.outer(sigma, sigma) * (
        np.eye(p) if smoothing.correlation is None else smoothing.correlation
    )


def log_normal(steps, matrix):
    """The logarithm of a centred normal density, at each row of `steps`."""
    squares = (steps * np.linalg.solve(matrix, steps.T).T).sum(axis=1)
    return -(squares + np.linalg.slogdet(2 * np.pi * matrix)[1]) / 2


def learned_log_density(queries, X, y, weights, smoothing):
    """By (query, class): warp, pull toward the class's mean, then sum kernels of its width."""
    Z, columns = warped(X, smoothing), []
    for label in np.unique(y):
        rows, shares = Z[y == label], weights[y == label] / weights[y == label].sum()
        centres = (1 - smoothing.pull) * rows + smoothing.pull * (shares @ rows)
        matrix = covariance(smoothing, X.shape[1]) * smoothing.widths.get(label, 1) ** 2
        terms = [log_normal(query - centres, matrix) for query in warped(queries, smoothing)]
        columns.append(logsumexp(terms, b=shares, axis=1))
    slopes = np.ones(np.shape(queries))
    if smoothing.knee is not None:
        slopes = 1 / np.sqrt(1 + np.square((queries - smoothing.centre) / smoothing.knee))
    return np.column_stack(columns) + np.log(slopes).sum(axis=1, keepdims=True)


def learned_log_posterior(queries, X, y, weights, smoothing):
    labels = np.unique(y)
    priors = [weights[y == k].sum() * np.exp(smoothing.offsets.get(k, 0)) for k in labels]
    return log_posterior(learned_log_density(queries, X, y, weights, smoothing), priors)


def learned_fit(queries, X, y, weights, smoothing, most_slopes=16):
    """The local mean; or with a ridge, a plane whose slopes are damped, in units of the kernel.

    The plane has slopes only along the directions in which the rows spread most.
    """
    root = np.linalg.cholesky(covariance(smoothing, X.shape[1]))
    Z, Q = (np.linalg.solve(root, warped(A, smoothing).T).T for A in (X, queries))
    spread = np.atleast_2d(np.cov(Z.T, aweights=weights))
    axes = np.linalg.eigh(spread)[1][:, -most_slopes:]
    if smoothing.ridge is None:
        axes = axes[:, :0]
    fits = []
    for query in Q:
        shares = softmax(np.log(weights) - np.square(Z - query).sum(axis=1) / 2)
        design = np.c_[np.ones(len(Z)), (Z - query) @ axes]
        penalty = np.diag([0] + [smoothing.ridge] * axes.shape[1])
        weighted = design.T * shares
        fits.append(np.linalg.solve(weighted @ design + penalty, weighted @ y)[0])
    return np.array(fits)


def matern(squares):
    return (1 + np.sqrt(squares)) * np.exp(-np.sqrt(squares))


def committee_terms(queries, X, centre, knee, plan):
    """A committee's terms for a table of numbers with no gaps: straight, bent, then ramps."""
    own, asked = ((A - centre) / knee for A in (X, queries))
    reach = 2 ** np.ceil(np.log2(3 * abs(own).max(axis=0)))
    blocks = [lambda t, f=f: np.arcsinh(t[:, [f]] / reach[f]) for f in range(X.shape[1])]
    blocks += [lambda t, f=f: np.arcsinh(t[:, [f]]) for f in range(X.shape[1])]
    for f in np.unique(plan["ramped"]):
        low, high = np.quantile(
            np.arcsinh(np.unique(own[:, f])), plan["ranks"][:, plan["ramped"] == f]
        )
        blocks.append(
            lambda t, f=f, a=low, b=high: ((np.arcsinh(t[:, [f]]) - a) / (b - a)).clip(0, 1)
        )
    return np.hstack(
        [(f(asked) - f(own).mean(axis=0)) / np.sqrt(f(own).var(axis=0).sum()) for f in blocks]
    )


def window_kernel(first, second, sizes, is_blurred):
    """Between two sets of codes by (axis, row)."""
    K = 1.0
    for a, b, size, blurs in zip(
        first.astype(int), second.astype(int), sizes, is_blurred, strict=True
    ):
        is_beside = (abs(a[:, None] - b) == 1) & (np.maximum.outer(a, b) < size - 1)
        K = K * ((a[:, None] == b) + is_beside * blurs / 2)
    return K


def corrections(queries, X, residuals, weights, windows):
    """What some windows add to a regression, for distinct numbers with no gaps."""
    total = 0
    for axes, ridge in windows:
        K = 1.0
        for column, n_bins, _ in axes:
            values = np.sort(X[:, column])
            bins = np.floor((np.arange(len(X)) + 0.5) / len(X) * n_bins)
            ours, theirs = (
                bins[abs(A[:, column, None] - values).argmin(axis=1)][None]
                for A in (np.r_[queries, X], X)
            )
            K = K * window_kernel(ours, theirs, [n_bins + 1], [True])
        steps = 0.5 * (K * weights) @ residuals / (K @ weights + ridge)[:, None]
        total, residuals = total + steps[: len(queries)], residuals - steps[len(queries) :]
    return total


def committee_answers(queries, X, y, smoothing, members):
    """The default's probabilities or means, for distinct rows of numbers with no gaps.

    `members` are their saved coefficients, by (name, scale). All else is worked out here.
    """
    settings, has_classes = smoothing.committee, y.dtype != float
    order, knee = settings["order"], settings["links"].get(0)
    targets = np.unique(y).tolist() if has_classes else [0]
    if has_classes:
        values, origin = np.equal.outer(y, targets) * 1.0, np.log(np.bincount(y) / len(y))
    else:
        linked = knee * np.arcsinh(y / knee) if knee else y
        values = ((linked - linked.mean()) / linked.std())[:, None]

    # Members answer at the edges, and the far trend's slopes go on from there.
    low, high = X.min(axis=0), X.max(axis=0)
    inside, guide = queries.clip(low, high), members["trend", "far"]
    steps = 3 * (high - low) * np.arcsinh((queries - inside) / (3 * (high - low))) / smoothing.knee
    sides = steps[:, order].clip(max=0), steps[:, order].clip(0)
    rise = sum(side @ slopes for side, slopes in zip(sides, guide["slopes"], strict=True))
    variance = sum(side**2 @ own for side, own in zip(sides, guide["slope_variances"], strict=True))
    warp = smoothing.centre[order], smoothing.knee[order]
    terms = committee_terms(inside[:, order], X[:, order], *warp, settings["basis"])

    def output(name, scale):
        own = members[name, scale]
        if name == "trend":
            known = committee_terms(X[:, order], X[:, order], *warp, settings["basis"])
            found, fits = (
                A @ own["coefficients"][:-1] + own["coefficients"][-1] for A in (terms, known)
            )
            learned = settings["members"][name, scale]
            if not learned["windows"]:
                return found
            assert not has_classes
            weights = np.full(len(y), learned["row_worth"])
            if knee:
                slopes = np.cosh((linked.mean() + linked.std() * fits[:, 0]) / knee)
                weights *= np.minimum(slopes / np.hypot(1, y.mean() / knee), 10)
            return found + corrections(
                inside[:, order], X[:, order], values - fits, weights, learned["windows"]
            )
        if name == "pattern_weights":
            Z, trend = np.split(terms @ own["matrix"], [own["patterns"].shape[1]], axis=1)
            return (
                (matern(squared_distances(Z, own["patterns"])) + 1) @ own["alpha"] + trend
            ) @ own["spread"]
        if has_classes:
            ratios = np.exp(
                learned_log_posterior(inside, X, y, np.ones(len(y)), smoothing) - origin
            )
            return np.log((ratios + 1e-3) / (1 + 1e-3))
        return learned_fit(inside, X, values, np.ones(len(y)), smoothing).clip(
            values.min(), values.max()
        )

    def blended(blend):
        total, correction = 0, np.array([blend["corrections"][t] for t in targets])
        for k, (seat, weight) in enumerate(blend["weights"].items()):
            gain, bias, below, above, per_reach = np.transpose(
                [blend["calibrations"][t][k] for t in targets]
            )
            found = output(*seat) + rise
            if has_classes:
                tempered = (found + origin) / np.sqrt(1 + np.pi / 4 * variance[:, None]) - origin
                total += weight * softmax(gain * tempered + bias + origin, axis=1)
            else:
                under, over = (found - values.min()).clip(max=0), (found - values.max()).clip(0)
                found = found - (1 - below) * under - (1 - above) * over
                total += weight * (found - (1 - gain) * found.clip(-1 / per_reach, 1 / per_reach))
        return (
            softmax((1 + correction) * np.log(total), axis=1) if has_classes else total + correction
        )

    root = np.linalg.cholesky(covariance(smoothing, X.shape[1]))
    squares = squared_distances(
        *(np.linalg.solve(root, warped(A, smoothing).T).T for A in (queries, X))
    )
    middle, steepness = settings["gate"]
    far = 1 / (1 + np.exp(-steepness * (np.log(squares.min(axis=1) + 1e-6) / 2 - middle)))
    far = ((far - 0.1) / 0.8).clip(0, 1)[:, None]
    answers = (1 - far) * blended(settings["blends"]["near"]) + far * blended(
        settings["blends"]["far"]
    )
    if settings["short"]:
        width, strength = settings["short"]
        counts = np.exp(-squares / (2 * width**2)) * (1 - far)
        n = counts.sum(axis=1, keepdims=True)
        seen = counts @ (values if has_classes else y[:, None]) / (n + 1e-300)
        if not has_classes:
            seen = (
                (knee * np.arcsinh(seen / knee) if knee else seen) - linked.mean()
            ) / linked.std()
        answers = (strength * answers + n * seen) / (strength + n)
    if has_classes:
        return answers
    means = linked.mean() + linked.std() * answers[:, 0]
    means = knee * np.sinh(means / knee) if knee else means
    return np.where((means < y.min()) & (y.min() > 0), y.min() ** 2 / (2 * y.min() - means), means)


def splined(knots, log_slopes, x):
    """The integral of a slope whose logarithm is linear between knots, and 1 / slope beyond."""
    x, gaps = np.asarray(x)[..., None], np.diff(knots)
    rates = np.diff(log_slopes) / gaps + 1e-150
    steps = np.where(x.real < knots[1:], np.where(x.real < knots[:-1], 0, x - knots[:-1]), gaps)
    inner = (np.exp(log_slopes[:-1]) * np.expm1(rates * steps) / rates).sum(axis=-1)
    outward = (x - knots[[0, -1]]) * [-1, 1]
    tails = np.log(1 + np.exp(log_slopes[[0, -1]]) * np.where(outward.real > 0, outward, 0))
    return inner + tails @ [-1, 1]


def warp(axis, x):
    """From an axis's numbers alone. It takes complex values, which give its slope."""
    low, high, low_shift, high_shift, _, bends, spline = axis
    if spline:
        return splined(*spline, x)
    terms = [np.arcsinh((x - centre) / knee) for centre, knee in bends]
    terms += [np.log(x - low + low_shift)] if low_shift < np.inf else []
    terms += [-np.log(high - x + high_shift)] if high_shift < np.inf else []
    return sum(terms) if terms else x


def images(axis, x):
    """Of warped values, by (image, value): in the mirrors, or in other turns of a cycle."""
    y = warp(axis, x)
    with np.errstate(divide="ignore"):
        low, high = (
            warp(axis, np.float64(edge)) if np.isfinite(edge) else edge for edge in axis[:2]
        )
    turns = np.arange(-3, 4)[:, None]
    if axis[4]:
        return y + turns * (high - low)
    if np.isfinite([low, high]).all():
        return np.concatenate([each + turns * 2 * (high - low) for each in (y, 2 * low - y)])
    return np.array([y, *(2 * edge - y for edge in (low, high) if np.isfinite(edge))])


def log_level_chances(n_levels, frequencies, loyalties, clusters, own, codes):
    """By (query, kernel). A gap is left out."""
    levels = np.nan_to_num(codes).astype(int) + np.cumsum([0, *np.add(n_levels, 1)[:-1]])
    shared = frequencies[clusters[:, None], levels[:, None]]
    chances = loyalties[clusters] * (levels[:, None] == own) + (1 - loyalties[clusters]) * shared
    return np.log(chances).sum(axis=2, where=~np.isnan(codes[:, None]))


def saved_log_density(saved, queries):
    """Of a density of folded Gaussians, from the arrays that it is saved as."""
    terms, p = [], len(saved["members"][0]["axes"])
    queries, codes = np.split(queries, [p], axis=1)
    for member, share in zip(saved["members"], saved["shares"], strict=True):
        factors = np.eye(p)[None] if member["shapes"] is None else member["shapes"][member["parts"]]
        widths = 1 if member["widths"] is None else member["widths"][:, None, None]
        factors = factors * widths * member["sigma"][:, None]
        low, high = np.array([axis[:2] for axis in member["axes"]]).T
        columns = list(zip(member["axes"], queries.clip(low, high).T, strict=True))
        Y = np.array(list(itertools.product(*(images(*column) for column in columns)))).mT
        Z = np.linalg.solve(factors, (Y[:, :, None] - member["centres"])[..., None])[..., 0]
        logs = logsumexp(-(Z**2).sum(axis=3) / 2, 0) - np.linalg.slogdet(factors)[1]
        logs[((queries < low) | (queries > high)).any(axis=1)] = -np.inf
        logs += log_level_chances(*member["levels"], codes) if member["levels"] else 0
        slopes = sum(np.log(warp(axis, x + 1e-30j).imag / 1e-30) for axis, x in columns)
        weights = share * member["weights"] / member["weights"].sum()
        terms.append(logsumexp(logs, 1, weights) + slopes - p / 2 * np.log(2 * np.pi))
    return logsumexp(terms, axis=0)
