"""The default model: a stack of members, blended by how they did on rows that they had not seen.

Learning:  `stack` runs `cross_fit` on the folds of `holdouts`, and `blend` weighs what it gathered.
           All that is learned is `settings`, which hold no row's value.
Fitting:   `model` lays those on its rows as a `table`, to which a `panel` of `members` is fitted.
           The trend among them has `corrections`.
Answering: `fitted` asks the panel, and `nearby` for the distance by which the blends are mixed.

Only `tasks` knows whether the targets are classes or numbers.
"""
