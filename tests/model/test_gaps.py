"""Gaps in queries are marginalised, and gaps in training rows are learned from."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss

from parzen import GRNNRegressor, PNNClassifier, Smoothing
from parzen.kernels import Sharpened, Taylor

import oracles


def restricted(smoothing, kept):
    parts = {name: getattr(smoothing, name) for name in ("sigma", "centre", "knee")}
    parts = {name: part[kept] for name, part in parts.items() if part is not None}
    if smoothing.correlation is not None:
        parts["correlation"] = smoothing.correlation[np.ix_(kept, kept)]
    return replace(smoothing, **parts)


def smoothings(X):
    plain = Smoothing(np.array([0.6, 1, 1.5, 0.9]))
    tilted = replace(plain, correlation=0.4 * np.eye(4) + 0.6)
    whole = replace(tilted, centre=X[0], knee=np.arange(1.0, 5), pull=0.2, widths={0: 0.7, 1: 1.3})
    return {"plain": plain, "tilted": tilted, "whole": whole}


def with_gaps(queries, rng, share=0.35):
    is_gap = rng.random(queries.shape) < share
    is_gap[is_gap.all(axis=1), 0] = False
    return np.where(is_gap, np.nan, queries)


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("kernel", [*oracles.KERNELS, Sharpened(), Taylor(2)], ids=str)
@pytest.mark.parametrize("shape", ["plain", "tilted", "whole"])
def test_a_classifier_answers_as_one_fitted_without_those_columns(table, rng, shape, kernel):
    X, y, queries = table
    smoothing, queries = smoothings(X)[shape], with_gaps(queries[:15], rng)
    model = PNNClassifier(smoothing, kernel=kernel).fit(X, y)
    for method in {"class_log_density", "predict_log_proba", "class_scores", "predict"} & set(
        dir(model)
    ):
        if hasattr(model, method):
            for query, found in zip(queries, getattr(model, method)(queries), strict=True):
                kept = ~np.isnan(query)
                other = PNNClassifier(restricted(smoothing, kept), kernel=kernel).fit(X[:, kept], y)
                oracles.assert_contract(found, getattr(other, method)([query[kept]])[0], 1e-8)


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("shape", ["plain", "tilted", "whole"])
def test_so_does_a_regressor(table, rng, shape, degree):
    X, y, queries = table[0], np.sin(table[0][:, :2]), with_gaps(table[2], rng)
    smoothing = smoothings(X)[shape]
    predictions = GRNNRegressor(smoothing, degree=degree).fit(X, y).predict(queries)
    for query, found in zip(queries, predictions, strict=True):
        kept = ~np.isnan(query)
        other = GRNNRegressor(restricted(smoothing, kept), degree=degree).fit(X[:, kept], y)
        np.testing.assert_allclose(
            found, other.predict([query[kept]])[0], atol=1e-6 if degree else 1e-9
        )


def test_a_column_of_huge_values_leaves_no_rounding_behind(table):
    X, y, queries = table
    model = PNNClassifier(0.5).fit(np.c_[X, 1e12 * np.arange(150)], y)
    found = model.class_log_density(np.c_[queries, np.full(40, np.nan)])
    oracles.assert_contract(found, oracles.class_log_density(queries, X, y, 0.5))


def test_a_missing_or_unseen_level_is_left_out(table, rng):
    X, y, queries = table
    frame = pd.DataFrame(X, columns=list("abcd")).assign(e=rng.choice(["x", "y", "z"], 150))
    asked = pd.DataFrame(queries, columns=list("abcd"))
    model, plain = PNNClassifier(0.6).fit(frame, y), PNNClassifier(0.6).fit(X, y)
    oracles.assert_contract(
        model.class_log_density(asked.assign(e=None)), plain.class_log_density(queries)
    )
    model = PNNClassifier().fit(frame.assign(e=frame["e"].where(y > 0, "x")), y)
    np.testing.assert_allclose(
        *(model.predict_proba(asked.assign(e=e)) for e in ("new", None)), atol=0.03
    )


def test_a_query_with_nothing_in_it_gets_the_priors_or_the_mean(clinic):
    X = clinic(400)[0].dropna().assign(empty=np.nan).to_numpy(object)
    classifiers = [PNNClassifier(priors=own).fit(X, X[:, 0] > 60) for own in (None, [1, 3])]
    regressor = GRNNRegressor().fit(X, X[:, 0])
    for query in (
        *([[gap] * 9] for gap in (np.nan, None, pd.NA, pd.NaT)),
        np.ma.masked_all((1, 9)),
    ):
        for model in classifiers:
            np.testing.assert_allclose(model.predict_proba(query)[0], model.priors_, atol=1e-9)
        assert regressor.predict(query) == pytest.approx(X[:, 0].mean())


def test_a_class_offset_does_not_swamp_a_query_with_few_features(rng):
    X, y = load_breast_cancer(return_X_y=True)
    smoothing = Smoothing(X.std(axis=0), widths={0: 1.3}, offsets={0: 30 * np.log(1.3)})
    model = PNNClassifier(smoothing).fit(X[::2], y[::2])
    # With the whole offset kept, this is 2.
    assert log_loss(y[1::2], model.predict_proba(with_gaps(X[1::2], rng, 0.8))) < 0.4


@pytest.mark.parametrize("values", ["numbers", "constant", "levels"])
def test_a_gap_that_says_something_is_learned(rng, values):
    X, y = rng.normal(size=(900, 4)), rng.random(900) < 0.4
    column = {"numbers": X[:, 0], "constant": np.ones(900), "levels": rng.choice(["a", "b"], 900)}
    X = np.c_[X.astype(object), np.where(y ^ (rng.random(900) < 0.05), None, column[values])]
    model = PNNClassifier().fit(X[:600], y[:600])
    assert len(model.patterns_) == 600
    assert model.score(X[600:], y[600:]) > 0.92
    assert model.feature_importances_.argmax() == 4


def test_one_gap_in_training_does_not_capture_every_query_with_a_gap(rng):
    X = rng.normal(size=(1500, 3))
    y = X[:, 0] + rng.logistic(0, 0.3, 1500) > 0
    X[0], y[0], X[500:, 2] = [0, 0, np.nan], True, np.nan
    assert log_loss(y[500:], PNNClassifier().fit(X[:500], y[:500]).predict_proba(X[500:])) < 0.4


def test_every_way_of_writing_a_gap_gives_one_model(table, rng):
    X, y = with_gaps(table[0], rng, 0.1), table[1]
    expected = PNNClassifier().fit(X, y).predict_proba(X)
    hidden = np.ma.masked_array(np.nan_to_num(X, nan=-9999), np.isnan(X))
    for form in (
        hidden,
        list(hidden),
        np.where(np.isnan(X), None, X),
        pd.DataFrame(X).astype("Float64"),
    ):
        np.testing.assert_array_equal(PNNClassifier().fit(form, y).predict_proba(form), expected)
