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
    table = datasets.load_breast_cancer(return_X_y=True)
    X, X_test, y, y_test = train_test_split(*table, test_size=0.3, random_state=0)
    model = parzen.PNNClassifier().fit(X, y)
    rows = model.explain(X_test[:1], top=3)[0]
    print(f"\nClassify: is a tumour malignant? The model learns from {len(X)} patients.")
    print(f"  It is right about {model.score(X_test, y_test):.1%} of {len(X_test)} others.")
    print(f"  Its first answer rests most on patients {rows[0]}.")
    plain, queries = parzen.PNNClassifier(Grid()).fit(X, y), np.tile(X_test, (50, 1))
    started = perf_counter()
    plain.predict_proba(queries)
    rate = len(queries) * len(X) / (perf_counter() - started)
    print(f"  This machine adds up {rate / 1e6:,.0f} million kernels a second.")


def regression() -> None:
    table = datasets.make_friedman1(1600, noise=1, random_state=0)
    X, X_test, y, y_test = train_test_split(*table, shuffle=False)
    model = parzen.GRNNRegressor().fit(X, y)
    low, high = model.predict_quantiles(X_test, [0.05, 0.95]).T
    print("\nPredict a number from ten features, of which five are noise.")
    print(f"  The model explains {model.score(X_test, y_test):.0%} of the variance in new rows.")
    print(f"  Its 90% intervals hold {np.mean((low <= y_test) & (y_test <= high)):.0%} of them.")


def density() -> None:
    x = np.random.default_rng(0).exponential(size=100_000)
    kde = parzen.KDE().fit(x)
    print(
        "\nEstimate a density from 100,000 waiting times, without being told that none is below 0."
    )
    print(f"  Just below 0 it is {kde.pdf(-0.01):.2f}, and just above it is {kde.pdf(0.01):.2f}.")
    print(f"  The median wait is {kde.ppf(0.5):.2f}. The true values are 0, 0.99 and 0.69.")


def stability() -> None:
    X, y = parzen.datasets.make_hidden_modes(600, random_state=0)
    projections = {
        "LDA": LinearDiscriminantAnalysis(),
        "Patrick-Fischer": parzen.PatrickFischerProjection(),
    }
    models = {k: make_pipeline(v, parzen.PNNClassifier(Grid())) for k, v in projections.items()}
    print("\nFind the direction that parts two classes with the same means and variances.")
    for name, errors in parzen.compare_stability(models, X, y, cv=5).errors.items():
        print(f"  After projecting by {name}, {errors.mean():.0%} of new rows get the wrong label.")


def main() -> None:
    parzen.show_config()
    classification()
    regression()
    density()
    stability()


if __name__ == "__main__":
    main()
