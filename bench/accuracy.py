"""The default estimators beside CatBoost's defaults, table by table: losses and times of `fit`.

Usage: python bench/accuracy.py [--rows N] [--quantiles | --skrub | --condense N] FOLDER ...

A FOLDER holds .csv.gz tables whose last column is "class", or else a regression target.
With --skrub, skrub's TableVectorizer first turns text and dates into numbers for CatBoost.
With --quantiles, the regressor's quantiles are compared with quantile-forest's instead.
With --condense, the default is condensed to N patterns, and its time is that of condensing.
"""

import argparse
import pickle
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from quantile_forest import RandomForestQuantileRegressor
from scipy.stats import gmean
from sklearn.metrics import mean_pinball_loss

from parzen import GRNNRegressor, PNNClassifier

from peers import catboost, catboost_after_skrub
from tables import splits

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def losses(model, X, y, train, test):
    started = perf_counter()
    model.fit(X.iloc[train], y[train])
    return {"seconds": perf_counter() - started} | scores(model, X.iloc[test], y[test])


def scores(model, X, y):
    """In percent: the unexplained variance, or the Brier score and the log loss."""
    if y.dtype == float:
        return {"loss": 100 * (1 - model.score(X, y))}
    chances, is_right = model.predict_proba(X), y[:, None] == model.classes_
    right = (chances * is_right).sum(axis=1)
    return {
        "loss": 100 * np.mean(np.square(chances).sum(axis=1) + 1 - 2 * right),
        "log loss": -100 * np.log(right.clip(1e-15)).mean(),
    }


def beside_catboost(X, y, train, test):
    ours = GRNNRegressor() if y.dtype == float else PNNClassifier()
    entrants = {"parzen": (ours, X), "peer": catboost(X, y)}
    return {who: losses(*entrant, y, train, test) for who, entrant in entrants.items()}


def condensed_beside_catboost(n_patterns, X, y, train, test):
    whole = (GRNNRegressor() if y.dtype == float else PNNClassifier()).fit(X.iloc[train], y[train])
    started = perf_counter()
    small = whole.condense(n_patterns)
    ours = {"seconds": perf_counter() - started} | scores(small, X.iloc[test], y[test])
    peer, cells = catboost(X, y)
    found = {"parzen": ours, "peer": losses(peer, cells, y, train, test)}
    for who, model in {"parzen": small, "peer": peer}.items():
        found[who]["MB"] = len(pickle.dumps(model)) / 1e6
    return found


def beside_skrub(X, y, train, test):
    ours = GRNNRegressor() if y.dtype == float else PNNClassifier()
    entrants = {"parzen": ours, "peer": catboost_after_skrub()}
    return {who: losses(model, X, y, train, test) for who, model in entrants.items()}


def beside_a_forest(X, y, train, test):
    coded = pd.get_dummies(X, dtype=float)
    coded = coded.fillna(coded.iloc[train].median()).to_numpy()
    forest = RandomForestQuantileRegressor(random_state=0).fit(coded[train], y[train])
    ours = GRNNRegressor().fit(X.iloc[train], y[train]).predict_quantiles(X.iloc[test], LEVELS)
    found = {}
    for who, ends in {"parzen": ours, "peer": forest.predict(coded[test], LEVELS)}.items():
        each = [mean_pinball_loss(y[test], ends[:, i], alpha=q) for i, q in enumerate(LEVELS)]
        is_inside = (ends[:, 0] <= y[test]) & (y[test] <= ends[:, -1])
        found[who] = {"pinball": np.mean(each), "coverage": 100 * is_inside.mean()}
    return found


def measure(path, most_rows, compare):
    X = pd.read_csv(path)
    y = X.pop(X.columns[-1])
    y = pd.factorize(y, sort=True)[0] if y.name == "class" else y.to_numpy(float)
    runs = [pd.DataFrame(compare(X, y, *split)) for split in splits(len(y), most_rows)]
    ours, peer = (sum(run[who] for run in runs) / len(runs) for who in ("parzen", "peer"))
    floor = ours.index.str.endswith("loss")  # so that two losses near 0 count as a tie
    return pd.concat({"parzen": ours, "ratio": (ours + floor) / (peer + floor)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, default=1500, help="the most to train on")
    parser.add_argument("--quantiles", action="store_true")
    parser.add_argument("--skrub", action="store_true")
    parser.add_argument("--condense", type=int, metavar="N")
    options, tables = parser.parse_args(), []
    compare = beside_skrub if options.skrub else beside_catboost
    compare = beside_a_forest if options.quantiles else compare
    compare = partial(condensed_beside_catboost, options.condense) if options.condense else compare
    for folder in options.folders:
        paths = sorted(folder.glob("*.csv.gz"))
        tables.append(
            pd.DataFrame({p.name[:-7]: measure(p, options.rows, compare) for p in paths}).T
        )
        print(tables[-1].round(3).to_string(), flush=True)
        print(f"geometric means:\n{tables[-1]['ratio'].apply(gmean).round(3).to_string()}\n")
    print(f"medians over all tables:\n{pd.concat(tables)['ratio'].median().round(3).to_string()}")
