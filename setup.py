"""Builds the compiled core. The engine is compiled once per instruction set and precision."""

import filecmp
import importlib.util
import os
import shutil
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = Path("src/parzen/_core")
XSIMD = Path(importlib.util.find_spec("pythran").origin).parent
# A free-threaded Python has no limited API, so it needs a wheel for each release.
LIMITED = not sysconfig.get_config_var("Py_GIL_DISABLED")
X86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))

# No -march=native, so that wheels run anywhere, and no -ffast-math, which would flush subnormals
# for the whole process. Symbols are hidden so that no wide code is shared with the baseline.
QUIET = []
if sys.platform == "win32":
    COMPILE, LINK = ["/O2", "/std:c++17", "/openmp", "/GL-"], []
    INLINE = "__forceinline"
    WIDE = {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
else:
    COMPILE = ["-O3", "-g0", "-std=c++17", "-fvisibility=hidden", "-fno-trapping-math"]
    if sys.platform != "darwin" and "clang" not in os.environ.get("CXX", ""):
        QUIET = ["-Wno-maybe-uninitialized"]  # GCC 12 says it of its own AVX-512 header
    COMPILE += ["-Xpreprocessor", "-fopenmp"] if sys.platform == "darwin" else ["-fopenmp"]
    LINK = ["-lomp"] if sys.platform == "darwin" else ["-fopenmp"]
    INLINE = "inline __attribute__((always_inline))"
    WIDE = {
        "avx2": ["-mavx2", "-mfma"],
        "avx512": ["-mavx512f", "-mavx512cd", "-mavx512dq", "-mavx512bw", "-mfma", *QUIET],
    }

API = [("Py_LIMITED_API", "0x030E0000")] * LIMITED

# The engine keeps 4 × this many vectors in registers, of which x86 has 16 before AVX-512.
VECTORS = {"baseline": 2, "avx2": 3, "avx512": 4} if X86 else {"baseline": 4}


def extension(source, flags=(), macros=()):
    return Extension(
        f"parzen._core.{source.stem}",
        [source.as_posix()],
        language="c++",
        include_dirs=[str(XSIMD)],
        define_macros=[*API, *macros],
        extra_compile_args=[*COMPILE, *flags],
        extra_link_args=LINK,
        py_limited_api=LIMITED,
    )


def variant(stem, simd, precision, c_type):
    # Cython names a module after its file, so each variant compiles a copy.
    source, copy = CORE / f"{stem}.pyx", Path(f"build/engines/{stem}_{simd}_{precision}.pyx")
    if not (copy.exists() and filecmp.cmp(source, copy)):
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
    macros = [
        ("PARZEN_REAL", c_type),
        ("PARZEN_VECTORS", str(VECTORS[simd])),
        ("CYTHON_INLINE", INLINE),  # the inner loops rely on constant arguments being folded
    ]
    return extension(copy, WIDE.get(simd, ()), macros)


# The modules that are compiled for each instruction set, by precision.
DOUBLE, SINGLE = ["engine", "clusters", "lattice", "levels"], ["engine", "blocks", "nearest"]
extensions = [
    extension(path) for path in sorted(CORE.glob("*.pyx")) if path.stem not in DOUBLE + SINGLE
]
# Cython writes this one itself: its code for memory views, which every module would else repeat.
VIEWS = Extension("parzen._core.views", [], define_macros=API, py_limited_api=LIMITED)
extensions.append(VIEWS)
for simd in VECTORS:
    extensions += [variant(stem, simd, "float64", "double") for stem in DOUBLE]
    extensions += [variant(stem, simd, "float32", "float") for stem in SINGLE]


DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
    "freethreading_compatible": True,
}


class Build(build_ext):
    """Runs Cython only when something is compiled, and so not for a source archive."""

    def build_extensions(self):
        translated = cythonize(
            self.extensions,
            nthreads=os.cpu_count(),
            build_dir="build",
            include_path=["src"],
            shared_utility_qualified_name=VIEWS.name,
            compiler_directives=DIRECTIVES,
        )
        for own, other in zip(self.extensions, translated, strict=True):
            own.sources, own.depends = other.sources, other.depends
            own.include_dirs = other.include_dirs
        super().build_extensions()


if __name__ == "__main__":  # Cython's workers import this file
    setup(
        ext_modules=extensions,
        cmdclass={"build_ext": Build},
        options={
            "build_ext": {"parallel": os.cpu_count()},
            "bdist_wheel": {"py_limited_api": "cp314"} if LIMITED else {},
        },
    )
