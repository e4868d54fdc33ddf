"""KDE on every numeric column of a folder of tables: errors, mass moved, and the worst times.

Usage: python bench/density_columns.py DATA [--bandwidth auto] [--lengths 100 1000 5000 100000]

Each column is fitted at each length that it has, and asked for its grid, cdf, hdi and modes. The
mass that the density has *moved* is how much lies elsewhere than the rows, once both are blurred by
a sixteenth of the middle 90%. It is given times √n, of which chance makes about 1. It is taken from
the smooth density even for whole numbers, on columns that have many values and no dominant one.
"""

import argparse
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from parzen import KDE

LEAST_ROWS, LEAST_VALUES, COMMONEST = 1000, 60, 0.2  # of a column whose moved mass is taken


def columns(folder):
    for path in sorted(folder.rglob("*.csv*")):
        for name, column in pd.read_csv(path, low_memory=False).select_dtypes("number").items():
            yield f"{path.name.split('.')[0]}: {name}", column.dropna().to_numpy(float)


def moved(x, bandwidth):
    counts = np.unique(x, return_counts=True)[1]
    if len(x) < LEAST_ROWS or len(counts) < LEAST_VALUES or counts.max() > COMMONEST * len(x):
        return np.nan
    x = x + 0.5 * (x % 1 == 0).all()  # so that they are no counts
    low, high = np.quantile(x, [0.05, 0.95])
    edges = low + (high - low) * (np.linspace(-0.5, 1.5, 321) + 1e-4)  # just off any rounded value
    excess = np.diff(KDE(bandwidth).fit(x).cdf(edges)) - np.histogram(x, edges)[0] / len(x)
    return abs(gaussian_filter1d(excess, 10, mode="constant")).sum() / 2 * len(x) ** 0.5


def held(kde, intervals):
    return (kde.cdf(intervals[:, 1]) - kde.cdf(np.nextafter(intervals[:, 0], -np.inf))).sum()


def measured(x, bandwidth):
    """Milliseconds for each call. A warning, or an answer that cannot be right, is an error."""
    kde, row = KDE(bandwidth), {}
    calls = {
        "fit": lambda: np.isfinite(kde.fit(x).bandwidth_),
        "grid": lambda: np.isfinite(kde.grid()).all(),
        "cdf": lambda: np.isfinite(kde.cdf(x)).all(),
        "hdi": lambda: held(kde, kde.hdi(0.9)) > 0.899,
        "modes": lambda: len(kde.modes()),
    }
    for name, call in calls.items():
        started = perf_counter()
        try:
            with warnings.catch_warnings(action="error"):
                if not call():
                    return row | {"error": f"{name} is wrong"}
        except Exception as error:
            return row | {"error": f"{name}: {error!r}"}
        row[name] = 1e3 * (perf_counter() - started)
    return row | {"moved": moved(x, bandwidth), "error": None}


def report(table):
    errors = table["error"].dropna()
    print(f"{len(errors)} errors in {len(table)} fits", *errors.items(), sep="\n")
    for length, own in table.groupby(level="length"):
        print(f"\n{length:,} rows, or all that there are: {len(own)} columns")
        own = own.droplevel("length").drop(columns="error").dropna(axis=1, how="all")
        summary = pd.DataFrame({"median": own.median(), "worst": own.max(), "at": own.idxmax()})
        print(summary.round(1).to_string())
        if "moved" in own:
            print(f"{(own['moved'] > 2).sum()} of {own['moved'].count()} move more than 2")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--bandwidth", default="auto")
    parser.add_argument("--lengths", type=int, nargs="+", default=[100, 1000, 5000, 100_000])
    options, rows = parser.parse_args(), {}
    for name, x in columns(options.data):
        for shorter, length in zip([0, *options.lengths], options.lengths, strict=False):
            if len(x) > shorter and np.ptp(x[:length]):
                rows[name, length] = measured(x[:length], options.bandwidth)
    report(pd.DataFrame.from_dict(rows, orient="index").rename_axis(["column", "length"]))
