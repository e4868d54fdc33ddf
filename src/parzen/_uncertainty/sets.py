"""The classes that cannot be ruled out: Mondrian conformal prediction.

A class's p-value is the share of its own held-out rows that were given a lower probability of it.
At the k-th lowest of n it is (k + 1) / (n + 1), and between them it is interpolated, so it is never
less than the conformal one. Nor is it less than 1 / (n + 1): a rare class is never ruled out.

Where no trials are like a query, a probability over its class's frequency serves as a p-value. By
Markov's inequality, that is safe if the probabilities are calibrated.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_expit, logit

from parzen._committee.panel import FAR, NEAR
from parzen._committee.trials import Sounding
from parzen._data.summaries import members_by
from parzen._uncertainty.held_out import HeldOut
from parzen._uncertainty.kinds import Kinds

# At most these levels are kept of a class's p-values, most of them where sets are asked for.
LEVELS = np.r_[np.geomspace(0.001, 0.05, 12), np.linspace(0.05, 1, 20)[1:]]
AGAINST = 3.0  # a fall in a class's odds by less than this is weak evidence, on Jeffreys's scale
LEAST_LOG = -1e6  # stands for a probability of 0
TIE = 1e-9  # of logarithms, which are equal within the accuracy contract


class Sets(NamedTuple):
    kinds: Kinds
    curves: dict[str, np.ndarray]  # by kind, then by (log probability or p-value, class, knot)
    log_frequencies: np.ndarray

    @classmethod
    def of(cls, held: dict[str, HeldOut], kinds: Kinds, totals: np.ndarray) -> Sets:
        curves = {kind: _curves(own, len(totals)) for kind, own in held.items()}
        return cls(kinds, curves, np.log(totals / totals.sum()))

    def __call__(self, sounding: Sounding, coverage: float) -> np.ndarray:
        """By (class, row). The class that the query speaks for most is never ruled out, and nor is
        one that is more likely than not, unless the query speaks strongly against it."""
        logs = sounding.answers.clip(LEAST_LOG) + TIE
        ratios = logs - self.log_frequencies[:, None]
        safe = np.exp(ratios.clip(-700, 0))
        near = self._values(NEAR, logs, np.ones_like(safe), slice(None))
        values = safe * sounding.unknown
        for kind, shares in self.kinds(sounding.distances).items():
            some, fallback = np.flatnonzero(shares), np.maximum(near, safe) if kind == FAR else near
            own = near[:, some] if kind == NEAR else self._values(kind, logs, fallback, some)
            values[:, some] += own * (shares * (1 - sounding.unknown))[some]
        odds = logit(np.exp(self.log_frequencies).clip(max=1 - TIE))[:, None]
        least_odds = np.maximum(odds - np.log(AGAINST), 0)
        is_kept = (values > 1 - coverage + TIE) | (logs > log_expit(least_odds))
        is_kept[ratios.argmax(axis=0), np.arange(len(sounding.unknown))] = True
        return is_kept

    def _values(
        self, kind: str, logs: np.ndarray, fallback: np.ndarray, some: np.ndarray | slice
    ) -> np.ndarray:
        """Of some rows. Below all of a class's trials, its `fallback` serves if that is less."""
        if kind not in self.curves:
            return fallback[:, some]
        logs, (knots, levels) = logs[:, some], self.curves[kind]
        values = np.array([np.interp(*own) for own in zip(logs, knots, levels, strict=True)])
        return np.where(logs < knots[:, :1], np.minimum(values, fallback[:, some]), values)

    def saved(self) -> tuple[Any, ...]:
        return tuple(self.kinds), *self[1:]

    @classmethod
    def load(cls, state: tuple[Any, ...]) -> Sets:
        return cls(Kinds(*state[0]), *state[1:])


def _curves(held: HeldOut, n_classes: int) -> np.ndarray:
    curves = np.ones((2, n_classes, len(LEVELS)))
    for code, rows in enumerate(members_by(held.rows.y)):
        if len(rows):
            rows = rows[np.argsort(held.answers[code, rows])]
            shares = held.rows.weights[rows] / held.rows.weights[rows].sum()
            one = np.square(shares) @ (1 / held.counts[rows])  # an observation's share
            # A row of several observations spans the levels from its first to its last.
            ends = shares.cumsum()
            levels = np.c_[np.minimum(ends - shares + one, ends), ends].ravel() / (1 + one)
            curves[1, code] = LEVELS.clip(one / (1 + one), 1)
            logs = held.answers[code, rows].clip(LEAST_LOG).repeat(2)
            levels = np.maximum.accumulate(levels) + one / (1 + one)  # the query counts itself
            curves[0, code] = np.interp(curves[1, code], levels, logs)
    return curves
