"""Exact, fast Parzen-window statistics with a scikit-learn interface."""

from parzen import datasets, kernels, search
from parzen._display.evidence import Evidence
from parzen._display.oddness import OutlierEvidence
from parzen.config import __version__, show_config
from parzen.descriptors import FourierDescriptors
from parzen.distance import patrick_fischer_distance
from parzen.grnn import GRNNRegressor
from parzen.kde import KDE
from parzen.outliers import ParzenOutlierDetector
from parzen.pnn import PNNClassifier
from parzen.projection import PatrickFischerProjection
from parzen.smoothing import Smoothing
from parzen.studies import compare_kernels, compare_stability

__all__ = [
    "KDE",
    "Evidence",
    "FourierDescriptors",
    "GRNNRegressor",
    "OutlierEvidence",
    "PNNClassifier",
    "ParzenOutlierDetector",
    "PatrickFischerProjection",
    "Smoothing",
    "__version__",
    "compare_kernels",
    "compare_stability",
    "datasets",
    "kernels",
    "patrick_fischer_distance",
    "search",
    "show_config",
]
