"""The default's evidence, quantiles and sets beside its other calls; condensed, beside CatBoost."""

import pickle
from functools import cache, partial

import pytest

from parzen import GRNNRegressor, PNNClassifier

from peers import catboost
from tables import LONG_TABLES, LONG_TEST, curved, long_table

N_ROWS = 10_000


def default(y):
    return GRNNRegressor() if y.dtype == float else PNNClassifier()


@cache
def saved(n, n_classes):
    """A model that is loaded for each call, so that every call is its first; and queries."""
    X, y = curved(n + LONG_TEST, n_classes)
    return pickle.dumps(default(y).fit(X[:n], y[:n])), X[n:]


@pytest.mark.parametrize("who", ["parzen", "fit"])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_evidence(race, n_classes, who):
    (model, queries), (X, y) = saved(N_ROWS, n_classes), curved(N_ROWS + LONG_TEST, n_classes)
    calls = {
        "parzen": lambda: pickle.loads(model).evidence(queries[:1]),
        "fit": partial(default(y).fit, X[:N_ROWS], y[:N_ROWS]),
    }
    race(f"evidence of one case, {n_classes} classes", who, calls[who], 5)


@pytest.mark.parametrize("who", ["parzen", "predict"])
@pytest.mark.parametrize("n_classes", [0, 4])
@pytest.mark.parametrize("n", [300, N_ROWS])
def test_quantiles_or_sets(race, n, n_classes, who):
    model, queries = saved(n, n_classes)
    name, *more = ["predict_set"] if n_classes else ["predict_quantiles", [0.05, 0.5, 0.95]]
    title = f"{name} from {n} rows"
    name, more = (name, more) if who == "parzen" else ("predict", [])
    race(title, who, lambda: getattr(pickle.loads(model), name)(queries, *more), 1 / 2)


@pytest.mark.parametrize("who", ["parzen", "CatBoost"])
@pytest.mark.parametrize("name", LONG_TABLES)
def test_condensed(race, data, name, who):
    X, y = long_table(data, name)
    model, X = (default(y), X) if who == "parzen" else catboost(X, y)
    model.fit(X[LONG_TEST:], y[LONG_TEST:])
    model = model.condense(1000) if who == "parzen" else model
    race(f"{name}, condensed, predict", who, partial(model.predict, X[:LONG_TEST]), 1 / 3)
