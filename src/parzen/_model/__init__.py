"""The fitted model, and the scores and derivatives that searches take of it.

`fitted.ParzenModel` is rows, a smoothing and a kernel. Its `placement` says where each row's kernel
sits and what it weighs, a `layer` sums those kernels, and `decision` turns sums into answers.
`terms` is the learned part of that, which `differentiable` shares for the searches and `condense`.
"""
