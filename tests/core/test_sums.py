"""The accuracy contract, on every instruction set."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from parzen import PNNClassifier
from parzen._core.geometry import Geometry
from parzen._core.knots import Knots, Profile
from parzen._core.packing import Pack
from parzen._core.signed import SignedPatterns
from parzen._core.sums import Patterns
from parzen.kernels import NAMED

import oracles

pytestmark = pytest.mark.usefixtures("simd")
UNIT = Knots([Profile.GAUSSIAN], [0.5 / np.log(2)])


def check(X, y, queries, sigma, weights=None, kernel="gaussian"):
    found = PNNClassifier(sigma, kernel=kernel).fit(X, y, weights).class_log_density(queries)
    oracles.assert_contract(found, oracles.class_log_density(queries, X, y, sigma, weights, kernel))


@given(
    n=st.integers(1, 1500),
    m=st.integers(1, 70),
    p=st.sampled_from([1, 2, 3, 7, 33]),
    log_sigma=st.floats(-3, 2),
    offset=st.sampled_from([0, 1e3, -1.7e9]),
    weight_spread=st.sampled_from([0, 1, 60]),
    kernel=st.sampled_from(oracles.KERNELS),
)
def test_any_shape_offset_and_weights(n, m, p, log_sigma, offset, weight_spread, kernel):
    rng = np.random.default_rng([n, m, p])
    X, queries = rng.normal(size=(n, p)) + offset, rng.standard_t(2, size=(m, p)) + offset
    queries[0] = X[0]
    sigma = 10**log_sigma * rng.uniform(0.5, 2, p)
    weights = np.exp(weight_spread * rng.uniform(-1, 1, n))
    check(X, rng.integers(3, size=n), queries, sigma, weights, kernel)


@pytest.mark.parametrize("p", [1, 20, 2000])
@pytest.mark.parametrize("gap", [1e2, 1e4, 1e6, 1e12])
def test_tight_clusters_far_apart(rng, p, gap):
    X = rng.normal(size=(140, p)) / np.sqrt(p) + gap * rng.integers(2, size=(140, 1))
    check(X[:120], rng.integers(2, size=120), X[110:], 0.7)


@pytest.mark.parametrize("distance", [1e2, 1e9, 1e140])
def test_far_queries(table, distance):
    X, y, queries = table
    check(X, y, queries * distance, 0.5)


@pytest.mark.parametrize("unit", [1e-250, 1e250])
def test_extreme_units(table, unit):
    X, y, queries = table
    check(X * unit, y, queries * unit, 0.5 * unit)


def test_a_pattern_whose_distance_overflows_adds_nothing(table):
    X, y, queries = table
    model = PNNClassifier(1.0).fit(np.r_[X, [[1e200] * 4]], np.r_[y, 0])
    exact = oracles.class_log_density(queries, X, y, 1.0)
    exact[:, 0] += np.log((y == 0).sum() / ((y == 0).sum() + 1))
    oracles.assert_contract(model.class_log_density(queries), exact)


@pytest.mark.parametrize("kernel", oracles.KERNELS)
@pytest.mark.parametrize(("p", "sigma"), [(1, 0.002), (2, 0.02), (6, 0.1)])
def test_skipping_leaves_loses_nothing(rng, p, sigma, kernel):
    X = rng.standard_t(3, size=(6300, p))
    check(X[:6000], rng.integers(2, size=6000), X[6000:], sigma, rng.lognormal(0, 3, 6000), kernel)


def test_lattice_points_on_a_tophats_edge_count(rng):
    X = rng.integers(9, size=(300, 2)) + 1000.0
    check(X, rng.integers(2, size=300), X[:50], 1.0, kernel="tophat")


@pytest.mark.parametrize("m", [1, 9, 300])
def test_threads_change_no_bit(rng, m):
    X, y, queries = rng.normal(size=(70_000, 5)), rng.random(70_000) < 0.1, rng.normal(size=(m, 5))
    models = [PNNClassifier(0.2, n_threads=n).fit(X, y) for n in (1, 2, 5)]
    first, *others = [model.class_log_density(queries) for model in models]
    for other in others:
        np.testing.assert_array_equal(first, other)
    oracles.assert_contract(first[:9], oracles.class_log_density(queries[:9], X, y, 0.2))


@pytest.mark.parametrize(
    ("p", "sigma", "offset"), [(2, 0.01, 0), (15, 0.5, 1e4), (784, 1, 0), (3, 1e-25, 0)]
)
def test_float32_keeps_its_bound(rng, p, sigma, offset):
    X = (rng.normal(size=(1050, p)) + offset).astype(np.float32)
    X, y, queries = X[:1000], rng.integers(2, size=1000), X[990:]
    found = PNNClassifier(sigma).fit(X, y).class_log_density(queries)
    exact = oracles.class_log_density(queries, X, y, sigma)
    depth = abs(exact + p * np.log(sigma * np.sqrt(2 * np.pi)))
    assert found.dtype == np.float64
    assert (abs(found - exact) <= 1e-3 + 1e-4 * depth).all()


@pytest.mark.parametrize("n", [203, 40_000])
def test_values_tags_and_stretch(rng, n):
    X, values, weights = rng.normal(size=(n, 4)), rng.normal(size=(n, 3)), rng.random(n)
    stretch, tags = rng.uniform(0.5, 9, n), rng.integers(5, size=n)
    patterns = Patterns(Geometry(X, np.ones(4), stretch=stretch, tags=tags), weights, values)
    (block,) = patterns.blocks(X[:20], UNIT, tags=tags[:20])
    logs = np.log(weights) - oracles.squared_distances(X[:20], X) * stretch / 2
    logs[tags[:20, None] == tags] = -np.inf
    means = (softmax(logs, axis=1) @ values)[block.rows]
    np.testing.assert_allclose(block.columns[0, 0].T, means, atol=1e-9)


@given(
    n=st.sampled_from([1, 5, 300, 3000, 40_000]),
    p=st.sampled_from([1, 2, 15]),
    n_columns=st.sampled_from([1, 2, 5]),
    sigma=st.sampled_from([0.1, 1.0]),
    offset=st.sampled_from([0, 1e9]),
    spread=st.sampled_from([0, 40]),
    kernel=st.sampled_from(oracles.KERNELS),
)
def test_signed_sums(n, p, n_columns, sigma, offset, spread, kernel):
    rng = np.random.default_rng([n, p])
    X, queries = rng.uniform(-1, 1, (n, p)) + offset, rng.uniform(-1, 1, (40, p)) + offset
    weights = rng.normal(size=n) * np.exp(spread * rng.uniform(-1, 1, n))
    values = rng.normal(size=(n, n_columns))
    values[1:, 0] *= X[1:, 0] > offset + 0.5  # so the patterns that count may all be far away
    classes, chosen = np.arange(n) % 2, NAMED[kernel]
    geometry = Geometry(X, np.full(p, chosen.unit(p) / sigma), classes)
    found = SignedPatterns(geometry, values, weights).sums(queries, chosen.knots(np.ones(1))[0])[0]
    peak = oracles.log_kernel(X[:1], X[:1], sigma, kernel)
    K = np.exp(oracles.log_kernel(queries, X, sigma, kernel) - peak)
    for k, sums in enumerate(found):
        terms = (values * weights[:, None])[classes == k]
        exact, bound = K[:, classes == k] @ terms, K[:, classes == k] @ abs(terms)
        assert (abs(sums.T - exact) <= 1e-9 * bound + 1e-230).all()


@given(
    p=st.sampled_from([0, 1, 3, 9]),
    n_coded=st.integers(1, 3),
    n_ignored=st.integers(0, 3),
    gap=st.sampled_from([0, 1e5]),
    m=st.sampled_from([1, 70]),
)
def test_codes_gaps_and_ignored_directions(p, n_coded, n_ignored, gap, m):
    rng, n_ignored = np.random.default_rng([p, n_coded]), min(n_ignored, p)
    far = gap * rng.integers(2, size=(700 + m, 1))
    X = np.c_[5 * rng.normal(size=(700 + m, p)) + far, rng.integers(3, size=(700 + m, n_coded))]
    X, queries, scale, stretch = (
        X[m:],
        X[:m],
        rng.uniform(0.5, 2, p + n_coded),
        rng.uniform(1, 3, 700),
    )
    queries[:, p if n_ignored else 0 :][rng.random(m) < 0.5, ::2] = np.nan
    ignored = np.linalg.qr(rng.normal(size=(m, p, n_ignored)))[0].mT
    steps = np.nan_to_num(queries[:, None] - X)
    measured = steps[..., :p] * scale[:p]
    measured -= measured @ ignored.mT @ ignored
    u = np.square(measured).sum(axis=2) * stretch + (steps[..., p:] != 0) @ scale[p:] ** 2
    values = rng.normal(size=(700, 2))
    patterns = Patterns(
        Geometry(X, scale, n_coded=n_coded, stretch=stretch), None, values, by_code=True
    )
    (block,) = patterns.blocks(queries, UNIT, ignored=ignored if n_ignored else None)
    oracles.assert_contract(block.sums[0, 0], logsumexp(-u / 2, axis=1)[block.rows])
    split = np.einsum("qj,jv,qjc->vcq", softmax(-u / 2, axis=1), values, steps[..., p:] != 0)
    known = ~np.isnan(queries[block.rows]).any(axis=1)
    found, exact = block.columns[0, 0, 2:], split.reshape(-1, m)[:, block.rows]
    np.testing.assert_allclose(found[:, known], exact[:, known], atol=1e-8)


@pytest.mark.parametrize("scale", [0.1, 3, 80])
@pytest.mark.parametrize(("p", "n_columns"), [(1, 1), (2, 3), (20, 1)])
def test_the_matern_profile(rng, p, n_columns, scale):
    X, values = rng.normal(size=(3000, p)), rng.normal(size=(3000, n_columns))
    d = np.sqrt(oracles.squared_distances(X[:50], X)) * scale
    K, patterns = (1 + d) * np.exp(-d), SignedPatterns(Geometry(X, np.full(p, scale)), values)
    found = patterns.sums(X[:50], Knots([Profile.MATERN], [1 / np.log(2)]))[0, 0].T
    assert (abs(found - K @ values) <= 1e-9 * K @ abs(values)).all()


def test_new_weights_and_values_need_no_packing(rng, monkeypatch):
    X, tags = rng.normal(size=(500, 3)), np.arange(500)
    geometry, values = Geometry(X, np.ones(3), tags=tags), rng.normal(size=(500, 1))
    K = np.exp(-oracles.squared_distances(X, X) / 2) - np.eye(500)
    SignedPatterns(geometry, -values).sums(None, UNIT, tags=tags)
    monkeypatch.setattr(Pack, "__init__", None)
    found = SignedPatterns(geometry, values).sums(None, UNIT, tags=tags)
    np.testing.assert_allclose(found[0, 0].T, K @ values, atol=1e-8)
    (block,) = Patterns(geometry, values[:, 0] ** 2).blocks(X, UNIT, tags=tags)
    oracles.assert_contract(block.sums[0, 0], np.log(K @ values**2)[block.rows, 0], 1e-8)


def test_mismatched_arrays_never_reach_compiled_code():
    X = np.zeros((4, 2))
    with pytest.raises(ValueError, match="Every class"):
        Geometry(X, np.ones(2), np.array([0, 0, 2, 2]))
    with pytest.raises(ValueError, match="features"):
        next(Patterns(Geometry(X, np.ones(2))).blocks(np.zeros((1, 3)), UNIT))
    with pytest.raises(ValueError, match="each pattern"):
        SignedPatterns(Geometry(X, np.ones(2)), np.ones((3, 1)))


@pytest.mark.parametrize("distance", [1e3, 1e5, 1e20])
def test_float32_rows_far_from_every_pattern_are_redone_in_float64(rng, distance):
    X = rng.normal(size=(200, 3)).astype(np.float32)
    y, queries = np.arange(200) % 2, X[:20] * np.float32(distance)
    found = PNNClassifier(1.0).fit(X, y).class_log_density(queries)
    oracles.assert_contract(found, oracles.class_log_density(queries, X, y, 1.0))
