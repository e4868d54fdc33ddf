"""Default estimators beside scikit-learn's, table by table. Peers get standardised features.

Usage: python bench/accuracy.py FOLDER

FOLDER holds .csv.gz tables whose last column is "class", or else a regression target.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble, neighbors, svm
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from parzen import GRNNRegressor, PNNClassifier

from tables import read_table, splits


def entrants(classify, p):
    kind = "Classifier" if classify else "Regressor"
    grids = {
        "k-NN": (getattr(neighbors, f"KNeighbors{kind}")(), {"n_neighbors": [1, 3, 5, 9, 15, 31]})
    }
    if classify:
        grids["SVC"] = svm.SVC(), {"C": [1, 10, 100], "gamma": np.array([0.3, 1, 3]) / p}
    return {
        "parzen": PNNClassifier() if classify else GRNNRegressor(),
        "forest": getattr(ensemble, f"RandomForest{kind}")(random_state=0),
        **{k: make_pipeline(StandardScaler(), GridSearchCV(*v, cv=3)) for k, v in grids.items()},
    }


def measure(path):
    """Percent wrong or unexplained; and for classes, 100 times the Brier score."""
    (X, y), rows = read_table(path), []
    classify = pd.read_csv(path, nrows=0).columns[-1] == "class"
    for train, test in splits(len(y)):
        models = {k: m.fit(X[train], y[train]) for k, m in entrants(classify, X.shape[1]).items()}
        rows.append({name: 1 - model.score(X[test], y[test]) for name, model in models.items()})
        for name in ["parzen", "forest"] * classify:
            misses = models[name].predict_proba(X[test]) - (y[test, None] == models[name].classes_)
            rows[-1][f"Brier, {name}"] = np.square(misses).sum(axis=1).mean()
    return 100 * pd.DataFrame(rows).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # of classes too small for the peers' folds
    paths = sorted(Path(sys.argv[1]).glob("*.csv.gz"))
    table = pd.DataFrame({path.name.split(".")[0]: measure(path) for path in paths}).T
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())
