"""SciPy's BLAS and LAPACK on float32 matrices in C order, with the GIL released.

Each matrix comes with its pitch: how far apart its rows lie. Fortran sees the transpose.
"""

from scipy.linalg.cython_blas cimport sdot, sgemm, ssyrk, strmm, strsm
from scipy.linalg.cython_lapack cimport slauum, spotrf, strtri


cdef enum:
    BAND = 32  # rows: OpenBLAS is slow to invert a larger triangle in one piece


cdef struct Matrix:
    float* data
    int n_rows, n_columns, pitch
    bint is_transposed  # from how it lies in memory


cdef inline Matrix matrix(const float* data, int n_rows, int n_columns, int pitch) noexcept nogil:
    return Matrix(<float*>data, n_rows, n_columns, max(pitch, 1), False)


cdef inline Matrix transposed(Matrix A) noexcept nogil:
    return Matrix(A.data, A.n_columns, A.n_rows, A.pitch, not A.is_transposed)


cdef inline float* row(Matrix A, Py_ssize_t i) noexcept nogil:
    return A.data + i * A.pitch


cdef inline char* side(Matrix A) noexcept nogil:
    return <char*>"T" if A.is_transposed else <char*>"N"


cdef inline float dot(float* a, float* b, int n) noexcept nogil:
    cdef int step = 1
    return sdot(&n, a, &step, b, &step)


cdef inline void multiply(Matrix C, float kept, float factor, Matrix A, Matrix B) noexcept nogil:
    """C = kept × C + factor × A B."""
    sgemm(
        side(B), side(A), &C.n_columns, &C.n_rows, &A.n_columns, &factor, B.data, &B.pitch,
        A.data, &A.pitch, &kept, C.data, &C.pitch
    )


cdef inline void add_square(Matrix C, float kept, float factor, Matrix A) noexcept nogil:
    """The lower triangle of C = kept × C + factor × A Aᵀ."""
    ssyrk(
        "U", side(transposed(A)), &C.n_rows, &A.n_columns, &factor, A.data, &A.pitch, &kept,
        C.data, &C.pitch
    )


cdef inline bint factorise(Matrix A) noexcept nogil:
    """Replace the lower triangle by Cholesky's factor L, and say whether there is one."""
    cdef int failed
    spotrf("U", &A.n_rows, A.data, &A.pitch, &failed)
    return not failed


cdef inline void divide(Matrix L, Matrix B) noexcept nogil:
    """B = L⁻¹ B, where L is a lower triangle or its transpose."""
    cdef float one = 1
    strsm("R", "U", side(L), "N", &B.n_columns, &B.n_rows, &one, L.data, &L.pitch, B.data, &B.pitch)


cdef inline void invert_triangle(Matrix L) noexcept nogil:
    """A band of rows at a time: beside its own inverse D⁻¹ stands −D⁻¹ × the band × those above."""
    cdef int failed, height, top = 0
    cdef float one = 1, minus = -1
    cdef float* band
    while top < L.n_rows:
        band, height = row(L, top), min(<int>BAND, L.n_rows - top)
        strtri("U", "N", &height, band + top, &L.pitch, &failed)
        strmm("L", "U", "N", "N", &top, &height, &minus, L.data, &L.pitch, band, &L.pitch)
        strmm("R", "U", "N", "N", &top, &height, &one, band + top, &L.pitch, band, &L.pitch)
        top += height


cdef inline void mirror(Matrix A) noexcept nogil:
    """Copy the lower triangle to the upper."""
    cdef Py_ssize_t i, j
    for i in range(A.n_rows):
        for j in range(i):
            row(A, j)[i] = row(A, i)[j]


cdef inline bint invert(Matrix A) noexcept nogil:
    """Replace a positive definite matrix, of which the lower triangle is read, by its inverse."""
    cdef int failed
    if not factorise(A):
        return False
    invert_triangle(A)
    slauum("U", &A.n_rows, A.data, &A.pitch, &failed)
    mirror(A)
    return True
