import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from parzen import PatrickFischerProjection, PNNClassifier, datasets, patrick_fischer_distance
from parzen._projection.criterion import Criterion

PAPERS = {"basis": "trigonometric", "criterion": "l2", "order": 4}


def error(projection, X, y, n=1000):
    return 1 - make_pipeline(projection, PNNClassifier()).fit(X[:n], y[:n]).score(X[n:], y[n:])


@pytest.mark.parametrize("basis", ["hermite", "trigonometric"])
@pytest.mark.parametrize("kind", ["normalized", "l2"])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_gradient_matches_finite_differences(table, rng, basis, kind, d):
    shares = rng.dirichlet(np.ones(150))
    criterion = Criterion(table[0].T, np.eye(3)[table[1]].T - 1 / 3, shares, basis, kind, 2)
    V, step = rng.normal(size=(d, 4)), 1e-6 * rng.normal(size=(d, 4))
    up, down = (criterion.of_free_matrix(V + s, 3)[0] for s in (step, -step))
    assert np.vdot(criterion.of_free_matrix(V, 3)[1], step) == pytest.approx((up - down) / 2, 1e-5)


def test_l2_is_half_the_papers_criterion_without_its_diagonal(rng):
    y, Z = np.arange(2000) % 2, rng.normal(size=(1, 2000))
    Z = (Z + y - (Z + y).mean()) / (Z + y).std()
    value = Criterion(Z, np.eye(2)[y].T - 0.5, np.full(2000, 1 / 2000), "hermite", "l2", 1).at(Z, 4)
    assert value[0] == pytest.approx(patrick_fischer_distance(Z.T, y, order=4) ** 2 / 2, rel=0.01)


@pytest.mark.parametrize("options", [{}, PAPERS], ids=["default", "paper"])
def test_finds_what_lda_cannot(options):
    X, y = datasets.make_hidden_modes(3000, 20, mixed_units=True, random_state=0)
    assert error(PatrickFischerProjection(**options), X, y) < 0.11
    assert LinearDiscriminantAnalysis().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) < 0.6
    X, y = datasets.make_rings(3000, mixed_units=True, random_state=0)
    assert error(PatrickFischerProjection(2, **options), X, y) < 0.02
    assert LinearDiscriminantAnalysis().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) < 0.6


def test_keeps_lda_where_lda_is_right():
    X, y = datasets.make_gaussian_case("a", 1000, random_state=0)
    model = PatrickFischerProjection().fit(X, y)
    lda = LinearDiscriminantAnalysis().fit_transform(X, y)
    assert model.order_ <= 2
    assert abs(np.corrcoef(model.transform(X).T, lda.T)[0, 1]) > 0.99


def test_outliers_constant_and_collinear_columns(rng):
    X, y = datasets.make_hidden_modes(3000, random_state=1)
    X = np.c_[X, X[:, 0] - X[:, 1], np.ones(3000)]
    X[:8, :5] = rng.normal(size=(8, 5)) * 1e7
    assert error(PatrickFischerProjection(), X, y) < 0.11


def test_more_features_than_rows(rng):
    y = np.arange(540) % 2
    assert (
        error(PatrickFischerProjection(2), rng.normal(size=(540, 300)) + y[:, None] / 2, y, 40)
        < 0.1
    )


def test_unequal_classes_under_their_own_or_uniform_priors():
    X, y = datasets.make_hidden_modes(6000, random_state=2)
    kept = (y == 0) | (np.arange(6000) % 6 == 0)
    assert error(PatrickFischerProjection(), X[kept], y[kept], 2000) < 0.08
    uniform = PatrickFischerProjection(priors="uniform").fit(X[kept], y[kept])
    assert error(make_pipeline("passthrough"), uniform.transform(X), y) < 0.11


def test_units_and_row_order_change_nothing(rng):
    X, y = datasets.make_rings(500, 5, random_state=0)
    order, other = rng.permutation(500), X * [1e-8, 1, 1e9, 3, 7] + [0, 1e3, 0, 0, 5]
    first = PatrickFischerProjection(2).fit_transform(X, y)
    second = PatrickFischerProjection(2).fit(other[order], y[order]).transform(other)
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_seven_components_have_full_rank_and_separate_the_digits(capsys):
    X, y = load_digits(return_X_y=True)
    model = PatrickFischerProjection(7, order=3, verbose=True).fit(X[::3], y[::3])
    assert "100%" in capsys.readouterr().err
    assert np.linalg.matrix_rank(model.components_) == len(model.get_feature_names_out()) == 7
    assert PNNClassifier().fit(model.transform(X[::3]), y[::3]).score(model.transform(X), y) > 0.93


@pytest.mark.parametrize("d", [1, 2])
def test_plot_shows_names_as_typed(table, pyplot, d):
    X, y = table[0], np.array(["$x_$", "<b>", "_a"])[table[1]]
    ax = PatrickFischerProjection(d).fit(X, y).plot(X, y)
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$x_$", "<b>", "_a"]


@pytest.mark.parametrize(
    "bad", [{"n_components": 5}, {"order": 0}, {"basis": "x"}, {"criterion": 1}]
)
def test_bad_parameters_are_named(table, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        PatrickFischerProjection(**bad).fit(*table[:2])


def test_weights_decide_which_rows_the_direction_serves(rng):
    X, y, is_first = rng.normal(size=(600, 2)), np.arange(600) % 2, np.arange(600) < 300
    X += 3 * y[:, None] * np.c_[is_first, ~is_first]
    for feature, is_heavy in enumerate((is_first, ~is_first)):
        found = PatrickFischerProjection(1).fit(X, y, np.where(is_heavy, 50, 1)).transform(X)
        assert abs(np.corrcoef(found[:, 0], X[:, feature])[0, 1]) > 0.95
