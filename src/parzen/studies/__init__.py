"""Studies that compare kernels or classifiers on one table."""

from parzen._display.table import Table
from parzen.studies._kernels import compare_kernels
from parzen.studies._kernels_result import KernelComparison
from parzen.studies._stability import compare_stability
from parzen.studies._stability_result import StabilityComparison

__all__ = [
    "KernelComparison",
    "StabilityComparison",
    "Table",
    "compare_kernels",
    "compare_stability",
]
