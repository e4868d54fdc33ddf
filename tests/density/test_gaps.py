"""With nan_policy="marginalize", every row counts for the cells that it has."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from parzen import KDE


def fitted(X, **options):
    return KDE(nan_policy="marginalize", **options).fit(X)


def test_a_query_with_gaps_gets_the_marginal_density(clinic):
    X = clinic(150)[0][["age", "ward", "marker", "smokes"]]
    kde, whole = fitted(X), X.dropna()[:9]
    for lacking in (["age"], ["ward"], ["marker", "smokes"], ["age", "marker"]):
        rest = whole.drop(columns=lacking)
        expected = kde.marginal(list(rest)).score_samples(rest)
        np.testing.assert_allclose(
            kde.score_samples(whole.assign(**dict.fromkeys(lacking))), expected, 1e-9
        )
    np.testing.assert_allclose(kde.pdf(whole.assign(**dict.fromkeys(whole))), 1, 1e-9)
    assert not kde.sample(100, 0).isna().any(axis=None)


@pytest.mark.parametrize("rounded", [False, True])
def test_gaps_that_depend_on_known_cells_bias_nothing(rng, rounded):
    X = rng.multivariate_normal([0, 0], [[9, 8], [8, 9]], 1500)
    X = X.round() if rounded else X
    mean = X[:, 1].mean()
    X[rng.random(1500) < expit(X[:, 0]), 1] = np.nan
    assert np.nanmean(X[:, 1]) < mean - 1.5
    assert fitted(X).sample(20_000, 0)[:, 1].mean() == pytest.approx(mean, abs=0.3)


def test_a_curve_is_kept_although_half_of_the_rows_have_gaps(rng):
    angle = rng.uniform(0, 2 * np.pi, 1500)
    X, new = np.split(rng.normal(np.c_[np.cos(angle), np.sin(angle)], 0.08), [1000])
    whole = KDE().fit(X).score(new)
    X[rng.random(X.shape) < 0.3] = np.nan
    assert (fitted(X).score(new) - whole) / 500 > -0.08


def test_levels_fill_gaps_and_no_row_need_be_whole(rng):
    is_tall = rng.random(600) < 0.5
    table = pd.DataFrame(
        {"a": rng.normal(5 * is_tall), "b": rng.normal(-5 * is_tall), "tall": is_tall}
    )
    table.loc[::2, "a"] = table.loc[1::2, "b"] = np.nan
    tall = fitted(table).conditional({"tall": True})
    assert tall.probability({"a": 2.5}, {"b": -2.5}) > 0.9


def test_draws_for_gaps_keep_to_the_support_and_the_cycle(rng):
    X = np.c_[rng.exponential(size=400), np.degrees(rng.vonmises(0, 3, 400)) % 360]
    X[rng.random(X.shape) < 0.2] = np.nan
    kde = fitted(X, support={0: (0, None)}, period={1: 360})
    assert kde.marginal(0).pdf([-0.1, 0.1]) == pytest.approx([0, stats.expon.pdf(0.1)], abs=0.15)
    assert kde.probability({1: 270}, {1: 90}) == pytest.approx(0.98, abs=0.03)


def test_typicality_is_a_p_value_whatever_is_missing(rng):
    X, new = np.split(rng.normal(0, [1, 100], (2400, 2)), [400])
    X[rng.random(X.shape) < 0.2] = np.nan
    kde = fitted(X)
    for queries in (new, new * [1, np.nan], new * [np.nan, 1]):
        assert np.mean(kde.typicality(queries) < 0.2) == pytest.approx(0.2, abs=0.06)


def test_what_cannot_be_marginalised_is_refused(rng):
    X = rng.normal(size=(30, 2))
    with pytest.raises(ValueError, match="'x1' has no values"):
        fitted(X * [1, np.nan])
    X[0, 0] = np.nan
    with pytest.raises(ValueError, match="X has gaps, which only the default"):
        fitted(X, bandwidth="sj")


def test_one_gap_changes_a_count_little(rng):
    X = np.c_[10.0 * rng.poisson(3, 500), rng.normal(size=500)]
    share, X[0, 0] = np.mean(X[:, 0] == 20), np.nan
    assert fitted(X).probability({0: 20}, {0: 20}) == pytest.approx(share, abs=0.01)
