"""Vectors of the precision and instruction set that setup.py compiles this module for."""

from libc.stdint cimport int64_t


cdef extern from "xsimd/xsimd.hpp" nogil:
    ctypedef double real "PARZEN_REAL"

    cdef cppclass mask "xsimd::batch_bool<PARZEN_REAL>":
        mask operator&(mask)
        mask operator|(mask)

    cdef cppclass vec "xsimd::batch<PARZEN_REAL>":
        vec operator+(vec)
        vec operator-(vec)
        vec operator*(vec)
        vec operator/(vec)
        mask operator<(vec)
        mask operator<=(vec)
        mask operator==(vec)
        mask operator!=(vec)
        void store "store_unaligned"(real*)

    cdef cppclass bits "xsimd::batch<xsimd::as_integer_t<PARZEN_REAL>>":
        bits operator+(bits)
        bits operator<<(int)

    enum:
        LANES "(int)xsimd::batch<PARZEN_REAL>::size"
        VECTORS "PARZEN_VECTORS"
        DIGITS "std::numeric_limits<PARZEN_REAL>::digits"

    const real LARGEST "std::numeric_limits<PARZEN_REAL>::max()"
    const real INFINITE "std::numeric_limits<PARZEN_REAL>::infinity()"

    vec splat "xsimd::batch<PARZEN_REAL>"(real)
    vec load "xsimd::batch<PARZEN_REAL>::load_unaligned"(const real*)
    vec fma "xsimd::fma"(vec, vec, vec)
    vec minimum "xsimd::min"(vec, vec)
    vec maximum "xsimd::max"(vec, vec)
    vec absolute "xsimd::abs"(vec)
    vec sqrt "xsimd::sqrt"(vec)
    vec exp "xsimd::exp"(vec)
    vec log "xsimd::log"(vec)
    vec where "xsimd::select"(mask, vec, vec)
    real total "xsimd::reduce_add"(vec)
    bint any_lane "xsimd::any"(mask)
    bint all_lanes "xsimd::all"(mask)
    bits as_bits "xsimd::bitwise_cast<xsimd::as_integer_t<PARZEN_REAL>>"(vec)
    vec as_vec "xsimd::bitwise_cast<PARZEN_REAL>"(bits)


cdef inline real lowest_exponent() noexcept nogil:
    """Leaves room to multiply by a weight before reaching subnormal numbers, which are slow."""
    return -90 if sizeof(real) == 4 else -900


cdef inline real least_root() noexcept nogil:
    """2 ** (lowest_exponent() / 2), written out because clang would call ldexp each time."""
    return 2.842170943040401e-14 if sizeof(real) == 4 else 3.4395525670743494e-136


cdef inline void horner_step(vec* y, const vec* f, real coefficient, int width) noexcept nogil:
    cdef int v
    for v in range(width):
        y[v] = fma(y[v], f[v], splat(coefficient))


cdef inline void exp2(vec* x, int width) noexcept nogil:
    """2**x in place for x <= 0, to a relative 5e-11 (float32: 3e-6), and exact at integers.

    Arguments below lowest_exponent(), minus infinity too, are raised to it. The vectors go
    through each step together, since one exponential is too long for a processor to overlap.
    """
    # Adding this rounds x to an integer, and leaves that integer in the lowest bits.
    cdef vec rounder = splat(3 * (<int64_t>1 << (DIGITS - 2)))
    cdef vec rounded[VECTORS]
    cdef vec f[VECTORS]
    cdef int v
    for v in range(width):
        f[v] = maximum(x[v], splat(lowest_exponent()))
        rounded[v] = f[v] + rounder
    for v in range(width):
        f[v] = f[v] - (rounded[v] - rounder)
        x[v] = splat(0.009582853095195586 if sizeof(real) == 4 else 1.5196156191260753e-05)
    # Minimax polynomials for 2**f on [-1/2, 1/2], constrained to 1 at 0.
    if sizeof(real) == 4:
        horner_step(x, f, 0.055906424597162066, width)
        horner_step(x, f, 0.24024098609910532, width)
        horner_step(x, f, 0.6931241934177149, width)
    else:
        horner_step(x, f, 0.00015466756302577947, width)
        horner_step(x, f, 0.0013333935056712883, width)
        horner_step(x, f, 0.009618038132106023, width)
        horner_step(x, f, 0.055504103659905324, width)
        horner_step(x, f, 0.24022651066560818, width)
        horner_step(x, f, 0.6931471807045326, width)
    horner_step(x, f, 1, width)
    for v in range(width):
        x[v] = as_vec(as_bits(x[v]) + (as_bits(rounded[v]) << (DIGITS - 1)))


cdef enum:
    ROWS = 4  # scalars that multiply_add takes at a time


cdef inline void multiply_add(
    vec* block,
    const vec* vectors,
    const real* scalars,
    Py_ssize_t depth,
    Py_ssize_t row_step,
    Py_ssize_t depth_step,
    int width,
    int pitch,
    Py_ssize_t vector_step,
) noexcept nogil:
    """block[r, v] += sum_k scalars[r, k] * vectors[k, v], with the block held in registers.

    Its rows lie `pitch` apart.
    """
    cdef Py_ssize_t k
    cdef int r, v
    cdef vec scalar
    for k in range(depth):
        for r in range(ROWS):
            scalar = splat(scalars[r * row_step + k * depth_step])
            for v in range(width):
                block[r * pitch + v] = fma(
                    vectors[k * vector_step + v], scalar, block[r * pitch + v]
                )
