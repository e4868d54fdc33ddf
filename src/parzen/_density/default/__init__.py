"""`bandwidth="auto"`: a blend of estimates, weighted by how likely they make held-out rows.

Each estimate starts from a *clustering*: a mixture of Gaussians, fitted with or without a warp. A
row's kernel has its cluster's covariance times h², and is pulled toward the cluster's mean so that
the variance is kept. At h = 1 all of a cluster's kernels coincide, and are one Gaussian.

`scales.py` proposes the warps and the edges. `space.py` scores candidates on folds; `line.py` does
so for one feature, on bins and with no refitting, which is a hundred times as fast, and
`agreement.py` holds the result to its rows. `blend.py` makes terms of what either chose, and
`recipe.py` a density of those.
"""
