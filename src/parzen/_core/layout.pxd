"""What the engine reads and where it works. engine.pyx fills these in."""

from libc.stdint cimport int64_t

from parzen._core.simd cimport real, vec


cdef enum:
    # Features that are summed at a time. A tile's strip stays in the first-level cache, and a sum
    # of sums rounds far less than one long sum. accuracy.py relies on this number.
    STRIP = 128


cdef struct Node:  # a run of slots, split in two unless it is a leaf
    int64_t start
    int64_t stop
    int64_t right  # the second child, or 0 for a leaf; the first child is the next node


cdef struct Job:
    Py_ssize_t n_features
    Py_ssize_t n_measured  # the features after these are codes, which are only compared
    const real* centre
    const real* scale

    # Optional, by class: its patterns are in the coordinates matrix @ (query - origin).
    const real* origins
    const real* matrices  # lower triangular

    # Patterns, by slot. Slots are in tree order, and pad each class to a multiple of ROWS.
    const real* patterns  # as given, by row
    const int64_t* row  # the row in each slot
    const real* packed  # -2 * (pattern - centre) * scale, then the codes
    const real* norms  # squared, of the centred and scaled pattern
    const real* stretch  # optional: multiplies u, and is at most 1
    const real* tags  # optional: a pair with equal tags is left out

    # The tree, by node.
    const Node* nodes
    const real* largest_norm
    const real* least_stretch
    const real* boxes  # low and high, for each of the boxed features
    const int64_t* boxed
    Py_ssize_t n_boxed
    Py_ssize_t leaf_size

    # What to sum, which comes with each call. A knot is a profile at a rate.
    const real* weights  # by slot
    const real* values  # optional: n_values a slot, times its weight
    bint is_signed  # weights and values have either sign, so neither logarithms nor means are taken
    const int64_t* profiles
    const real* rates
    Py_ssize_t n_knots
    Py_ssize_t n_columns  # of sums, beside each knot's total
    Py_ssize_t n_values  # columns of values. With none, the columns are the largest terms
    Py_ssize_t n_split  # leading values that are also summed where each code differs
    Py_ssize_t n_ignored  # directions that each query brings, in which distance does not count
    int family  # the first knot's profile
    real least_rate
    real negligible  # terms this many halvings below the nearest may be skipped

    # The error of a dot product is at most rounding * norms. See distances.pxd.
    real rounding
    real tolerance
    real relative_tolerance


cdef struct Tile:  # VECTORS vectors of queries, one query a lane
    const real* pivot  # the query that decides which child of a node comes first
    vec* given  # by feature
    vec* unframed  # the same before any class's frame, and then room for the pivot in that frame
    vec* scale  # by feature: the job's, or 0 where a query has NaN
    bint has_gaps  # whether any query has NaN in a measured feature
    vec* scaled  # by feature; for a code, the cost of differing
    vec* ignored  # by direction: half of each of its components, then the query's place along it
    vec* steps  # by feature, for scratch
    vec* norm
    vec* tag
    vec* nearest  # the least u so far
    vec* reach
    vec* closest  # the least u in the current leaf
    vec* u  # by slot of the current leaf
    vec* terms  # likewise
    vec* sums  # by knot: the sum of weighted terms, then n_columns more
    vec* slots  # where the largest terms came from
