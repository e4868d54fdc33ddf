"""The default model: three members, blended by how they did on rows that they had not seen.

`model.CommitteeModel` adds an additive `trend` and learned `pattern_weights` to the Parzen kernel.
Both work on the terms of one `basis`. `blend` turns the members' outputs into one answer, and
`back_off` moves that toward the query's twins. Each is made from the rows and from settings that
`search.Committee` learned, which are plain arrays in `Smoothing.committee`.
"""
