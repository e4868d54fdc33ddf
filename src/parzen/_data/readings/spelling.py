"""A few numbers for any text, which are near for texts that are spelled alike.

A text is the TF-IDF vector a of its n-grams. Its *components* are along the main directions of
those vectors. Its *scores* are the ridge regression of the targets on them,

    score(a) = a (Aᵀ W A + λ I)⁻¹ Aᵀ W M,

where each distinct text has a row of A, a weight in W and its mean targets in M. A text that was
learned from is scored by a fit to the other folds. So no row's score holds its own target, and the
scores of the training rows are no better than those of new texts.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.utils.extmath import randomized_svd

from parzen._data.readings.grams import BUCKETS, digests, grams

N_COMPONENTS = 8  # more gain nothing on real tables, and each is a coordinate to learn
MOST_SCORES = 8  # main directions of the targets, each of which is a coordinate too
N_FOLDS = 8  # so a held-out score is almost as good as a new text's
PENALTY = 1.0  # on vectors of length 1: spelling is expected to explain as much as noise does
TOLERANCE, MOST_STEPS = 1e-3, 20  # of conjugate gradients. The scores are far noisier than that
COMPONENT_TEXTS = 4096  # enough to find a few main directions
STANDARD_ERRORS = 2.5  # that scores must pass. Weaker ones would explain next to nothing
LEAST_SHARE = 0.01  # of what the first direction explains, below which one is not kept


@dataclass(frozen=True, eq=False)
class Spelling:
    buckets: np.ndarray  # those that some text has, ascending
    rarities: np.ndarray  # by bucket, its inverse document frequency; last, that of any other
    loadings: np.ndarray  # by (bucket, number): the scores, then the components
    known: np.ndarray  # the digests of the texts that were learned from, ascending
    numbers: np.ndarray  # theirs

    @classmethod
    def learned(
        cls, texts: list[str], targets: list[np.ndarray], weights: np.ndarray, groups: np.ndarray
    ) -> tuple[Spelling, np.ndarray]:
        """With the direction of the targets that each score predicts. There are none unless some
        set of `targets` is predicted beyond chance. Texts are distinct, and a group's share a fold.
        """
        order = np.argsort(known := digests(texts))
        weights, known = weights[order], known[order]
        means, cuts = np.hstack(targets)[order], np.cumsum([t.shape[1] for t in targets])[:-1]
        _, first, groups = np.unique(groups[order], return_index=True, return_inverse=True)
        folds = (np.argsort(np.argsort(first)) % N_FOLDS)[groups]

        found = grams([texts[i] for i in order])
        counts = np.bincount(found.indices, minlength=BUCKETS)
        buckets = np.flatnonzero(counts).astype(np.int32)
        rarities = 1 + np.log((1 + len(texts)) / (1 + np.r_[counts[buckets], 0]))
        A = _vectors(found, buckets, rarities := rarities.astype(np.float32))
        slopes, held_out = _ridge(A, means.astype(np.float32), weights.astype(np.float32), folds)
        axes = _telling(held_out, means, weights, cuts)
        some = A[:: len(texts) // COMPONENT_TEXTS + 1]
        components = randomized_svd(some, N_COMPONENTS, n_iter=3, random_state=0)[2].T
        loadings = np.hstack((slopes @ axes, components), dtype=np.float32)
        numbers = np.hstack((held_out @ axes, A @ components), dtype=np.float32)
        return cls(buckets, rarities, loadings, known, numbers), axes

    def only(self, kept: list[int]) -> Spelling:
        """With some of its numbers."""
        loadings, numbers = (own.take(kept, axis=1) for own in (self.loadings, self.numbers))
        return replace(self, loadings=loadings, numbers=numbers)

    def __call__(self, texts: list[str]) -> np.ndarray:
        """By (text, number)."""
        places, is_known = _places(self.known, digests(texts))
        numbers = np.empty((len(texts), self.loadings.shape[1]))
        numbers[is_known] = self.numbers[places[is_known]]
        if len(new := np.flatnonzero(~is_known)):
            A = _vectors(grams([texts[i] for i in new]), self.buckets, self.rarities)
            numbers[new] = A @ self.loadings
        return numbers

    def knowing(self, texts: list[str]) -> Spelling:
        """With only these texts' own numbers."""
        is_kept = np.isin(self.known, digests(texts))
        return replace(self, known=self.known[is_kept], numbers=self.numbers[is_kept])

    def pruned(self, texts: list[str]) -> Spelling:
        """With only the n-grams of these texts."""
        is_used = np.isin(self.buckets, grams(texts).indices, kind="table")
        return replace(
            self,
            buckets=self.buckets[is_used],
            rarities=self.rarities[np.r_[is_used, True]],
            loadings=self.loadings[is_used],
        )


def _places(ascending: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each value is, or else the place after the last; and a mask of those that are there."""
    places = np.searchsorted(ascending, values)
    is_there = places < len(ascending)
    is_there[is_there] = ascending[places[is_there]] == values[is_there]
    return np.where(is_there, places, len(ascending)), is_there


def _vectors(
    found: sparse.csr_array, buckets: np.ndarray, rarities: np.ndarray
) -> sparse.csr_array:
    """By (text, one of the buckets). Any other n-gram only adds to a vector's length."""
    places, shape = _places(buckets, found.indices)[0], (found.shape[0], len(buckets) + 1)
    entries = rarities[places]
    squares = sparse.csr_array((np.square(entries), found.indices, found.indptr), found.shape)
    entries /= np.sqrt(squares.sum(axis=1)).repeat(np.diff(found.indptr))
    return sparse.csr_array((entries, places.astype(np.int32), found.indptr), shape)[:, :-1]


def _ridge(
    A: sparse.csr_array, targets: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slopes by (bucket, target), and each text's held-out scores.

    Every fold's fit, and last that to all the texts, is one block of a single linear system.
    """
    is_in = np.not_equal.outer(folds, np.arange(N_FOLDS + 1))
    shares = (is_in * weights[:, None])[..., None]  # by (text, fit, 1)
    means = (shares / np.maximum(shares.sum(axis=0), 1e-30))[..., 0].T @ targets
    n, width = len(targets), means.size

    def gathered(by_text: np.ndarray) -> np.ndarray:
        return (A.T @ (shares * by_text).reshape(n, width)).ravel()

    def scores(slopes: np.ndarray) -> np.ndarray:
        return (A @ slopes.reshape(-1, width)).reshape(n, *means.shape)

    diagonal = (PENALTY + A.power(2).T @ weights).repeat(width)
    shape = len(diagonal), len(diagonal)
    system = LinearOperator(shape, lambda b: gathered(scores(b)) + PENALTY * b, dtype=np.float32)
    scaling = LinearOperator(shape, lambda b: b / diagonal, dtype=np.float32)
    right = gathered(targets[:, None] - means)
    slopes = cg(system, right, rtol=TOLERANCE, maxiter=MOST_STEPS, M=scaling)[0]
    return slopes.reshape(-1, *means.shape)[:, -1], scores(slopes)[np.arange(n), folds]


def _telling(
    scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, cuts: np.ndarray
) -> np.ndarray:
    """By (target, score), the main directions in which held-out scores go with the targets, if some
    set of them does so beyond chance. Each pair of texts counts twice, in the score of either."""
    shares = weights / weights.sum()
    scores, targets = scores - shares @ scores, shares[:, None] * (targets - shares @ targets)
    products = [own.sum(axis=1) for own in np.split(scores * targets, cuts, axis=1)]
    if not any(own.sum() > STANDARD_ERRORS * np.sqrt(2 * own @ own) for own in products):
        return np.zeros((targets.shape[1], 0))
    sizes, axes = np.linalg.eigh(scores.T @ targets + targets.T @ scores)
    axes = axes[:, sizes > LEAST_SHARE * sizes[-1]][:, ::-1][:, :MOST_SCORES]
    return axes * np.sign(axes[abs(axes).round(3).argmax(axis=0), range(axes.shape[1])])
