"""Times the compiled loops on one thread, to compare two builds.

Usage: python bench/compilers.py [TIMES]
Alone, it prints its times. Given those of another build, it fails if this one is 15% slower.
"""

import json
import sys
import timeit

import numpy as np

from parzen import KDE, PNNClassifier
from parzen.search import Gradient, Grid

SLOWEST = 1.15
X, wide = (np.random.default_rng(0).normal(size=size) for size in ((60_000, 2), (4000, 15)))
y = wide[:, 0] * wide[:, 1] > 0
model = PNNClassifier(1.0, n_threads=1).fit(wide, y)
CALLS = {
    "predict_log_proba": lambda: model.predict_log_proba(wide),
    "predict": lambda: model.predict(wide),
    "Grid": lambda: PNNClassifier(Grid(), n_threads=1).fit(wide, y),
    "Gradient": lambda: PNNClassifier(Gradient(), n_threads=1).fit(wide[:2000], y[:2000]),
    "transform": lambda: KDE(0.1, n_threads=1).fit(X).pdf(X),
    "clusters": lambda: KDE(n_threads=1).fit(wide[:, :6]),
}
times = {name: min(timeit.repeat(call, number=1, repeat=9)) for name, call in CALLS.items()}
if not sys.argv[1:]:
    print(json.dumps(times))
else:
    ratios = {
        name: round(times[name] / other, 2) for name, other in json.loads(sys.argv[1]).items()
    }
    print("Time over that of the other build:", ratios)
    sys.exit(max(ratios.values()) > SLOWEST)
