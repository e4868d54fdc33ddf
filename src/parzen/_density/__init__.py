"""The statistics behind `KDE`.

`fit.py` turns rows into a `Density` in two steps. A search chooses a *recipe*, from `default/` or
`textbook/`, and the recipe builds the density from those rows or any others. Both kinds read the
rows through `sample/`. `model/` says what a density is, and `answers/` what can be asked of one.
"""
