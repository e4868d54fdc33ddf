import numpy as np
import pytest

from parzen import GRNNRegressor, PNNClassifier
from parzen.kernels import Sharpened, Taylor
from parzen.search import Grid

import oracles


@pytest.mark.parametrize("kernel", [*oracles.KERNELS, Sharpened(3, 2)], ids=str)
@pytest.mark.parametrize("p", [1, 2, 3, 9])
def test_mass_is_one_and_sigma_is_the_standard_deviation(kernel, p):
    from scipy.special import gamma

    r = (np.arange(200_000) + 0.5) * 1e-4
    model = PNNClassifier(0.7, kernel=kernel).fit(np.zeros((1, p)), [0])
    density = np.exp(model.class_log_density(np.outer(r, np.eye(p)[0])))[:, 0]
    shells = density * 2 * np.pi ** (p / 2) / gamma(p / 2) * r ** (p - 1) * 1e-4
    assert shells.sum() == pytest.approx(1, abs=1e-3)
    deviation = 0.7 / getattr(kernel, "sharpness", 1)
    assert np.sqrt(shells @ r**2 / p) == pytest.approx(deviation, rel=1e-3)


def printed(terms, y, sigma, p=4):
    return terms @ np.eye(3)[y] / np.bincount(y) / ((2 * np.pi) ** (p / 2) * sigma**p)


@pytest.mark.parametrize(("k", "n"), [(2, 0), (2, 1), (3, 4)])
def test_sharpened_scores_are_as_printed(table, k, n):
    X, y, queries = table
    terms = np.exp(k**n * -oracles.squared_distances(queries, X, 2) / 2)
    model = PNNClassifier(2, kernel=Sharpened(k, n)).fit(X, y)
    np.testing.assert_allclose(model.class_scores(queries), printed(terms, y, 2), 1e-8)


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize("order", [1, 2, 7, 10])
@pytest.mark.parametrize(("sigma", "offset"), [(0.3, 0), (4, 1e9)])
def test_taylor_scores_are_as_printed(table, order, constant, sigma, offset):
    X, y, queries = table[0] + offset, table[1], table[2] + offset
    terms = oracles.taylor_terms(queries, X, sigma, order, constant)
    model = PNNClassifier(sigma, kernel=Taylor(order, constant)).fit(X, y)
    np.testing.assert_allclose(model.class_scores(queries), printed(terms, y, sigma), 1e-8)
    full = PNNClassifier(sigma, kernel=Taylor(order)).fit(X, y)
    np.testing.assert_array_equal(model.predict(queries), full.predict(queries))


@pytest.mark.parametrize("order", range(1, 11))
@pytest.mark.parametrize("parameter", ["priors", "loss"])
def test_a_higher_prior_or_loss_never_counts_against_a_class(table, order, parameter):
    X, y, queries = table
    for sigma in (0.3, 1.5):
        chosen = [
            PNNClassifier(sigma, kernel=Taylor(order), **{parameter: [1, weight, 1]})
            .fit(X, y)
            .predict(queries * 2)
            == 1
            for weight in (0.01, 0.5, 1, 3, 100)
        ]
        assert (np.diff(np.array(chosen, int), axis=0) >= 0).all()
    twins = PNNClassifier(0.5, kernel=Taylor(order), **{parameter: [1, 9]})
    assert twins.fit(np.r_[X, X], np.arange(300) >= 150).predict(queries).all()


def test_taylor_offers_no_probabilities(table):
    model = PNNClassifier(kernel=Taylor(3)).fit(*table[:2])
    for name in ("predict_proba", "predict_log_proba", "class_log_density"):
        assert not hasattr(model, name)
    with pytest.raises(ValueError, match="not a density"):
        model.explain(table[2])
    with pytest.raises(ValueError, match="not a density"):
        GRNNRegressor(kernel=Taylor(3)).fit(*table[:2])


def test_taylor_overflow_is_an_error(table):
    X, y, queries = table
    model = PNNClassifier(1.0, kernel=Taylor(10)).fit(X, y)
    for method in (model.predict, model.class_scores):
        with pytest.raises(ValueError, match="overflows at row 0"):
            method(queries * 1e20)
    with pytest.raises(ValueError, match="overflows at every sigma"):
        PNNClassifier(Grid(bounds=(1e-40, 1e-30)), kernel=Taylor(10)).fit(X, y)


@pytest.mark.parametrize("kernel", oracles.POWERS)
def test_an_unreached_query_goes_to_the_nearest_pattern(kernel):
    X = [[0], [1], [5], [6]]
    model = PNNClassifier(0.1, kernel=kernel).fit(X, [0, 0, 1, 1])
    assert np.isneginf(model.class_log_density([[100]])).all()
    assert model.predict_proba([[100], [2], [3]]).tolist() == [[0, 1], [1, 0], [0.5, 0.5]]
    assert model.explain([[100]], top=1)[0] == [[3]]
    regressor = GRNNRegressor(0.1, kernel=kernel).fit(X, [10, 20, 30, 40])
    np.testing.assert_allclose(regressor.predict([[100], [3], [0]]), [40, 25, 10])


@pytest.mark.parametrize("kernel", [Taylor(0), Taylor(2.5), Sharpened(0, 1), Sharpened(9, 999)])
def test_bad_kernel_parameters(table, kernel):
    with pytest.raises((ValueError, TypeError), match=r"order|k "):
        PNNClassifier(kernel=kernel).fit(*table[:2])
