import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from parzen import datasets


@pytest.mark.parametrize(
    ("case", "bayes"), [("a", 0.2146), ("b", 0.0032), ("c", 0.2237), ("d", 0.1603)]
)
def test_cases_have_their_bayes_errors(case, bayes):
    X, y = datasets.make_gaussian_case(case, 200_000, random_state=0)
    assert 1 - GaussianNB().fit(X, y).score(X, y) == pytest.approx(bayes, abs=0.003)


def test_a_radius_makes_one_class_surround_the_other():
    X, y = datasets.make_gaussian_case("d", radius=0.3, random_state=0)
    np.testing.assert_array_equal(np.linalg.norm(X, axis=1) > 0.3, y)
    with pytest.raises(ValueError, match="radius"):
        datasets.make_gaussian_case("d", 10, radius=9)


def test_hidden_modes_share_two_moments():
    X, y = datasets.make_hidden_modes(100_000, 3, random_state=0)
    np.testing.assert_allclose(X[y == 0].mean(axis=0), X[y == 1].mean(axis=0), atol=0.03)
    np.testing.assert_allclose(np.cov(X[y == 0].T), np.cov(X[y == 1].T), atol=0.04)


def test_rings():
    X, y = datasets.make_rings(3000, 2, random_state=0)
    assert np.std(np.linalg.norm(X, axis=1) - y - 1) == pytest.approx(0.15, rel=0.05)
