"""Fewer, weighted patterns that answer as a whole model does.

Patterns are `clusters` of rows. The small model is fitted to the whole one's answers at probes,
which are its rows and points between them, and its errors are `inherited` from the whole one's.

A `pure` Parzen model stays one. A committee becomes a `student`: a trend, corrections, and a
surface on the patterns, which `teaching` fits and `model` keeps.
"""

from parzen._condense.condense import condensed

__all__ = ["condensed"]
