"""A small model's held-out answers, from the whole model's.

A row pulls the whole model's answer away from its held-out one, and the small model follows some
share of that pull. Its own answer, less that share, is what it would have said without the row.
"""

import numpy as np

from parzen._committee.nearby import Nearby, Places
from parzen._committee.panel import FAR, NEAR
from parzen._committee.tasks.numbers import linked
from parzen._committee.trials import KNOWN
from parzen._condense.levels import recoded
from parzen._condense.model import CondensedModel
from parzen._data.features import FeatureMap
from parzen._model.decision import log_posterior
from parzen._model.fitted import ParzenModel
from parzen._uncertainty.calibration import Calibration, learned
from parzen._uncertainty.held_out import HeldOut, held_out, sounded

LEAST_LOG = -20.0  # of a probability: any less says no more
FEW_ROWS = 2  # of a cluster, which would lie elsewhere without one of them


def inherited(
    whole: ParzenModel, small: ParzenModel, clusters: np.ndarray, n_threads: int | None
) -> Calibration:
    """`clusters` has the pattern that stands for each of the whole model's rows."""
    before, links = held_out(whole, n_threads), whole.links
    knees = np.array([links.get(t, np.inf) for t in range(whole.rows.y[0].size)])

    def outputs(answers: np.ndarray) -> np.ndarray:
        if whole.classes is None:
            return linked(answers.T, knees).T
        return (logs := answers.clip(LEAST_LOG)) - logs.mean(axis=0)

    after, sizes = dict[str, HeldOut](), np.bincount(clusters)
    for kind, held in before.items():
        X = recoded(held.rows.X, whole.schema, small.schema)
        predictions = sounded(small, X, n_threads).answers
        own, without = outputs(predictions), outputs(held.answers)
        pulls = outputs(sounded(whole, held.rows.X, n_threads).answers) - without
        steps = np.array([own - without, pulls]) / (abs(pulls).max() or 1)
        products = np.einsum("atn,tn,n->a", steps, steps[1], held.rows.weights)
        own = own - np.clip(products[0] / (products[1] + 1e-100), 0, 1) * pulls
        answers = log_posterior(own) if whole.classes else linked(own.T, knees, inverse=True).T

        # A new place has no pattern of its own.
        mine = clusters[np.searchsorted(np.asarray(whole.rows.ids), np.asarray(held.rows.ids))]
        is_own = sizes[mine] <= FEW_ROWS
        if KNOWN in before:
            is_own |= np.isin(np.asarray(held.rows.ids), np.asarray(before[KNOWN].rows.ids))
        distances = _distances(small, X, np.where(is_own & (kind != KNOWN), mine, -1), n_threads)
        rows = held.rows._replace(X=recoded(held.rows.X, whole.schema, small.schema, np.nan))
        predictions = predictions if kind == KNOWN else answers
        after[kind] = HeldOut(rows, answers, distances, held.counts, predictions)
    if FAR in after and NEAR in after:  # a cluster cannot be left out, so they keep their lead
        shift = np.median(after[NEAR].distances) - np.median(before[NEAR].distances)
        after[FAR] = after[FAR]._replace(distances=before[FAR].distances + shift)
    return learned(after, whole.rows, links, small.schema)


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
