"""Ben Othman et al.'s tables and figures, by the paper's protocol and with retraining.

Usage: python bench/ben_othman.py [--mnist FOLDER] [--figures FOLDER] [--repeats 10]
"""

import argparse
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from parzen import FourierDescriptors, PatrickFischerProjection, PNNClassifier, compare_stability
from parzen.datasets import make_gaussian_case
from parzen.search import Gradient, Grid

from tables import read_mnist


def classifiers(more_dimensions=None):
    papers = PatrickFischerProjection(basis="trigonometric", criterion="l2", order=4)
    models = {
        "MLP": make_pipeline(StandardScaler(), MLPClassifier()),
        "LDA-Bayes": make_pipeline(LinearDiscriminantAnalysis(), PNNClassifier(Grid())),
        "PF-Bayes, paper": make_pipeline(papers, PNNClassifier(Grid())),
        "PF-Bayes, default": make_pipeline(PatrickFischerProjection(), PNNClassifier(Gradient())),
        "PNN": PNNClassifier(Gradient()),
    }
    if d := more_dimensions:
        models[f"PF-Bayes, d = {d}"] = make_pipeline(
            PatrickFischerProjection(d), PNNClassifier(Gradient())
        )
    return models


def simulations():
    """Each problem's name, classifiers, training set, test sets, and rows for retraining."""
    for case in "abcd":
        train, *tests = (make_gaussian_case(case, random_state=seed) for seed in range(101))
        yield f"case {case}", classifiers({"c": 10, "d": 3}.get(case)), train, tests, train


def digits(folder):
    """Test sets are 100 draws of 500 from the pair's 2,000 test images, so they overlap."""
    both, rng = read_mnist(folder), np.random.default_rng(0)
    for pair in ((2, 3), (3, 4)):
        train, (X, y) = (
            (
                FourierDescriptors().transform(images[np.isin(labels, pair)]),
                labels[np.isin(labels, pair)],
            )
            for images, labels in both
        )
        tests = [(X[rows], y[rows]) for rows in (rng.permutation(len(y))[:500] for _ in range(100))]
        yield f"digits {pair[0]} and {pair[1]}", classifiers(), train, tests, (X, y)


def study(problems, repeats, figure):
    cv = RepeatedStratifiedKFold(n_splits=10, n_repeats=repeats, random_state=0)
    grid = plt.subplots(len(problems), 2, figsize=(11, 2.9 * len(problems)), layout="constrained")[
        1
    ]
    for row, (name, models, train, tests, pool) in zip(grid, problems, strict=True):
        results = {
            "one fit, 100 test sets": compare_stability(models, *train, test_sets=tests),
            "retrained on each fold": compare_stability(models, *pool, cv=cv, n_jobs=-1),
        }
        for ax, (protocol, result) in zip(row, results.items(), strict=True):
            print(f"\n{name}: {protocol}\n{result}", flush=True)
            result.plot(ax).set_title(f"{name}: {protocol}")
            plt.setp(ax.get_legend().get_texts(), size="x-small")
    if figure:
        plt.savefig(figure, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mnist", type=Path)
    parser.add_argument("--figures", type=Path)
    parser.add_argument("--repeats", type=int, default=10, help="of ten-fold cross-validation")
    arguments = parser.parse_args()
    folder = arguments.figures
    warnings.simplefilter("ignore", ConvergenceWarning)  # the MLP keeps its default 200 epochs
    study(list(simulations()), arguments.repeats, folder and folder / "stability-cases.png")
    if arguments.mnist:
        study(
            list(digits(arguments.mnist)),
            arguments.repeats,
            folder and folder / "stability-digits.png",
        )


if __name__ == "__main__":
    main()
