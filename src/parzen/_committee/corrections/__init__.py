"""Corrections: Parzen windows on a model's residuals, a few columns at a time, over all the rows.

A window puts up to five columns in the bins of their `axes`. In each cell it takes a part of
Newton's step, Σ K·g / (Σ K·h + λ), where g and h are the slope and curvature of each row's loss.
The next window works on what is left. So they find thresholds, days and pairs of levels, at a cost
that is linear in the rows.

`search` chooses the windows, which are settings and hold no row's value. `fitted` takes their
`steps` again on any rows, which may lie in several parts, since the sums add up.
"""
