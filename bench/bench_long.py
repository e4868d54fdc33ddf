"""The default on long, wide and many-classed tables, on two threads, and in shards."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pytest

from parzen import GRNNRegressor, PNNClassifier
from parzen.distributed import ShardedGRNNRegressor, ShardedPNNClassifier
from parzen.search import Gradient

from peers import catboost
from tables import LONG_TABLES, LONG_TEST, curved, long_table


@pytest.mark.parametrize("who", ["parzen", "CatBoost"])
@pytest.mark.parametrize("method", ["fit", "predict"])
@pytest.mark.parametrize("name", LONG_TABLES)
def test_table(race, data, name, method, who):
    X, y = long_table(data, name)
    model = GRNNRegressor() if y.dtype == float else PNNClassifier()
    model, X = (model, X) if who == "parzen" else catboost(X, y)
    fit = partial(model.fit, X[LONG_TEST:], y[LONG_TEST:])
    call = fit if method == "fit" else partial(fit().predict, X[:LONG_TEST])
    race(f"{name}, {method}", who, call, 2 if method == "fit" else None)


@pytest.mark.parametrize("who", ["parzen", "in memory"])
@pytest.mark.parametrize("name", LONG_TABLES)
def test_shards(race, data, name, who):
    X, y = long_table(data, name)
    kinds = ShardedGRNNRegressor, GRNNRegressor
    kinds = kinds if y.dtype == float else (ShardedPNNClassifier, PNNClassifier)
    model, X = (kinds[0](), dd.from_pandas(X, 8)) if who == "parzen" else (kinds[1](), X)
    race(f"{name}, fit in shards", who, partial(model.fit, X, y))


@pytest.mark.parametrize("who", ["parzen", "one thread"])
@pytest.mark.parametrize("n", [1500, 8000, 100_000])
def test_threads(race, n, who):
    model = PNNClassifier(n_threads=2 if who == "parzen" else 1)
    race(f"default fit {n}x15, two threads", who, partial(model.fit, *curved(n, 2)), 1.6)


@pytest.mark.parametrize("who", ["parzen", "a tenth of the rows"])
def test_a_million_rows(race, who):
    X, y = curved(10**6 if who == "parzen" else 10**5, 4)
    race("default fit 1000000x15", who, partial(PNNClassifier().fit, X, y), 1 / 12)


@pytest.mark.parametrize("who", ["parzen", "Gradient"])
def test_many_classes(race, who):
    rng, y = np.random.default_rng(0), np.arange(3000) % 1000
    X, model = rng.normal(rng.normal(size=(1000, 8))[y], 0.3), PNNClassifier()
    model = model if who == "parzen" else PNNClassifier(Gradient())
    race("default fit 3000x8, 1000 classes", who, partial(model.fit, X, y), 1 / 4)


@pytest.mark.parametrize("who", ["parzen", "a tenth of the columns"])
def test_wide(race, who):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 5000 if who == "parzen" else 500))
    y = rng.normal(X[:, :10].sum(axis=1)) > 0
    race("default fit 1000x5000", who, partial(PNNClassifier().fit, X, y), 1 / 10)
