import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedStratifiedKFold,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from parzen import KDE, GRNNRegressor, PNNClassifier, compare_stability
from parzen.studies import StabilityComparison

MODELS = {"Bayes": GaussianNB(), "tree": DecisionTreeClassifier(random_state=0)}


def test_errors_are_cross_val_scores_and_the_summary_follows(table):
    X, y, _ = table
    result = compare_stability(MODELS, X, y, random_state=3)
    cv = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=3)
    for name, model in MODELS.items():
        np.testing.assert_array_equal(result.errors[name], 1 - cross_val_score(model, X, y, cv=cv))
    tree, gaps = result.to_frame().loc["tree"], result.errors["tree"] - result.errors["Bayes"]
    assert tree["variance"] == pytest.approx(result.errors["tree"].var(ddof=1))
    assert tree["noise_variance"] == pytest.approx(tree["mean"] * (1 - tree["mean"]) / 15)
    t = gaps.mean() / np.sqrt((1 / 100 + 1 / 9) * gaps.var(ddof=1))
    assert tree["p_value"] == pytest.approx(2 * stats.t.sf(t, 99))
    kde = result.densities["tree"]
    assert isinstance(kde, KDE)
    assert kde.sample(9999, 0).mean() == pytest.approx(tree["mean"], abs=0.02)


@pytest.mark.parametrize("repeats", [1, 3])
def test_disagreement(table, repeats):
    X, y, _ = table
    splits = list(
        RepeatedStratifiedKFold(n_splits=3, n_repeats=repeats, random_state=0).split(X, y)
    )
    answers = [MODELS["Bayes"].fit(X[train], y[train]).predict(X) for train, _ in splits]
    differ = [
        (a != b)[np.intersect1d(s[1], t[1]) if repeats > 1 else slice(None)]
        for (a, s), (b, t) in itertools.combinations(zip(answers, splits, strict=True), 2)
    ]
    result = compare_stability(MODELS, X, y, cv=splits)
    assert result.disagreement["Bayes"] == pytest.approx(np.concatenate(differ).mean())
    quick = compare_stability(MODELS, X, y, cv=splits, disagreement=False)
    assert np.isnan(quick.disagreement["Bayes"])
    np.testing.assert_array_equal(quick.errors["tree"], result.errors["tree"])


def test_the_papers_protocol(table):
    X, y, _ = table
    sets = [(X[i : i + 20], y[i : i + 20]) for i in range(50, 150, 20)]
    result = compare_stability(MODELS, X[:50], y[:50], test_sets=iter(sets))
    model = GaussianNB().fit(X[:50], y[:50])
    np.testing.assert_array_equal(result.errors["Bayes"], [1 - model.score(*s) for s in sets])
    expected = stats.ttest_rel(result.errors["tree"], result.errors["Bayes"]).pvalue
    assert result.compare("tree", "Bayes").p_value == pytest.approx(expected)


@pytest.mark.slow
def test_n_jobs_changes_nothing_even_for_unseeded_estimators(table, capsys):
    models = {"guess": DummyClassifier(strategy="uniform"), "PNN": PNNClassifier()}
    one, two = (compare_stability(models, *table[:2], cv=4, n_jobs=n, verbose=True) for n in (1, 2))
    pd.testing.assert_frame_equal(one.to_frame(), two.to_frame())
    assert models["guess"].random_state is None
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_pipelines_and_groups(table, frame):
    X, y = frame(dict(zip("abcd", table[0].T, strict=True))), np.array(list("xyz"))[table[1]]
    model = make_pipeline(FunctionTransformer(lambda rows: rows[["a", "c"]]), GaussianNB())
    options = {"cv": GroupKFold(4), "groups": np.arange(150) // 7}
    result = compare_stability({"m": model}, X, y, **options)
    np.testing.assert_array_equal(result.errors["m"], 1 - cross_val_score(model, X, y, **options))


def test_the_default_splitter_keeps_groups_apart(rng):
    X, y = rng.normal(size=(40, 3)).repeat(4, axis=0), rng.integers(2, size=40).repeat(4)
    result = compare_stability({"tree": MODELS["tree"]}, X, y, groups=np.arange(160) // 4)
    assert result.errors["tree"].mean() > 0.25


def test_precomputed_kernels(table):
    K, y, model = table[0] @ table[0].T, table[1], SVC(kernel="precomputed")
    result = compare_stability({"SVC": model}, K, y, cv=KFold(3))
    np.testing.assert_array_equal(
        result.errors["SVC"], 1 - cross_val_score(model, K, y, cv=KFold(3))
    )


@pytest.mark.parametrize("broken", [PNNClassifier(-1), LinearRegression(), "text"])
def test_a_failing_estimator_is_named(table, broken):
    with pytest.raises(ValueError, match="'odd one'"):
        compare_stability({**MODELS, "odd one": broken}, *table[:2], cv=2)


def test_zeros_and_few_values_are_drawn_as_they_are(pyplot, rng):
    errors = {
        "$x_$": np.zeros(100),
        "_a": np.r_[np.zeros(90), np.full(10, 0.02)],
        "<b>": rng.binomial(50, 0.04, 100) / 50,
        "all wrong": np.ones(100),
    }
    result = StabilityComparison(errors, dict.fromkeys(errors, 0.0), np.full(100, 50), 1 / 9)
    assert result.summary()["variance"][[0, 3]].tolist() == [0, 0]
    assert result.summary()["p_value"][[0, 3]].tolist() == [1, 0]
    assert result.densities["$x_$"].cdf(0.02) > 0.95
    ax = result.plot()
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(errors)
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [[0, 45], [0.02, 5]])
    assert np.trapezoid(*ax.lines[2].get_data()[::-1]) == pytest.approx(1, abs=0.01)
    assert "&lt;b&gt;" in result._repr_html_()
    assert "<b>" in repr(result)


def test_repeats_of_the_same_folds_are_dropped(table):
    result = compare_stability(MODELS, *table[:2], groups=np.arange(150) % 8)
    assert len(result.errors["Bayes"]) == 8
    assert result.disagreement["Bayes"] > 0


class Spy(ClassifierMixin, BaseEstimator):
    """Right only if its groups are those that the first feature holds."""

    def fit(self, X, y, groups=None):
        self.classes_, self.told_ = np.unique(y), np.array_equal(groups, X[:, 0])
        return self

    def predict(self, X):
        return (X[:, 1] > 0) == self.told_


@pytest.mark.parametrize("is_routed", [False, True])
def test_groups_reach_each_fit_that_takes_them(rng, is_routed):
    X = np.c_[np.arange(90) // 3 * 7, rng.normal(size=90)]
    with config_context(enable_metadata_routing=is_routed):
        spy = Spy().set_fit_request(groups=True) if is_routed else Spy()
        models = {
            "bare": Spy(),
            "piped": make_pipeline(FunctionTransformer(), make_pipeline(spy)),
            "searched": GridSearchCV(GaussianNB(), {}, cv=GroupKFold(2)),
            "ours, searched": GridSearchCV(PNNClassifier(), {"sigma": [0.3]}, cv=GroupKFold(2)),
            "deaf": GaussianNB(),
        }
        errors = compare_stability(models, X, X[:, 1] > 0, groups=X[:, 0], cv=3).errors
    assert not errors["bare"].any()
    assert not errors["piped"].any()
    assert errors["searched"].tolist() == errors["deaf"].tolist()


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "neg_log_loss"])
def test_a_scorer_gives_cross_val_scores_and_the_highest_is_best(table, pyplot, scoring):
    models = {"wide": PNNClassifier(30.0, priors=[8, 1, 1]), "right": PNNClassifier(1.0)}
    result = compare_stability(models, *table[:2], scoring=scoring, cv=4)
    expected = cross_val_score(models["right"], *table[:2], scoring=scoring, cv=4)
    np.testing.assert_allclose(result.scores["right"], expected)
    summary = result.summary()
    assert summary["mean"][1] == pytest.approx(expected.mean())
    assert summary["difference"][0] < 0 == summary["difference"][1]
    assert result.plot().get_xlabel() == scoring


def test_regressors_are_compared_by_squared_error_or_a_scorer(table, pyplot):
    X, y = table[0], table[0][:, 0] ** 2
    models = {"rough": GRNNRegressor(0.1), "smooth": GRNNRegressor(1.0)}
    result = compare_stability(models, X, y, cv=5)
    errors = -cross_val_score(models["rough"], X, y, scoring="neg_mean_squared_error", cv=5)
    np.testing.assert_allclose(result.errors["rough"], errors)
    fits = np.array([GRNNRegressor(0.1).fit(X[k], y[k]).predict(X) for k, _ in KFold(5).split(X)])
    assert result.disagreement["rough"] == pytest.approx(np.sqrt(2 * fits.var(0, ddof=1).mean()))
    assert len(result.plot().lines) == 2
    grouped = compare_stability(models, X, y, scoring="r2", groups=np.arange(150) // 30)
    assert grouped.scores["smooth"].shape == (5,)
    with pytest.raises(ValueError, match="all classifiers or all regressors"):
        compare_stability(models | {"other": PNNClassifier()}, X, y)


@pytest.mark.parametrize(("scoring", "best"), [("roc_auc", 1), ("neg_brier_score", 0)])
def test_a_scores_density_ends_at_the_best_possible_score(rng, scoring, best):
    X = rng.normal(size=(200, 1))
    result = compare_stability(
        {"NB": GaussianNB()}, X, rng.normal(X[:, 0], 0.1) > 0, scoring=scoring
    )
    assert result.densities["NB"].probability(low=best) == 0
    assert repr(result).endswith("higher is better.")
