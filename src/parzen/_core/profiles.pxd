"""Kernel profiles: functions of u, a scaled squared distance, and of a rate that narrows them.

Profiles that decay without end are taken relative to the nearest pattern, so they cannot
underflow. A profile may build on the one before it in the same pass.
"""

from libc.math cimport M_LN2

from parzen._core.simd cimport (
    INFINITE, VECTORS, exp2, fma, least_root, lowest_exponent, maximum, minimum, real, splat, sqrt,
    vec, where
)


cdef enum Profile:  # in the order of knots.Profile
    GAUSSIAN
    EXPONENTIAL
    SQUARED
    TOPHAT
    EPANECHNIKOV
    BIWEIGHT
    MOMENT
    MATERN


cdef inline bint decays(int profile) noexcept nogil:
    return profile <= SQUARED or profile == MATERN


cdef inline bint is_compact(int profile) noexcept nogil:
    return SQUARED < profile < MOMENT


cdef inline vec depth(int profile, vec u) noexcept nogil:
    """Minus the base-2 logarithm of a decaying profile, at rate 1. Matérn's is less its factor."""
    if profile == EXPONENTIAL or profile == MATERN:
        return sqrt(maximum(u, splat(0)))
    return u


cdef inline void evaluate(
    int profile, vec* terms, const vec* u, real rate, const vec* shift, int width
) noexcept nogil:
    """Replace the previous knot's terms by the profile at u, which is infinite for a pair left out.

    shift is the depth of the nearest pattern.
    """
    cdef vec factors[VECTORS]
    cdef int v
    if profile == MATERN:
        for v in range(width):
            factors[v] = depth(profile, u[v])
            terms[v] = (shift[v] - factors[v]) * splat(rate)
            factors[v] = minimum(factors[v] * splat(rate * M_LN2), splat(-lowest_exponent()))
        exp2(terms, width)
        for v in range(width):
            terms[v] = fma(terms[v], factors[v], terms[v])
    elif decays(profile) and profile != SQUARED:
        for v in range(width):
            terms[v] = (shift[v] - depth(profile, u[v])) * splat(rate)
        exp2(terms, width)
    else:
        for v in range(width):
            terms[v] = polynomial(profile, u[v], splat(rate), terms[v])


cdef inline vec polynomial(int profile, vec u, vec rate, vec previous) noexcept nogil:
    cdef vec room
    if profile == SQUARED:  # the previous profile at twice its rate
        previous = maximum(previous, splat(least_root()))
        return previous * previous
    if profile == TOPHAT:
        return where(u * rate <= splat(1), splat(1), splat(0))
    room = maximum(splat(1) - u * rate, splat(0))
    if profile == BIWEIGHT:
        return room * room
    return room


cdef inline vec reach(int profile, vec nearest, real rate, real negligible) noexcept nogil:
    """The u beyond which a pattern is not the nearest, and its term is below 2**-negligible."""
    cdef vec limit = depth(profile, nearest) + splat(negligible / rate)
    if profile == MATERN:  # its factor is below 2**10
        limit = limit + splat(10 / rate)
    if profile == EXPONENTIAL or profile == MATERN:
        return maximum(limit * limit, nearest)
    if decays(profile):
        return limit
    if is_compact(profile):
        return maximum(nearest, splat(1.000001 / rate))
    return splat(INFINITE)
