"""Under the default, a column of whole numbers is a count."""

import pickle

import numpy as np
import pytest

from parzen import KDE

SAMPLES = {
    "three values": lambda rng: rng.choice(3, 2000, p=[0.6, 0.3, 0.1]),
    "rare events": lambda rng: rng.poisson(0.3, 2000),
    "ratings": lambda rng: 1 + rng.choice(5, 2000, p=[0.12, 0.03, 0.2, 0.45, 0.2]),
    "geometric": lambda rng: rng.geometric(0.3, 2000) - 1,
    "yes or no": lambda rng: rng.random(2000) < 0.05,
}


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("support", [None, (0, 60)])
def test_every_answer_speaks_of_the_same_whole_values(rng, kind, support):
    x = SAMPLES[kind](rng)
    kde, k = KDE(support=support).fit(x), np.arange(61)
    cdf = kde.cdf(k)
    masses = np.diff(cdf, prepend=0)
    np.testing.assert_allclose(masses, np.bincount(x, minlength=61) / len(x), atol=0.02)
    np.testing.assert_allclose([kde.probability(j, j) for j in range(4)], masses[:4], atol=1e-9)
    assert kde.probability(low=1) == pytest.approx(1 - cdf[0], abs=1e-9)
    assert kde.probability(0.5, 2.5) == pytest.approx(masses[1:3].sum(), abs=1e-9)
    assert kde.probability(0.2, 0.8) == kde.cdf(-1) == 0
    np.testing.assert_array_equal(kde.cdf(k + 0.9), cdf)

    q = np.r_[rng.uniform(0, 0.99, 50), cdf[(masses > 1e-3) & (cdf < 0.999)]]
    np.testing.assert_array_equal(kde.ppf(q), cdf.searchsorted(q))
    draws = kde.sample(20_000, 0)
    assert (draws % 1 == 0).all()
    np.testing.assert_allclose(
        np.bincount(draws.astype(int), minlength=61) / 2e4, masses, atol=0.01
    )

    held = np.concatenate([np.arange(low, high + 1) for low, high in kde.hdi(0.9)]).astype(int)
    assert masses[held].sum() >= 0.9
    assert len(held) == np.sort(masses)[::-1].cumsum().searchsorted(0.9) + 1


def test_the_density_stays_smooth_and_other_bandwidths_know_no_counts(rng):
    x = rng.poisson(30, 3000)
    between, on = KDE().fit(x).pdf([29.5, 30])
    assert between == pytest.approx(on, rel=0.03)
    assert KDE("sj").fit(x).probability(30, 30) == KDE().fit(x + 0.5).probability(30.5, 30.5) == 0


def test_no_value_lies_outside_a_support_and_negative_ones_stay_possible(rng):
    x = rng.integers(1, 7, 60)
    kde = KDE(support=(0.2, 6.7), adjust=3).fit(x)
    assert kde.ppf([0, 1]).tolist() == kde.hdi(0.999).ravel().tolist() == [1, 6]
    assert set(kde.sample(2000, 0)) == {1, 2, 3, 4, 5, 6}
    assert KDE().fit(x - 3).cdf(-1) == pytest.approx(np.mean(x < 3), abs=0.08)


def test_large_amounts_have_one_interval_in_spite_of_their_heaps(rng):
    x = rng.lognormal(10, 0.3, 2000).round()
    x[::3] = x[::3].round(-3)
    kde = KDE().fit(x)
    ((low, high),) = kde.hdi(0.9)
    assert low % 1 == high % 1 == 0
    assert 0.9 <= kde.probability(low, high) < 0.92


@pytest.mark.parametrize("options", [{}, {"support": (0, None), "boundary": "log"}])
def test_values_far_apart_have_nothing_between_them(options):
    kde = KDE(**options).fit(np.repeat([1, 10, 1000, 10**6], [400, 300, 200, 100]))
    assert kde.hdi(0.85).tolist() == [[1, 1], [10, 10], [1000, 1000]]
    assert kde.ppf([0.2, 0.6, 0.8, 0.95]).tolist() == [1, 10, 1000, 10**6]
    assert np.mean(kde.sample(5000, 0) == 10**6) == pytest.approx(0.1, abs=0.015)


def test_the_commonest_value_keeps_its_share_beside_a_long_tail(rng):
    x = rng.zipf(1.5, 1000)
    kde = KDE(support=(1, None), boundary="reflect").fit(x)
    assert kde.cdf(1) == pytest.approx(np.mean(x == 1), abs=0.025)


def test_hours_on_a_cycle(rng):
    x = (rng.vonmises(0, 2, 3000) * 12 / np.pi).round() % 24
    kde = KDE(period=24).fit(x)
    assert kde.probability(22, 1) == pytest.approx(np.mean((x >= 22) | (x <= 1)), abs=0.02)
    assert kde.cdf(0) == pytest.approx(np.mean(x == 0), abs=0.015)
    assert kde.probability(0, 23) == kde.probability(5, 4) == kde.cdf(23) == 1
    assert kde.hdi(0.53).tolist() == [[22, 26]]
    assert set(kde.sample(20_000, 0)) == set(range(24))


def test_counts_beside_other_features(rng):
    counts = rng.poisson(1, 1500)
    kde = KDE().fit(np.c_[rng.normal(counts), counts])
    assert kde.probability({1: 0}, {1: 0}) == pytest.approx(np.mean(counts == 0), abs=0.02)
    X = kde.sample(20_000, 0)
    assert (X % 1 == 0).all(axis=0).tolist() == [False, True]
    inside = np.mean((X[:, 0] > 0.5) & (X[:, 1] >= 1))
    assert kde.probability([0.5, 1]) == pytest.approx(inside, abs=0.01)
    assert kde.marginal(1).cdf(1) == pytest.approx(kde.probability(high={1: 1}), abs=1e-9)
    given = kde.conditional({0: 2.0})
    assert given.ppf(0.5) in (1, 2)
    assert pickle.loads(pickle.dumps(given)).cdf(1) == given.cdf(1)
