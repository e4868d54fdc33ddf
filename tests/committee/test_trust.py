"""Ordinary data on which a default must not be confidently wrong."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score
from sklearn.pipeline import make_pipeline

from parzen import GRNNRegressor, PatrickFischerProjection, PNNClassifier
from parzen._committee.members.parzen import learn_kernel
from parzen._data.holdout import together
from parzen._data.rows import Rows
from parzen._gradient.search import KernelSearch
from parzen.search import Gradient, Grid

SEARCHES = pytest.mark.parametrize("sigma", ["auto", Gradient(), Grid()], ids=str)


def draw(rng, n, p=4, shift=0.0, width=1.0):
    X = rng.normal(0, width, (n, p))
    return X, rng.logistic(size=n) < 1.5 * (X[:, 0] + X[:, 1]) + shift


def excess(train, test, sigma="auto", weights=None):
    """parzen's test loss over that of the linear model that suits the data."""
    if train[1].dtype != bool:
        models = GRNNRegressor(sigma).fit(*train), RidgeCV().fit(*train)
        ours, best = (mean_squared_error(test[1], m.predict(test[0])) for m in models)
    else:
        models = PNNClassifier(sigma).fit(*train, weights), LogisticRegression().fit(*train)
        ours, best = (log_loss(test[1], m.predict_proba(test[0])) for m in models)
    return ours / best


def test_a_few_dozen_rows(rng):
    assert np.mean([excess(draw(rng, 45), draw(rng, 2000)) for _ in range(5)]) < 1.15


def test_no_signal(rng):
    X, y = rng.normal(size=(1400, 20)), rng.random(1400) < 0.5
    assert PNNClassifier().fit(X[:400], y[:400]).predict_proba(X[400:]).max(axis=1).mean() < 0.56


@SEARCHES
@pytest.mark.parametrize(("times", "noise"), [(2, 0), (2, 0.03), (6, 0.001)])
def test_rows_that_were_measured_again(sigma, times, noise, rng):
    (X, y), test = draw(rng, 150), draw(rng, 2000)
    again = X.repeat(times, axis=0) + rng.normal(0, noise, (150 * times, 4)), y.repeat(times)
    once, more = (
        PNNClassifier(sigma).fit(*rows).predict_proba(test[0]) for rows in ((X, y), again)
    )
    assert log_loss(test[1], more) < 1.1 * log_loss(test[1], once)


@SEARCHES
def test_a_rare_class(sigma, rng):
    found = excess(draw(rng, 2000, shift=-6.5), draw(rng, 20_000, shift=-6.5), sigma)
    assert found < (1.15 if sigma == "auto" else 1.5)


@SEARCHES
@pytest.mark.parametrize("share", [0.02, 0.06])
def test_a_large_effect_in_a_few_rows(sigma, share, rng):
    X = np.c_[rng.random(3000) < share, rng.normal(size=(3000, 3))]
    y = 80 * X[:, 0] + X[:, 1] + rng.normal(size=3000)
    assert GRNNRegressor(sigma).fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.95


def test_tight_twins_cost_a_rough_function_nothing(rng):
    X = rng.normal(size=(2300, 2)) * [1, 0.05]
    X[:, 1] += np.sin(2 * X[:, 0])
    y = np.sin(7 * X[:, 0]) + rng.normal(0, 0.3, 2300)
    again = X[:300].repeat(3, axis=0) + rng.normal(0, 1e-5, (900, 2)), y[:300].repeat(3)
    once, more = (
        GRNNRegressor().fit(*rows).predict(X[300:]) for rows in ((X[:300], y[:300]), again)
    )
    assert mean_squared_error(y[300:], more) < 1.1 * mean_squared_error(y[300:], once)


def test_a_class_that_was_filled_out_between_neighbours(rng):
    (X, y), (queries, truth) = draw(rng, 600, shift=-3.5), draw(rng, 8000, shift=-3.5)
    rare, starts = X[y], rng.integers(y.sum(), size=600 - 2 * y.sum())
    ends = np.linalg.norm(rare[:, None] - rare, axis=2).argsort()[starts, 1 + starts[::-1] % 5]
    made = rare[starts] + rng.random((len(starts), 1)) * (rare[ends] - rare[starts])
    even = np.r_[np.flatnonzero(truth)[:500], np.flatnonzero(~truth)[:500]]
    train = np.r_[X, made], np.r_[y, np.ones(len(made), bool)]
    assert excess(train, (queries[even], truth[even])) < 1.25


@SEARCHES
@pytest.mark.parametrize(("p", "flips"), [(3, 0.1), (5, 0), (5, 0.1), (6, 0.05)])
def test_a_discrete_table_is_learned_cell_by_cell(sigma, p, flips, rng):
    X = rng.integers(2, size=(3000, p))
    y = (X.sum(axis=1) % 2) ^ (rng.random(3000) < flips)
    assert PNNClassifier(sigma).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.97 - flips


@SEARCHES
@pytest.mark.parametrize("times", [3, 8, 9])
@pytest.mark.parametrize("kind", [PNNClassifier, GRNNRegressor])
def test_a_full_grid_whose_replicates_agree(sigma, kind, times, rng):
    cells, y = np.indices((6, 6)).reshape(2, -1).T, rng.integers(2, size=36)
    assert kind(sigma).fit(cells.repeat(times, axis=0), y.repeat(times)).score(cells, y) > 0.95


def test_a_class_of_one_group_is_never_tested_and_so_nothing_is_certain(rng):
    groups = np.arange(240) % 3
    X = rng.normal(rng.normal(size=(3, 4))[groups], 0.3)
    model = PNNClassifier().fit(X, groups % 2, groups=groups)
    assert model.predict_proba(rng.normal(size=(500, 4))).max() < 0.95
    assert roc_auc_score(groups % 2, model.predict_proba(X)[:, 1]) > 0.95


def test_queries_wider_than_the_training_rows(rng):
    assert excess(draw(rng, 600), draw(rng, 3000, width=3)) < 1.3


def test_a_far_query_keeps_its_side(rng):
    for _ in range(3):
        y = rng.random(200) < 0.5
        model = PNNClassifier().fit(rng.normal(2 * y - 1)[:, None], y)
        assert model.predict([[-100], [-10], [10], [100]]).tolist() == [False, False, True, True]


def test_a_slope_that_few_rows_suggest_gives_no_certainty_far_away(rng):
    X = rng.normal(size=(80, 4))
    model = PNNClassifier().fit(X, rng.logistic(size=80) < 2 * X[:, :3].sum(axis=1))
    far = np.outer([-30, 30], [1, -1, 0, 1])
    assert model.predict_proba(far).max() < 0.97


@pytest.mark.parametrize("change", [lambda w: w * 1e6, lambda w: w / 7, lambda w: w + 1e-9])
@pytest.mark.slow
def test_only_the_ratios_of_weights_matter(change, rng):
    (X, y), weights = draw(rng, 300), rng.integers(4, size=300)
    X, queries = X.round(), draw(rng, 500)[0].round()
    a, b = (PNNClassifier().fit(X, y, w).predict_proba(queries) for w in (weights, change(weights)))
    assert abs(a - b).mean() < 0.01


def test_a_few_heavy_rows_do_not_decide_alone(rng):
    assert excess(draw(rng, 1000), draw(rng, 3000), weights=rng.lognormal(0, 2.5, 1000)) < 1.2


def test_two_very_heavy_rows_do_not_silence_the_rest():
    losses = []
    for rng in map(np.random.default_rng, range(3)):
        X, weights = rng.normal(size=(2600, 3)), np.ones(600)
        y = rng.logistic(size=2600) < 3 * np.sin(2 * X[:, 0]) + X[:, 1]
        weights[[y.argmin(), y.argmax()]] = 200
        losses.append(
            log_loss(y[600:], PNNClassifier().fit(X[:600], y[:600], weights).predict_proba(X[600:]))
        )
    assert np.mean(losses) < 0.49  # 0.50 if nothing reins them in


def test_a_column_that_varies_only_by_rounding_is_a_constant(rng):
    def with_rounding(X, y):
        return np.c_[X, (X[:, 0] + 0.7) - X[:, 0]], y

    queries, truth = with_rounding(*draw(rng, 2000))
    assert excess(with_rounding(*draw(rng, 300)), (queries.astype(np.float32), truth)) < 1.1


def test_an_identifier_does_not_hide_copies(rng):
    X, y = draw(rng, 100)
    table = (
        pd.DataFrame(X.repeat(2, axis=0)).add_prefix("x").assign(name=[f"r{i}" for i in range(200)])
    )
    found = PNNClassifier().fit(table, y.repeat(2)).predict_proba(table[::2])
    np.testing.assert_allclose(found, PNNClassifier().fit(X, y).predict_proba(X), atol=0.15)


def test_the_weights_of_a_table_of_counts_are_observations(rng):
    cells, shares = np.indices((4, 4)).reshape(2, -1).T, rng.choice([0.1, 0.9], 16)
    counts = rng.binomial(40, shares).clip(1, 39)
    model = PNNClassifier().fit(
        np.r_[cells, cells], np.repeat([1, 0], 16), np.r_[counts, 40 - counts]
    )
    assert abs(model.predict_proba(cells)[:, 1] - shares).mean() < 0.1


def test_tight_classes_are_not_taken_for_twins(rng):
    centres, y = rng.normal(size=(20, 4)), np.arange(200) % 20
    model = PNNClassifier().fit(rng.normal(centres[y], 0.01), y)
    assert log_loss(y, model.predict_proba(rng.normal(centres[y], 0.01))) < 0.5


def test_a_very_wide_table_gets_fewer_steps_of_the_kernels_search(rng, monkeypatch):
    steps = []
    monkeypatch.setattr(
        KernelSearch, "on_fold", lambda self, *_, **__: [steps.append(self.max_iter)]
    )
    for p in (500, 600, 2000):
        found = together(Rows(*(rng.normal(size=(10, k)) for k in (p, 1)), np.ones(10)))
        learn_kernel(
            SimpleNamespace(found=found, table=SimpleNamespace(source=[None] * 4)), None, 1
        )
    assert steps == [18, 17, 9]


def test_the_mixing_of_features_fades_out_with_no_step(rng):
    def largest_correlation(p):
        X, y = draw(rng, 150, p)
        found = PNNClassifier(Gradient(max_iter=8)).fit(X, y).smoothing_.correlation
        return 0 if found is None else abs(found - np.eye(p)).max()

    assert largest_correlation(200) == 0 < largest_correlation(199) < largest_correlation(100) / 10


def test_one_typing_error_moves_nothing_far_from_it(rng):
    x = rng.uniform(0, 10, (500, 1))
    y, grid = np.sin(x[:, 0]) + rng.normal(0, 0.1, 500), np.linspace(0, 10, 200)[:, None]
    clean, typed = (GRNNRegressor().fit(x, t).predict(grid) for t in (y, np.r_[9999, y[1:]]))
    assert abs(typed - clean)[abs(grid - x[0])[:, 0] > 0.5].max() < 0.1


@pytest.mark.parametrize("p", [100, 101, 201])
@pytest.mark.slow
def test_no_cliff_in_the_number_of_features(p, rng):
    X = rng.normal(size=(1500, p))
    y = X.sum(axis=1) / np.sqrt(p) + rng.normal(0, 0.4, 1500)
    assert excess((X[:500], y[:500]), (X[500:], y[500:])) < 1.15


def test_many_weak_features(rng):
    y = rng.random(1200) < 0.5
    X = rng.normal(size=(1200, 300)) + 0.2 * y[:, None]
    models = PNNClassifier(), LogisticRegression()
    ours, linear = (m.fit(X[:200], y[:200]).score(X[200:], y[200:]) for m in models)
    assert ours > linear - 0.03


def test_a_wide_projection_does_not_pass_noise_on_as_signal(rng):
    X, y = rng.normal(size=(260, 500)), np.arange(260) % 2
    model = make_pipeline(PatrickFischerProjection(), PNNClassifier()).fit(X[:60], y[:60])
    assert model.predict_proba(X[60:]).max(axis=1).mean() <= 0.65


def test_the_members_weights_follow_the_data_and_are_shown(rng):
    X = rng.normal(size=(500, 3))
    model = PNNClassifier().fit(X, X[:, 0] * X[:, 1] > 0)
    assert model.smoothing_.members["trend"] < 0.1
    assert sum(model.smoothing_.members.values()) == pytest.approx(1)
    assert model.evidence(X[:1]).members == model.smoothing_.members


@pytest.mark.parametrize("kind", [PNNClassifier, GRNNRegressor])
def test_neither_threads_nor_the_order_of_rows_change_the_default(kind, rng):
    X, y = draw(rng, 2300)
    order = rng.permutation(2300)
    models = kind(n_threads=1).fit(X, y), kind(n_threads=2).fit(X[order], y[order])
    first, second = (getattr(m, "predict_proba", m.predict)(X[:300] + 0.1) for m in models)
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_a_rare_level_is_not_credited_with_its_groups_own_effects(rng):
    clinics = rng.normal(0, 0.5, 200)

    def visits(each):
        patient, x = np.arange(400).repeat(each), rng.normal(size=400 * each)
        y = clinics[patient // 2] + rng.normal(size=400)[patient] + rng.normal(x, 0.3)
        return pd.DataFrame({"clinic": pd.Categorical(patient // 2), "x": x}), y, patient

    (X, y, patient), (new, truth, _) = visits(10), visits(2)
    errors = GRNNRegressor().fit(X, y, groups=patient).predict(new) - truth
    assert np.mean(errors**2) < np.mean((new["x"] - truth) ** 2)


def test_a_class_that_weighs_almost_nothing(rng):
    X, y = rng.normal(size=(300, 2)), np.arange(300) % 2
    assert PNNClassifier().fit(X, y, np.where(y, 1, 1e-50)).predict(X).all()


def test_light_oversampling_is_found_where_chance_cannot_explain_it(rng):
    n_found = 0
    for X in rng.normal(size=(10, 1000, 6)):
        X[:80] = X[80:160] + rng.random((80, 1)) * (steps := rng.normal(0, 0.1, (80, 6)))
        X[160:240] = X[80:160] + steps
        rows = Rows(X, (np.arange(1000) < 240).astype(np.intp), np.ones(1000))
        n_found += together(rows).counts.sum() < 1000
    assert n_found >= 8


@pytest.mark.parametrize("axes", [np.eye(2), [[1, 0, 1, 2], [0, 1, 1, -1]]], ids=["2", "4"])
def test_rows_in_a_plane_are_not_taken_for_oversampled_by_chance(rng, axes):
    for X in rng.normal(size=(30, 400, 2)) @ axes:
        rows = Rows(X, (X[:, 0] > 0).astype(np.intp), np.ones(400))
        assert together(rows).counts.sum() == 400


@pytest.mark.parametrize(("share", "is_searched"), [(0, False), (0.1, True)])
def test_a_long_table_is_searched_for_twins_only_if_it_has_some(rng, share, is_searched):
    for X in rng.normal(size=(3 if is_searched else 25, 9000, 2)):
        X = np.r_[X, X[: int(share * 9000)] + 1e-6]
        found = together(Rows(X, np.zeros((len(X), 1)), np.ones(len(X))))
        assert (found.twins.radius > 0) == is_searched
