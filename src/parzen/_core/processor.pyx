"""What the processor and the OpenMP runtime say of themselves."""

cimport openmp


cdef extern from *:
    const int _OPENMP


cdef extern from "xsimd/xsimd.hpp":
    # xsimd asks the processor, and asks the operating system whether it saves those registers.
    const bint HAS_AVX2 "xsimd::available_architectures().fma3_avx2"
    const bint HAS_AVX512F "xsimd::available_architectures().avx512f"
    const bint HAS_AVX512CD "xsimd::available_architectures().avx512cd"
    const bint HAS_AVX512DQ "xsimd::available_architectures().avx512dq"
    const bint HAS_AVX512BW "xsimd::available_architectures().avx512bw"


def instruction_sets():
    """Those that this machine can run, widest first."""
    has_avx512 = HAS_AVX2 and HAS_AVX512F and HAS_AVX512CD and HAS_AVX512DQ and HAS_AVX512BW
    return ["avx512"] * has_avx512 + ["avx2"] * HAS_AVX2 + ["baseline"]


def openmp_version():
    return _OPENMP


def max_threads():
    return openmp.omp_get_max_threads()
