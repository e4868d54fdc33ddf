"""What the default spends on a long or a dear table, and what it still sees there."""

import numpy as np
import pytest

from parzen import GRNNRegressor, PNNClassifier
from parzen._committee import holdouts, stack
from parzen._committee.blend import HeldOut, learn_blend
from parzen._committee.members import parzen
from parzen._committee.members.pattern_weights import PatternWeights
from parzen._committee.panel import all_seats
from parzen._committee.tasks import task_of
from parzen._data.holdout import together
from parzen._data.rows import Rows
from parzen._gradient.search import KernelSearch
from parzen.search import Committee, Gradient

QUICK = Committee(steps=10)


@pytest.mark.slow
def test_waves_that_only_all_the_rows_show_are_kept(rng):
    X = rng.random((42_000, 2))
    truth = np.sin(90 * X[:, 0]) * np.sin(90 * X[:, 1])
    y = rng.normal(truth, 0.3)
    losses = [
        np.square(GRNNRegressor(own).fit(X[2000:], y[2000:]).predict(X[:2000]) - y[:2000]).mean()
        for own in (QUICK, Gradient())
    ]
    assert losses[0] < 1.03 * losses[1]


@pytest.mark.parametrize(
    ("shape", "n_targets", "sizes"),
    [
        ((900, 5), 1, [300] * 3),
        ((1500, 5), 1, [500] * 2),
        ((6000, 5), 1, [2000]),
        ((40_000, 2), 1, [5000]),
        ((900, 5), 2000, [300]),
    ],
)
def test_how_many_rows_are_held_out(shape, n_targets, sizes, rng):
    found = together(
        Rows(rng.normal(size=shape), rng.normal(size=(shape[0], 1)), np.ones(shape[0]))
    )
    tests = holdouts.held_out(found.rows, holdouts.near_scale(found), n_targets)
    np.testing.assert_allclose([len(test) for test in tests], sizes, atol=2)


def test_a_group_that_is_all_of_the_sample_is_not_held_out(rng, monkeypatch):
    monkeypatch.setattr(stack, "rows_for", lambda plan: 50)
    X = rng.normal(size=(600, 2))
    model = GRNNRegressor(QUICK).fit(X, X[:, 0], groups=np.arange(600) == 7)
    assert model.score(X, X[:, 0]) > 0.9


def test_rows_that_are_worth_few_get_every_fold(rng):
    found = together(Rows(rng.normal(size=(6000, 2)), rng.normal(size=(6000, 1)), np.ones(6000)))
    assert len(holdouts.held_out(found.rows, holdouts.near_scale(found)._replace(worth=30), 1)) == 3


@pytest.mark.parametrize(
    ("n_kernels", "noise", "stays"), [(100, 0.2, 1), (10**6, 0.2, 0), (10**6, 0.6, 1)]
)
def test_a_member_stays_only_if_it_pays_for_its_time(n_kernels, noise, stays, rng):
    truth = rng.normal(size=(1, 4000))
    rows = Rows(truth.T, rng.normal(truth.T), np.ones(4000))
    task, (dear, cheap) = task_of(rows, {}), all_seats()[:2]
    outputs = {dear: rng.normal(truth, 0.7), cheap: rng.normal(truth, noise)}
    ends = np.array([-np.inf, np.inf])[:, None, None] + 0 * truth
    held = HeldOut({s: task.values(own.T).T for s, own in outputs.items()}, ends, truth[0], rows)
    assert (dear in learn_blend(task, held, {dear: n_kernels, cheap: 0}).weights) == stays


@pytest.mark.parametrize("is_rough", [False, True])
def test_the_kernels_search_is_as_long_as_its_weight_deserves(is_rough, rng, monkeypatch):
    scored, on_fold = [], KernelSearch.on_fold
    monkeypatch.setattr(
        KernelSearch, "on_fold", lambda self, *a: scored.append(self.max_rows) or on_fold(self, *a)
    )
    X = rng.random((3000, 6))
    y = np.sin(25 * X[:, :3]).prod(axis=1) if is_rough else rng.normal(9 * X.sum(axis=1))
    model = PNNClassifier(QUICK).fit(X[:, :3] if is_rough else X, y > np.median(y))
    assert scored == ([1024, 4096] if is_rough else [1024])
    assert np.isfinite(model.class_log_density(model.patterns_[:5])).all()


def test_a_local_linear_fit_must_pay_for_its_time(rng, monkeypatch):
    X = rng.random((300, 2))
    y, ridges = rng.normal(np.sin(5 * X[:, 0]) + 3 * X[:, 1], 0.05), []
    for price in (parzen.PLANE_PRICE, 1000):
        monkeypatch.setattr(parzen, "PLANE_PRICE", price)
        ridges.append(GRNNRegressor(QUICK).fit(X, y).smoothing_.ridge)
    assert [ridge is None for ridge in ridges] == [False, True]


def test_a_member_answers_only_the_queries_that_it_has_a_say_in(rng, monkeypatch):
    X = rng.normal(size=(40, 3)).repeat(8, axis=0)
    model = GRNNRegressor().fit(rng.normal(X, 0.05), X[:, 0] * X[:, 1] + np.sin(9 * X[:, 2]))
    counts, answer = [], PatternWeights.__call__
    monkeypatch.setattr(
        PatternWeights,
        "__call__",
        lambda self, q, *a: counts.append(len(q.X)) or answer(self, q, *a),
    )
    model.predict(np.r_[model.patterns_[:90], rng.normal(9, 1, (10, 3))])
    assert counts == [90, 10]


@pytest.mark.parametrize(
    ("sigma", "k", "n_each", "most"), [(Gradient(max_iter=12), 300, 2, 0.7), (QUICK, 100, 3, 0.23)]
)
def test_many_classes_of_a_few_rows_are_not_learned_by_heart(sigma, k, n_each, most, rng):
    y = np.arange(2000) % k
    X, n = rng.normal(rng.normal(0, 0.7, (k, 8))[y], 0.3), k * n_each
    P = PNNClassifier(sigma).fit(X[:n], y[:n]).predict_proba(X[n:])
    assert np.square(P - np.eye(k)[y[n:]]).sum(axis=1).mean() < most
