"""Searches for the smoothing. Pass one as ``sigma``, as you would pass a splitter as ``cv``."""

from parzen.search._gradient import Gradient
from parzen.search._grid import Grid
from parzen.search._stochastic import Genetic, MonteCarlo

__all__ = ["Genetic", "Gradient", "Grid", "MonteCarlo"]
