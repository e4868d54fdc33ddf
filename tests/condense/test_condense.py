"""A condensed model answers as the whole one does, and is fit to serve."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from parzen import GRNNRegressor, PNNClassifier
from parzen._condense import teaching
from parzen.search import Committee, Gradient

QUICK = Committee(steps=10)


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def loss(model, X, y):
    truth = np.equal.outer(y, model.classes_) if hasattr(model, "classes_") else y
    return np.square(answers(model, X) - truth).mean()


@pytest.fixture(scope="module", params=[GRNNRegressor, PNNClassifier])
def pair(request):
    """A whole model and a condensed one, with rows of which the first 300 trained them."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2300, 3)), [f"key{i}" for i in range(2300)], list("abc"))
    X["shop"], X["code"] = rng.choice(list("pqrs"), 2300), [f"secret{i}x" for i in range(2300)]
    y = rng.normal(X["a"] * X["b"] + X["c"] + (X["shop"] == "p"), 0.4)
    y = y if request.param is GRNNRegressor else (y > 0.5) * 1
    model = request.param(QUICK).fit(X[:300], y[:300])
    return model, model.condense(30), X, y


def test_it_is_nearly_as_good_and_covers_as_asked(pair):
    model, small, X, y = pair
    assert len(small.patterns_) == 30
    assert loss(small, X[300:], y[300:]) < 1.1 * loss(model, X[300:], y[300:])
    if isinstance(small, PNNClassifier):
        is_in = small.predict_set(X[300:])[np.arange(2000), y[300:]]
    else:
        low, high = small.predict_quantiles(X[300:], [0.05, 0.95]).T
        is_in = (low <= y[300:]) & (y[300:] <= high)
    assert is_in.mean() == pytest.approx(0.9, abs=0.05)


def test_its_file_has_no_keys_and_only_its_patterns_identifiers(pair):
    _, small, X, _ = pair
    saved = pickle.dumps(small)
    assert not any(key.encode() in saved for key in X.index[:300])
    assert {code for code in X["code"] if code.encode() in saved} <= set(small.patterns_[:, 4])
    assert sum(x.tobytes() in saved for x in X["a"].to_numpy()[:300]) < 40
    np.testing.assert_array_equal(answers(pickle.loads(saved), X), answers(small, X))


def test_odd_queries_are_answered_as_the_whole_model_answers_them(pair):
    model, small, X, _ = pair
    for queries in X.assign(c=np.nan), X.assign(shop="new"), X.assign(c=6.0):
        whole, own = (answers(each, queries[300:500]) for each in (model, small))
        assert np.sqrt(np.square(own - whole).mean()) < 0.3 * answers(model, X[:300]).std()
    np.testing.assert_allclose(answers(small, X[:1]), answers(small, X)[:1], atol=1e-5)


def test_it_explains_itself(pair):
    model, small, X, _ = pair
    np.testing.assert_allclose(small.feature_importances_, model.feature_importances_, atol=0.15)
    found = small.evidence(X[300:302])
    assert set(found.rows["key"]) <= set(range(30))
    assert "90%" in repr(found)
    assert (small.typicality(X[300:]) < 0.1).mean() == pytest.approx(0.1, abs=0.06)
    assert small.typicality(X[300:301].assign(a=30.0)) == 0


def test_forgetting_and_adding_move_it_a_little_and_the_right_way(pair):
    _, small, X, y = pair
    small, before = copy.deepcopy(small), loss(small, X[300:], y[300:])
    gone = small.patterns_[3, 0]
    assert loss(small.forget(3), X[300:], y[300:]) < 1.15 * before
    assert np.float64(gone).tobytes() not in pickle.dumps(small)

    queries = X[300:301].assign(shop="new")
    first = answers(small, queries).ravel()[-1]
    target = first + 2 if isinstance(small, GRNNRegressor) else int(first < 0.5)
    small.partial_fit(pd.concat([queries] * 20), [target] * 20)
    assert 0.2 < (answers(small, queries).ravel()[-1] - first) / (target - first) < 1.1
    assert small.explain(queries, top=49)[0].max() == 49
    np.testing.assert_array_equal(answers(copy.deepcopy(small), X), answers(small, X))


def test_a_share_is_the_part_of_a_change_that_the_answer_follows(rng):
    X = rng.normal(size=(100, 2))
    small = GRNNRegressor(QUICK).fit(X, rng.normal(X.prod(axis=1), 0.2)).condense(10)
    one, other = (copy.deepcopy(small).partial_fit([[1, 1]], [target]) for target in (0.0, 1.0))
    (rows,), (shares,) = one.explain([[1.1, 1]], top=11)
    change = other.predict([[1.1, 1]]) - one.predict([[1.1, 1]])
    assert shares[rows == 10] == pytest.approx(change, rel=0.02)


def test_a_new_class_makes_it_an_ordinary_model_and_it_cannot_be_condensed_again(table):
    X, y, _ = table
    small = PNNClassifier(QUICK).fit(X[y > 0], y[y > 0]).condense(20)
    with pytest.raises(ValueError, match="whole model"):
        small.condense(10)
    assert small.partial_fit(X[y == 0], y[y == 0]).score(X, y) > 0.6
    assert len(small.condense(10).patterns_) == 10


@pytest.mark.parametrize("sigma", [QUICK, Gradient()])
@pytest.mark.parametrize("kind", [GRNNRegressor, PNNClassifier])
def test_all_rows_but_one_lose_nothing(rng, kind, sigma):
    X = rng.normal(size=(1150, 20))
    y = abs(X).sum(axis=1) if kind is GRNNRegressor else abs(X).sum(axis=1) > 16
    model = kind(sigma).fit(X[:150], y[:150])
    assert loss(model.condense(149), X[150:], y[150:]) < 1.1 * loss(model, X[150:], y[150:]) + 1e-3


def test_pairs_of_levels_survive_as_corrections_within_their_room(rng, monkeypatch):
    X = rng.integers(8, size=(1500, 2))
    y = rng.normal(rng.normal(size=(8, 8))[*X.T], 0.3)
    model = GRNNRegressor(QUICK, categorical_features=[0, 1]).fit(X[:600], y[:600])
    assert loss(model.condense(3), X[600:], y[600:]) < 1.3 * loss(model, X[600:], y[600:])
    monkeypatch.setattr(teaching, "ROOM", 200)
    corrections = model.condense(3)._model.student.trend.corrections
    assert not corrections or corrections.steps.size <= 200


def test_the_metric_is_learned_for_few_patterns(rng):
    X = rng.normal(size=(1400, 6))
    y = rng.normal(np.sin(X[:, :3].sum(axis=1) * 1.5), 0.1)
    assert GRNNRegressor(QUICK).fit(X[:400], y[:400]).condense(6).score(X[400:], y[400:]) > 0.75


def test_a_pure_regressions_targets_undo_the_blur_and_it_has_intervals(rng):
    X = rng.uniform(-3, 3, (1400, 1))
    y = rng.normal(np.sin(3 * X[:, 0]), 0.1)
    small = pickle.loads(pickle.dumps(GRNNRegressor(0.05).fit(X[:400], y[:400]).condense(14)))
    assert small.score(X[400:], y[400:]) > 0.955
    low, high = small.predict_quantiles(X[400:], [0.05, 0.95]).T
    assert np.mean((low <= y[400:]) & (y[400:] <= high)) == pytest.approx(0.9, abs=0.05)

    # Its errors are still those of the rows, until as many again have come.
    before = np.mean(high - low)
    ends = small.partial_fit(X[400:402], y[400:402]).predict_quantiles(X[400:], [0.05, 0.95])
    assert np.diff(ends).mean() == pytest.approx(before, rel=0.05)
    assert small.partial_fit(X[402:900], y[402:900])._model.legacy is None


def test_its_intervals_allow_for_imitating_worse_at_new_points(rng):
    X = rng.uniform(-1.5, 1.5, (2300, 8))
    y = rng.normal(X[:, :3].prod(axis=1), 0.02)
    small = GRNNRegressor(QUICK).fit(X[:300], y[:300]).condense(20)
    low, high = small.predict_quantiles(X[300:], [0.05, 0.95]).T
    assert np.mean((low <= y[300:]) & (y[300:] <= high)) > 0.86
