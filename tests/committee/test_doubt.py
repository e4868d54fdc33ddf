"""The default beyond what its rows vouch for: new subjects, later times, unknown cells."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss

from parzen import GRNNRegressor, PNNClassifier
from parzen._committee.holdouts import _clump
from parzen._committee.nearby import Places
from parzen._data.features import FeatureMap


def squared(found, truth):
    return np.mean(np.square(found - truth))


def readings(rng, n, times, noise):
    """Subjects' true features, those of new subjects, and noisy readings of the first."""
    X, new = rng.normal(size=(n, 5)), rng.normal(size=(2000, 5))
    return np.r_[X, new], X.repeat(times, axis=0) + rng.normal(0, noise, (n * times, 5))


@pytest.mark.parametrize(("n", "times", "noise"), [(30, 55, 0.05), (100, 8, 0.25)])
def test_new_subjects_get_sober_probabilities(n, times, noise, rng):
    true, X = readings(rng, n, times, noise)
    y = rng.logistic(size=len(true)) < 1.4 * (true[:, 0] - true[:, 1])
    models = (m.fit(X, y[:n].repeat(times)) for m in (PNNClassifier(), LogisticRegression()))
    ours, linear = (log_loss(y[n:], m.predict_proba(true[n:])) for m in models)
    assert ours < 1.35 * linear


@pytest.mark.parametrize("is_named", [False, True])
def test_new_subjects_get_the_trend_and_known_ones_their_own_targets(is_named, rng):
    true, X = readings(rng, 30, 55, 0.05)
    y = true[:, :3].sum(axis=1) + rng.normal(size=len(true))
    groups = np.arange(30).repeat(55) if is_named else None
    model = GRNNRegressor().fit(X, y[:30].repeat(55), groups=groups)
    linear = RidgeCV().fit(true[:30], y[:30])
    assert squared(model.predict(true[30:]), y[30:]) < 1.3 * squared(
        linear.predict(true[30:]), y[30:]
    )
    assert is_named or squared(model.predict(true[:30]), y[:30]) < 0.05


def test_a_slow_series_is_not_learned_by_heart(rng):
    walk = lfilter([0.2], [1, -0.98], rng.normal(size=(41_000, 6)), axis=0)
    X, y = walk[:, :5], walk[:, 0] - walk[:, 1] + 1.2 * walk[:, 5]
    models = (m.fit(X[200:1200], y[200:1200]) for m in (GRNNRegressor(), RidgeCV()))
    ours, linear = (squared(m.predict(X[2000::20]), y[2000::20]) for m in models)
    assert ours < 1.3 * linear


@pytest.mark.parametrize("times", [1, 4, 30])
def test_a_clump_is_about_a_subjects_readings(times, rng):
    X = readings(rng, 1500 // times, times, 0.05)[1]
    assert _clump(X, Places(FeatureMap(np.ones(5)), X), 1) == pytest.approx(times, rel=0.6)


def test_rows_that_clump_keep_their_worth_if_their_noise_is_their_own(rng):
    X = readings(rng, 12, 60, 0.1)[1]
    model = GRNNRegressor().fit(X, X[:, 0] + rng.normal(size=720))
    assert model._model.trials(1)["far"].weights.sum() > 200


def test_rows_held_out_by_cluster_lie_as_far_as_new_subjects_do(rng):
    true, X = readings(rng, 100, 6, 0.25)
    model = GRNNRegressor().fit(X, (true[:100, 0] + rng.normal(size=100)).repeat(6))._model
    new = model.prepare(1).sounded(true[100:], 1).distances
    assert np.median(model.trials(1)["far"].distances) == pytest.approx(np.median(new), abs=0.15)


def test_an_unknown_cell_is_guessed_from_the_columns_that_go_with_it(rng):
    X = rng.normal(size=(1000, 1)) + rng.normal(0, 0.3, (1000, 4))
    y = 3 * X[:, 0] + rng.normal(0, 0.3, 1000)
    model, X[500:, 0] = GRNNRegressor().fit(X[:500], y[:500]), np.nan
    assert model.score(X[500:], y[500:]) > 0.85  # the most that the other three allow is 0.88


def test_an_unknown_cell_is_left_out_where_no_guess_would_do(rng):
    x = rng.uniform(-2, 2, 1500)
    X = np.c_[x, x**2] + rng.normal(0, 0.05, (1500, 2))
    y = X[:, 1] + rng.normal(0, 0.3, 1500)
    model, X[500:, 1] = GRNNRegressor().fit(X[:500], y[:500]), np.nan
    assert model.score(X[500:], y[500:]) > 0.6


def test_an_unknown_cell_or_an_unseen_level_makes_a_classifier_unsure(rng):
    shop, x = rng.integers(12, size=2400), rng.normal(size=(2400, 2))
    y = rng.logistic(size=2400) < 3 * x[:, 0] + 6 * x[:, 1] + np.where(shop % 2, 5, -5)
    X = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "shop": pd.Categorical(shop)})
    model, queries = PNNClassifier().fit(X[:600], y[:600]), X[600:]
    for asked in (queries.assign(b=np.nan), queries.assign(shop=pd.Categorical(shop[600:] + 99))):
        found = model.predict_proba(asked)
        assert found.max(axis=1).mean() == pytest.approx(
            np.mean(found.argmax(axis=1) == y[600:]), abs=0.08
        )


def test_an_unknown_cell_counts_as_a_step_away_if_its_column_matters(rng):
    X = rng.normal(size=(300, 3))
    model = GRNNRegressor().fit(X, np.sin(2 * X[:, 0]) + rng.normal(0, 0.1, 300))._model
    queries = rng.normal(size=(50, 3))
    whole, without_first, without_last = (
        np.median(
            model.prepare(1).sounded(np.where(np.arange(3) == f, np.nan, queries), 1).distances
        )
        for f in (-1, 0, 2)
    )
    assert without_first > max(whole, without_last) + 1


def test_places_that_recur_are_looked_up_where_the_blend_cannot_tell_them(rng):
    places = rng.normal(size=(150, 4))
    effects, which = places[:, 0] + rng.normal(size=150), np.arange(450) % 150
    model = GRNNRegressor().fit(places[which], rng.normal(effects[which], 0.3))
    assert squared(model.predict(places), effects) < 0.06


@pytest.mark.parametrize("n_classes", [2, 20])
def test_classes_that_are_each_one_row_seen_often(n_classes):
    y = np.arange(30 * n_classes) % n_classes
    X = y[:, None]
    model = PNNClassifier(categorical_features=[0]).fit(X, y)
    assert model.predict_proba(X)[np.arange(len(y)), y].min() > 0.9
