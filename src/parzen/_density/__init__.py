"""The statistics behind `KDE`.

`fit.py` turns rows into a `Density`, which is a sum of `Mixture`s: one for a textbook estimate, and
a few for the default, which is in `auto/`. Both read a column through `column.py`, `resolution.py`
and `support.py`. `cdf`, `grid`, `slices`, `regions`, `modes`, `typicality` and `plot` each answer
one kind of question about a density.
"""
