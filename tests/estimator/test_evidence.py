import numpy as np
import pandas as pd
import pytest

from parzen import GRNNRegressor, PNNClassifier

import oracles

both = pytest.mark.parametrize("kind", [PNNClassifier, GRNNRegressor])


@both
def test_rows_are_named_by_the_frames_index(clinic, kind):
    X, y = clinic(203)
    model = kind().fit(X[:200], y[:200])
    found, (indices, shares) = model.evidence(X[200:], top=4), model.explain(X[200:], top=4)
    rows, answers = pd.DataFrame(found.rows), pd.DataFrame(found.answers)
    assert list(rows) == ["query", "key", "target", "share", "distance"]
    assert rows["query"].tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert rows["key"].tolist() == X.index[indices.ravel()].tolist()
    assert rows["target"].tolist() == y[rows["key"]].tolist()
    assert found.row_values["age"].tolist() == X.loc[rows["key"], "age"].tolist()
    np.testing.assert_allclose(rows["share"], shares.ravel())
    assert answers["key"].tolist() == ["p200", "p201", "p202"]
    np.testing.assert_allclose(answers["answer"], model.predict(X[200:]))
    np.testing.assert_allclose(answers["typicality"], model.typicality(X[200:]))
    if kind is PNNClassifier:
        sets = [tuple(np.flatnonzero(own)) for own in model.predict_set(X[200:])]
        assert answers["set"].tolist() == sets
        assert f"Not ruled out, at 90% coverage: {sets[0][0]}" in repr(found)
    else:
        ends = model.predict_quantiles(X[200:], [0.05, 0.95])
        np.testing.assert_allclose(answers[["low", "high"]], ends)
        assert "The 90% interval is from" in found._repr_html_()
    model.forget(keys=rows["key"][:4])
    assert not set(model.evidence(X[200:201]).rows["key"]) & set(rows["key"][:4])


@both
def test_an_effect_is_the_change_when_a_feature_is_unknown(table, kind):
    X, y, queries = table
    model = kind().fit(X, y)

    def answer(rows):
        if kind is GRNNRegressor:
            return model.predict(rows)
        return model.predict_proba(rows)[np.arange(40), model.predict(queries)]

    exact = [
        answer(queries) - answer(np.where(np.arange(4) == f, np.nan, queries)) for f in range(4)
    ]
    features = model.evidence(queries).features
    assert features["feature"][:5].tolist() == ["x0", "x1", "x2", "x3", "x0"]
    np.testing.assert_allclose(features["effect"].reshape(40, 4).T, exact, atol=1e-8)


def test_an_unknown_feature_is_not_a_gap_that_says_something(clinic):
    X, y = clinic(2001)
    case = X[2000:].assign(age=55, ward="east", stage="moderate", marker=np.nan)
    features = pd.DataFrame(PNNClassifier().fit(X[:2000], y[:2000]).evidence(case).features)
    assert features.loc[features["effect"].idxmax(), "feature"] == "marker"
    assert features["effect"].max() > 0.15


def test_distances_are_in_sigmas_over_what_the_query_knows(table):
    X, y, queries = table
    covariance, queries = np.cov(X.T), np.c_[queries[:5, :3], np.full(5, np.nan)]
    rows = PNNClassifier(covariance).fit(X, y).evidence(queries).rows
    steps = (queries[rows["query"]] - X[rows["key"]])[:, :3]
    exact = 2 * (
        oracles.log_normal(0 * steps, covariance[:3, :3])
        - oracles.log_normal(steps, covariance[:3, :3])
    )
    np.testing.assert_allclose(rows["distance"] ** 2, exact)


def test_several_targets(table):
    X, _, queries = table
    found = GRNNRegressor().fit(X, X[:, :2]).evidence(queries)
    assert found.rows["target"][0] == tuple(X[found.rows["key"][0], :2])
    assert found.features["effect"].reshape(40, 4).mean(axis=0)[:2].min() > 0.5
    assert "3 of 40 cases" in repr(found)


@both
@pytest.mark.usefixtures("pyplot")
def test_users_text_stays_text(kind):
    X = pd.DataFrame(
        {"$x_$": ["<b>", "_a"] * 5, "<i>": np.arange(10.0)}, [f"<u>\x1b{i}" for i in range(10)]
    )
    y = ["<b>", "$y_$"] * 5 if kind is PNNClassifier else X["<i>"]
    found = kind(1.0).fit(X, y).evidence(X[:1].assign(**{"$x_$": "<new>"}))
    assert all(word in repr(found) for word in ("$x_$", "<b>", "<new>", r"row <u>\x1b1"))
    assert not any(tag in found._repr_html_() for tag in ("<b>", "<i>", "<u>", "<new>"))
    left, right = found.plot()
    left.figure.canvas.draw()
    assert "$x_$ = <new>" in [label.get_text() for label in left.get_yticklabels()]
    assert len(right.patches) == 5
