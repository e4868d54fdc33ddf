"""Gorunescu's benchmark of 19 activations, by the paper's protocol and with leave-one-out.

Usage: python bench/gorunescu.py TABLE.csv [--label COLUMN] [--figure FILE.png]
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np

from parzen import compare_kernels
from parzen.search import Grid

from tables import read_hepatic

KNOTS = 4000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--label", help="by default, 'Category' or else the last column")
    parser.add_argument("--figure", help="where to save the figures of the paper's protocol")
    arguments = parser.parse_args()
    X, y = read_hepatic(arguments.table, arguments.label)
    majority = np.unique_counts(y).counts.max() / len(y)
    print(f"{len(y)} complete rows; always naming the largest class errs {1 - majority:.2%}")

    # The paper does not give its search domain. This one is wide enough for the polynomials.
    top = np.linalg.norm(X - X.mean(axis=0), axis=1).max()
    shared = {
        "bounds": (top / KNOTS, top),
        "spacing": "linear",
        "criterion": "error",
        "scale": False,
    }
    protocols = {
        "The paper's protocol": Grid(KNOTS, holdout="resubstitution", **shared),
        "The same with leave-one-out": Grid(KNOTS, **shared),
        "Leave-one-out on scaled features (the default)": None,
    }
    for index, (title, search) in enumerate(protocols.items()):
        result = compare_kernels(X, y, search=search, cv=0.15)
        print(f"\n{title}, on ten 85 : 15 splits\n{result}")
        if arguments.figure and index == 0:
            figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
            result.plot_speed(left)
            result.plot_errors(right)
            figure.savefig(arguments.figure, dpi=80)


if __name__ == "__main__":
    main()
