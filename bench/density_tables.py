"""KDE() and the outlier detector on real tables, beside their peers.

Usage: python bench/density_tables.py DATA
DATA has folders of .csv.gz tables: tabular and regression, and outliers, whose tables end in a
column that is 1 for an outlier.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gaussian_kde
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import scale

from parzen import KDE, ParzenOutlierDetector

from peers import best_mixture


def gains(table):
    """Held-out nats a row over each peer, on up to eight finely recorded columns, unrounded."""
    table, rng = table.select_dtypes("number").dropna().drop_duplicates(), np.random.default_rng(0)
    commonest = table.apply(lambda column: column.value_counts(normalize=True).max())
    X = table.loc[:, (table.nunique() >= 20) & (commonest < 0.1)].to_numpy(float)[:, :8]
    if X.shape[1] < 2 or len(X) < 300:
        return None
    cells = [np.median(np.diff(np.unique(x))) for x in X.T]
    X = rng.permutation(X + cells * rng.uniform(-0.5, 0.5, X.shape))
    X, queries = np.split(X, np.cumsum([min(int(0.7 * len(X)), 2000), 2000]))[:2]
    mixture = best_mixture(X).score_samples((queries - X.mean(axis=0)) / X.std(axis=0))
    peers = {
        "SciPy": gaussian_kde(X.T).logpdf(queries.T),
        "mixture": mixture - np.log(X.std(axis=0)).sum(),
    }
    ours = KDE().fit(X).score_samples(queries)
    return {name: np.clip(ours - logs, -20, 20).mean() for name, logs in peers.items()}


def areas(table):
    X, y = table.to_numpy()[:, :-1], table.to_numpy()[:, -1]
    scores = {
        "parzen": ParzenOutlierDetector().fit(X).score_samples(X),
        "isolation forest": IsolationForest(random_state=0).fit(X).score_samples(X),
        "local outlier factor": LocalOutlierFactor().fit(scale(X)).negative_outlier_factor_,
        "fifth neighbour": -NearestNeighbors().fit(scale(X)).kneighbors()[0][:, -1],
    }
    return {name: roc_auc_score(y, -score) for name, score in scores.items()}


if __name__ == "__main__":
    for measure, folders in ((gains, ["tabular", "regression"]), (areas, ["outliers"])):
        paths = [
            path for name in folders for path in sorted(Path(sys.argv[1], name).glob("*.csv.gz"))
        ]
        rows = {path.name.split(".")[0]: measure(pd.read_csv(path)) for path in paths}
        result = pd.DataFrame({name: row for name, row in rows.items() if row}).T
        result.loc["mean"] = result.mean()
        print(result.round(3))
