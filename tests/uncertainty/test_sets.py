import numpy as np
import pytest
from scipy.special import ndtri, softmax

from parzen import PNNClassifier
from parzen._committee.trials import Sounding
from parzen._data.rows import Rows
from parzen._uncertainty.held_out import HeldOut
from parzen._uncertainty.kinds import Kinds
from parzen._uncertainty.sets import Sets
from parzen.kernels import Taylor
from parzen.search import Committee, Gradient

QUICK = Committee(steps=10)


def draw(rng, n):
    X = rng.normal(size=(n, 3))
    P = softmax(1.5 * X + [2, 0.5, -1], axis=1)
    return X, (P.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1), P


def coverages(sets, y):
    return np.array([sets[y == k, k].mean() for k in range(sets.shape[1])])


@pytest.mark.parametrize("sigma", [QUICK, Gradient(), 0.5])
def test_each_class_is_covered_by_sets_that_are_nested_and_about_as_small_as_can_be(rng, sigma):
    X, y, P = draw(rng, 5000)
    model = PNNClassifier(sigma).fit(X[:700], y[:700])
    small, sets = (model.predict_set(X[700:], coverage) for coverage in (0.8, 0.9))
    np.testing.assert_allclose(coverages(sets, y[700:]), 0.9, atol=0.07)
    assert (small <= sets).all()
    assert small.any(axis=1).all()
    assert sets.mean() < 1.2 * ([np.quantile(P[y == k, k], 0.1) for k in range(3)] <= P).mean()


@pytest.mark.parametrize("n", [8, 10, 25, 60])
def test_the_coverage_is_at_least_what_was_asked_from_few_rows(rng, n):
    found, queries = [], np.log(np.full((2, 2000), 0.5))
    queries[0] += ndtri((np.arange(2000) + 0.5) / 2000) - 9  # never the leading class
    for _ in range(300):
        logs = np.log(np.full((2, n), 0.5)) + rng.normal(size=n) - 9
        rows = Rows(np.zeros((n, 0)), np.zeros(n, int), np.ones(n))
        held = {"near": HeldOut(rows, logs, np.zeros(n), np.ones(n), logs)}
        sets = Sets.of(held, Kinds.of(held), np.ones(2))
        found.append(sets(Sounding(queries, *np.zeros((3, 2000))), 0.9)[0].mean())
    assert 0.9 < np.mean(found) < 0.91 + 1 / (n + 1)


def test_a_class_too_rare_to_calibrate_is_always_in(rng):
    X, y = rng.normal(size=(206, 2)), np.r_[np.arange(200) % 2, [2] * 6]
    X += 6 * np.eye(3, 2)[y]
    model = PNNClassifier(QUICK).partial_fit(X, y, classes=[0, 1, 2, 3])
    sets = model.predict_set(X[:200] + 0.1)
    assert sets[:, 2:].all()
    assert (sets[:, :2] == np.eye(2)[y[:200]]).all()
    assert model.predict_set(X[:200] + 0.1, 0.5)[:, 2].mean() < 0.05


@pytest.mark.parametrize("sigma", [QUICK, 0.5])
def test_priors_change_nothing_and_a_blank_query_rules_nothing_out(rng, sigma):
    X, y, _ = draw(rng, 200)
    plain, other = (PNNClassifier(sigma, priors=own).fit(X, y) for own in (None, [1, 1, 30]))
    np.testing.assert_array_equal(plain.predict_set(X + 0.1), other.predict_set(X + 0.1))
    assert plain.predict_set([[np.nan] * 3]).all()


def test_known_cells_of_a_discrete_table_have_their_own_thresholds(rng):
    X = rng.integers(2, size=(3000, 3))
    y = (X.sum(axis=1) + (rng.random(3000) < 0.03)) % 2
    sets = PNNClassifier(QUICK).fit(X[:600], y[:600]).predict_set(X[600:])
    assert coverages(sets, y[600:]).min() > 0.9
    assert sets.sum(axis=1).mean() < 1.1


@pytest.mark.parametrize("scatter", [0.05, 0.2])
def test_new_subjects_are_covered(rng, scatter):
    subjects, which = rng.normal(size=(1060, 4)), np.r_[np.arange(60).repeat(8), 60:1060]
    X, y = rng.normal(subjects[which], scatter), (rng.logistic(subjects[:, 0]) > 0)[which] * 1
    model = PNNClassifier(QUICK).fit(X[:480], y[:480])
    assert coverages(model.predict_set(X[480:]), y[480:]).min() > 0.78
    assert model.predict_set(rng.normal(subjects[:60], scatter)).sum(axis=1).mean() < 1.1 + scatter


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan, [0.8, 0.9], "high"])
def test_a_bad_coverage_is_refused(table, coverage):
    with pytest.raises((ValueError, TypeError), match="coverage"):
        PNNClassifier(1.0).fit(*table[:2]).predict_set(table[2], coverage)


def test_a_taylor_kernel_has_no_sets():
    assert not hasattr(PNNClassifier(kernel=Taylor(2)), "predict_set")


def test_a_few_twins_leave_the_sets_of_the_training_rows_small(rng):
    X, y, _ = draw(rng, 400)
    X[:3], y[:3] = X[3:6] + 1e-6, y[3:6]
    model = PNNClassifier(QUICK).fit(X, y)
    assert model.predict_set(X).mean() < 1.1 * model.predict_set(draw(rng, 2000)[0]).mean()


def test_a_toss_up_between_classes_that_lie_apart_rules_out_neither(rng):
    y = (np.arange(300) % 3 > 0) * 1
    model = PNNClassifier(QUICK).fit(rng.normal(5 * y)[:, None], y)
    line = np.linspace(0, 5, 2000)[:, None]
    assert model.predict_set(line[[abs(model.predict_proba(line)[:, 1] - 0.55).argmin()]]).all()
