"""Which columns make a row odd, and what similar rows have there."""

import numpy as np
from scipy.special import softmax

from parzen._core.sums import Patterns
from parzen._data.encoding import GAP_CODE
from parzen._data.holdout import GOLDEN
from parzen._outliers.cells import CLIP
from parzen._outliers.oddness import Judged, Oddness
from parzen._outliers.views import Seen, Views

N_SIMILAR = 25  # rows whose median is a usual value
N_SEARCHED = 5  # of a row's oddest columns, that are each left out in turn
BATCH = 2**16  # cells at a time, each of which has that many similar ones
ONE_WRONG = 8.0  # of wildness: so much counts as the guess that one cell alone is wrong does
TIE = 1e-9  # of the steps to the neighbours, which decide if mending no one cell helps
FAR = 1e50  # kernel widths: a step is taken as no longer, so that sums of squares are numbers


def effects(views: Views, part: Judged, seen: Seen, n_threads: int | None) -> np.ndarray:
    """By (row, column), shares that add up to 1. Each view shares out its part of the score."""
    by_view = [_density_squares(views, part, n_threads)]
    if len(part.measures) > 1:
        by_view += _by_mending(views, part, seen, n_threads)
    says = part.reference.grading.says(part.measures, part.matches < 0)
    shares = np.einsum("vi,vij->ij", says, _shares(by_view))
    return _shares(shares * ~views.features.unknown_cells(part.X))


def _shares(parts: np.ndarray | list[np.ndarray]) -> np.ndarray:
    return parts / np.sum(parts, axis=-1, keepdims=True).clip(1e-300)


def _by_mending(views: Views, part: Judged, seen: Seen, n_threads: int | None) -> list[np.ndarray]:
    """For the neighbours and for the cells, by (row, column): what it helps to guess one cell anew.

    The first is the fall in the squared distance from the neighbours. The second is the chance that
    this is the wrong cell, which is as likely as the others are without it. Steps and residuals
    only name the suspects: a row's neighbours may share its slip, and a wild cell makes the
    residuals of its partners large too.
    """
    squares, rows = _shares(_neighbour_squares(views, seen, n_threads)), np.arange(len(part.X))
    falls, logs = TIE * squares, np.full(part.X.shape, -np.inf)
    suspicions = squares + _shares(np.square(seen.residuals))
    for suspects in np.argsort(-suspicions, axis=1, kind="stable").T[:N_SEARCHED]:
        X = views.features.without(part.X, np.equal.outer(suspects, range(part.X.shape[1])))
        mended = views.seen(X, part.matches)
        before, after = part.measures[1], views.mean_distances(mended, n_threads)
        falls[rows, suspects] += (np.square(before) - np.square(after)).clip(0)
        logs[rows, suspects] = -np.square(mended.residuals).sum(axis=1) / 2
    return [falls, ONE_WRONG * softmax(logs, axis=1) + _wildness(views, part.X)]


def _wildness(views: Views, X: np.ndarray) -> np.ndarray:
    """By (row, column), the square of a number beyond the far end of its own column. Several wild
    cells may agree with each other, and the one that contradicts them is then not to blame."""
    numeric, found = views.table.numeric, np.zeros(X.shape)
    found[:, numeric] = np.fmax(np.square(views.points(X)[:, : len(numeric)]) - CLIP**2, 0)
    return found


def _neighbour_squares(views: Views, seen: Seen, n_threads: int | None) -> np.ndarray:
    """By (row, column), the squared steps to its neighbours."""
    found = views.nearest(seen, n_threads)[0]
    steps = np.nan_to_num(views.training.points[found] - seen.points[:, None])
    steps[..., len(views.table.numeric) :] = steps[..., len(views.table.numeric) :] != 0
    return np.einsum("ik,ikj->ij", found >= 0, steps**2)[:, np.argsort(views.table.owners)]


def _density_squares(views: Views, part: Judged, n_threads: int | None) -> np.ndarray:
    """By (row, column), the mean squared step to the rows that make up its density."""
    density, features, d = views.density, views.features, views.features.n_measured
    layer, tags = density.layer, density.groups_of(part.matches)
    geometry, weights = layer.geometry, layer.patterns.weights
    centre = np.median(geometry.X[:, :d], axis=0)

    def scaled(Z: np.ndarray) -> np.ndarray:
        return ((Z[:, :d] - centre) * features.scale[:d]).clip(-FAR, FAR)

    def means(values: np.ndarray, by_code: bool) -> np.ndarray:
        patterns = Patterns(geometry, weights, values, by_code=by_code)
        blocks = list(layer.sums(part.X, n_threads, patterns=patterns, tags=tags))
        found = np.hstack([np.einsum("k,kji", density.shares, b.columns[:, 0]).T for b in blocks])
        return found.T[np.argsort(np.concatenate([block.rows for block in blocks]))]

    queries, squares = features(part.X), np.zeros((len(part.X), len(features.scale)))
    if d:
        Z = scaled(geometry.X)
        first, second = np.split(means(np.hstack((Z, Z * Z)), False), 2, axis=1)
        squares[:, :d] = np.square(scaled(queries) - first) + (second - first * first).clip(0)
    if features.n_coded:
        differs = means(np.ones((len(geometry.X), 1)), True)[:, 1:]
        squares[:, d:] = differs * np.square(features.scale[d:])
    found = np.zeros(part.X.shape)
    np.add.at(found.T, features.owners, np.nan_to_num(squares).T)
    return found


def usual_cells(views: Views, seen: Seen, shares: np.ndarray, n_threads: int | None) -> np.ndarray:
    """What the rows that are most alike in the other columns have in each. The oddest column comes
    first, and its usual value then stands in for it. A wild number is never matched."""
    table, points, rows = views.table, seen.points.copy(), np.arange(len(shares))
    order = np.argsort(-shares[:, table.owners], axis=1, kind="stable")
    usual, numbers = np.empty(points.shape), points[:, : len(table.numeric)]
    numbers[abs(numbers) > CLIP] = np.nan
    for rank, own in enumerate(order.T[:N_SEARCHED]):
        without = points.copy()
        without[rows, own] = np.nan
        found = _usual_points(views, without, seen.groups, n_threads)
        if rank == 0:
            usual, points[rows, own] = found, found[rows, own]
        usual[rows, own] = found[rows, own]
    cells = np.empty(points.shape)
    for k, f in enumerate(table.numeric):
        cells[:, f] = table.tamings[k].nearest(usual[:, k])
    for k, (f, levels) in enumerate(zip(table.coded, table.frequencies, strict=True)):
        places = usual[:, len(table.numeric) + k].astype(np.intp)
        codes = levels.codes[np.argsort(levels.places)][places]
        cells[:, f] = np.where(codes == GAP_CODE, np.nan, codes)
    return cells


def _usual_points(
    views: Views, points: np.ndarray, groups: np.ndarray, n_threads: int | None
) -> np.ndarray:
    """Among many columns even the nearest rows differ from a query. So each is first moved by the
    difference that a linear guess expects between the two."""
    table, known, n = views.table, views.training.points, len(views.table.numeric)
    similar = views.neighbours(points, groups, N_SIMILAR, n_threads)[0].T
    spread = (np.arange(1, N_SIMILAR + 1) * GOLDEN % 1 * len(known)).astype(np.intp)
    similar = np.where((similar < 0) | np.isnan(points).all(axis=1), spread[:, None], similar)
    used, places = np.unique(similar, return_inverse=True)
    moves = views.cells.expected(table.flagged(points), groups)
    moves = moves - views.cells.expected(table.flagged(known[used]), 0 * used)[places]
    usual, rows = np.empty(points.shape), np.arange(len(points))
    usual[:, :n] = np.median(known[similar, :n] + moves[..., :n], axis=0)
    for k, f in enumerate(table.coded, n):
        own = known[similar, k]
        gains = moves[..., n:][..., table.flag_owners[n:] == f].mean(axis=0)
        gains = np.column_stack((-gains.sum(axis=1), gains, np.zeros(len(points))))
        candidates = np.vstack((np.indices((gains.shape[1] - 1, len(points)))[0], own))
        votes = (candidates[:, None] == own).mean(axis=1)
        votes += gains[rows, candidates.clip(max=gains.shape[1] - 1).astype(np.intp)]
        usual[:, k] = candidates[votes.argmax(axis=0), rows]
    return usual


def explained(oddness: Oddness, X: np.ndarray, n_threads: int | None) -> list[np.ndarray]:
    """Each row's score and typicality; and by (row, column), its effects and usual cells."""
    found = [np.empty(len(X)), np.empty(len(X)), np.empty(X.shape), np.empty(X.shape)]
    for whole in oddness.judged(X, n_threads):
        for start in range(0, len(whole.rows), step := BATCH // X.shape[1] + 1):
            part = whole.take(slice(start, start + step))
            seen = oddness.views.seen(part.X, part.matches)
            shares = effects(oddness.views, part, seen, n_threads)
            usual = usual_cells(oddness.views, seen, shares, n_threads)
            answers = oddness.as_whole(part), part.reference.ranks(part.scores), shares, usual
            for array, answer in zip(found, answers, strict=True):
                array[part.rows] = answer
    return found
