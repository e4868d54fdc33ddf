"""How sure an answer is: a regression's distribution, and a classifier's sets.

Both are learned from a model's answers for rows that it had not seen, and keep only summaries.

`held_out` gathers those answers, and `kinds` says which of them a query is like. `sets` has the
thresholds of classes. A `distribution` has, for each target, a `scale` of errors, a `law`, and a
`support`. `calibration` makes whichever a model needs, and saves it.
"""
