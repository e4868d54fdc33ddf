"""How often KDE's 95% band holds the true density, and how wide it is beside the error.

Usage: python bench/density_bands.py [BANDWIDTH]
Both are means over the true density, on Marron and Wand's first nine mixtures.
"""

import sys

import numpy as np
import pandas as pd
from density_accuracy import MIXTURES
from scipy.stats import norm

from parzen import KDE

N_DRAWS, N_POINTS = 40, 200


def measured(parts, n, bandwidth):
    (weights, means, deviations), rng = np.transpose(parts), np.random.default_rng(0)

    def draw(size):
        chosen = rng.choice(len(weights), size, p=weights)
        return rng.normal(means[chosen], deviations[chosen])

    x = draw(N_POINTS)
    true = norm.pdf(x[:, None], means, deviations) @ weights
    fits = [KDE(bandwidth).fit(draw(n)) for _ in range(N_DRAWS)]
    low, high = np.swapaxes([kde.band(x) for kde in fits], 0, 1)
    error = np.sqrt(np.mean([np.square(kde.pdf(x) - true) for kde in fits]))
    return {
        "coverage": np.mean((low <= true) & (true <= high)),
        "half-width / error": np.mean(high - low) / 2 / error,
    }


if __name__ == "__main__":
    bandwidth = (sys.argv[1:] or ["auto"])[0]
    cases = [(name, n) for name in list(MIXTURES)[:9] for n in (300, 1000, 3000)]
    result = pd.DataFrame({c: measured(MIXTURES[c[0]], c[1], bandwidth) for c in cases}).T.unstack()
    result.loc["mean"] = result.mean()
    print(result.round(2))
