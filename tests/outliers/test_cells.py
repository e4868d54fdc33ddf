"""Each kind of wrong row is found, and its column is named."""

import numpy as np
import pandas as pd
import pytest

from parzen import ParzenOutlierDetector

PLANTED = 10  # the first rows of each table


def copies(rng, n):
    return np.r_[[[7, 0, 0, 0]] * PLANTED, rng.normal(size=(n, 4))]


def beside_a_code(rng, n):
    X = rng.normal(20, 2, (n, 3))
    X[:PLANTED, 0], X[-n // 6 :, 0] = rng.uniform(40, 60, PLANTED), -999
    return X


def one_wrong_value(rng, n):
    X = rng.normal(20, 2, (n, 3))
    X[:PLANTED, 0] = 999
    return X


def slipped_decimals(rng, n):
    X = rng.lognormal(8, 1, (n, 3))
    X[:PLANTED, 0] /= 1000
    return X


def among_rare_flags(rng, n):
    X = np.c_[rng.normal(size=(n, 3)), rng.random((n, 20)) < 0.02]
    X[:PLANTED, 0] = rng.choice([-6, 6], PLANTED)
    return X


def among_rare_amounts(rng, n):
    amounts = rng.lognormal(5, 1, (n, 3)) * (rng.random((n, 3)) < [0.03, 0.1, 0.6])
    X = np.c_[rng.normal(size=(n, 2)), amounts]
    X[:PLANTED, 0] = rng.uniform(9, 12, PLANTED)
    return X


def contradictions(rng, n):
    """The first column is the sum of the next two, and gaps must not be taken for wrong cells."""
    X = rng.normal(size=(n, 12))
    X[:, 0] = rng.normal(X[:, 1] + X[:, 2], 0.03)
    X[:PLANTED, 0] -= np.sign(X[:PLANTED, 0])
    X[PLANTED:][rng.random((n - PLANTED, 12)) < 0.05] = np.nan
    return X


WRONG_CELLS = [
    copies,
    beside_a_code,
    one_wrong_value,
    slipped_decimals,
    among_rare_flags,
    among_rare_amounts,
]


def n_found(detector, X, planted=PLANTED):
    return np.count_nonzero(np.argsort(detector.score_samples(X))[: 2 * planted] < planted)


@pytest.mark.parametrize("n", [400, 5000])
@pytest.mark.parametrize("make", [*WRONG_CELLS, contradictions])
def test_wrong_cells_are_found_and_named(rng, make, n):
    detector = ParzenOutlierDetector().fit(X := make(rng, n))
    assert n_found(detector, X) >= 9
    named = detector.evidence(X[:PLANTED]).features["feature"][:: X.shape[1]]
    assert np.isin(named, ["x0"] if make in WRONG_CELLS else ["x0", "x1", "x2"]).sum() >= 9


@pytest.mark.parametrize("make", [*WRONG_CELLS, contradictions])
def test_a_row_is_ordinary_once_its_oddest_cell_is_the_usual_one(rng, make):
    detector = ParzenOutlierDetector().fit(X := make(rng, 1500))
    features, mended = detector.evidence(X[:PLANTED]).features, X[:PLANTED].copy()
    for row, first in zip(mended, range(0, mended.size, X.shape[1]), strict=True):
        row[int(features["feature"][first][1:])] = features["usual"][first]
    assert np.median(detector.typicality(mended)) > 0.2


@pytest.mark.parametrize(("n", "size"), [(1000, 45), (30_000, 40)])
def test_lone_rows_are_odder_than_small_clusters(rng, n, size):
    places = rng.normal(size=(70, 5))
    places *= 8 / np.linalg.norm(places, axis=1, keepdims=True)
    X = np.r_[places[:40], rng.normal(places[40:].repeat(size, 0), 0.1), rng.normal(size=(n, 5))]
    assert n_found(ParzenOutlierDetector().fit(X), X, 40) >= 36


def test_neighbours_that_share_a_slip_do_not_hide_its_column(rng):
    for _ in range(6):
        X = slipped_decimals(rng, 2000)
        named = ParzenOutlierDetector().fit(X).evidence(X[:PLANTED]).features["feature"][::3]
        assert (named == "x0").all()


def test_wild_cells_that_agree_are_named_before_the_one_that_they_contradict(rng):
    X = rng.normal(rng.normal(20, 2, (1000, 1)), 0.05, (1000, 4))
    X[0, 1:] = 0
    features = ParzenOutlierDetector().fit(X).evidence(X[:1]).features
    assert features["feature"][3] == "x0"
    np.testing.assert_allclose(features["usual"][:3].astype(float), X[0, 0], atol=0.3)


def test_a_table_that_is_all_subjects_does_not_flag_new_ones(rng):
    def subjects(n):
        return rng.normal(rng.normal(size=(n, 5)).repeat(20, axis=0), 0.01)

    detector = ParzenOutlierDetector().fit(subjects(150))
    assert np.mean(detector.predict(subjects(300)) == -1) < 0.1


def test_new_rows_are_judged_as_training_rows_are_among_many_columns(rng):
    detector = ParzenOutlierDetector().fit(rng.normal(size=(500, 300)))
    assert 0.02 < np.mean(detector.predict(rng.normal(size=(1000, 300))) == -1) < 0.08


@pytest.fixture
def addresses(rng):
    towns = rng.choice(9, 2000, p=np.arange(1, 10) / 45)
    table = pd.DataFrame(rng.normal(size=(2000, 8))).add_prefix("noise")
    table["town"], table["country"] = np.char.add("t", towns.astype(str)), towns // 3
    return table.astype({"country": "category"})


def test_levels_that_contradict_each_other_are_found(addresses):
    addresses.loc[0, ["town", "country"]] = "t7", 1
    detector = ParzenOutlierDetector().fit(addresses)
    assert detector.score_samples(addresses).argmin() == 0
    features = detector.evidence(addresses[:1]).features
    assert (features["feature"][0], features["usual"][0]) in [
        ("country", 2),
        *(("town", f"t{k}") for k in (3, 4, 5)),
    ]


def test_a_wild_number_is_odder_than_a_contradiction_of_levels(addresses):
    addresses.loc[1:5, ["town", "country"]], addresses.loc[0, "noise0"] = ("t7", 1), 25
    assert ParzenOutlierDetector().fit(addresses).score_samples(addresses).argmin() == 0


def test_a_new_level_is_odd_unless_every_row_has_its_own(addresses):
    addresses["name"] = [f"customer {chr(0x4E00 + k)}" for k in range(len(addresses))]
    detector = ParzenOutlierDetector().fit(addresses[:1500])
    assert 0.02 < np.mean(detector.predict(new := addresses[1500:]) == -1) < 0.08
    assert np.mean(detector.predict(new.assign(town="elsewhere")) == -1) > 0.95


def test_a_rule_with_many_exceptions_hides_no_wrong_cell(rng):
    X = rng.normal(size=(3000, 4))
    X[:, 2] = np.where(rng.random(3000) < 0.08, X[:, 2], X[:, 1])
    X[:PLANTED, 0] = rng.uniform(10, 14, PLANTED)
    assert n_found(ParzenOutlierDetector().fit(X), X) >= 9


CLOCKS = {
    "date": lambda k, rng: np.datetime64("2024-01-01") + k * np.timedelta64(50, "m"),
    "serial": lambda k, rng: 70_000 + k,
    "burst": lambda k, rng: np.datetime64("2024") + np.maximum(k, 99 * (k - 1200)).astype("m8[m]"),
    "elapsed": lambda k, rng: k // 2 * np.timedelta64(7, "s"),
    "day": lambda k, rng: k // 20,
    "seconds": lambda k, rng: 1.7e9 + rng.exponential(60, len(k)).cumsum(),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_later_rows_are_no_outliers_but_their_wrong_cells_are(rng, clock):
    X = pd.DataFrame(rng.normal(size=(4000, 3)), columns=[*"abc"])
    X["when"] = CLOCKS[clock](np.arange(4000), rng)
    early, late = (
        X[:1500] if clock in ("day", "elapsed") else X[:1500].sample(frac=1, random_state=0),
        X[1500:],
    )
    detector = ParzenOutlierDetector(0.05).fit(early)
    assert 0.03 < np.mean(detector.predict(late) == -1) < 0.07
    assert (detector.predict(late[:50].assign(a=7)) == -1).all()
    assert detector.evidence(late[:1].assign(a=7)).features["feature"][0] == "a"


def test_a_date_that_is_far_out_is_still_a_slip(rng):
    X = pd.DataFrame({"a": rng.normal(size=500), "when": pd.date_range("2024", periods=500)})
    X.loc[0, "when"] = pd.Timestamp("2042")
    detector = ParzenOutlierDetector().fit(X)
    assert detector.score_samples(X).argmin() == 0
    dates = pd.to_datetime(["1970", "2026", "2099"])
    assert detector.predict(pd.DataFrame({"a": 0, "when": dates})).tolist() == [-1, 1, -1]


@pytest.mark.parametrize("draw", ["normal", "lognormal", "uniform"])
def test_a_measurement_does_not_run_on(rng, draw):
    """Not even in a table that is sorted by it, unless it is also evenly spread."""
    X = getattr(rng, draw)(size=(1000, 2))
    detector = ParzenOutlierDetector().fit(X if draw == "uniform" else X[X[:, 0].argsort()])
    assert detector.predict([[3 * X[:, 0].max(), X[:, 1].mean()]]) == -1


def test_prices_that_never_repeat_are_no_serial_numbers(rng):
    X = np.c_[rng.choice(80_000, 300, replace=False) + 10_000, rng.normal(size=300)]
    assert ParzenOutlierDetector().fit(X).predict([[500_000, 0]]) == -1


def test_a_column_that_the_table_is_sorted_by_runs_on_only_so_far(rng):
    X = np.c_[np.sort(rng.uniform(150, 195, 300)), rng.normal(size=300)]
    assert ParzenOutlierDetector().fit(X).predict([[300, 0], [1750, 0]]).tolist() == [1, -1]
