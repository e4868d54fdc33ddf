"""Densities of tables with levels."""

import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

from parzen import KDE

import oracles

KINDS = ["a", "b", "c"]


def birds(n, seed=0):
    rng = np.random.default_rng(seed)
    kind = rng.choice(3, n, p=[0.55, 0.35, 0.1])
    size = rng.normal(3 + 2 * kind, 0.6)
    return pd.DataFrame(
        {
            "kind": np.array(KINDS)[kind],
            "size": size,
            "tagged": rng.random(n) < 0.2 + 0.3 * kind,
            "weight": rng.lognormal(size / 4, 0.2),
        }
    )


@pytest.fixture(scope="module")
def kde():
    return KDE().fit(birds(600))


def towns(n, rng, n_towns=150):
    """More places than there can be clusters, so that kernels keep to their rows' levels."""
    places = np.random.default_rng(1).normal(size=(n_towns, 2))
    town = rng.integers(n_towns, size=n)
    return np.c_[rng.normal(places[town], 0.15), town, town % 2, rng.integers(3, size=n)]


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("options", [{}, {"support": {0: (-4, 4)}}, {"period": {1: 9}}])
def test_the_density_is_that_of_its_formula(rng, options):
    X, queries = np.split(towns(330, rng, 70), [300])
    kde = KDE(categorical_features=[2, 3, 4], nan_policy="marginalize", **options).fit(X)
    queries = queries[np.isin(queries[:, 2], X[:, 2])]
    queries[::3, 3] = np.nan
    coded = queries.copy()
    for f in (2, 3, 4):
        coded[:, f] = pd.Series(queries[:, f]).map(kde._layout.schema.field(f).levels)
    assert any(member.levels.loyalties.any() for member in kde._density.members)
    expected = oracles.saved_log_density(kde._density.saved(), coded)
    oracles.assert_contract(kde.score_samples(queries), expected)


def test_kernels_keep_to_the_levels_that_matter(rng):
    X, queries = np.split(towns(2000, rng), [1500])
    kde = KDE(categorical_features=[2, 3, 4]).fit(X)
    ideal = stats.norm(0, 0.15).entropy() * 2 + np.log(150 * 3)
    assert np.median(kde.score_samples(queries)) > -ideal - 0.6


def test_the_mass_is_one_and_marginals_are_its_sums(kde):
    size = np.linspace(-3, 14, 3000)
    pair = kde.marginal(["tagged", "size", "kind"])
    curves = {
        (kind, tagged): pair.pdf(pd.DataFrame({"tagged": tagged, "size": size, "kind": kind}))
        for kind, tagged in itertools.product(KINDS, [False, True])
    }
    np.testing.assert_allclose(sum(curves.values()), kde.marginal("size").pdf(size), rtol=1e-8)
    masses = np.reshape([np.trapezoid(curve, size) for curve in curves.values()], (3, 2))
    np.testing.assert_allclose(masses.sum(axis=1), kde.marginal("kind").pdf(KINDS), atol=1e-4)
    assert kde.marginal("kind").pdf(KINDS).sum() == pytest.approx(1, abs=1e-9)
    shares = birds(600)["kind"].value_counts(normalize=True)[KINDS]
    np.testing.assert_allclose(masses.sum(axis=1), shares, atol=0.005)


@pytest.mark.parametrize(
    "known", [["kind"], ["size"], ["weight", "tagged"], ["size", "weight"], ["tagged", "kind"]]
)
def test_a_conditional_is_the_ratio(kde, known):
    rows = birds(5, seed=1)
    for _, row in rows.iterrows():
        given = kde.conditional(row[known].to_dict())
        alike = rows.assign(**row[known])
        expected = kde.score_samples(alike) - kde.marginal(known).score_samples(alike[known])
        np.testing.assert_allclose(given.score_samples(rows.drop(columns=known)), expected, 1e-7)


def test_draws_and_probabilities_agree(kde):
    draws = kde.sample(40_000, 0)
    for kind in KINDS:
        own = draws[draws["kind"] == kind]
        found = kde.probability({"kind": kind, "size": 4, "tagged": True}, {"kind": kind})
        assert found == pytest.approx(((own["size"] > 4) & own["tagged"]).sum() / 4e4, abs=0.005)
        law = kde.conditional({"kind": kind}).marginal("weight")
        assert stats.kstest(own["weight"], law.cdf).pvalue > 0.001


def test_draws_follow_the_loyalty_of_kernels(rng):
    kde = KDE(categorical_features=[2, 3]).fit(towns(600, rng)[:, :4])
    draws, pair = kde.sample(20_000, 0), kde.marginal([2, 3])
    mismatched = [[town, 1 - town % 2] for town in range(150)]
    assert np.mean(draws[:, 2] % 2 != draws[:, 3]) == pytest.approx(
        pair.pdf(mismatched).sum(), abs=0.006
    )


def test_each_level_has_about_the_density_that_it_would_have_alone(rng):
    level, widths = rng.integers(12, size=480), 2.0 ** (np.arange(12) % 3 - 1)
    kde = KDE(categorical_features=[1]).fit(np.c_[rng.normal(0.8 * level, widths[level]), level])
    z = stats.norm.ppf((np.arange(100) + 0.5) / 100)
    found = [kde.conditional({1: k}).pdf(0.8 * k + z * widths[k]) * widths[k] for k in range(12)]
    assert np.mean(np.maximum(1 - found / stats.norm.pdf(z), 0)) < 0.105


def test_a_rare_and_narrow_level_is_not_taken_for_near_copies(rng):
    x = np.r_[rng.normal(size=270), rng.normal(5, 0.2, 30)]
    kde = KDE().fit(pd.DataFrame({"x": x, "rare": np.arange(300) >= 270}))
    assert kde.conditional({"rare": True}).probability(4.5, 5.5) > 0.9


def test_levels_alone_keep_their_combinations(rng):
    first = rng.integers(6, size=1500)
    X = np.c_[first, (first + (rng.random(1500) < 0.1)) % 6, first % 2, rng.integers(4, size=1500)]
    kde = KDE(categorical_features=[0, 1, 2, 3]).fit(X[:1000])
    ideal = np.log(np.where(X[1000:, 0] == X[1000:, 1], 0.9, 0.1) / 24).mean()
    assert kde.score(X[1000:]) / 500 > ideal - 0.08
    every = list(itertools.product(range(6), range(6), range(2), range(4)))
    assert kde.pdf(every).sum() == pytest.approx(1, abs=1e-9)


def test_a_table_does_as_well_as_its_columns_apart(rng):
    """Spikes and combs, which no few Gaussians can follow in four columns at once."""
    spiked = np.where(
        rng.random((1400, 2)) < 0.7, rng.normal(0, 0.01, (1400, 2)), rng.lognormal(3, 1, (1400, 2))
    )
    X = np.c_[spiked, rng.normal(rng.choice([0, 1, 3, 7, 8], (1400, 2)), 0.05)]
    apart = sum(KDE().fit(x[:700]).score(x[700:]) for x in X.T)
    kde = KDE().fit(X[:700])
    assert (kde.score(X[700:]) - apart) / 700 > -0.05
    oracles.assert_contract(
        kde.score_samples(X[-9:]), oracles.saved_log_density(kde._density.saved(), X[-9:])
    )
    line = kde.marginal(2)
    assert stats.kstest(kde.sample(5000, 0)[:, 2], line.cdf).pvalue > 0.001
    np.testing.assert_allclose(line.cdf(line.ppf(q := np.array([1e-9, 0.3, 0.999]))), q, atol=1e-9)


def test_an_identifier_changes_nothing_else(rng):
    X, new = np.split(rng.normal(rng.normal(0, 4, (8, 5))[rng.integers(8, size=1000)]), [400])
    named = KDE(categorical_features=[5]).fit(np.c_[X, np.arange(400)])
    assert (named.marginal(range(5)).score(new) - KDE().fit(X).score(new)) / 600 > -0.12


def test_a_few_rows_may_recur_among_many_combinations(rng):
    X = rng.integers(5, size=(6, 10))[rng.integers(6, size=900)]
    X = np.where(rng.random(X.shape) < 0.02, rng.integers(5, size=X.shape), X)
    kde = KDE(categorical_features=list(range(10))).fit(X[:400])
    assert np.median(kde.score_samples(X[400:])) > np.log(0.98**10 / 6) - 0.25


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_sample_is_a_frame_of_the_same_types(clinic, library):
    table = clinic(60)[0].reset_index(drop=True).astype({"age": "float32", "ward": "category"})
    table["seen"] = table["seen"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    table = library(table.assign(day=table["seen"].dt.date))
    kde = KDE(nan_policy="marginalize").fit(table)
    for n in (0, 200):
        draws = pickle.loads(pickle.dumps(kde)).sample(n, 0)
        assert (type(draws), len(draws)) == (type(table), n)
        if isinstance(table, pd.DataFrame):
            pd.testing.assert_series_equal(draws.dtypes, table.dtypes)
        else:
            assert draws.schema == table.schema
    assert np.isfinite(kde.score_samples(draws)).all()
    assert isinstance(kde.marginal(["age", "marker"]).sample(2), np.ndarray)


def test_neither_the_order_of_rows_nor_the_spelling_of_levels_matters():
    table, new = birds(150), birds(20, seed=1)
    expected = KDE().fit(table).score_samples(new)
    renamed = [own.assign(kind=own["kind"].map({"a": 9, "b": 3, "c": 5})) for own in (table, new)]
    kde = KDE(categorical_features=["kind"]).fit(renamed[0][::-1])
    np.testing.assert_allclose(kde.score_samples(renamed[1]), expected, atol=1e-6)
    assert kde.columns_["read_as"].tolist() == ["levels", "number", "boolean", "number"]


def test_weights_are_frequencies():
    kde = KDE().fit(["x", "y", "z", "never"], sample_weight=[600, 300, 100, 0])
    np.testing.assert_allclose(kde.pdf(["x", "y", "z", "never"]), [0.6, 0.3, 0.1, 0], atol=1e-9)
    assert set(kde.sample(1000, 0)) == {"x", "y", "z"}


def test_ordered_levels_have_a_distribution_function():
    grades = pd.Categorical.from_codes(np.repeat([0, 2, 3], [20, 70, 10]), [*"DCBA"], ordered=True)
    kde = KDE().fit(pd.Series(grades))
    np.testing.assert_allclose(kde.cdf([*"DCBA"]), [0.2, 0.2, 0.9, 1], atol=1e-9)
    assert (kde.ppf([0.1, 0.5, 0.95]).tolist(), kde.hdi(0.6).tolist()) == ([*"DBA"], [["B", "B"]])
    assert kde.probability(low="C", high="A") == pytest.approx(0.8)


def test_a_new_level_has_next_to_no_probability_and_a_finite_score(kde):
    new = birds(3).assign(kind="z")
    assert (kde.pdf(new) < 1e-12).all()
    assert np.isfinite(kde.score(new))
    assert kde.probability({"kind": "z"}, {"kind": "z"}) == 0


def test_typicality_is_a_p_value():
    kde = KDE().fit(birds(200)[["kind", "size"]])
    assert np.mean(kde.typicality(birds(2000, 1)[["kind", "size"]]) < 0.2) == pytest.approx(
        0.2, abs=0.07
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda kde: KDE("sj").fit(birds(30)), "'kind' holds levels"),
        (lambda kde: KDE(0.5).fit(birds(30)), "'kind' holds levels"),
        (lambda kde: KDE(kernel="biweight").fit(birds(30)), "holds levels"),
        (lambda kde: KDE().fit(birds(30).assign(kind=[None, *"a" * 29])), "column 'kind'.*NaN"),
        (lambda kde: kde.modes(), "'kind' holds levels"),
        (lambda kde: kde.marginal(["size", "kind"]).grid(), "'kind' holds levels"),
        (lambda kde: kde.marginal("kind").cdf("a"), "needs an order"),
        (lambda kde: kde.probability(low={"kind": "a"}), "have no order"),
        (lambda kde: kde.conditional({"kind": "z"}), "density is 0 at"),
        (lambda kde: kde.conditional({"kind": None}), "values"),
    ],
)
def test_what_levels_cannot_do_is_refused(kde, call, message):
    with pytest.raises(ValueError, match=message):
        call(kde)


def test_a_rule_reads_booleans_as_numbers():
    table = birds(50)[["size", "tagged"]]
    kde, plain = KDE("scott").fit(table), KDE("scott").fit(table.astype(float))
    np.testing.assert_array_equal(kde.pdf(table), plain.pdf(table.astype(float)))
    np.testing.assert_array_equal(kde.sample(3, 0), plain.sample(3, 0))


def test_a_rare_level_of_a_long_table_keeps_its_rows(rng):
    kinds = np.repeat([0, 1, 2], [1, 20, 100_000])
    kde = KDE(categorical_features=[1]).fit(np.c_[rng.normal(5 * (kinds == 1)), kinds])
    assert kde.conditional({1: 1}).probability(low=2.5) > 0.75
    np.testing.assert_allclose(kde.marginal(1).pdf([0, 1]) * len(kinds), [1, 20], 0.3)
    low, high = np.multiply(kde.marginal(1).band([0, 1]), len(kinds))
    assert (low < [0.3, 15]).all()
    assert (high > [2, 25]).all()


ARROW = {
    "day": pa.array(np.arange(40).astype("M8[D]")),
    "moment": pa.array(np.arange(40) * 77_777, pa.timestamp("ms", "Europe/Oslo")),
    "time": pa.array(np.arange(40) * 77_777_777, pa.time64("us")),
    "kind": pa.array([*"ab" * 20]).dictionary_encode(),
    "count": pa.array(np.arange(40) % 5, pa.uint8()),
}


@pytest.mark.parametrize("name", ARROW)
def test_arrows_types_come_back(name):
    table = pa.table({name: ARROW[name], "flag": np.arange(40) % 2 == 0})
    assert KDE().fit(table).sample(3).schema == table.schema
    for frame in (table.to_pandas(types_mapper=pd.ArrowDtype), pl.from_arrow(table)):
        assert list(KDE().fit(frame).sample(3).dtypes) == list(frame.dtypes)


def test_one_row_has_no_density():
    with pytest.raises(ValueError, match="from 1 sample"):
        KDE().fit(["a"])
