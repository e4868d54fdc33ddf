"""Studies that compare kernels or classifiers on one table."""

from parzen.studies._kernels import KernelComparison, compare_kernels
from parzen.studies._table import Table

__all__ = ["KernelComparison", "Table", "compare_kernels"]
