"""A tour of a few seconds: ``python -m parzen``."""

from time import perf_counter

import numpy as np
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import parzen
from parzen.search import Grid


def classification() -> None:
    print("\nPNNClassifier, tested on 30% of the rows")
    for name in ("breast_cancer", "digits"):
        table = getattr(datasets, f"load_{name}")(return_X_y=True)
        X, X_test, y, y_test = train_test_split(*table, test_size=0.3, random_state=0)
        plain = parzen.PNNClassifier(Grid()).fit(X, y)
        learned = parzen.PNNClassifier().fit(X, y)
        results = plain.search_results_
        queries = np.tile(X_test, (20, 1))
        started = perf_counter()
        plain.predict_proba(queries)
        rate = len(queries) * len(X) / (perf_counter() - started)
        sigma = results["sigma"][results["score"].argmin()]
        errors = [1 - model.score(X_test, y_test) for model in (plain, learned)]
        print(f"  {name}: sigma {sigma:.3f} standard deviations, test error {errors[0]:.1%}")
        print(f"    {rate / 1e6:,.0f} million pairs a second")
        print(f"    test error with the default, learned smoothing: {errors[1]:.1%}")
    rows, shares = learned.explain(X_test[:1], top=3)
    print(f"    its first test image rests on rows {rows[0]}, with shares {shares[0].round(2)}")


def regression() -> None:
    X, X_test, y, y_test = train_test_split(
        *datasets.make_friedman1(2000, random_state=0), shuffle=False
    )
    model = parzen.GRNNRegressor().fit(X, y)
    print(f"\nGRNNRegressor on Friedman's first problem: R^2 {model.score(X_test, y_test):.3f}")
    print(f"  importances, the last five being noise: {model.feature_importances_.round(2)}")


def kernels() -> None:
    chosen = ["gaussian", parzen.kernels.Sharpened(3, 2), parzen.kernels.Taylor(7), "epanechnikov"]
    print("\ncompare_kernels on the wine table")
    print(parzen.compare_kernels(*datasets.load_wine(return_X_y=True), kernels=chosen))


def density() -> None:
    x = np.random.default_rng(0).exponential(size=100_000)
    started = perf_counter()
    kde = parzen.KDE(support=(0, None)).fit(x)
    print(f"\nKDE of 100,000 exponential values, in {1e3 * (perf_counter() - started):.0f} ms")
    print(f"  density {kde.pdf(0):.3f} at the edge (true: 1), median {kde.ppf(0.5):.3f} (0.693)")


def stability() -> None:
    X, y = parzen.datasets.make_hidden_modes(600, random_state=0)
    projections = {
        "LDA-Bayes": LinearDiscriminantAnalysis(),
        "PF-Bayes": parzen.PatrickFischerProjection(),
    }
    models = {k: make_pipeline(v, parzen.PNNClassifier(Grid())) for k, v in projections.items()}
    print("\ncompare_stability on two classes with the same means and variances")
    print(parzen.compare_stability(models, X, y, cv=10))


def main() -> None:
    parzen.show_config()
    classification()
    regression()
    kernels()
    density()
    stability()


if __name__ == "__main__":
    main()
