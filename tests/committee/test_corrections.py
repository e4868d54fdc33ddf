"""Windows on the trend's residuals."""

import pickle

import numpy as np
import pandas as pd
import pytest

from parzen import GRNNRegressor, PNNClassifier
from parzen._committee.corrections.axes import Axes, RankAxis, offered
from parzen._committee.corrections.steps import Residuals
from parzen._committee.tasks import task_of
from parzen._data.rows import Rows
from parzen.search import Committee

QUICK = Committee(steps=10)


def routes(rng, n):
    """An effect for each pair of levels, and a narrow notch in a number."""
    first, second, x = rng.integers(15, size=n), rng.integers(15, size=n), rng.random(n)
    letters = np.array(list("abcdefghijklmno"))
    X = pd.DataFrame({"noise": rng.normal(size=n), "from": letters[first], "to": letters[second]})
    effects = np.random.default_rng(1).normal(size=(15, 15))
    return X.assign(x=x), effects[first, second] + 4 * (abs(x - 0.42) < 0.008)


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    X, truth = routes(rng, 5000)
    y = rng.normal(truth, 0.5)
    return GRNNRegressor(QUICK, n_threads=1).fit(X[:3000], y[:3000]), X, y, truth


def test_pairs_of_levels_and_notches_are_found_and_shown(case):
    model, X, _, truth = case
    errors, is_notch = model.predict(X[3000:]) - truth[3000:], abs(X["x"][3000:] - 0.42) < 0.006
    assert np.square(errors).mean() < 0.1
    assert abs(errors[is_notch].mean()) < 1
    shown = pd.DataFrame(model.smoothing_.corrections).query("blend == 'near'")
    assert (sorted(shown["columns"].iloc[0]), shown["bins"].iloc[0]) == ([1, 2], (None, None))
    assert any(bins[0] >= 128 for bins in shown["bins"][shown["columns"] == (3,)])


def test_they_are_rebuilt_from_the_smoothing_and_any_rows_in_any_order(case):
    model, X, y, truth = case
    again = GRNNRegressor(model.smoothing_).fit(X[:3000][::-1], y[:3000][::-1])
    np.testing.assert_allclose(again.predict(X[3000:]), model.predict(X[3000:]), atol=1e-9)
    assert again.smoothing_ == model.smoothing_
    opposite = GRNNRegressor(model.smoothing_).fit(X[:3000], -y[:3000])
    assert np.square(opposite.predict(X[3000:]) + truth[3000:]).mean() < 0.2


def test_they_are_saved_and_owe_nothing_to_the_threads_or_to_other_queries(case):
    model, X, y, _ = case
    other = pickle.loads(pickle.dumps(GRNNRegressor(QUICK, n_threads=3).fit(X[:3000], y[:3000])))
    assert other.smoothing_ == model.smoothing_
    np.testing.assert_array_equal(other.predict(X[3000:]), found := model.predict(X[3000:]))
    np.testing.assert_allclose(model.predict(X[3007:3008]), found[7], atol=1e-9)


def test_a_window_says_nothing_of_an_unknown_cell(case):
    model, X, y, _ = case
    X = X[:3000].assign(to=np.r_[[f"rare {i}" for i in range(99)], X["to"][99:3000]])
    model = GRNNRegressor(model.smoothing_).fit(X, y[:3000])  # those share a bin
    fitted = model._model.prepare(1)
    trend, queries = fitted.panel.members["trend", "near"], X[:50].assign(to="new", x=np.nan)
    queries = fitted._look(model._ask(queries)[1], 1)[1]
    plain = type(trend)(**trend.saved() | {"corrections": None})
    found, expected = (own(queries, fitted.panel.basis, 1).means for own in (trend, plain))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_are_corrected(n_classes, rng):
    X, truth = routes(rng, 4000)
    y = np.digitize(rng.normal(truth, 0.3), [0, 0.8][: n_classes - 1])
    model = PNNClassifier(QUICK).fit(X[:3000], y[:3000])
    scores = dict(zip(*(model.search_results_[k] for k in ("member", "score")), strict=True))
    assert scores["trend"] < 0.75 * np.log(n_classes)
    assert model.score(X[3000:], y[3000:]) > 0.77


def test_one_mistyped_cell_does_not_decide_the_blend(rng):
    X, truth = routes(rng, 1900)
    y = rng.normal(truth := truth + 2 * X["noise"], 0.3)
    X.loc[0, "noise"] = 1000
    assert np.var(GRNNRegressor(QUICK).fit(X[:900], y[:900]).predict(X[900:]) - truth[900:]) < 0.6


def test_noise_gets_no_window(rng):
    X = routes(rng, 2000)[0]
    assert not GRNNRegressor(QUICK).fit(X, rng.normal(X["x"])).smoothing_.corrections


def test_what_a_subjects_readings_share_gets_no_window_that_would_meet_a_new_one(rng):
    subjects = np.arange(150).repeat(10)
    X = np.c_[rng.normal(size=150)[subjects], rng.normal(size=1500)]
    y = X[:, 1] + rng.normal(size=150)[subjects] + rng.normal(0, 0.3, 1500)
    assert not GRNNRegressor(QUICK).fit(X, y, groups=subjects).smoothing_.corrections
    assert {own["blend"] for own in GRNNRegressor(QUICK).fit(X, y).smoothing_.corrections} == {
        "near"
    }


def test_a_forgotten_value_leaves_the_bins(rng):
    X = np.c_[rng.integers(12, size=(700, 2)), rng.random(700)]
    X[:, 0] += 0.77 * (X[:, 0] == 7)
    y = rng.normal(size=(12, 12))[X[:, 0].astype(int), X[:, 1].astype(int)]
    model = GRNNRegressor(QUICK).fit(X, rng.normal(y, 0.2))
    assert np.float64(7.77).tobytes() in pickle.dumps(
        model._model.prepare(1).panel.members["trend", "near"].saved()
    )
    assert np.float64(7.77).tobytes() not in pickle.dumps(
        model.forget(np.flatnonzero(X[:, 0] == 7.77))
    )


def test_neither_a_spike_nor_a_tail_takes_most_of_the_bins(rng):
    x = np.r_[np.zeros(9000), rng.lognormal(0, 3, 1000)][:, None]
    counts = np.bincount(Axes.of([RankAxis(0, 32, True)], x).codes(x, 1)[0])
    assert 16 <= len(counts) <= 32
    assert counts[1:].max() < 100


def test_more_values_than_an_axis_has_room_for_share_its_last_bin():
    x = np.arange(6.0).repeat([5, 4, 3, 3, 2, 1])[:, None]
    assert offered(x[:, 0], 0, True) == [RankAxis(0, 7, False)]
    codes = Axes.of([RankAxis(0, 7, False), RankAxis(0, 3, False)], x).codes(
        np.arange(7.0)[:, None], 1
    )
    assert codes.tolist() == [[0, 1, 2, 3, 4, 5, 5], [0, 1, 2, 2, 2, 2, 2]]


def test_on_a_log_scale_an_error_in_a_large_target_matters_more():
    y = np.array([[100.0], [1000], [1900]])
    task = task_of(Rows(y, y, np.ones(3)), {0: 1.0})
    fits, axes = task.values(np.arcsinh(y)), Axes.of([RankAxis(0, 8, True)], y)
    weights = Residuals.of(axes, Rows(y, y, np.ones(3)), (fits, fits), task, 1).weights
    np.testing.assert_allclose(weights, [0.1, 1, 1.9], rtol=1e-3)
