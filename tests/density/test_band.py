import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from parzen import KDE
from parzen._density.default import fit, recipe

LEVELS = (np.arange(40) + 0.5) / 40
POINTS = stats.norm.ppf(LEVELS)


def judged(fits, x, true):
    """The coverage, and the half-width over the error."""
    low, high = np.swapaxes([kde.band(x) for kde in fits], 0, 1)
    error = np.sqrt(np.mean([np.square(kde.pdf(x) - true) for kde in fits]))
    return np.mean((low <= true) & (true <= high)), np.mean(high - low) / 2 / error


@pytest.mark.parametrize("bandwidth", ["auto", "sj"])
@pytest.mark.parametrize("spread", [1, 0.1])
def test_the_band_covers_and_is_not_wide(rng, bandwidth, spread):
    def draw(n):
        return np.where(rng.random(n) < 0.3, rng.normal(1.5, spread, n), rng.normal(size=n))

    x = draw(100)
    true = 0.7 * stats.norm.pdf(x) + 0.3 * stats.norm.pdf(x, 1.5, spread)
    coverage, width = judged([KDE(bandwidth).fit(draw(1000)) for _ in range(12)], x, true)
    assert coverage > 0.88
    assert width < 3


@pytest.mark.parametrize("bandwidth", ["auto", "sj"])
def test_groups_are_drawn_whole(rng, bandwidth):
    groups = np.arange(60).repeat(20)
    samples = [rng.normal(rng.normal(0, 0.8, 60)[groups], 0.6) for _ in range(6)]
    fits = [KDE(bandwidth).fit(x, groups=groups) for x in samples]
    coverage, width = judged(fits, POINTS, stats.norm.pdf(POINTS))
    assert coverage > 0.88
    assert width < 3.5


@pytest.mark.parametrize("bandwidth", ["auto", 0.3])
@pytest.mark.parametrize("p", [1, 2])
def test_weights_count_as_they_do_in_a_fit(rng, bandwidth, p):
    def width(X, weights=None):
        kde = KDE(bandwidth).fit(X, sample_weight=weights)
        return np.diff(kde.band(np.tile(POINTS[:, None] / 2, p)), axis=0).mean()

    X = rng.normal(size=(6000, p))
    assert 2 < width(X, np.where(np.arange(6000) < 100, 1.5, 1e-4)) / width(X) < 12
    places, counts = np.unique((2 * X).round() / 2, axis=0, return_counts=True)
    assert 0.5 < width(places, counts) / width(X) < 2


def test_a_long_table_has_the_narrow_band_that_its_rows_earn(rng):
    X = rng.normal(size=(64_000, 2))
    short, long = (np.diff(KDE(0.1).fit(X[:n]).band([[0, 0]]), axis=0).item() for n in (4000, None))
    assert 2 < short / long < 8


def test_it_holds_the_density_and_keeps_to_the_support(rng):
    kde, x = KDE(support=(0, 1)).fit(rng.beta(1, 3, 500)), np.linspace(-0.5, 1.5, 41)
    (low, high), (lower, higher) = kde.band(x, 0.5), kde.band(x, 0.99)
    assert (np.diff([0 * x, lower, low, kde.pdf(x), high, higher], axis=0) >= 0).all()
    assert (higher[(x < 0) | (x > 1)] == 0).all()
    assert (high[(x >= 0) & (x < 0.9)] > low[(x >= 0) & (x < 0.9)]).all()
    assert np.shape(kde.band(0.3)) == (2,)


def test_it_does_not_search_again_and_is_the_same_once_saved(rng, monkeypatch):
    kde = KDE().fit(X := rng.lognormal(size=(150, 2)))
    expected = pickle.loads(pickle.dumps(kde)).band(X[:5])
    monkeypatch.setattr(fit, "chosen_in_space", None)
    np.testing.assert_allclose(kde.band(X[:5]), expected, 1e-9)
    with pytest.raises(ValueError, match="saved without"):
        pickle.loads(pickle.dumps(kde.marginal(0))).band([1])


def test_a_rare_level_has_a_wider_band(rng, pyplot):
    is_rare = np.arange(500) < 50
    kde = KDE().fit(pd.DataFrame({"x": rng.normal(2 * is_rare), "rare": is_rare}))
    common, rare = (kde.conditional({"rare": bool(k)}).band(POINTS + 2 * k) for k in (0, 1))
    assert np.diff(rare, axis=0).mean() > 1.5 * np.diff(common, axis=0).mean()
    low, high = kde.marginal("rare").band(True)
    assert (low, high) == pytest.approx(stats.binomtest(50, 500).proportion_ci(), abs=0.015)

    ax = kde.plot(by="rare", band=0.95)
    heights = ax.collections[1].get_paths()[0].vertices[:, 1]
    assert heights.max() == pytest.approx(rare[1].max(), 0.05)


@pytest.mark.parametrize("level", [0, 1, 95, True, "high"])
def test_a_bad_level_is_named(rng, level):
    with pytest.raises(ValueError, match="level must lie"):
        KDE().fit(rng.normal(size=20)).band([0], level)


def test_a_clusters_band_has_the_errors_of_its_share_and_its_width(rng, monkeypatch):
    monkeypatch.setattr(recipe, "CHOOSING_ROWS", 1e9)
    low, high = KDE().fit(rng.normal(10 * (np.arange(1000) < 300))).band(10)
    error = 0.3 * stats.norm.pdf(0) * np.sqrt(0.7 / 300 + 1 / (2 * 300))
    assert (high - low) / 2 == pytest.approx(1.96 * error, rel=0.4)


def test_the_band_is_wider_where_the_blends_terms_disagree(rng, monkeypatch):
    x = np.where(rng.random(3000) < 1 / 3, 0.1, 1) * rng.normal(size=3000)
    whole = np.diff(KDE().fit(x).band(x[:200]), axis=0).mean()
    monkeypatch.setattr(recipe, "CHOOSING_ROWS", 1e9)
    assert whole > 1.3 * np.diff(KDE().fit(x).band(x[:200]), axis=0).mean()
