"""A committee is saved whole, owes nothing to any order, and forgets."""

import pickle
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from parzen import GRNNRegressor, PNNClassifier
from parzen._committee import panel
from parzen._committee.cross_fit import CrossFit
from parzen._committee.members import MEMBERS
from parzen._committee.members.base import Member, Output
from parzen._committee.panel import Panel

both = pytest.mark.parametrize("kind", [PNNClassifier, GRNNRegressor])


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def forbid(monkeypatch, *methods):
    for owner, name in methods:
        monkeypatch.setattr(owner, name, lambda *arguments: pytest.fail("Something was fitted."))


@both
def test_loading_and_saving_fit_nothing(kind, clinic, monkeypatch):
    X, y = clinic(150)
    model = kind().fit(X[:120], y[:120])
    forbid(monkeypatch, (Panel, "fitted"), (CrossFit, "__init__"))
    loaded = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    np.testing.assert_array_equal(answers(loaded, X), answers(model, X))
    np.testing.assert_equal(loaded._model.trials(1), model._model.trials(1))


@both
def test_held_out_answers_are_rebuilt_from_the_smoothing_and_the_rows(kind, clinic, monkeypatch):
    X, y = clinic(130)
    model = kind().fit(X[:120], y[:120])
    np.testing.assert_equal(
        kind(model.smoothing_).fit(X[:120], y[:120])._model.trials(1), model._model.trials(1)
    )
    forbid(monkeypatch, (CrossFit, "__init__"))
    answers(model.partial_fit(X[120:], y[120:]).forget(range(5)), X)
    monkeypatch.undo()
    saved = model.__getstate__()["_model"]["committee"]["trials"]
    fresh = kind(model.smoothing_).fit(X[5:], y[5:])._model.trials(1)
    for scale in ("near", "far"):
        assert sorted(saved[scale]["ids"]) == list(range(5, 130))
        np.testing.assert_allclose(saved[scale]["answers"], fresh[scale].answers, atol=1e-6)


def numbers_in(state):
    if isinstance(state, dict):
        state = list(state.values())
    if isinstance(state, list | tuple):
        return [array for part in state for array in numbers_in(part)]
    if isinstance(state, np.ndarray | float) and np.asarray(state).dtype.kind == "f":
        return [np.ravel(state)]
    return numbers_in(vars(state)) if hasattr(state, "__dict__") else []


@pytest.mark.parametrize("n", [60, 200])
def test_a_forgotten_value_cannot_be_decoded(n, rng):
    """A model that saw another value there, and has the same settings, must save the same."""
    X = np.c_[rng.integers(20, 71, n), rng.normal(size=n)]
    X[0, 0], y = 117, X[:, 0] / 10 + rng.normal(size=n)
    model = GRNNRegressor().fit(X, y).forget(0)
    state, smoothing = model.__getstate__()["_model"], model.smoothing_
    fresh = GRNNRegressor(smoothing).fit(X[1:], y[1:]).__getstate__()["_model"]
    np.testing.assert_equal(state["committee"]["panel"], fresh["committee"]["panel"])
    basis, plan = state["committee"]["panel"]["basis"], smoothing.committee["basis"]
    ends = basis["starts"] + 1 / basis["slopes"]
    assert (
        basis["centre"][plan["ramped"]] + basis["knee"][plan["ramped"]] * np.sinh(ends)
    ).max() < 70.001
    numbers = np.concatenate(numbers_in(smoothing)).clip(-200, 200)
    for decoded in (numbers, smoothing.centre[0] + smoothing.knee[0] * np.sinh(numbers)):
        assert abs(decoded - 117).min() > 0.1


def test_a_forgotten_value_leaves_the_knee_and_a_given_smoothing(rng):
    X = pd.DataFrame({"x": rng.normal(size=40), "ward": ["secret"] * 4 + ["a", "b"] * 18})
    X["claim"], y = np.r_[123_456.0, np.zeros(39)], X["x"] + rng.normal(size=40)
    smoothing = GRNNRegressor().fit(X, y).smoothing_
    assert smoothing.knee[2] == 2 * 123_456
    model = GRNNRegressor(smoothing).fit(X, y).forget(range(4))
    assert b"secret" not in pickle.dumps(model)
    assert model.sigma.knee[2] == model.smoothing_.knee[2] < 10


@both
def test_the_order_of_the_columns_changes_nothing(kind, clinic):
    X, y = clinic(200)
    X = X.assign(twin=X["smokes"][::-1].to_numpy())  # as often true as another column
    X["months"] = 12 * X["age"]
    other = X.iloc[:, [4, 9, 8, 1, 7, 0, 3, 6, 2, 5]]
    first, second = kind().fit(X[:150], y[:150]), kind().fit(other[:150], y[:150])
    np.testing.assert_allclose(answers(first, X), answers(second, other), atol=1e-9)
    sigmas = (pd.Series(m.sigma_, m.feature_names_in_).sort_index() for m in (first, second))
    np.testing.assert_allclose(*sigmas)


def test_the_order_of_the_rows_changes_nothing_past_one_block(clinic):
    X, y = clinic(2100)
    smoothing = GRNNRegressor().fit(X[:200], y[:200] * (X["age"][:200] - 55)).smoothing_
    assert smoothing.members["pattern_weights"]
    models = (GRNNRegressor(smoothing).fit(X[::step], y[::step]) for step in (1, -1))
    np.testing.assert_allclose(*(m.predict(X[:200]) for m in models), atol=1e-9)


@both
@pytest.mark.parametrize("size", [1e-320, 1e-300, 1e-270])
def test_tiny_features_are_learned_or_named(kind, size, rng):
    X = pd.DataFrame({"a": rng.normal(size=60), "tiny": size * rng.normal(size=60)})
    y = (X["tiny"] > 0) * 1
    if size < 1e-280:
        with pytest.raises(ValueError, match="Column 'tiny' spans less"):
            kind().fit(X, y)
    else:
        assert kind().fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize("n_heavy", [2, 3, 30])
@pytest.mark.parametrize("heavy", [1e7, 1e200])
def test_very_uneven_weights(heavy, n_heavy, rng):
    X, weights = rng.normal(size=(60, 2)), np.where(np.arange(60) < n_heavy, heavy, 1)
    y = X[:, 0] + rng.normal(size=60)
    assert np.isfinite(PNNClassifier().fit(X, y > y[:2].max(), weights).predict_proba(X)).all()
    assert (np.diff(GRNNRegressor().fit(X, y, weights).predict_quantiles(X, [0.1, 0.9])) >= 0).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["mixed-pnn", "mixed-grnn", "pnn"])
def test_a_format_2_committee_is_solved_once_and_keeps_all_it_had(name, monkeypatch):
    given = []
    upgraded = panel.Panel.fitted
    monkeypatch.setattr(Panel, "fitted", lambda *a: given.append(a) or upgraded(*a))
    model, _, rows, _ = pickle.loads(
        (Path(__file__).parents[1] / f"saved/format2-{name}.pickle").read_bytes()
    )
    before = answers(model, rows)
    assert len(given) == 1
    assert model.smoothing_ is model._model.smoothing
    np.testing.assert_array_equal(answers(pickle.loads(pickle.dumps(model)), rows), before)


def test_a_format_2_smoothing_can_still_be_given_as_sigma(monkeypatch):
    states = []
    monkeypatch.setattr(GRNNRegressor, "__setstate__", lambda self, state: states.append(state))
    _, _, rows, expected = pickle.loads(
        (Path(__file__).parents[1] / "saved/format2-grnn.pickle").read_bytes()
    )
    old = states[0]["_model"]
    model = GRNNRegressor(old["smoothing"]).fit(old["rows"]["X"], old["rows"]["y"][:, 0])
    np.testing.assert_allclose(model.predict(rows), expected, atol=0.01)
    assert replace(model.smoothing_, committee=None) == replace(old["smoothing"], committee=None)


@dataclass(frozen=True, eq=False)
class Nearest(Member):
    name = "nearest"

    points: np.ndarray
    outputs: np.ndarray

    @classmethod
    def fit(cls, settings, table):
        fits = table.values[:, : table.task.rank] @ table.task.spread
        return cls(table.terms[:, : table.basis.plan.n_plain], fits)

    def __call__(self, queries, basis, n_threads):
        return Output(self.outputs[KDTree(self.points).query(queries.terms.plain)[1]].T)


@both
def test_a_member_is_one_class_and_one_entry(kind, rng, monkeypatch):
    monkeypatch.setattr(panel, "MEMBERS", [*MEMBERS, Nearest])
    X = rng.random((300, 2))
    model = kind().fit(X, (X * 4).astype(int).sum(axis=1) % 2)
    assert model.search_results_["score"][3] < model.search_results_["score"][1]  # the trend's
    np.testing.assert_array_equal(answers(pickle.loads(pickle.dumps(model)), X), answers(model, X))
