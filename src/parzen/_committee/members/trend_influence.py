"""How the trend's outputs depend on each row's target: one step of Newton's method.

A change d in row i moves the coefficients by H⁻¹ φ(x_i) w_i d, where H is the loss's curvature.
Each class has an H of its own, in which its rivals give way as its output rises.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from parzen._committee.corrections.influence import CorrectionInfluence
from parzen._committee.corrections.steps import MOST_TARGETS, Residuals, Window
from parzen._committee.edges import slope_responses
from parzen._committee.members.relabelling import Relabelling, against_the_rest
from parzen._committee.moves import Change, Linear, Moves, spread_over, through_rare_levels
from parzen._committee.ridge import Ridge
from parzen._committee.table import Queries, Table
from parzen._core.dense import single

OWN_CURVATURES = 32  # the heaviest classes have one each, and any others share their mean
LEAP = 1.0  # in a row's own logit, up to which one step is as good as the solution
BATCH = 2**20  # terms that are formed at a time


class TrendInfluence:
    """`X` are the cells of the distinct rows, and `part` their residuals, if there are windows."""

    def __init__(
        self,
        ridge: Ridge,
        table: Table,
        windows: list[Window],
        X: np.ndarray,
        part: Residuals | None,
    ) -> None:
        task, self.ridge, self.table, self.X = table.task, ridge, table, X
        self.curvatures, rivalry = task.curvatures(task.expected(ridge.outputs))
        own = task.corrigible(OWN_CURVATURES).tolist() if len(rivalry) > 1 else []
        self.ridges = {t: ridge.curved(self.curvatures[:, t]) for t in own}
        self.rivalry, self.corrections = np.broadcast_to(rivalry, len(task.mean)), None
        self.corrected = task.corrigible(MOST_TARGETS)
        self.places = np.full(len(X), -1)  # of each distinct row, among those that have terms
        self.places[table.rows.ids] = np.arange(len(table.terms))
        self.damping, self.relabellings = np.ones(1), dict[int, tuple[Relabelling, int]]()
        if len(task.frequencies):
            self._allow_for_leaps()
        if part:
            among = self.rivalry[self.corrected] if len(self.corrected) > 1 else np.ones(1)
            self.rivalry = self.rivalry[self.corrected] / among
            self.corrections = CorrectionInfluence(windows, part, among)

    def _allow_for_leaps(self) -> None:
        """A row's step is cut to what would just bring it to its new label, were no other row in
        the way. That ranks the rows, and the leaders' moves are then solved for."""
        ridge, task, terms = self.ridge, self.table.task, single(self.ridge.terms)
        logits = against_the_rest(ridge.outputs + task.prior.T)
        variances = ridge.weights * ridge.variances_of(ridge.terms)
        self.leaps = variances[:, None] * self.rivalry
        self.damping = 1 / np.hypot(1, self.leaps / (abs(logits) + np.log1p(self.leaps) + 1))
        for t, own in self.ridges.items():
            self.relabellings[t] = Relabelling(own, terms, logits[:, t], self.rivalry[t]), 1
        if not self.ridges:  # one class is the other's mirror
            both = Relabelling(ridge, terms, logits[:, 0], self.rivalry[0])
            self.relabellings = {0: (both, 1), 1: (both, -1)}

    def __call__(self, queries: Queries) -> Moves:
        basis, k, shape = self.table.basis, len(self.table.task.mean), (len(queries.X), len(self.X))
        sums = self._active(basis.formed(queries.terms))[:, None].repeat(k, axis=1)
        to_targets, to_fits = np.zeros((2, *shape, k))
        if self.corrections:
            X = np.where(basis.unknown_cells(queries.X), np.inf, queries.X)
            own, fits = self.corrections(X)
            fits *= self.rivalry
            to_targets[..., self.corrected] = own.swapaxes(0, 1)
            to_fits[..., self.corrected] = fits.swapaxes(0, 1)
            for start in range(0, len(self.X), step := BATCH // (len(basis.means) + 1) + 1):
                terms = self._active(basis.formed(basis.terms(self.X[start : start + step])))
                sums[:, self.corrected] += np.tensordot(fits[start : start + step], terms, (0, 0))
        moves = self._moves(sums, queries.X, to_targets, to_fits)
        return lambda query: lambda change: moves(query, change) - change.drift

    def beyond(self, steps: np.ndarray) -> Moves:
        """Of what some steps past the edges add to every member's outputs."""
        sums = np.hstack(tuple(steps)) @ slope_responses(self.ridge, self.table)
        moves = self._moves(sums[:, None].repeat(len(self.table.task.mean), axis=1), None, 0.0, 0.0)
        return lambda query: partial(moves, query)

    def _active(self, terms: np.ndarray) -> np.ndarray:
        return np.c_[terms[:, self.ridge.active[:-1]], np.ones(len(terms))]

    def _moves(
        self,
        sums: np.ndarray,
        X: np.ndarray | None,
        to_targets: np.ndarray | float,
        to_fits: np.ndarray | float,
    ) -> Callable[[int, Change], np.ndarray]:
        """Of sums of the coefficients, by (query, target, term)."""
        ridge, table, every = self.ridge, self.table, np.arange(len(self.table.terms))
        weights = np.empty((len(sums), len(every), k := sums.shape[1]))
        for t in range(k):
            weights[..., t] = (ridge.terms @ self.ridges.get(t, ridge).divided(sums[:, t].T)).T
        weights *= ridge.weights[:, None]
        levels = []
        if table.basis.plan.rare:
            responses = to_fits - spread_over(table, every, weights * self.curvatures)
            levels = through_rare_levels(table, X, ridge.coefficients, responses)
        linear = Linear(spread_over(table, every, weights * self.damping) + to_targets, levels)

        def moves(query: int, change: Change) -> np.ndarray:
            found, places = linear(query, change, k).T, self.places[change.rows]
            for t, (relabelling, sign) in self.relabellings.items() if change.is_final else ():
                is_far = (places >= 0) & (self.leaps[places, t] * abs(change.values[:, t]) > LEAP)
                if is_far.any():
                    rows, values = places[is_far], change.values[is_far, t]
                    rough = weights[query, rows, t] * self.damping[rows, t] * values
                    exact = sign * relabelling.moves(rows, sign * values) @ sums[query, t]
                    found[t, is_far] += exact - rough
            return found

        return moves
