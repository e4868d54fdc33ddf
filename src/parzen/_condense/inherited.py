"""A small model's held-out answers, from the whole model's.

A row pulls the whole model's answer away from its held-out one, and the small model follows some
share of that pull. Its own answer, less that share, is what it would have said without the row.
It also imitates better at the rows than at new points, so the rest of that gap is put back.
"""

import numpy as np

from parzen._committee.nearby import Nearby, Places
from parzen._committee.panel import FAR, NEAR
from parzen._committee.tasks.numbers import linked
from parzen._committee.trials import KNOWN
from parzen._condense.levels import recoded
from parzen._condense.model import CondensedModel
from parzen._data.features import FeatureMap
from parzen._data.holdout import sampled
from parzen._model.decision import log_posterior
from parzen._model.fitted import ParzenModel
from parzen._model.importances import importances
from parzen._model.probes import Parents
from parzen._uncertainty.calibration import Calibration, learned
from parzen._uncertainty.held_out import HeldOut, held_out, sounded

FLOOR = 0.05  # of its class's frequency is added to a probability, or a kernel's tails would rule
SUMMARISED_ROWS = 5000
FEW_ROWS = 2  # of a cluster, which would lie elsewhere without one of them


def inherited_errors(
    whole: ParzenModel,
    small: ParzenModel,
    clusters: np.ndarray,
    parents: Parents,
    n_threads: int | None,
) -> Calibration:
    """`clusters` has the pattern that stands for each of the whole model's rows."""
    before, pair, after = held_out(whole, n_threads), _Pair(whole, small, n_threads), {}
    sizes, twinned = (
        np.bincount(clusters),
        np.asarray(before[KNOWN].rows.ids if KNOWN in before else []),
    )
    for kind, held in before.items():
        rows, ids = held.rows, np.asarray(held.rows.ids)
        places = np.searchsorted(np.asarray(whole.rows.ids), ids)
        said, own, seen = pair.outputs(rows.X)
        share = pair.followed(held, own, seen)
        moves, cues = (share * (pair.of(each) - seen) for each in (held.answers, held.predictions))
        if kind == NEAR:
            moves += pair.unseen_gaps(own, seen, parents.children(places, seed=1))

        # A new place has no pattern of its own.
        is_own = (sizes[clusters[places]] <= FEW_ROWS) | np.isin(ids, twinned)
        skipped = np.where(is_own & (kind != KNOWN), clusters[places], -1)
        X = recoded(rows.X, whole.schema, small.schema, lost=np.nan)
        if not small.has_student:  # its codes change as patterns are forgotten
            X[:, small.schema.coded] = np.nan
        after[kind] = HeldOut(
            rows._replace(X=X),
            pair.moved(said, moves),
            _distances(small, recoded(rows.X, whole.schema, small.schema), skipped, n_threads),
            held.counts,
            pair.moved(said, cues),
        )
    if FAR in after and NEAR in after:  # their clusters cannot be skipped, so they keep their lead
        shift = np.median(after[NEAR].distances) - np.median(before[NEAR].distances)
        after[FAR] = after[FAR]._replace(distances=before[FAR].distances + shift)
    return learned(after, whole.rows, whole.links, small.schema, n_threads)


def inherited_summaries(
    whole: ParzenModel, small: ParzenModel, clusters: np.ndarray, n_threads: int | None
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Importances, and the ranks of typicality. Patterns are means, and vary less than rows do."""
    rows = sampled(whole.rows, SUMMARISED_ROWS)
    rows, own = rows._replace(X=recoded(rows.X, whole.schema, small.schema)), clusters[rows.ids]
    n_columns, is_few = (
        small.usual.references.X.shape[1],
        np.bincount(clusters)[own] <= 2 * FEW_ROWS,
    )
    homes = np.where(is_few[:, None], small.rows.X[own, :n_columns], np.inf)
    ranks = small.usual.ranks_among(rows._replace(X=rows.X[:, :n_columns]), homes, n_threads)
    return importances(small, rows, n_threads), (ranks.scores, ranks.below)


class _Pair:
    """Compares *outputs*, by (target, row): centred log probabilities, or means on their links."""

    def __init__(self, whole: ParzenModel, small: ParzenModel, n_threads: int | None) -> None:
        self.whole, self.small, self.n_threads = whole, small, n_threads
        self.knees = np.array([whole.links.get(t, np.inf) for t in range(whole.rows.y[0].size)])
        totals = np.bincount(whole.rows.classes, whole.rows.weights)
        self.frequencies = (totals / totals.sum())[:, None]

    def of(self, answers: np.ndarray) -> np.ndarray:
        if self.whole.classes is None:
            return linked(answers.T, self.knees).T
        return (logs := np.log(np.exp(answers) + FLOOR * self.frequencies)) - logs.mean(axis=0)

    def moved(self, answers: np.ndarray, moves: np.ndarray) -> np.ndarray:
        if self.whole.classes is None:
            return linked((self.of(answers) + moves).T, self.knees, inverse=True).T
        return log_posterior(answers + moves)

    def outputs(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The small model's answers and outputs, and the outputs of the whole one."""
        own = sounded(self.small, recoded(X, self.whole.schema, self.small.schema), self.n_threads)
        seen = sounded(self.whole, X, self.n_threads)
        return own.answers, self.of(own.answers), self.of(seen.answers)

    def followed(self, held: HeldOut, own: np.ndarray, seen: np.ndarray) -> float:
        """That share. Only an answer that has seen its row goes with that row's held-out error."""
        rows, without = held.rows, self.of(held.answers)
        if rows.has_classes:
            errors = np.equal.outer(range(len(own)), rows.y) - np.exp(held.answers)
        else:
            errors = np.sign(rows.y.T - held.answers)
        moved, pulled = (np.vdot(errors * rows.weights, each - without) for each in (own, seen))
        return float(np.clip(moved / pulled, 0, 1)) if pulled > 0 else 0.0

    def unseen_gaps(self, own: np.ndarray, seen: np.ndarray, children: np.ndarray) -> np.ndarray:
        """Noise, as large as the gaps at some new children are beyond those at their rows. Signs
        alternate, since a gap near a row would otherwise go with that row's error."""
        outputs = np.array([(own, seen), self.outputs(children)[1:]])
        values = np.exp(log_posterior(outputs)) if self.whole.classes else outputs
        gaps = np.diff(values, axis=1)
        at_rows, at_children = np.square(gaps / (abs(gaps).max() or 1)).sum(axis=(1, 2, 3))
        share = np.sqrt(max(1 - at_rows / (at_children + 1e-100), 0))
        return share * (outputs[1, 0] - outputs[1, 1]) * np.resize([1, -1], own.shape[1])


def _distances(
    small: ParzenModel, X: np.ndarray, skipped: np.ndarray, n_threads: int | None
) -> np.ndarray:
    """As the small model measures them, but each without one pattern."""
    if isinstance(small, CondensedModel):
        Z, X = small.prepare(n_threads).surface.Z, small.student.placed(X, n_threads).Z
        places = Places(FeatureMap(np.ones(Z.shape[1])), Z)
    else:
        places = Places.of(small.placement.features, small.rows.X)
    return Nearby(places, np.arange(len(places.Z)))(X, n_threads, groups=skipped).distances
