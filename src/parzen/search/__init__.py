"""Searches for the smoothing. Pass one as ``sigma``, as you would pass a splitter as ``cv``."""

from parzen.search._base import Search as Search
from parzen.search._candidates import CandidateSearch as CandidateSearch
from parzen.search._committee import Committee
from parzen.search._gradient import Gradient
from parzen.search._grid import Grid
from parzen.search._stochastic import Genetic, MonteCarlo

__all__ = ["Committee", "Genetic", "Gradient", "Grid", "MonteCarlo"]
