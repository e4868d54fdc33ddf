"""The fast Gauss transform, against direct summation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from parzen import KDE, GRNNRegressor, PNNClassifier
from parzen._core import shortcut, transform
from parzen._core.geometry import Geometry
from parzen._core.knots import Knots, Profile
from parzen._core.sums import Patterns
from parzen.search import Grid

import oracles

ONE = Knots([Profile.GAUSSIAN], [1.0])


@pytest.fixture
def served(monkeypatch):
    """Makes the transform seem free, and lists how many queries it answers at each call."""
    counts, sums = [], shortcut.Job.sums

    def counted(job, *arguments):
        found = sums(job, *arguments)
        counts.append(len(found[0]) - len(found[2]))
        return found

    monkeypatch.setattr(shortcut.Job, "sums", counted)
    monkeypatch.setattr(shortcut, "LEAST_PAIRS", 1)
    monkeypatch.setattr(transform, "PAIR_COST", 1e3)
    return counts


SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "clusters": lambda rng, size: rng.normal(size=size) + rng.integers(3, size=(size[0], 1)) * 1e6,
    "outliers": lambda rng, size: rng.normal(size=size) * np.where(rng.random(size) < 0.01, 1e9, 1),
    "offset": lambda rng, size: rng.random(size) * 5 + 1.7e9,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.usefixtures("simd")
def test_it_keeps_the_contract_near_and_far(served, rng, shape, p):
    X, queries = SHAPES[shape](rng, (600, p)), SHAPES[shape](rng, (300, p))
    queries[:100] += rng.normal(size=(100, p)) * np.geomspace(0.1, 50, 100)[:, None]
    weights = rng.lognormal(0, 3, 600) * np.where(rng.random(600) < 0.1, 1e-100, 1)
    found = KDE(0.7).fit(X, sample_weight=weights).score_samples(queries)
    oracles.assert_contract(found, oracles.log_density(queries, X, 0.7, weights))
    assert 100 < sum(served) < 300


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("crowded", [0, np.inf])
def test_a_line_keeps_it_by_polynomials_and_point_by_point(
    served, monkeypatch, rng, shape, crowded
):
    monkeypatch.setattr(transform, "CROWDED", crowded)
    X, weights = SHAPES[shape](rng, (600, 1)), rng.lognormal(0, 3, 600)
    queries = X[:300] + rng.normal(size=(300, 1)) * np.geomspace(0.1, 9, 300)[:, None]
    found = KDE(0.7).fit(X, sample_weight=weights).score_samples(queries)
    oracles.assert_contract(found, oracles.log_density(queries, X, 0.7, weights))
    assert sum(served) > 200


def test_a_crowded_line_is_the_same_on_any_threads(rng):
    x, queries = rng.normal(size=(2, 400_000))
    one, two = (KDE(0.1, n_threads=n).fit(x).score_samples(queries) for n in (1, 2))
    np.testing.assert_array_equal(one, two)
    oracles.assert_contract(one[:5], oracles.log_density(queries[:5, None], x[:, None], 0.1))


@settings(max_examples=15)
@given(p=st.integers(1, 3), seed=st.integers(0, 99))
def test_one_pattern_is_right_at_every_distance_that_is_trusted(served, p, seed):
    queries = np.random.default_rng(seed).normal(size=(400, p)) * np.linspace(0, 9, 400)[:, None]
    patterns = Patterns(Geometry(np.zeros((300, p)), np.ones(p)))
    for block in patterns.blocks(queries, ONE):
        exact = np.log(300) - np.square(queries[block.rows]).sum(axis=1) * np.log(2)
        oracles.assert_contract(block.sums[0, 0], exact)
    assert served[-1] > 50


def test_classes_values_tags_and_many_knots(served, rng):
    X, classes, tags = rng.normal(size=(500, 2)), rng.integers(2, size=500), np.arange(500) // 2
    weights, values, rates = rng.random(500), rng.normal(size=(500, 2)), [0.5, 1, 2, 1e4, 2e4]
    knots = Knots(
        [Profile.GAUSSIAN, Profile.SQUARED, Profile.SQUARED, Profile.GAUSSIAN, Profile.SQUARED],
        rates,
    )
    patterns = Patterns(Geometry(X, np.ones(2), classes, tags=tags), weights, values)
    u = np.where(tags[:, None] == tags, np.inf, oracles.squared_distances(X, X))
    for block in patterns.blocks(None, knots, tags=tags):
        for k, code in np.ndindex(5, 2):
            logs = (np.log(weights) - rates[k] * np.log(2) * u[block.rows])[:, classes == code]
            oracles.assert_contract(block.sums[k, code], total := logsumexp(logs, axis=1))
            means = np.exp(logs - total[:, None]) @ values[classes == code]
            np.testing.assert_allclose(block.columns[k, code], means.T, atol=1e-8)
    assert max(served) > 400


def test_the_estimators_answer_alike_with_and_without_it(rng, request):
    X, queries = rng.normal(size=(2, 700, 2))
    y = X[:, 0] * X[:, 1]
    calls = [
        lambda: PNNClassifier(Grid(6)).fit(X, y > 0).search_results_["score"],
        lambda: PNNClassifier(0.3).fit(X, y > 0).predict_log_proba(queries),
        lambda: GRNNRegressor(0.5, degree=1).fit(X, y).predict(queries),
        lambda: KDE([[0.2, 0.1], [0.1, 0.2]]).fit(X).score_samples(queries),
        lambda: KDE(0.2).fit(X[:, 0]).cdf(queries[:, 0]),
    ]
    expected, served = [call() for call in calls], request.getfixturevalue("served")
    for call, exact in zip(calls, expected, strict=True):
        served.clear()
        np.testing.assert_allclose(call(), exact, atol=1e-7)
        assert sum(served)


@pytest.mark.parametrize("p", [1, 2, 3])
def test_threads_change_no_bit(rng, p):
    X = rng.normal(size=(60_000, p))
    one, *others = (KDE(0.4, n_threads=n).fit(X) for n in (1, 2, 3))
    assert one._density.members[0]._patterns[0].shortcuts(X, ONE)
    for other in others:
        np.testing.assert_array_equal(one.pdf(X), other.pdf(X))
