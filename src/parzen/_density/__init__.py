"""The statistics behind `KDE`.

Fitting goes column → support → rules → adaptive, and ends in a `Mixture` on the warped scale.
`cdf`, `grid` and `plot` read that mixture.
"""
