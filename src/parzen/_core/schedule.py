"""Cuts a call into runs of the engine: in what order, how large, and on how many threads."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parzen._core.accuracy import Accuracy
from parzen._core.geometry import Geometry, Packed
from parzen._core.knots import Knots, Profile
from parzen._core.runtime import checkpoint, threads_now

# Work is counted in multiply-adds.
KNOT_WORK = 10  # of one profile for one pair
RUN_WORK = 4e9  # for each thread: about 0.1 s, after which Python can answer Ctrl-C
SHARED_WORK = 5e5  # below this, waking a second thread costs more than it saves
RUN_NUMBERS = 2**19  # in and out of one run, so that they stay in cache
FEW_QUERIES = 256  # too few to occupy every thread, so large classes are summed in pieces
PIECE = 2**15  # patterns
LANES = 8  # the most in a vector: so many queries cost what one does
# Halvings of a class into pieces. With few features most of a tree is skipped, and a piece skips
# less.
HALVINGS, FEW_FEATURES = 6, 3


class Request(NamedTuple):
    """What one call asks of the engine, beside its queries."""

    knots: Knots
    weights: np.ndarray  # by slot
    values: np.ndarray | None  # likewise
    accuracy: Accuracy
    n_threads: int
    largest: int = 0
    is_signed: bool = False
    n_split: int = 0  # leading values to sum once more for each code, where it differs


class Run(NamedTuple):
    """The engine's arrays for some queries, with a piece of a class where a Block has a class."""

    rows: np.ndarray | slice
    sums: np.ndarray
    nearest: np.ndarray
    columns: np.ndarray
    slots: np.ndarray | None
    firsts: np.ndarray | None  # each class's first piece, if any class is in several


def runs(
    geometry: Geometry,
    packed: Packed,
    request: Request,
    queries: np.ndarray | None,
    tags: np.ndarray | None,
    ignored: np.ndarray | None = None,
    only_class: int | None = None,
    may_reorder: bool = True,
) -> Iterator[Run]:
    """Run the engine over every query. None stands for the patterns themselves."""
    (pack, engine, tile), (n, p), dtype = packed, geometry.X.shape, request.weights.dtype
    order = None
    if queries is None:
        queries = geometry.X
        order = pack.order if len(pack.boxed) or len(geometry.sizes) > 1 else None
    m = len(queries)
    if queries.shape != (m, p) or (tags is not None and len(tags) != m):
        raise ValueError("Queries need the patterns' features, and one tag each.")
    if ignored is not None and (len(ignored), *ignored.shape[2:]) != (m, geometry.n_measured):
        raise ValueError("Each query needs its ignored directions, in the measured features.")
    if geometry.frames and (queries is geometry.X or ignored is not None):
        raise ValueError("Frames take whole queries.")
    if order is None and len(pack.boxed) and m > tile and ignored is None and may_reorder:
        order = pack.sort(queries, np.arange(m), np.array([0, m]), tile)

    roots, firsts = pack.roots, None
    can_merge = not request.largest and request.knots.profiles[0] != Profile.MOMENT
    if only_class is not None:
        roots, n = roots[only_class : only_class + 1], geometry.sizes[only_class]
    elif m <= FEW_QUERIES and n > PIECE and can_merge and not geometry.frames:
        roots, firsts = pack.pieces(PIECE, levels=HALVINGS if p > FEW_FEATURES else 1)
    step, n_threads, is_short = _pace(
        request, m, n, p * (1 if ignored is None else 1 + ignored.shape[1]), len(roots), tile
    )
    profiles = np.array(request.knots.profiles, np.int64)
    rates = np.array(request.knots.rates, dtype)

    for start in range(0, m, step):
        checkpoint()
        rows = slice(start, start + step) if order is None else order[start : start + step]
        arrays = engine.run(
            np.ascontiguousarray(queries[rows], dtype),
            None if tags is None else np.ascontiguousarray(tags[rows], dtype),
            None if ignored is None else np.ascontiguousarray(ignored[rows], dtype),
            roots,
            only_class or 0,
            profiles,
            rates,
            request.weights,
            request.values,
            request.n_split,
            request.largest,
            request.is_signed,
            request.accuracy,
            threads_now(n_threads, is_short),
        )
        yield Run(rows, *arrays, firsts)


def _pace(
    request: Request, m: int, n: int, p: int, n_roots: int, tile: int
) -> tuple[int, int, bool]:
    """Queries for each run, in whole tiles a thread; the threads; and whether runs are short."""
    n_knots, n_threads = len(request.knots.rates), request.n_threads
    n_columns = request.largest or (0 if request.values is None else request.values.shape[1])
    work = n * (p + n_knots * (KNOT_WORK + n_columns))
    numbers = p + n_roots * (1 + n_knots * (1 + n_columns))
    tiles = min(int(RUN_WORK * n_threads / work), RUN_NUMBERS // numbers) // tile
    step = tile * max(tiles // n_threads * n_threads, min(n_threads, max(tiles, 2)))
    n_threads = n_threads if work * max(m, LANES) >= SHARED_WORK else 1
    return step, n_threads, work * min(m, step) < RUN_WORK
