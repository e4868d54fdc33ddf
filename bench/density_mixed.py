"""KDE() on tables with levels, beside independent columns and statsmodels' KDEMultivariate.

Usage: python bench/density_mixed.py DATA [--quick]
DATA has the folders mixed-classes and mixed-regression, of .csv.gz tables. --quick leaves out
statsmodels, whose search takes minutes on each table.
"""

import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from statsmodels.nonparametric.kernel_density import KDEMultivariate

from parzen import KDE

N_ROWS, N_COLUMNS = 1000, 8
FARTHEST = 20  # nats: a peer's density may be 0 at a row, which would decide a mean alone


def split(table, seed=0):
    """Whole, distinct rows of some columns, with rounding undone: those to fit, and the rest."""
    rng = np.random.default_rng(seed)
    table = table.loc[:, table.isna().mean() < 0.1].dropna().drop_duplicates()
    table = table.loc[:, table.nunique() > 1]
    table = table.iloc[
        rng.permutation(len(table)), np.sort(rng.permutation(table.shape[1])[:N_COLUMNS])
    ]
    for name in table.select_dtypes("number"):
        cell = np.median(np.diff(np.unique(table[name])))
        table[name] = table[name] + cell * rng.uniform(-0.5, 0.5, len(table))
    n = min(int(0.7 * len(table)), N_ROWS)
    rows, queries = table[:n], table[n : n + N_ROWS]
    for name in table.select_dtypes(exclude="number"):
        queries = queries[queries[name].isin(rows[name])]
    return rows, queries


def ours(rows, queries):
    return KDE().fit(rows).score_samples(queries)


def independent(rows, queries):
    return sum(ours(rows[[name]], queries[[name]]) for name in rows)


def statsmodels(rows, queries):
    both = pd.concat([rows, queries])
    levels = both.select_dtypes(exclude="number").apply(lambda own: own.factorize()[0])
    X = both.assign(**levels).to_numpy(float)
    kinds = "".join("u" if name in levels else "c" for name in both)
    with np.errstate(all="ignore"):
        fitted = KDEMultivariate(X[: len(rows)], kinds, bw="cv_ml", rng=0)
        return np.log(fitted.pdf(X[len(rows) :]).clip(0))


def timed(method, *tables):
    started = perf_counter()
    return method(*tables), perf_counter() - started


def compared(table, peers):
    tables = split(table)
    logs, seconds = timed(ours, *tables)
    found = {"seconds": seconds}
    for peer in peers:
        theirs, slower = timed(peer, *tables)
        gains, name = np.clip(logs - theirs, -FARTHEST, FARTHEST), peer.__name__
        found |= {f"nats over {name}": gains.mean(), f"error, {name}": pd.Series(gains).sem()}
        found[f"speed over {name}"] = slower / seconds
    return found


if __name__ == "__main__":
    peers = [independent] if "--quick" in sys.argv else [independent, statsmodels]
    paths = sorted(Path(sys.argv[1]).glob("mixed-*/*.csv.gz"))
    result = pd.DataFrame({p.name.split(".")[0]: compared(pd.read_csv(p), peers) for p in paths}).T
    result.loc["mean"] = result.mean()
    print(result.round(2).to_string())
