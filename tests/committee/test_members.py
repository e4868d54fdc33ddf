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
from parzen._committee.basis import Product
from parzen._committee.blend import HeldOut, gated, learn_blend
from parzen._committee.members import solver
from parzen._committee.members.metric import Layout, MetricLearner
from parzen._committee.members.pattern_weights import PatternWeights
from parzen._committee.panel import FAR, NEAR, all_seats
from parzen._committee.ridge import INTERCEPT, Note, Ridge, learn_ridge
from parzen._committee.table import Lesson, Queries
from parzen._committee.tasks import task_of
from parzen._core.geometry import Geometry
from parzen._data.rows import Rows

from oracles import matern


@pytest.fixture(params=[PNNClassifier, GRNNRegressor])
def prepared(request, clinic):
    """A mixed table, as members take it."""
    X, y = clinic(60)
    y = y if request.param is PNNClassifier else y + X["age"] / 10
    model = request.param().fit(X, y)._model
    learned = model.learned
    return model.table(learned.order, learned.links, learned.plan, learned.most_rows, 1)[0]


def learner_of(table, groups):
    ridge = learn_ridge(table.terms, table.values, table.weights, table.task, table.basis.plan)
    lesson, note = Lesson(table, None, groups, 60, 0), Note.of(ridge)
    return MetricLearner(Layout.of(table, ridge.coefficients), lesson, note)


@pytest.mark.parametrize("n", [1, 300, solver.ONE_BLOCK, solver.ONE_BLOCK + 1])
def test_the_solver_solves_on_both_sides_of_its_block_size(n, rng):
    Z, codes = rng.normal(size=(n, 3)), rng.integers(3, size=(n, 1))
    additive, noise, targets = Z * 0.3, rng.uniform(0.01, 0.2, n), rng.normal(size=(n, 2))
    geometry = Geometry(np.c_[Z, codes], np.array([1, 1, 1, 0.7]), n_coded=1)
    alpha = solver.solver(geometry, additive, noise, 2, None)(targets)
    K = matern(cdist(Z, Z, "sqeuclidean") + 0.49 * (codes != codes.T))
    residuals = (K + additive @ additive.T + np.diag(noise)) @ alpha - targets
    assert np.linalg.norm(residuals) <= 0.003 * np.linalg.norm(targets)


def test_the_solver_survives_a_kernel_so_flat_that_its_rounding_outweighs_the_noise(rng):
    Z, targets = rng.normal(0, 0.01, (2100, 8)), rng.normal(size=(2100, 1))
    geometry, noise = Geometry(Z, np.ones(8)), np.full(2100, 1e-6)
    alpha = solver.solver(geometry, np.ones((2100, 1)), noise, 1, None)(targets)
    fits = (matern(cdist(Z, Z, "sqeuclidean")) + 1) @ alpha
    assert np.square(fits - targets).mean() < 1.1


def test_the_product_equals_the_terms_times_the_matrix(prepared):
    basis, rows, numeric = prepared.basis, prepared.rows, prepared.basis.plan.numeric

    @given(st.integers(0, 1000), st.sampled_from([1, 7, 300]), st.booleans())
    def check(seed, n, is_sparse):
        rng = np.random.default_rng(seed)
        X, shape = rows.X[rng.integers(60, size=n)], (n, len(numeric))
        X[:, numeric] *= rng.choice([1, 1, 1.1, -3, 1e6, np.nan], shape)
        matrix = rng.normal(size=(len(basis.plan.owners), 3))
        product = Product(basis, sparse.csr_array(matrix) if is_sparse else matrix)
        terms, n = basis.terms(X), basis.plan.n_plain
        ramps = ((basis.bent(X)[:, basis.plan.ramped] - basis.starts) * basis.slopes).clip(0, 1)
        exact = np.c_[terms.plain, np.nan_to_num((ramps - basis.means[n:]) * basis.scales[n:])]
        np.testing.assert_allclose(basis.formed(terms), exact, rtol=1e-9, atol=1e-9)
        np.testing.assert_allclose(product(terms, 2), exact @ matrix, rtol=1e-9, atol=1e-9)

    check()


def test_the_trend_minimises_its_penalised_loss(prepared, rng):
    terms, values, task = prepared.terms, prepared.values, prepared.task
    variances = rng.uniform(0.01, 0.3, terms.shape[1])
    design, priors = np.c_[terms, np.ones(60)], np.r_[variances, INTERCEPT][:, None]

    def loss(flat):
        B = flat.reshape(len(priors), -1)
        if prepared.rows.has_classes:
            logs = log_softmax(design @ B + np.log(task.mean), axis=1)
            misfit, expected = (
                -(logs * (values + task.mean)),
                np.exp(logs) - task.mean,
            )
        else:
            misfit, expected = np.square(design @ B - values) / 2, design @ B
        slope = design.T @ (expected - values) + B / priors
        return misfit.sum() + (B * B / priors).sum() / 2, slope.ravel()

    found = Ridge.fitted(terms, values, prepared.weights, task, variances).coefficients.ravel()
    assert loss(found)[0] < minimize(loss, 0 * found, jac=True).fun + 0.01


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("group_size", [1, 3])
def test_the_metrics_gradient_is_that_of_refitting_without_each_group(prepared, group_size, rng):
    terms, values, task, groups = (
        prepared.terms,
        prepared.values,
        prepared.task,
        np.arange(60) // group_size,
    )
    learner = learner_of(prepared, groups)
    T, columns = learner.targets.astype(float), terms @ learner.inputs.toarray()
    owners, differs = (
        np.eye(learner.q)[learner.layout.owners],
        learner.codes[:, None] != learner.codes,
    )
    additive = (terms * learner.variances) @ terms.T

    def merit(x):
        share, noise, gain, weights, code_scales, mixing = learner._unpack(x)
        Z = (columns * weights) @ owners @ mixing
        K = matern(cdist(Z, Z, "sqeuclidean") + differs @ code_scales**2) + share * additive + 1
        held_out = np.empty_like(T)
        for own in groups == np.unique(groups)[:, None]:
            inner = K[~own][:, ~own] + noise * np.eye(60 - group_size)
            held_out[own] = K[own][:, ~own] @ np.linalg.solve(inner, T[~own])
        if not prepared.rows.has_classes:
            return -30 * np.log(np.square(T - held_out).sum())
        logs = log_softmax(gain * held_out + np.log(task.mean), axis=1)
        return (logs * (values + task.mean)).sum()

    x = rng.normal(0, 0.2, len(learner.priors))
    gradient = learner.gradient(x, np.arange(60))
    for part in np.split(np.arange(len(x)), [1, 2, 3, *learner.cuts]):
        step = np.zeros(len(x))
        step[part] = rng.normal(size=len(part)) * 1e-5
        slope = (merit(x + step) - merit(x - step)) / 2
        assert gradient @ step == pytest.approx(slope, rel=0.02, abs=1e-7)


def test_the_pattern_weights_are_kernel_ridge_regression(prepared, rng):
    learner, basis, terms = learner_of(prepared, np.arange(60)), prepared.basis, prepared.terms
    settings = learner.settings(rng.normal(0, 0.2, len(learner.priors)))
    mapping = np.zeros((terms.shape[1], settings["n_coordinates"]))
    np.add.at(mapping, (settings["terms"], settings["coordinates"]), settings["weights"])
    Z, differs = terms @ mapping @ settings["mixing"], learner.codes[:, None] != learner.codes
    K = matern(cdist(Z, Z, "sqeuclidean") + differs @ settings["code_scales"] ** 2)
    K += (terms * settings["variances"]) @ terms.T + 1
    fits = K @ np.linalg.solve(
        K + settings["noise"] * np.eye(60), prepared.values[:, : prepared.task.rank]
    )
    queries = Queries(prepared.rows.X, basis.terms(prepared.rows.X), None, False)
    found = PatternWeights.fit(settings, prepared)(queries, basis, 1).means.T
    np.testing.assert_allclose(found, fits @ prepared.task.spread, atol=0.01)


def learn_blends(task, held):
    near, far = (
        learn_blend(task, held[scale], {seat: 0 for seat in all_seats() if seat.scale == scale})
        for scale in (NEAR, FAR)
    )
    return gated(task, near, far, held)


def near_blend(outputs, y):
    """Of three members' outputs."""
    rows, seats = Rows(np.zeros((len(y), 0)), y, np.ones(len(y))), all_seats()
    task, ends = task_of(rows, {}), np.array([-np.inf, np.inf])[:, None, None] + 0 * outputs[0]
    outputs = outputs / getattr(task, "unit", 1)
    held = HeldOut(
        {seat: outputs[k % 3] for k, seat in enumerate(seats)}, ends, np.zeros(len(y)), rows
    )
    blend = learn_blends(task, {NEAR: held, FAR: held}).near
    return np.array([blend.weights.get(seat, 0) for seat in seats[:3]]), blend.calibrations[
        seats[2]
    ][0]


def test_a_blend_finds_the_one_member_that_knows_and_tempers_it(rng):
    logits = rng.normal(0, 2, (3, 2, 3000))
    y = (rng.logistic(size=3000) < (logits[2, 1] - logits[2, 0]) / 2).astype(int)
    weights, gains = near_blend(logits, y)
    assert weights[2] > 0.85
    np.testing.assert_allclose(gains, 0.5, atol=0.1)
    weights, gains = near_blend(logits[:, :1], (logits[2, 0] / 2 + rng.normal(size=3000))[:, None])
    assert weights[2] > 0.85
    assert gains == pytest.approx(0.5, abs=0.05)


def test_a_few_rows_cannot_make_a_blend_extreme(rng):
    outputs = rng.normal(size=(3, 1, 4))
    assert near_blend(outputs, (outputs[0] + rng.normal(size=4)).T)[0].max() < 0.8


@pytest.mark.parametrize(("apart", "share"), [(0, 0), (4, 1)])
def test_the_gate_opens_only_where_far_rows_can_be_told_from_near_ones(apart, share, rng):
    """Each scale's members are right about its own rows alone."""
    rows, held = Rows(np.zeros((400, 0)), rng.normal(size=(400, 1)), np.ones(400)), {}
    task, ends = task_of(rows, {}), np.array([-np.inf, np.inf])[:, None, None] + 0 * rows.y.T
    for scale, centre in ((NEAR, 0), (FAR, apart)):
        outputs = {seat: task.values(rows.y).T * (seat.scale == scale) for seat in all_seats()}
        held[scale] = HeldOut(outputs, ends, rng.normal(centre, 1, 400), rows)
    assert learn_blends(task, held).gate(np.array(apart - 0.5)) == pytest.approx(share, abs=0.2)
