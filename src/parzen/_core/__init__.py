"""The compiled core: arrays in, arrays out.

A PNN, a kernel regression and a density estimate are one computation, the sum over a class of
patterns of weight × kernel × value. One engine serves them all, and their hold-out scores too.

Queries lie across the lanes of a few vectors, a tile, and patterns are broadcast to them. So
classes of any size need no padding to a vector, and every running sum is a vector that is never
reduced across lanes. Each class of patterns is a balanced tree. A tile walks it, skips the boxes
that cannot matter, and handles each leaf in two steps that meet in the first-level cache:
`distances.pxd` measures it, and `reductions.pxd` folds it into the sums of any number of kernel
profiles (`profiles.pxd`). No queries × patterns matrix exists at any time.

`sums.py` is the way in. A `Geometry` says where the patterns are, and is packed once; weights and
values come with each call. `schedule.py` cuts a call into blocks, and `runtime.py` picks the
instruction set and the thread count.
"""
