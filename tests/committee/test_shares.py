"""A row's share is what a fit with that row's target changed would show."""

import numpy as np
import pandas as pd
import pytest

from parzen import GRNNRegressor, PNNClassifier
from parzen._committee import shares as module
from parzen.search import Committee

QUICK = Committee(steps=10)


def refitted(model, X, y, row, query, **options):
    """What that row's share of one query's answer should be."""

    def answer(targets):
        return type(model)(model.smoothing_, **options).fit(X, targets)

    is_own = np.arange(len(y)) == row
    if isinstance(model, GRNNRegressor):
        step = (y[row] if model._model.links else y.std()) / 50
        return (answer(y + step * is_own).predict(query) - model.predict(query))[0] / step
    others = [answer(np.where(is_own, c, y)) for c in model.classes_ if c != y[row]]
    before, *after = (own.predict_proba(query)[0, y[row]] for own in (model, *others))
    return before - np.mean(after)


def error(model, X, y, queries, top=1, **options):
    rows, shares = model.explain(queries, top)
    truth = [
        [refitted(model, X, y, row, queries[i : i + 1], **options) for row in own]
        for i, own in enumerate(rows)
    ]
    return abs(shares - truth).sum() / np.abs(truth).sum()


@pytest.fixture
def wavy(rng):
    X = rng.normal(size=(124, 3))
    return X[:120], rng.normal(X[:, 0] + np.sin(2 * X[:, 1]), 0.3)[:120], X[120:]


@pytest.mark.parametrize("link", [np.positive, lambda y: np.exp(2 * y)])
def test_a_regressions_shares_are_slopes_in_the_targets(wavy, link):
    X, y, queries = wavy
    model = GRNNRegressor(QUICK).fit(X, y := link(y))
    assert bool(model._model.links) == (link is not np.positive)
    assert error(model, X, y, queries, 2) < (0.1 if model._model.links else 0.02)


@pytest.mark.parametrize("options", [{}, {"priors": [1, 5, 2]}])
def test_a_classifiers_shares_are_falls_in_probability(table, options):
    X, y, queries = table
    model = PNNClassifier(QUICK, **options).fit(X, y)
    assert error(model, X, y, queries[:3], **options) < 0.04


def test_the_first_row_named_matters_most_and_some_push_the_other_way(rng):
    X = rng.normal(size=(30, 1))
    model = GRNNRegressor(QUICK).fit(X, y := rng.normal(3 * X[:, 0]))
    (rows,), (shares,) = model.explain([[1.5]], top=30)
    truth = np.array([refitted(model, X, y, row, [[1.5]]) for row in range(30)])
    np.testing.assert_allclose(shares, truth[rows], atol=0.005)
    assert (np.diff(abs(shares)) <= 0).all()
    assert shares.min() < -0.01


def test_classes_that_separate_move_less_than_newtons_step_says(rng):
    X = rng.normal(size=(303, 8))
    X[:3] -= X[:3].mean(axis=1, keepdims=True) - 0.02  # queries near the border
    y = (X.sum(axis=1) > 0) * 1
    model = PNNClassifier(QUICK).fit(X[3:], y[3:])
    assert error(model, X[3:], y[3:], X[:3]) < 0.05
    rows, shares = model.explain(X[:1], top=300)
    assert abs(shares[0, 100] - refitted(model, X[3:], y[3:], rows[0, 100], X[:1])) < 0.01


@pytest.mark.parametrize(("p", "gap", "work"), [(2, 0.5, module.SPARE_WORK), (3, 3, 0)])
def test_the_leaders_are_found_where_classes_separate(rng, monkeypatch, p, gap, work):
    X = rng.normal(size=(320, p))
    X += gap * (y := X.sum(axis=1) > 0)[:, None]
    model, found = PNNClassifier(QUICK).fit(X[20:], y[20:]), []
    for own in (work, 10**6):  # with which every row is tried in full
        monkeypatch.setattr(module, "SPARE_WORK", own)
        found.append(abs(model.explain(X[:20], top=1)[1]).sum())
    assert found[0] > 0.99 * found[1]


def test_a_row_of_a_rare_class_changes_its_frequency_too(rng):
    X = rng.normal(size=(200, 2))
    y, rare = (X.prod(axis=1) > 0) * 1, np.argsort(np.square(X - 1).sum(axis=1))[:4]
    y[rare] = 2
    assert error(PNNClassifier(QUICK).fit(X, y), X, y, X[rare[:3]] + 0.03) < 0.02


def test_shares_pass_through_corrections(rng):
    X = np.c_[rng.integers(6, size=(403, 2)), rng.random(403)]
    y = rng.normal(rng.normal(size=(6, 6))[*X[:, :2].astype(int).T], 0.4)[3:]
    for model, targets in (GRNNRegressor(QUICK), y), (PNNClassifier(QUICK), (y > 0) * 1):
        assert model.fit(X[3:], targets).smoothing_.corrections
        assert error(model, X[3:], targets, X[:3]) < 0.08


def test_shares_pass_through_the_means_of_rare_levels(rng):
    levels = rng.integers(150, size=404)
    X = pd.DataFrame({"x": rng.normal(size=404), "shop": pd.Categorical(levels)})
    y = rng.normal(X["x"] + rng.normal(0, 2, 150)[levels], 0.5)[:400]
    model = GRNNRegressor(QUICK).fit(X[:400], y)
    assert model._model.learned.plan.rare
    assert error(model, X[:400], y, X[400:]) < 0.1


def test_shares_follow_a_slope_past_the_rows_and_an_unknown_cell(rng):
    X = np.c_[np.arange(150), rng.normal(size=150)]
    model = GRNNRegressor(QUICK).fit(X, y := rng.normal(0.1 * X[:, 0] + X[:, 1]))
    assert error(model, X, y, np.array([[300, 0], [70, np.nan]]), 2) < 0.05
    assert not model.explain([[np.nan, np.nan]])[1].any()


def test_a_member_that_only_serves_unknown_cells_has_a_part_in_the_shares(rng):
    X = rng.normal(size=(200, 3))
    model = GRNNRegressor(QUICK).fit(X, y := rng.normal(X @ [3, 1, 1], 0.01))
    assert not model.smoothing_.members["parzen"]
    assert error(model, X, y, np.array([[np.nan, 0.5, 0]]), 2) < 0.05


def test_copies_divide_the_share_of_their_place(rng):
    X = rng.normal(size=(20, 2)).repeat(6, axis=0)
    y = np.round(rng.normal(rng.normal(0, 3, 20).repeat(6), 0.7))
    model = GRNNRegressor(QUICK).fit(X, y)
    assert model._model.learned.short
    assert error(model, X, y, X[::50], 2) < 0.08
    np.testing.assert_allclose(model.explain(X[:1], 6)[1], 1 / 6, atol=0.03)


def test_a_slip_has_no_share(wavy):
    X, y, _ = wavy
    model = GRNNRegressor(QUICK).fit(X, np.r_[1e6, y[1:]])
    (rows,), (shares,) = model.explain(X[:1], top=120)
    assert shares[rows == 0] == 0


def test_neither_the_batch_nor_the_number_asked_for_changes_a_share(table, monkeypatch):
    X, y, queries = table
    model = PNNClassifier(QUICK).fit(X, y)
    rows, shares = model.explain(queries[:4], top=20)
    monkeypatch.setattr(module, "BATCH", 500)
    few = model.explain(queries[:4], top=3)
    np.testing.assert_array_equal(few[0], rows[:, :3])
    np.testing.assert_allclose(few[1], shares[:, :3], atol=2e-3)


@pytest.mark.parametrize("kernel", ["exponential", "biweight"])
def test_a_committee_under_another_kernel(wavy, kernel):
    X, y, queries = wavy
    smoothing = GRNNRegressor(QUICK).fit(X, y).smoothing_
    model = GRNNRegressor(smoothing, kernel=kernel).fit(X, y)
    assert error(model, X, y, queries, kernel=kernel) < 0.05
