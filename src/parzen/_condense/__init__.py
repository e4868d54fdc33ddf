"""Fewer, weighted patterns that answer as a whole model does.

Rows are clustered by k-means where the kernel is round, and the kernel is resized for the
clusters. A Gaussian classifier's clusters are then moved and reweighted until they give the whole
model's probabilities, at its rows and at points scattered between them.
"""

from parzen._condense.condense import condensed

__all__ = ["condensed"]
