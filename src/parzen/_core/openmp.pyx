"""What the OpenMP runtime says of itself."""

cimport openmp


cdef extern from *:
    const int _OPENMP


def version():
    return _OPENMP


def max_threads():
    return openmp.omp_get_max_threads()
