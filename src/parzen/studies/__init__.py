"""Studies that compare kernels or classifiers on one table."""

from parzen.studies._kernels import KernelComparison, compare_kernels
from parzen.studies._stability import compare_stability
from parzen.studies._stability_result import StabilityComparison
from parzen.studies._table import Table

__all__ = [
    "KernelComparison",
    "StabilityComparison",
    "Table",
    "compare_kernels",
    "compare_stability",
]
