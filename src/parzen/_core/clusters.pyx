"""A mixture of Gaussians: its density, and expectation-maximisation. Rows lie across the lanes.

setup.py compiles this file once for each instruction set.

A cluster of weight n whose rows have the scatter matrix S gets the covariance

    (S + k g P) / (n + k) + (k / (n + k))**3 exp(-(n / 8k)**2) P

where k is the prior's worth in rows, P the clusters' pooled covariance, and g the factor that gives
P the cluster's volume. The first term steadies a cluster's shape, whatever its size. The second
stops a few rows from making a needle of themselves, and fades fast enough to spare true needles.
"""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, M_LN2, M_PI, exp, fabs, log as scalar_log, sqrt
from libc.stdint cimport uintptr_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport lower_bound

from parzen._core.simd cimport (
    LANES, LARGEST, VECTORS, exp2, fma, load, log, maximum, splat, total, vec
)
from parzen._core.watch cimport Watch, lap, report, started

import numpy as np

cdef double THINNEST = 1e-13  # of a variance, left when the other features are known: rounding
cdef double FADED = 8  # the 8 in the equation above
cdef double LEAST_VARIANCE = 1e-26  # in the rows' units, which are near 1
cdef double POOLED = 0.5  # standard deviations within which like kernels on a line are made one
cdef double REACH = 6.5  # of them, beyond which such a kernel adds under a billionth of its peak

cdef enum:
    CHAINS = 8  # multiply-adds that a core has in flight
    TASK = 64  # rows that a thread scores at a time
    APART = 8  # vectors between threads' memory, so that they share no cache line


cdef struct Model:
    Py_ssize_t n_clusters
    Py_ssize_t p
    double* shares
    double* means
    double* covariances
    double* whiteners  # the inverses of their Cholesky factors
    double* heights  # base-2 logarithms of share times peak density
    double* volumes  # the geometric means of their variances
    double* traces  # of their inverses
    double* pooled  # and after it, room for two more matrices


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef vec sums = splat(0)
    cdef Py_ssize_t k, done = n - n % <int>LANES
    for k in range(done // <int>LANES):
        sums = fma(load(a + k * LANES), load(b + k * LANES), sums)
    cdef double result = total(sums) if done else 0
    for k in range(done, n):
        result += a[k] * b[k]
    return result


cdef double whiten(const double* matrix, double* out, double* factor, Py_ssize_t p) noexcept nogil:
    """Invert the Cholesky factor of a matrix, and return the logarithm of its determinant."""
    cdef Py_ssize_t f, g, k
    cdef double rest, log_volume = 0
    cdef double* row
    for f in range(p):
        row = out + f * p
        for g in range(f + 1):
            rest = matrix[f * p + g] - dot(factor + f * p, factor + g * p, g)
            if g < f:
                factor[f * p + g], row[g] = rest * out[g * p + g], 0
            else:
                rest = max(rest, THINNEST * matrix[f * p + f] + LEAST_VARIANCE)
                row[f] = 1 / sqrt(rest)
                log_volume += scalar_log(rest)
        for k in range(f):
            rest = factor[f * p + k] * row[f]
            for g in range(k + 1):
                row[g] -= rest * out[k * p + g]
    return log_volume


cdef inline void prepare(Model* model, Py_ssize_t p) noexcept nogil:
    cdef Py_ssize_t k, f, g
    cdef double log_volume
    cdef double* whitener
    for k in range(model.n_clusters):
        whitener = model.whiteners + k * p * p
        log_volume = whiten(model.covariances + k * p * p, whitener, model.pooled + p * p, p)
        model.volumes[k], model.traces[k] = exp(log_volume / max(p, 1)), 0
        log_volume += p * scalar_log(2 * M_PI)
        model.heights[k] = (scalar_log(model.shares[k] + 1e-300) - log_volume / 2) / M_LN2
        for f in range(p):
            for g in range(f + 1):
                model.traces[k] += whitener[f * p + g] * whitener[f * p + g]


cdef inline vec long_dot(const vec* x, const double* factors, Py_ssize_t n) noexcept nogil:
    """The sum is split into chains, so that no step waits for the one before."""
    cdef vec sums[CHAINS]
    cdef vec y = splat(0)
    cdef Py_ssize_t g, done = 0
    cdef int c
    for c in range(CHAINS):
        sums[c] = splat(0)
    while done + CHAINS <= n:
        for c in range(CHAINS):
            sums[c] = fma(x[done + c], splat(factors[done + c]), sums[c])
        done += CHAINS
    for g in range(done, n):
        y = fma(x[g], splat(factors[g]), y)
    for c in range(CHAINS):
        y = y + sums[c]
    return y


cdef inline vec expect(
    const Model* model, const vec* rows, Py_ssize_t n_images, vec blur, const vec* factors,
    vec* terms, vec* steps, Py_ssize_t p
) noexcept nogil:
    """The log density of some rows. Their terms, by image and cluster, become shares of it.

    `factors`, if any, are by cluster: the base-2 logarithms of what else multiplies those terms.
    """
    cdef Py_ssize_t i, k, f, g, n_terms = n_images * model.n_clusters
    cdef vec u, y, top = splat(-LARGEST), whole = splat(0)
    cdef const double* whitener
    for i in range(n_images):
        for k in range(model.n_clusters):
            whitener, u = model.whiteners + k * p * p, blur * splat(model.traces[k])
            for f in range(min(p, 2 * CHAINS)):
                steps[f] = rows[i * p + f] - splat(model.means[k * p + f])
                y = steps[f] * splat(whitener[f * p + f])
                for g in range(f):
                    y = fma(steps[g], splat(whitener[f * p + g]), y)
                u = fma(y, y, u)
            for f in range(2 * CHAINS, p):
                steps[f] = rows[i * p + f] - splat(model.means[k * p + f])
                y = long_dot(steps, whitener + f * p, f + 1)
                u = fma(y, y, u)
            u = fma(u, splat(-0.5 / M_LN2), splat(model.heights[k]))
            if factors:
                u = u + factors[k]
            terms[i * model.n_clusters + k], top = u, maximum(top, u)
    for k in range(n_terms):
        terms[k] = maximum(terms[k] - top, splat(-200))  # so that no product is subnormal
    for k in range(n_terms // <int>VECTORS):
        exp2(terms + k * VECTORS, VECTORS)
    for k in range(n_terms - n_terms % <int>VECTORS, n_terms):
        exp2(terms + k, 1)
    for k in range(n_terms):
        whole = whole + terms[k]
    y = splat(1) / whole
    for k in range(n_terms):
        terms[k] = terms[k] * y
    return fma(top, splat(M_LN2), log(whole))


cdef inline void gather(
    const Model* model, const vec* rows, Py_ssize_t n_images, vec weight, vec blur,
    const vec* terms, vec* steps, vec* moments, Py_ssize_t p
) noexcept nogil:
    """Add to each cluster's weight, and to its first and second moments about its mean."""
    cdef Py_ssize_t i, k, f, g
    cdef vec share, step
    cdef vec* out
    for i in range(n_images):
        out = moments
        for k in range(model.n_clusters):
            share = terms[i * model.n_clusters + k] * weight
            out[0] = out[0] + share
            out += 1
            for f in range(p):
                steps[f] = rows[i * p + f] - splat(model.means[k * p + f])
                step = steps[f] * share
                out[0] = out[0] + step
                for g in range(f + 1):
                    out[1 + g] = fma(step, steps[g], out[1 + g])
                out[1 + f] = fma(blur, share, out[1 + f])
                out += f + 2


cdef inline void maximise(
    Model* model, const vec* moments, double prior, Py_ssize_t p
) noexcept nogil:
    """The equation at the top of this file."""
    cdef Py_ssize_t k, f, g, at
    cdef double size, whole = 0, volume, doubt, fading
    cdef double* scatter
    cdef double* moves = model.pooled + p * p
    memset(model.pooled, 0, p * p * sizeof(double))
    for k in range(model.n_clusters):
        size, scatter = total(moments[0]) + 1e-100, model.covariances + k * p * p
        model.shares[k], whole = size, whole + size
        moments += 1
        for f in range(p):
            moves[f] = total(moments[0]) / size
            model.means[k * p + f] += moves[f]
            for g in range(f + 1):
                scatter[f * p + g] = total(moments[1 + g]) - size * moves[f] * moves[g]
                model.pooled[f * p + g] += scatter[f * p + g]
            moments += f + 2
    doubt = prior / (whole + prior)
    for f in range(p):
        for g in range(f + 1):
            model.pooled[f * p + g] /= whole
        model.pooled[f * p + f] *= 1 + doubt * doubt * doubt + THINNEST
        model.pooled[f * p + f] = max(model.pooled[f * p + f], LEAST_VARIANCE)
    volume = exp(whiten(model.pooled, moves, moves + p * p, p) / max(p, 1))
    for k in range(model.n_clusters):
        size, scatter = model.shares[k], model.covariances + k * p * p
        doubt, model.shares[k] = prior / (size + prior), size / whole
        fading = exp(-size * size / (FADED * FADED * prior * prior))
        doubt = doubt * (min(model.volumes[k] / volume, 1 / doubt) + doubt * doubt * fading)
        for f in range(p):
            for g in range(f + 1):
                at = f * p + g
                scatter[at] = max(scatter[at], 0) if f == g else scatter[at]
                scatter[at] = scatter[at] / (size + prior) + doubt * model.pooled[at]
                scatter[g * p + f] = scatter[at]


cdef vec* vectors(Py_ssize_t n, list owner) except NULL:
    """Aligned zeros, which live as long as their owner."""
    cdef double[::1] memory = np.zeros((n + 1) * LANES)
    owner.append(memory)
    return <vec*>((<uintptr_t>&memory[0] // sizeof(vec) + 1) * sizeof(vec))


cdef inline void score_rows(
    const Model* model, const double* X, Py_ssize_t n, vec* work, double* out, Py_ssize_t p
) noexcept nogil:
    cdef Py_ssize_t t, f, j, count
    cdef vec logs
    for t in range((n + LANES - 1) // <int>LANES):
        count = min(n - t * LANES, <Py_ssize_t>LANES)
        for f in range(p):
            for j in range(count):
                (<double*>(work + f))[j] = X[(t * LANES + j) * p + f]
        logs = expect(model, work, 1, splat(0), NULL, work + 2 * p, work + p, p)
        for j in range(count):
            out[t * LANES + j] = (<double*>&logs)[j]
            if out[t * LANES + j] < -LARGEST / 2:  # every distance has overflowed
                out[t * LANES + j] = -INFINITY


def log_density(
    const double[:, ::1] X, const double[:, ::1] means, const double[:, :, ::1] whiteners,
    const double[::1] heights, int n_threads
):
    """log Sum_k 2 ** heights[k] * exp(-|whiteners[k] (x - means[k])| ** 2 / 2), for each row x.

    The whiteners are lower triangular.
    """
    cdef Py_ssize_t task, start, n = X.shape[0], p = X.shape[1], n_clusters = heights.shape[0]
    shapes = means.shape[0], whiteners.shape[0], means.shape[1], whiteners.shape[1]
    if shapes != (n_clusters, n_clusters, p, p) or whiteners.shape[2] != p or not n_clusters:
        raise ValueError("Every cluster needs a mean and a whitener in the rows' features.")
    result, owner = np.empty(n), []
    cdef double[::1] out = result, traces = np.zeros(n_clusters)
    cdef Model model = Model(
        n_clusters, p, NULL, <double*>&means[0, 0], NULL, <double*>&whiteners[0, 0, 0],
        <double*>&heights[0], NULL, &traces[0], NULL
    )
    cdef Py_ssize_t room = n_clusters + 2 * p + APART
    cdef vec* work = vectors(n_threads * room, owner)
    cdef vec* own
    cdef Watch watch = started()
    for task in prange(
        (n + TASK - 1) // <int>TASK, nogil=True, num_threads=n_threads, schedule="dynamic"
    ):
        start, own = task * TASK, work + threadid() * room
        if p == 1:  # a constant unrolls the loops over features
            score_rows(&model, &X[start, 0], min(n - start, TASK), own, &out[start], 1)
        elif p == 2:
            score_rows(&model, &X[start, 0], min(n - start, TASK), own, &out[start], 2)
        else:
            score_rows(&model, &X[start, 0], min(n - start, TASK), own, &out[start], p)
        lap(&watch)
    report(&watch)
    return result


def line_sums(
    const double[::1] x, const double[:] centres, const double[:] deviations,
    const double[:] shares, const double[:, ::1] images
):
    """The density of some Gaussians at ascending values, to about a thousandth of itself.

    Like kernels that follow each other closely are taken as one, with their mean and variance.
    Each adds to the values within its reach, under every map (sign, pivot, shift) in `images`.
    """
    cdef Py_ssize_t j = 0, first, k, n = x.shape[0]
    cdef double mass, mean, variance, step, scale, ratio, centre
    # Whole vectors are read and written, so both arrays have room past their end.
    result, padded = np.zeros(n + LANES), np.full(n + LANES, x[n - 1])
    cdef double[::1] out = result, at = padded
    at[:n] = x
    while j < centres.shape[0]:
        first, mass, mean, variance, scale = j, 1e-300, 0, 0, 1 / deviations[j]
        while j < centres.shape[0]:
            step, ratio = (centres[j] - centres[first]) * scale, deviations[j] * scale
            if j > first and not (fabs(step) < POOLED and fabs(ratio - 1) < POOLED * POOLED / 2):
                break
            mass, mean = mass + shares[j], mean + shares[j] * step
            variance += shares[j] * (ratio * ratio + step * step)
            j += 1
        mean /= mass
        step = sqrt(variance / mass - mean * mean) * deviations[first]
        mean = centres[first] + mean * deviations[first]
        for k in range(images.shape[0] if step > 0 else 0):
            centre = images[k, 1] + images[k, 0] * (mean - images[k, 1] - images[k, 2])
            add_gaussian(&at[0], n, centre, step, mass, &out[0])
    return result[:n]


cdef inline void add_gaussian(
    const double* x, Py_ssize_t n, double centre, double deviation, double mass, double* out
) noexcept nogil:
    cdef Py_ssize_t i = lower_bound(<double*>x, <double*>x + n, centre - REACH * deviation) - x
    cdef vec terms, height = splat(mass / deviation / sqrt(2 * M_PI))
    cdef vec scale = splat(sqrt(0.5 / M_LN2) / deviation)
    while i < n and x[i] <= centre + REACH * deviation:
        terms = (load(x + i) - splat(centre)) * scale
        terms = splat(0) - terms * terms
        exp2(&terms, 1)
        terms = fma(terms, height, load(out + i))
        memcpy(out + i, &terms, sizeof(vec))
        i += LANES


cdef class Sample:
    """Weighted rows, each given as one or more images whose densities add up to its own.

    A row with a blur stands for many, spread about it with that variance along every axis.
    """

    cdef Py_ssize_t n_images, n, p, n_tiles, stride
    cdef vec* tiles  # for each: the weights, the blurs, and then the images by feature
    cdef list owner
    cdef readonly double weight

    def __init__(self, const double[:, :, :] images, const double[:] weights, const double[:] blur):
        cdef Py_ssize_t j, i, f
        cdef double* lane
        self.n_images, self.n, self.p = images.shape[0], images.shape[1], images.shape[2]
        if weights.shape[0] != self.n or (blur is not None and blur.shape[0] != self.n):
            raise ValueError("Every row needs a weight, and a blur if any has one.")
        self.n_tiles, self.stride = (self.n + LANES - 1) // LANES, 2 + self.n_images * self.p
        self.owner = []
        self.tiles = vectors(self.n_tiles * self.stride, self.owner)
        for j in range(self.n):
            lane = <double*>(self.tiles + j // <int>LANES * self.stride) + j % <int>LANES
            lane[0], lane[LANES] = weights[j], 0 if blur is None else blur[j]
            self.weight += weights[j]
            for i in range(self.n_images):
                for f in range(self.p):
                    lane[(2 + i * self.p + f) * LANES] = images[i, j, f]

    def refined(
        self, shares, means, covariances, int steps, double gain, double prior, bint by_row=True,
        const double[:, :] log_factors=None
    ):
        """Clusters after up to this many steps, or after one that gains less than `gain` nats.

        Returns their shares, means and covariances; and if `by_row`, each row's log density and the
        share of that density by (image, cluster, row). `log_factors` are by (row, cluster): what a
        row's other columns add to its log density there. They go out of date with the clusters, so
        at most one step is then taken, and the results by row are from before it.
        """
        cdef Py_ssize_t p = self.p, n_clusters = len(shares), n_terms = self.n_images * n_clusters
        if means.shape != (n_clusters, p) or covariances.shape != (n_clusters, p, p):
            raise ValueError("Every cluster needs a mean and a covariance in the rows' features.")
        shares, means, covariances = shares.copy(), means.copy(), covariances.copy()
        results = np.empty((1 + n_terms, self.n_tiles * LANES if by_row else 1))
        cdef double[::1] weights = shares, room = np.zeros((n_clusters + 3) * (p * p + 3))
        cdef double[:, ::1] centres = means, memory = results
        cdef double[:, :, ::1] shapes = covariances
        cdef double* matrices = &room[3 * n_clusters]
        cdef Model model = Model(
            n_clusters, p, &weights[0], &centres[0, 0], &shapes[0, 0, 0], matrices, &room[0],
            &room[n_clusters], &room[2 * n_clusters], matrices + n_clusters * p * p
        )
        owner = []
        cdef double* out = &memory[0, 0] if by_row else NULL
        cdef vec* work = vectors(n_terms + p + n_clusters * (p + 1) * (p + 2) // 2, owner)
        cdef vec* factors = NULL
        if log_factors is not None:
            factors = tiled(log_factors, self.n, n_clusters, owner)
        with nogil:
            if p == 1:  # a constant unrolls the loops over features
                iterate(self, &model, factors, work, out, steps, gain, prior, 1)
            else:
                iterate(self, &model, factors, work, out, steps, gain, prior, p)
        if not by_row:
            return shares, means, covariances
        terms = results[1:, : self.n].reshape(self.n_images, n_clusters, self.n)
        return shares, means, covariances, results[0, : self.n], terms


cdef vec* tiled(
    const double[:, :] logs, Py_ssize_t n, Py_ssize_t n_clusters, list owner
) except NULL:
    """By (tile, cluster), in base 2."""
    cdef Py_ssize_t j, k
    cdef double* lane
    if (logs.shape[0], logs.shape[1]) != (n, n_clusters):
        raise ValueError("Every row needs a factor for each cluster.")
    cdef vec* tiles = vectors((n + LANES - 1) // <int>LANES * n_clusters, owner)
    for j in range(n):
        lane = <double*>(tiles + j // <int>LANES * n_clusters) + j % <int>LANES
        for k in range(n_clusters):
            lane[k * LANES] = logs[j, k] * (1 / M_LN2)
    return tiles


cdef inline void iterate(
    Sample sample, Model* model, const vec* factors, vec* terms, double* out, int steps,
    double gain, double prior, Py_ssize_t p
) noexcept nogil:
    cdef Py_ssize_t t, k, n_terms = sample.n_images * model.n_clusters
    cdef vec* offsets = terms + n_terms
    cdef vec* moments = offsets + p
    cdef const vec* tile
    cdef const vec* own
    cdef vec logs, likelihood
    cdef double before = -LARGEST
    while steps or out:
        prepare(model, p)
        memset(<void*>moments, 0, model.n_clusters * (p + 1) * (p + 2) // 2 * sizeof(vec))
        likelihood = splat(0)
        for t in range(sample.n_tiles):
            tile = sample.tiles + t * sample.stride
            own = factors + t * model.n_clusters if factors else NULL
            logs = expect(model, tile + 2, sample.n_images, tile[1], own, terms, offsets, p)
            if steps:
                likelihood = fma(logs, tile[0], likelihood)
                gather(
                    model, tile + 2, sample.n_images, tile[0], tile[1], terms, offsets, moments, p
                )
                if not (factors and out):
                    continue
            memcpy(out + t * LANES, &logs, sizeof(vec))
            for k in range(n_terms):
                memcpy(out + ((k + 1) * sample.n_tiles + t) * LANES, terms + k, sizeof(vec))
        if not steps:
            return
        maximise(model, moments, prior, p)
        if factors:
            return
        steps = steps - 1 if abs(total(likelihood) - before) > gain else 0
        before = total(likelihood)
