"""The default model, and mixed tables."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from parzen import GRNNRegressor, PNNClassifier
from parzen.search import Gradient

from peers import catboost
from tables import curved


@pytest.mark.parametrize("who", ["parzen", "CatBoost"])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize(("n", "target"), [(1500, 3), (8000, 2), (100_000, 2)])
def test_fit(race, n, target, n_classes, who):
    X, y = curved(n, n_classes)
    model = PNNClassifier() if n_classes else GRNNRegressor()
    if who != "parzen":
        model = catboost(pd.DataFrame(X), y)[0]
    race(f"default fit {n}x15, {n_classes} classes", who, partial(model.fit, X, y), target)


@pytest.mark.parametrize("who", ["parzen", "Gradient"])
@pytest.mark.parametrize("n", [2000, 8000])
def test_many_rows(race, n, who):
    X, y = curved(n + 8000, 4)
    model = PNNClassifier(Gradient() if who == "Gradient" else "auto").fit(X[:n], y[:n])
    race(f"default predict_proba, {n} rows", who, partial(model.predict_proba, X[n:]), 1 / 3)


@pytest.mark.parametrize("who", ["parzen", "no gaps"])
def test_gaps(race, who):
    X, y = curved(6000, 4)
    model, queries = PNNClassifier().fit(X[:2000], y[:2000]), X[2000:]
    if who == "parzen":
        queries[np.random.default_rng(1).random(queries.shape) < 0.1] = np.nan
    race("queries with a tenth of cells empty", who, partial(model.predict_proba, queries), 1 / 3)


@pytest.mark.parametrize("who", ["parzen", "fit"])
def test_update(race, who):
    X, y = curved(3000, 4)
    model, rows = PNNClassifier().fit(X[:2000], y[:2000]), iter(range(2000, 3000))

    def update():
        model.partial_fit(X[[row := next(rows)]], y[[row]]).predict_proba(X[:1])

    call = update if who == "parzen" else partial(model.fit, X[:2000], y[:2000])
    race("one more row and a prediction, 2000 rows", who, call, 10)


@pytest.mark.parametrize("who", ["parzen", "fit"])
@pytest.mark.parametrize("n", [2000, 8000, 100_000])
def test_load(race, n, who):
    X, y = curved(n, 4)
    call = partial(PNNClassifier().fit, X, y)
    if who == "parzen":
        saved = pickle.dumps(call())

        def call():
            pickle.loads(saved).predict_proba(X[:1])

    race(f"loading and a first answer, {n} rows", who, call, 50)


@pytest.fixture
def adult(data):
    X = pd.read_csv(data / "mixed-classes/adult.csv.gz")
    return X.iloc[:, :-1], X["class"]


@pytest.mark.parametrize("who", ["parzen", "one-hot"])
@pytest.mark.parametrize("method", ["fit", "predict_proba"])
def test_frame(race, adult, method, who):
    X, y = adult
    X = X if who == "parzen" else pd.get_dummies(X).to_numpy(float)
    fit = partial(PNNClassifier().fit, X[:8000], y[:8000])
    race(
        f"adult, {method}", who, fit if method == "fit" else partial(fit().predict_proba, X[8000:])
    )


@pytest.mark.parametrize("who", ["parzen", "gradient boosting"])
def test_one_row_of_a_frame(race, adult, who):
    X, y = adult
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    model = PNNClassifier() if who == "parzen" else HistGradientBoostingClassifier()
    race("adult, one row", who, partial(model.fit(X[:8000], y[:8000]).predict_proba, X[:1]), 1)
