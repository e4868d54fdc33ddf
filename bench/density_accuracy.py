"""Integrated squared error of KDE() on Marron and Wand's 15 normal mixtures (Ann. Statist., 1992).

Usage: python bench/density_accuracy.py [draws]
"""

import sys

import numpy as np
import pandas as pd
from KDEpy.bw_selection import improved_sheather_jones
from scipy.stats import norm

from parzen import KDE

# (weight, mean, standard deviation)
MIXTURES = {
    "gaussian": [(1, 0, 1)],
    "skewed": [(1 / 5, 0, 1), (1 / 5, 1 / 2, 2 / 3), (3 / 5, 13 / 12, 5 / 9)],
    "strongly skewed": [(1 / 8, 3 * ((2 / 3) ** k - 1), (2 / 3) ** k) for k in range(8)],
    "kurtotic": [(2 / 3, 0, 1), (1 / 3, 0, 1 / 10)],
    "outlier": [(1 / 10, 0, 1), (9 / 10, 0, 1 / 10)],
    "bimodal": [(1 / 2, -1, 2 / 3), (1 / 2, 1, 2 / 3)],
    "separated": [(1 / 2, -3 / 2, 1 / 2), (1 / 2, 3 / 2, 1 / 2)],
    "skewed bimodal": [(3 / 4, 0, 1), (1 / 4, 3 / 2, 1 / 3)],
    "trimodal": [(9 / 20, -6 / 5, 3 / 5), (9 / 20, 6 / 5, 3 / 5), (1 / 10, 0, 1 / 4)],
    "claw": [(1 / 2, 0, 1)] + [(1 / 10, k / 2 - 1, 1 / 10) for k in range(5)],
    "double claw": [(49 / 100, m, 2 / 3) for m in (-1, 1)]
    + [(1 / 350, (k - 3) / 2, 1 / 100) for k in range(7)],
    "asymmetric claw": [(1 / 2, 0, 1)]
    + [(2 ** (1 - k) / 31, k + 1 / 2, 2.0**-k / 10) for k in range(-2, 3)],
    "asymmetric double claw": [(46 / 100, m, 2 / 3) for m in (-1, 1)]
    + [(1 / 300, -k / 2, 1 / 100) for k in (1, 2, 3)]
    + [(7 / 300, k / 2, 7 / 100) for k in (1, 2, 3)],
    "smooth comb": [(2 ** (5 - k) / 63, (65 - 96 / 2**k) / 21, 32 / 63 / 2**k) for k in range(6)],
    "discrete comb": [(2 / 7, (12 * k - 15) / 7, 2 / 7) for k in range(3)]
    + [(1 / 21, 2 * k / 7, 1 / 21) for k in (8, 9, 10)],
}
RULES = {
    "auto": lambda x: KDE(),
    "sj": lambda x: KDE("sj"),
    "KDEpy ISJ": lambda x: KDE(improved_sheather_jones(x[:, None])),
}
POINTS = np.linspace(-5, 5, 2501)


def errors(n, draws, rules=RULES):
    """Mean integrated squared errors, by mixture and rule."""
    table = {}
    for name, parts in MIXTURES.items():
        weights, means, deviations = np.transpose(parts)
        truth = norm.pdf(POINTS[:, None], means, deviations) @ weights
        rng, squares = np.random.default_rng(n), []
        for _ in range(draws):
            chosen = rng.choice(len(parts), n, p=weights)
            x = rng.normal(means[chosen], deviations[chosen])
            fits = [rule(x).fit(x).pdf(POINTS) for rule in rules.values()]
            squares.append(np.trapezoid(np.square(fits - truth), POINTS))
        table[name] = dict(zip(rules, np.mean(squares, axis=0), strict=True))
    return pd.DataFrame(table).T


if __name__ == "__main__":
    for n in (300, 1500):
        table = errors(n, int(sys.argv[1]) if sys.argv[1:] else 50)
        table["better of the two"] = table[["sj", "KDEpy ISJ"]].min(axis=1)
        ratios = table.drop(columns="auto").rdiv(table["auto"], axis=0)
        ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
        print(f"\nn = {n}: error of KDE() over that of\n{ratios.round(2)}")
