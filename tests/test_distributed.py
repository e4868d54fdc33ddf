"""Dask, on worker processes of our own on the loopback interface."""

import os
import pickle
import time
from contextlib import contextmanager, suppress

import cloudpickle
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from parzen import KDE, GRNNRegressor, PatrickFischerProjection, PNNClassifier, compare_stability
from parzen._data.rows import Rows
from parzen.distributed import ShardedGRNNRegressor, ShardedKDE, ShardedPNNClassifier
from parzen.distributed._committee import _on_links
from parzen.search import Committee, Gradient, Grid

import oracles


@pytest.fixture(scope="module")
def cluster():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, processes=True, **options) as local, Client(local) as client:
        yield client


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (PNNClassifier(), "predict"),
        (PNNClassifier(), "predict_proba"),
        (GRNNRegressor(), "predict"),
        (KDE(), "pdf"),
        (PatrickFischerProjection(2), "transform"),
    ],
)
def test_a_fitted_model_is_lazy_on_a_dask_array(cluster, table, model, method):
    X, y, queries = table
    call = getattr(model := clone(model).fit(X, y), method)
    expected, lazy = call(queries), call(da.from_array(queries, chunks=((15, 0, 25), 2)))
    model.fit(X[:30], y[:30])
    assert isinstance(lazy, da.Array)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(lazy.compute(), expected, rtol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        PNNClassifier(Gradient(), priors="uniform", loss=[1, 3, 1]),
        PNNClassifier(0.2, kernel="tophat"),
    ],
    ids=["learned", "compact"],
)
def test_shards_answer_as_one_model(cluster, table, rng, model):
    order = np.argsort(table[1])  # so most shards lack some class
    X, y, queries = table[0][order], np.array(list("abc"), object)[table[1][order]], table[2] * 5
    weights = rng.random(150) * (np.arange(150) >= 15)
    sharded = ShardedPNNClassifier(model, n_sampled=60).fit(da.from_array(X, chunks=15), y, weights)
    whole = clone(model).set_params(sigma=sharded.smoothing_).fit(X, y, weights)
    lazy = da.from_array(queries, chunks=25)
    for method in ("class_log_density", "predict_log_proba", "predict_proba"):
        oracles.assert_contract(
            getattr(sharded, method)(lazy).compute(), getattr(whole, method)(queries)
        )
    np.testing.assert_array_equal(sharded.predict(queries), whole.predict(queries))


def test_sharded_regression(cluster, table):
    X, y, queries = table[0], np.sin(table[0][:, :2]), table[2]
    sharded = ShardedGRNNRegressor(GRNNRegressor(Gradient()), n_sampled=60)
    sharded.fit(da.from_array(X, chunks=40), da.from_array(y, chunks=70))
    whole = GRNNRegressor(sharded.smoothing_).fit(X, y)
    np.testing.assert_allclose(sharded.predict(queries), whole.predict(queries), atol=1e-9)


@pytest.mark.parametrize("kind", ["frame", "objects", "in memory"])
@pytest.mark.parametrize(
    ("sigma", "n_sampled"), [(Committee(10), None), (0.7, 150)], ids=["auto", "given"]
)
@pytest.mark.parametrize(
    ("sharded", "local"),
    [(ShardedPNNClassifier, PNNClassifier), (ShardedGRNNRegressor, GRNNRegressor)],
)
@pytest.mark.slow
def test_shards_of_a_mixed_table(clinic, kind, sigma, n_sampled, sharded, local):
    X, y = clinic(340)
    X = X.drop(columns=["seen", "stay"] + ["stage"] * (kind == "objects"))
    X, y, queries = (
        X[:300].sort_values("ward"),
        y[X[:300].sort_values("ward").index],
        X[300:].copy(),
    )
    X.iloc[:-5, X.columns.get_loc("marker")] = np.nan  # so most shards lack it
    queries.loc[queries.index[:9], "age"], queries.loc[queries.index[5:12], "ward"] = np.nan, "new"
    given, labels = dd.from_pandas(X.assign(y=y).reset_index(drop=True), npartitions=7), y
    given, labels = given.drop(columns="y"), given["y"]
    if kind == "objects":
        X, queries = X.to_numpy(object), queries.to_numpy(object)
        given = da.from_array(X, chunks=(45, -1))
    model = sharded(local(sigma), n_sampled=n_sampled).fit(
        X if kind == "in memory" else given, labels
    )
    model, whole = pickle.loads(cloudpickle.dumps(model)), local(model.smoothing_).fit(X, y)
    for method in {"predict", "predict_log_proba", "class_log_density"} & set(dir(whole)):
        expected = getattr(whole, method)(queries)
        np.testing.assert_allclose(getattr(model, method)(queries), expected, atol=1e-8)
    if kind == "objects":
        lazy = whole.predict(da.from_array(queries, chunks=(15, -1)))
        np.testing.assert_allclose(lazy.compute(), whole.predict(queries), atol=1e-9)


@pytest.mark.parametrize("levels", [["2", "4", "2", "more"], ["true", "false", "true", "maybe"]])
def test_text_is_judged_over_all_the_shards(levels):
    X, y = pd.DataFrame({"doors": levels}), np.array([0, 1, 0, 1])
    sharded = ShardedPNNClassifier(PNNClassifier(1.0)).fit(dd.from_pandas(X, npartitions=2), y)
    np.testing.assert_allclose(
        sharded.predict_proba(X), PNNClassifier(1.0).fit(X, y).predict_proba(X)
    )


def test_a_bad_column_in_one_shard_is_named_at_fit(table):
    X = table[0].copy()
    X[140, 2] = np.inf
    with pytest.raises(ValueError, match="column 2"):
        ShardedPNNClassifier().fit(da.from_array(X, chunks=50), table[1])


def test_searches_and_studies_run_through_joblib(cluster, table):
    X, y, _ = table
    models, search = (
        {"PNN": PNNClassifier(Grid(5))},
        GridSearchCV(PNNClassifier(), {"sigma": [0.1, 1]}),
    )
    here = compare_stability(models, X, y, cv=4).errors["PNN"], clone(search).fit(X, y).best_score_
    with joblib.parallel_config("dask"):
        np.testing.assert_array_equal(
            compare_stability(models, X, y, cv=4, n_jobs=-1).errors["PNN"], here[0]
        )
        assert search.set_params(n_jobs=-1).fit(X, y).best_score_ == here[1]


def squares(rng, n, side):
    """A board whose squares each have an effect of their own, beside a smooth one."""
    X = np.c_[rng.integers(side, size=(n, 2)), rng.normal(size=(n, 2))]
    effects = np.random.default_rng(1).normal(size=(side, side))
    return X, effects[*X[:, :2].astype(int).T] + np.sin(2 * X[:, 2] * X[:, 3])


@pytest.mark.parametrize("kind", ["classes", "prices"])
def test_the_default_is_the_same_in_shards_if_its_sample_is_all_the_rows(kind, rng):
    X, signal = squares(rng, 1100, 4)
    y = np.exp(rng.normal(signal + 2 * np.sin(4 * X[:, 2:]).prod(axis=1), 0.2))
    sharded, local = ShardedGRNNRegressor, GRNNRegressor(Committee(10))
    if kind == "classes":
        y = np.digitize(y, [0.6, 1.5])
        sharded, local = ShardedPNNClassifier, PNNClassifier(Committee(10), priors="uniform")
    weights, queries = np.arange(1000) >= 100, X[1000:] * [1, 1, 1, 2]
    model = sharded(local).fit(da.from_array(X[:1000], chunks=100), y[:1000], weights)
    assert model.smoothing_.corrections
    assert model.smoothing_.members["parzen"]
    ours, theirs = (
        getattr(m, "predict_proba", m.predict)(queries)
        for m in (model, local.fit(X[:1000], y[:1000], weights))
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-8)


def test_the_parzen_member_is_summed_over_all_the_shards(rng):
    X = rng.random((12_500, 3))
    y = np.sin(16 * X).prod(axis=1) > 0
    model = ShardedPNNClassifier(PNNClassifier(Committee(0)), n_sampled=1500)
    model.fit(da.from_array(X[500:], chunks=3000), y[500:])
    assert model.score(X[:500], y[:500]) > model.estimator_.score(X[:500], y[:500]) + 0.04


def test_shards_that_are_ordered_alike_are_sampled_differently(rng):
    hours = da.from_array(np.arange(4000.0)[:, None] % 100, chunks=100)
    model = ShardedGRNNRegressor(GRNNRegressor(1.0), n_sampled=200).fit(hours, rng.random(4000))
    assert len(np.unique(model.estimator_.patterns_)) > 70
    assert model.estimator_.predict([[1.0]]).shape == (1,)


def test_a_large_effect_that_the_sample_lacks_is_no_slip(rng):
    shard = Rows(np.arange(400.0)[:, None] // 20, rng.normal(size=(400, 1)), np.ones(400))
    shard.y[:20] += 100
    shard.y[200] = 1e9
    kept = _on_links({}, (np.array([-3]), np.array([3])), [], shard)
    assert (len(kept.y), kept.weights.min()) == (399, pytest.approx(1))


def test_corrections_are_summed_over_all_the_shards_though_a_worker_is_lost(cluster, rng, tmp_path):
    X, signal = squares(rng, 13_000, 12)
    y = rng.normal(signal)
    y[-1] = 1e9  # a slip that the sample does not hold
    with client_losing_a_worker(cluster, tmp_path / "died"):
        model = ShardedGRNNRegressor(GRNNRegressor(Committee(10)), n_sampled=1500)
        model.fit(da.from_array(X[1000:], chunks=3000), y[1000:])
    errors = [np.var(m.predict(X[:1000]) - signal[:1000]) for m in (model, model.estimator_)]
    assert errors[0] < 0.8 * errors[1]


@contextmanager
def client_losing_a_worker(client, mark):
    """The first worker to finish a step of the corrections dies."""

    class Killer(WorkerPlugin):
        def transition(self, key, start, finish, **others):
            if finish == "memory" and str(key).startswith("stepped"):
                with suppress(FileExistsError):
                    os.mkdir(mark)
                    os._exit(1)

    client.register_plugin(Killer(), name="killer")
    yield
    client.wait_for_workers(2, timeout=60)
    client.unregister_worker_plugin("killer")
    assert mark.exists()


def test_a_worker_is_lost_in_mid_run(cluster, table, tmp_path):
    X, y, queries = table
    sharded = ShardedPNNClassifier(PNNClassifier(1.0)).fit(da.from_array(X, chunks=20).persist(), y)

    def die_once(block, block_id=None, mark=str(tmp_path / "died")):
        if block_id[0] == 2 and not os.path.exists(mark):
            time.sleep(0.3)
            os.mkdir(mark)
            os._exit(1)
        return block

    lazy = da.from_array(queries, chunks=(10, 4)).map_blocks(die_once, meta=queries[:0])
    found = sharded.predict_log_proba(lazy).compute()
    cluster.wait_for_workers(2, timeout=60)  # closing a cluster in mid-restart can hang
    assert (tmp_path / "died").exists()
    oracles.assert_contract(found, PNNClassifier(1.0).fit(X, y).predict_log_proba(queries))


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": "sj"},
        {"bandwidth": [[0.3, 0.1], [0.1, 0.2]], "kernel": "epanechnikov"},
        {"bandwidth": 0.3, "support": {"a": (0, None)}, "period": {"b": 5}, "nan_policy": "omit"},
    ],
)
def test_a_sharded_density_answers_as_one_with_its_bandwidth(cluster, rng, options):
    frame = pd.DataFrame(abs(rng.normal(size=(900, 2))), columns=["a", "b"])
    frame.loc[5, "a"] = np.nan if "nan_policy" in options else 1
    weights = rng.random(900) * (np.arange(900) < 800)
    sharded = ShardedKDE(KDE(**options), n_sampled=200)
    sharded.fit(dd.from_pandas(frame, npartitions=10), sample_weight=weights)
    whole = KDE(**options | {"bandwidth": sharded.bandwidth_}).fit(frame, sample_weight=weights)
    found = cloudpickle.loads(cloudpickle.dumps(sharded)).score_samples(frame[:40] * 1.5)
    np.testing.assert_allclose(found, whole.score_samples(frame[:40] * 1.5), atol=2e-9)


@pytest.mark.parametrize("arrange", [np.asarray, np.sort])
def test_a_sharded_default_density_is_accurate_in_any_order(cluster, rng, arrange):
    x, queries = arrange(rng.lognormal(size=20_000)), rng.lognormal(size=2000)
    lazy = ShardedKDE(n_sampled=5000).fit(da.from_array(x, 1500)).pdf(da.from_array(queries, 900))
    truth = np.exp(-(np.log(queries) ** 2) / 2) / queries / (2 * np.pi) ** 0.5
    assert np.maximum(0, 1 - lazy.compute() / truth).mean() < 0.025


def test_every_shard_is_built_from_one_recipe_whatever_its_rows(rng):
    counts, x = rng.poisson(3, 30_000), np.arange(8.0)
    spiked = np.r_[np.zeros(9000), rng.exponential(50, 21_000)]
    for arrange in (rng.permutation, np.sort):
        sharded = ShardedKDE(n_sampled=4000).fit(da.from_array(arrange(counts), 4000))
        np.testing.assert_allclose(sharded.pdf(x), KDE().fit(counts).pdf(x), atol=0.015)
        sharded = ShardedKDE(n_sampled=4000).fit(da.from_array(arrange(spiked), 4000))
        assert sharded.pdf(near := np.linspace(-1, 1, 2001)).mean() * 2 == pytest.approx(
            0.314, abs=0.005
        )
        assert sharded.score(near, sample_weight=np.full(2001, 2)) == 2 * sharded.score(near)


def test_rows_that_the_sample_missed_are_not_lost(rng):
    x = np.r_[rng.exponential(size=20_000), 50, 100, 100.1]
    logs = (
        ShardedKDE(n_sampled=4000).fit(da.from_array(x, 10_000)).score_samples([x.min(), 50, 100])
    )
    assert (logs > [-0.3, -14, -14]).all()
    X = np.c_[np.arange(8000) == 77, rng.normal(size=8000)]
    usual, rare = ShardedKDE(n_sampled=300).fit(X).score_samples([[0, 0], [1, X[77, 1]]])
    assert usual > rare > -20


def test_a_sharded_density_warps_only_its_bounded_columns_and_takes_a_lazy_frame(rng):
    frame = pl.DataFrame({"a": rng.gamma(2, size=500), "b": rng.normal(2000, 5, 500)})
    kde = KDE("scott", support=[(0, None), None])
    found = ShardedKDE(kde).fit(frame.lazy()).score_samples(frame[:5].lazy())
    np.testing.assert_allclose(found, kde.fit(frame).score_samples(frame[:5]))


def test_a_density_is_lazy_on_a_grid_of_three_features(table):
    kde = KDE(0.5).fit(table[0][:, :3])
    points = kde.grid(6)[0]
    np.testing.assert_allclose(kde.pdf(da.from_array(points, 4)).compute(), kde.pdf(points))


def test_a_density_that_has_been_used_survives_pickling(rng):
    density, X = KDE().fit(rng.normal(size=(50, 2)))._density, rng.normal(size=(5, 2))
    logs = density.log_density(X, None)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(density)).log_density(X, None), logs)


def test_a_sharded_density_refuses_a_bad_row_in_any_shard(cluster, rng):
    x = da.from_array(np.r_[rng.random(999), -1], 100)
    with pytest.raises(ValueError, match="outside its support"):
        ShardedKDE(KDE(0.1, support=(0, 1)), n_sampled=20).fit(x)
    with pytest.raises(ValueError, match="adaptive=False"):
        ShardedKDE(KDE("sj", adaptive=True)).fit(x)


@pytest.mark.parametrize("options", [{"nan_policy": "marginalize"}, {"categorical_features": [0]}])
def test_a_sharded_density_takes_only_numbers(table, options):
    with pytest.raises(ValueError, match="takes only numbers"):
        ShardedKDE(KDE(**options)).fit(table[0])
