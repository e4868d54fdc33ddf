"""Each member of the committee against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

from parzen import GRNNRegressor, PNNClassifier
from parzen._committee import solver
from parzen._committee.blend import blend_classes, blend_targets
from parzen._committee.metric import Layout, MetricLearner
from parzen._committee.product import Product
from parzen._committee.targets import Targets
from parzen._committee.trend import INTERCEPT, Trend, learn_trend
from parzen._core.geometry import Geometry


def matern(squares):
    return (1 + np.sqrt(squares)) * np.exp(-np.sqrt(squares))


@pytest.fixture(params=[PNNClassifier, GRNNRegressor])
def prepared(request, clinic):
    """The basis, rows, terms and targets of a mixed table."""
    X, y = clinic(60)
    y = y if request.param is PNNClassifier else y + X["age"] / 10
    model = request.param().fit(X, y)._model
    basis, rows = model.prepare(1).basis, model.rows
    return basis, rows, basis(rows.X), Targets.of(rows)


@pytest.mark.parametrize("n", [1, 300, solver.ONE_BLOCK, solver.ONE_BLOCK + 1])
def test_the_solver_solves_on_both_sides_of_its_block_size(n, rng):
    Z, codes = rng.normal(size=(n, 3)), rng.integers(3, size=(n, 1))
    additive, noise, targets = Z * 0.3, rng.uniform(0.01, 0.2, n), rng.normal(size=(n, 2))
    geometry = Geometry(np.c_[Z, codes], np.array([1, 1, 1, 0.7]), n_coded=1)
    alpha = solver.solve(geometry, additive, noise, targets, None)
    K = matern(cdist(Z, Z, "sqeuclidean") + 0.49 * (codes != codes.T))
    residuals = (K + additive @ additive.T + np.diag(noise)) @ alpha - targets
    assert np.linalg.norm(residuals) <= 0.003 * np.linalg.norm(targets)


def test_the_product_equals_the_terms_times_the_matrix(prepared):
    basis, rows, *_ = prepared
    numeric = basis.settings["numeric"]

    @given(st.integers(0, 1000), st.sampled_from([1, 7, 300]), st.booleans())
    def check(seed, n, is_sparse):
        rng = np.random.default_rng(seed)
        X, shape = rows.X[rng.integers(60, size=n)], (n, len(numeric))
        X[:, numeric] *= rng.choice([1, 1, 1.1, -3, 1e6, np.nan], shape)
        matrix = rng.normal(size=(len(basis.owners), 3))
        product = Product(basis, sparse.csr_array(matrix) if is_sparse else matrix)
        np.testing.assert_allclose(
            product(*basis.plain(X), 2), basis(X) @ matrix, rtol=1e-9, atol=1e-9
        )

    check()


def test_the_trend_minimises_its_penalised_loss(prepared, rng):
    _, _, terms, targets = prepared
    variances = rng.uniform(0.01, 0.3, terms.shape[1])
    design, priors = np.c_[terms, np.ones(60)], np.r_[variances, INTERCEPT][:, None]

    def loss(flat):
        B = flat.reshape(len(priors), -1)
        if targets.are_classes:
            logs = log_softmax(design @ B + np.log(targets.mean), axis=1)
            misfit, expected = (
                -(logs * (targets.values + targets.mean)),
                np.exp(logs) - targets.mean,
            )
        else:
            misfit, expected = np.square(design @ B - targets.values) / 2, design @ B
        slope = design.T @ (expected - targets.values) + B / priors
        return misfit.sum() + (B * B / priors).sum() / 2, slope.ravel()

    found = Trend.fitted(terms, targets, variances).coefficients.ravel()
    assert loss(found)[0] < minimize(loss, 0 * found, jac=True).fun + 0.01


@pytest.mark.parametrize("group_size", [1, 3])
def test_the_metrics_gradient_is_that_of_refitting_without_each_group(prepared, group_size, rng):
    basis, _, terms, targets = prepared
    trend, groups = learn_trend(terms, targets, basis), np.arange(60) // group_size
    layout = Layout.of(basis, terms, trend.coefficients)
    learner = MetricLearner(layout, terms, targets, groups, trend.variances, trend.coefficients)
    T, columns = learner.values.astype(float), terms @ learner.inputs.toarray()
    owners, flags = np.eye(learner.q)[layout.owners], learner.flags.astype(float)
    additive = (terms * learner.variances) @ terms.T

    def merit(x):
        share, noise, gain, weights, code_scales, mixing = learner._unpack(x)
        Z, costs = (columns * weights) @ owners @ mixing, code_scales**2
        apart = (costs.sum() - (flags * costs[learner.flag_owners]) @ flags.T) * (1 - np.eye(60))
        K = matern(cdist(Z, Z, "sqeuclidean") + apart.clip(0)) + share * additive + 1
        held_out = np.empty_like(T)
        for own in groups == np.unique(groups)[:, None]:
            inner = K[~own][:, ~own] + noise * np.eye(60 - group_size)
            held_out[own] = K[own][:, ~own] @ np.linalg.solve(inner, T[~own])
        if not targets.are_classes:
            return -30 * np.log(np.square(T - held_out).sum())
        logs = log_softmax(gain * held_out + np.log(targets.mean), axis=1)
        return (logs * (targets.values + targets.mean)).sum()

    x = rng.normal(0, 0.2, len(learner.priors))
    gradient = learner.gradient(x, np.arange(60))
    for part in np.split(np.arange(len(x)), [1, 2, 3, *learner.cuts]):
        step = np.zeros(len(x))
        step[part] = rng.normal(size=len(part)) * 1e-5
        slope = (merit(x + step) - merit(x - step)) / 2
        assert gradient @ step == pytest.approx(slope, rel=0.02, abs=1e-7)


def test_a_blend_finds_the_one_member_that_knows_and_tempers_it(rng):
    logits = rng.normal(0, 2, (3, 2, 3000))
    y = (rng.logistic(size=3000) < (logits[2, 1] - logits[2, 0]) / 2).astype(int)
    blend = blend_classes(logits, y, np.ones(3000), np.log([[0.5], [0.5]]))
    assert blend.weights[2] > 0.85
    np.testing.assert_allclose(blend.gains[2], 0.5, atol=0.1)
    blend = blend_targets(logits[:, :1], logits[2, :1] / 2 + rng.normal(size=3000), np.ones(3000))
    assert blend.weights[2] > 0.85
    assert blend.gains[2] == pytest.approx(0.5, abs=0.05)


def test_a_few_rows_cannot_make_a_blend_extreme(rng):
    outputs = rng.normal(size=(3, 1, 4))
    assert blend_targets(outputs, outputs[0] + rng.normal(size=4), np.ones(4)).weights.max() < 0.8
