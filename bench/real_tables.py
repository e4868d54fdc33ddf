"""Errors on the hepatitis C table and MNIST, the cost of condensing, and peak memory.

Usage: python bench/real_tables.py DATA_FOLDER
"""

import sys
import tracemalloc
from pathlib import Path
from time import perf_counter

from sklearn.model_selection import KFold, cross_val_score, train_test_split

from parzen import PNNClassifier
from parzen.search import Gradient, Grid

from tables import blobs, read_hepatic, read_mnist, read_table


def timed(call, *arguments):
    started = perf_counter()
    return call(*arguments), perf_counter() - started


def main(folder):
    X, y = read_hepatic(folder / "hepatic/hcvdat0.csv")
    for sigma in ("auto", Gradient(), Grid()):
        right = cross_val_score(
            PNNClassifier(sigma), X, y, cv=KFold(10, shuffle=True, random_state=0)
        )
        print(f"hepatitis C, {len(y)} rows, sigma={sigma}: ten-fold error {1 - right.mean():.2%}")

    (X, y), (X_test, y_test) = ((a.reshape(len(a), -1), b) for a, b in read_mnist(folder / "mnist"))
    for sigma in ("auto", Gradient(), Grid(scale=False)):
        model, fitting = timed(PNNClassifier(sigma).fit, X, y)
        right, predicting = timed(model.score, X_test, y_test)
        print(f"MNIST, sigma={sigma}: error {1 - right:.2%}")
        print(f"    fit {fitting:.2f} s, predict {predicting:.2f} s")

    for name in ("letter", "satimage", "shuttle"):
        table = read_table(folder / f"tabular/{name}.csv.gz")
        X, X_test, y, y_test = train_test_split(*table, test_size=0.3, random_state=0)
        for n in (len(y), 1500):
            model = PNNClassifier(Gradient()).fit(X[:n], y[:n])
            small, seconds = timed(model.condense, n // 10)
            before, after = (1 - m.score(X_test, y_test) for m in (model, small))
            print(
                f"{name}, {n} rows to a tenth in {seconds:.1f} s: error {before:.2%} to {after:.2%}"
            )

    X, y, queries = blobs(100_000, 15, 100_000)
    tracemalloc.start()
    answers = PNNClassifier(1.0).fit(X, y).predict_proba(queries)
    extra = tracemalloc.get_traced_memory()[1] - answers.nbytes - 2 * X.nbytes
    print(f"100,000 against 100,000: {extra / 1e6:.0f} MB beyond the output and two copies of X")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
