"""Tables with text, dates and amounts."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from skrub import tabular_pipeline

from parzen import GRNNRegressor, PNNClassifier

from peers import catboost_after_skrub

TABLES = [
    "cardekho-prices",
    "chicago-ridership",
    "employee-salaries",
    "metro-traffic",
    "midwest-survey",
]


def wordy(data, name):
    """1,500 rows to fit, their targets, and other rows."""
    table = pd.read_csv(data / f"wordy/{name}.csv.gz").sample(frac=1, random_state=0)
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    y = y.to_numpy() if y.name == "class" else y.to_numpy(float)
    return X[:1500], y[:1500], X[1500:]


def sentences(n, n_words=12):
    rng = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(["".join(rng.choice(letters, rng.integers(3, 10))) for _ in range(20_000)])
    drawn = rng.zipf(1.2, (n, n_words)) % len(words)
    y = rng.normal(size=len(words))[drawn].sum(axis=1) + rng.normal(size=n)
    return pd.DataFrame({"text": [" ".join(row) for row in words[drawn]]}), y


@pytest.mark.parametrize("who", ["parzen", "skrub and CatBoost"])
@pytest.mark.parametrize("name", TABLES)
def test_fit(race, data, name, who):
    X, y, _ = wordy(data, name)
    model = GRNNRegressor() if y.dtype == float else PNNClassifier()
    model = model if who == "parzen" else catboost_after_skrub()
    race(f"{name}, fit", who, partial(model.fit, X, y), 2)


@pytest.mark.parametrize("who", ["parzen", "skrub"])
@pytest.mark.parametrize("n", [1, 3000])
def test_predict(race, data, n, who):
    X, y, queries = wordy(data, "employee-salaries")
    model = GRNNRegressor() if who == "parzen" else tabular_pipeline("regressor")
    call = partial(model.fit(X, y).predict, queries[:n])
    race(f"employee-salaries, predict {n}", who, call, 1)


@pytest.mark.parametrize("who", ["parzen", "a tenth of them"])
def test_many_sentences(race, who):
    X, y = sentences(200_000 if who == "parzen" else 20_000)
    race("fit 200,000 sentences", who, partial(GRNNRegressor().fit, X, y), 0.1)


@pytest.mark.parametrize("who", ["parzen", "a tenth of it"])
def test_one_long_cell(race, who):
    X, y = sentences(1000)
    n = 10**7 if who == "parzen" else 10**6
    X.loc[0, "text"] = np.random.default_rng(0).bytes(n // 2).hex()
    race("fit with a cell of 10 MB", who, partial(GRNNRegressor().fit, X, y), 0.1)
