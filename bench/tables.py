"""Inputs for the benchmarks: synthetic ones, and readers for the public files."""

import gzip

import numpy as np
import pandas as pd

LONG_TABLES = ["covertype", "give-me-some-credit", "nyc-flights"]
LONG_TEST = 20_000  # rows of a long table that are kept from training


def blobs(n, p, n_queries=0, dtype=np.float64, n_classes=4):
    """Overlapping normal classes, and queries from the same law."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n + n_queries)
    X = rng.normal(size=(len(y), p)) + rng.normal(size=(n_classes, p))[y] / np.sqrt(p)
    return X[:n].astype(dtype), y[:n], X[n:].astype(dtype)


def curved(n, n_classes=0):
    """A noisy target with an interaction, in 15 features; or classes that are slices of it."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 15))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3] / 2 + rng.normal(0, 0.3, n)
    return X, pd.qcut(y, n_classes, labels=False) if n_classes else y


def read_table(path):
    """Features and the last column of a CSV file."""
    table = pd.read_csv(path)
    return table.iloc[:, :-1].to_numpy(float), table.iloc[:, -1].to_numpy()


def long_table(data, name):
    X = pd.read_csv(data / f"long/{name}.csv.gz")
    y = X.pop(X.columns[-1])
    return X, pd.factorize(y, sort=True)[0] if y.name == "class" else y.to_numpy(float)


def read_hepatic(path, label=None):
    """The complete rows of a CSV file, less any row numbers, with text columns coded as 0 or 1."""
    table = pd.read_csv(path).dropna()
    table = table.loc[:, ~table.columns.str.startswith("Unnamed")]
    y = table.pop(label or ("Category" if "Category" in table else table.columns[-1]))
    return pd.get_dummies(table, drop_first=True).to_numpy(float), y.to_numpy()


def read_mnist(folder):
    """(images, labels) of the 5,000 training images, and of the 10,000 test images."""
    rows = np.loadtxt(folder / "mnist_5k.csv.gz", delimiter=",", dtype=np.uint8)
    images, labels = (
        np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)
        for name, header in [("t10k-images-idx3-ubyte.gz", 16), ("t10k-labels-idx1-ubyte.gz", 8)]
    )
    return (rows[:, :-1].reshape(-1, 28, 28), rows[:, -1]), (images.reshape(-1, 28, 28), labels)


def splits(n, most=1500):
    """Seeded (train, test) rows: 70% for training, up to `most`; up to 3,000 of the rest. A long
    table trains on all but `LONG_TEST` rows."""
    if n > 3 * LONG_TEST:
        yield np.split(np.random.default_rng(0).permutation(n), [n - LONG_TEST])
        return
    size = min(most, 7 * n // 10)
    for seed in range(4 if n < 1100 else 2 if size <= 1500 else 1):
        yield np.split(np.random.default_rng(seed).permutation(n), [size, size + 3000])[:2]
