"""The fastest ways we know to do parzen's work with general tools.

Each function does its set-up, and returns a callable that does the work to be timed.
"""

import math

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import gaussian_kde
from sklearn.base import BaseEstimator
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline


def _by_class(X, y):
    return [X[y == label] for label in np.unique(y)]


def numpy_sums(X, y, queries, sigma):
    """Log sums by class: one matrix product for each cache-sized strip, then work in place."""
    rate = X.dtype.type(1 / sigma**2)
    tables = [np.vstack((rate * T.T, -rate / 2 * np.square(T).sum(1))) for T in _by_class(X, y)]
    tables = [np.ascontiguousarray(table) for table in tables]
    lifted = np.hstack((queries, np.ones_like(queries[:, :1])))
    height = (32 if X.shape[1] < 10 else 64) if X.shape[1] < 100 else 512

    def run():
        columns = []
        for table in tables:
            strip, parts = np.empty((height, table.shape[1]), X.dtype), []
            for rows in np.array_split(lifted, np.arange(height, len(lifted), height)):
                exponents = np.matmul(rows, table, out=strip[: len(rows)])
                peak = exponents.max(axis=1)
                np.subtract(exponents, peak[:, None], out=exponents)
                parts.append(np.log(np.exp(exponents, out=exponents).sum(axis=1)) + peak)
            columns.append(np.concatenate(parts))
        return np.column_stack(columns)

    return run


def _jax():
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax, jax.numpy


def jax_sums(X, y, queries, sigma):
    """The same through XLA, in strips of up to 512 queries."""
    jax, jnp = _jax()
    strips = jnp.asarray(queries).reshape(-1, math.gcd(len(queries), 512), X.shape[1])
    classes = [jnp.asarray(T) for T in _by_class(X, y)]

    @jax.jit
    def one_class(strips, T):
        bias = jnp.square(T).sum(1) / (2 * sigma**2)
        return jax.lax.map(lambda Q: jax.nn.logsumexp(Q / sigma**2 @ T.T - bias, axis=1), strips)

    return lambda: np.column_stack([np.ravel(one_class(strips, T)) for T in classes])


def jax_grid(X, y, sigmas):
    """Leave-one-out Brier scores, each strip's distances serving every sigma."""
    jax, jnp = _jax()
    n, height = len(X), math.gcd(len(X), 128)

    @jax.jit
    def brier(X, truth, rates):
        lengths = jnp.square(X).sum(1)

        def strip(own):
            gaps = lengths - 2 * X[own] @ X.T
            gaps = gaps.at[jnp.arange(height), own].set(jnp.inf)
            gaps = gaps - gaps.min(axis=1)[:, None]

            def at(rate):
                votes = jnp.exp(gaps * rate) @ truth
                return jnp.square(votes / votes.sum(axis=1)[:, None] - truth[own]).sum()

            return jax.lax.map(at, rates)

        return jax.lax.map(strip, jnp.arange(n).reshape(-1, height)).sum(axis=0) / n

    given = jnp.asarray(X), jnp.asarray(np.eye(y.max() + 1)[y]), jnp.asarray(-0.5 / sigmas**2)
    return lambda: np.asarray(brier(*given))


def sklearn_sums(X, y, queries, sigma):
    models = [KernelDensity(bandwidth=sigma).fit(T) for T in _by_class(X, y)]
    return lambda: [model.score_samples(queries) for model in models]


def scipy_sums(X, y, queries, sigma):
    models = [gaussian_kde(T.T, bw_method=sigma) for T in _by_class(X, y)]
    return lambda: [model.logpdf(queries.T) for model in models]


def numpy_kernel_study(X, y, sigmas):
    """Training and test errors of the 19 activations, with a fold's distances computed once."""

    def gaussian(sharpness):
        return lambda z: np.exp(sharpness * z)

    def taylor(order):
        def polynomial(z):
            total = z / order + 1
            for k in range(order - 1, 0, -1):
                total *= z
                total /= k
                total += 1
            return total

        return polynomial

    factors = [1] + [k**n for k in (2, 3) for n in (1, 2, 3, 4)]
    activations = [*map(gaussian, factors), *map(taylor, range(1, 11))]
    truth = np.eye(y.max() + 1)[y]

    def run():
        errors = []
        for train, test in StratifiedKFold(10, shuffle=True, random_state=0).split(X, y):
            Z = X / X[train].std(axis=0)
            inner, outer = (cdist(Z[rows], Z[train], "sqeuclidean") / -2 for rows in (train, test))
            for activation in activations:
                wrong = []
                for sigma in sigmas:
                    terms = activation(inner / sigma**2)
                    np.fill_diagonal(terms, 0)
                    wrong.append(((terms @ truth[train]).argmax(axis=1) != y[train]).mean())
                votes = activation(outer / sigmas[np.argmin(wrong)] ** 2) @ truth[train]
                errors.append((min(wrong), (votes.argmax(axis=1) != y[test]).mean()))
        return errors

    return run


def catboost(X, y):
    """CatBoost at its defaults, and a frame as it takes it: with no gaps in the text."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    words = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
    kind = CatBoostRegressor if y.dtype == float else CatBoostClassifier
    model = kind(cat_features=words, silent=True, allow_writing_files=False)
    return model, X.assign(**{name: X[name].astype(object).map(str) for name in words})


def catboost_after_skrub():
    """skrub turns dates and wordy text into numbers, and leaves few levels to CatBoost."""
    from skrub import TableVectorizer

    return make_pipeline(TableVectorizer(low_cardinality="passthrough"), _CatBoost())


class _CatBoost(BaseEstimator):
    """Finds its columns of levels in the frame that it is given."""

    def fit(self, X, y):
        self.model_, X = catboost(X, y)
        self.model_.fit(X, y)
        self.classes_ = getattr(self.model_, "classes_", None)
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(catboost(X, np.zeros(0))[1])

    def score(self, X, y):
        return self.model_.score(catboost(X, y)[1], y)


def best_mixture(X):
    """The Gaussian mixture of the standardised rows that has the least BIC."""
    from sklearn.mixture import GaussianMixture

    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    fits = [GaussianMixture(k, random_state=0).fit(Z) for k in (1, 2, 3, 4, 6, 8, 12, 16, 24)]
    return min(fits, key=lambda fit: fit.bic(Z))


def nufft_density(X, queries, sigma):
    """A Gaussian density by non-uniform FFTs. It is right to 1e-13 of its peak, so not in tails."""
    import finufft

    p, period = X.shape[1], 2 * max(abs(X).max(), abs(queries).max()) + 8 * sigma
    n_modes = 2 * (int(7.6 / sigma * period / (2 * np.pi)) + 1)
    angles = [np.ascontiguousarray(A.T * (2 * np.pi / period)) for A in (X, queries)]
    forward, back = (getattr(finufft, f"nufft{p}d{kind}") for kind in "12")
    spectrum = forward(*angles[0], np.ones(len(X), complex), (n_modes,) * p, eps=1e-13, isign=-1)
    frequencies = (np.arange(n_modes) - n_modes // 2) * (2 * np.pi / period)
    for axis in range(p):
        gains = np.exp(-np.square(frequencies * sigma) / 2) / period
        spectrum *= gains.reshape(-1, *[1] * (p - 1 - axis))
    return back(*angles[1], spectrum, eps=1e-13, isign=1).real / len(X)
