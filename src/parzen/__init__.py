"""Exact, fast Parzen-window statistics with a scikit-learn interface."""

from parzen import kernels, search
from parzen.config import __version__, show_config
from parzen.grnn import GRNNRegressor
from parzen.kde import KDE
from parzen.pnn import PNNClassifier
from parzen.smoothing import Smoothing
from parzen.studies import compare_kernels

__all__ = [
    "KDE",
    "GRNNRegressor",
    "PNNClassifier",
    "Smoothing",
    "__version__",
    "compare_kernels",
    "kernels",
    "search",
    "show_config",
]
