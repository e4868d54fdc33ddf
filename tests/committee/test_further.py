"""The default's further readings: the cycles of dates, the marks of amounts, and spelling."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from parzen import GRNNRegressor, PNNClassifier
from parzen._committee import probe
from parzen._data.readings import grams, spelling
from parzen.distributed import ShardedGRNNRegressor
from parzen.search import Committee, Gradient

QUICK = Committee(steps=20)


def read_as(model):
    return model.columns_["read_as"].tolist()


def held_out(X, y, n=400, **others):
    model = GRNNRegressor(QUICK, **others).fit(X[:n], y[:n])
    return model, model.score(X[n:], y[n:])


def moments(rng, n, days=1000):
    return pd.Series(pd.to_datetime(1.6e9 + rng.integers(days * 86_400, size=n), unit="s"))


def words(rng, n):
    return np.array(["".join(rng.choice(list("abcdefghiklmnoprstu"), 7)) for _ in range(n)])


def sentences(rng, n):
    """All different. Their second word says what they score."""
    filler, telling, which = words(rng, 200), words(rng, 10), rng.integers(10, size=n)
    return [f"{rng.choice(filler)} {telling[k]} {rng.choice(filler)}." for k in which], which / 3


@pytest.fixture
def shop(rng):
    """Every kind of further reading matters."""
    text, score = sentences(rng, 500)
    when, years = moments(rng, 500), rng.integers(0, 12, 500)
    X = pd.DataFrame(
        {"note": text, "when": when.dt.strftime("%d/%m/%Y %H:%M"), "x": rng.random(500)}
    )
    X["years"] = np.select([years == 0, years == 11], ["<1", "unsure"], years.astype(str))
    y = score + 2 * (when.dt.hour > 11) + 2 * (years == 0) + rng.normal(0, 0.3, 500)
    return X, y.to_numpy()


EFFECTS = {
    "hour": lambda t: np.sin(t.hour / 24 * 2 * np.pi),
    "weekday": lambda t: 2 * (t.day_of_week == 2),
    "season": lambda t: np.cos(t.day_of_year / 365 * 2 * np.pi),
}


@pytest.mark.parametrize("cycle", EFFECTS)
def test_a_date_gives_the_cycle_that_matters_and_no_other(rng, cycle):
    X = pd.DataFrame({"when": moments(rng, 700, days=8000)})
    model, score = held_out(X, EFFECTS[cycle](X["when"].dt) + rng.normal(0, 0.2, 700))
    assert read_as(model) == [f"date, {cycle}"]
    assert score > 0.85


def test_a_cycle_that_another_column_drowns_or_reverses(rng):
    X = pd.DataFrame({"when": moments(rng, 700), "x": rng.normal(size=700)})
    is_late, noise = X["when"].dt.hour > 11, rng.normal(0, 0.1, 700)
    for y in (100 * X["x"] + is_late + noise, X["x"] * (2 * is_late - 1) + noise):
        assert read_as(held_out(X, y)[0]) == ["date, hour", "number"]


@pytest.mark.parametrize(("days", "expected"), [(360, "date"), (375, "date, season")])
def test_a_season_is_read_only_if_it_comes_round_again(rng, days, expected):
    X = pd.DataFrame({"when": moments(rng, 700, days)})
    model, score = held_out(X, EFFECTS["season"](X["when"].dt) + rng.normal(0, 0.2, 700))
    assert (read_as(model), score > 0.88) == ([expected], True)


def test_hours_are_those_of_the_zone_at_fit(rng):
    local = moments(rng, 600).dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    X, y = pd.DataFrame({"when": local}), np.sin(local.dt.hour / 4)
    model, score = held_out(X, y)
    assert score > 0.95
    hours = model._model.rows.X[:, 1]
    np.testing.assert_array_equal(hours.astype(int), local.dt.hour[:400])
    for same in (local.dt.tz_convert("Asia/Tokyo"), local.dt.tz_convert("UTC").astype(str)):
        np.testing.assert_array_equal(model.predict(same.to_frame("when")), model.predict(X))
    with pytest.warns(UserWarning, match="'when' had a time zone at fit, but now has none"):
        model.predict(local.dt.tz_localize(None).to_frame("when"))


def test_a_condensed_date_keeps_its_hour_at_the_next_search(rng):
    X = pd.DataFrame({"when": moments(rng, 600)})
    y = EFFECTS["hour"](X["when"].dt) + rng.normal(0, 0.1, 600)
    small = held_out(X, y, 300)[0].condense(40).partial_fit(X[300:460], y[300:460])
    assert len(small.search_results_) > 0
    assert small.score(X[460:], y[460:]) > 0.9


def test_text_with_mixed_offsets_keeps_its_written_hour(rng):
    clocks = moments(rng, 600)
    X = pd.DataFrame({"when": clocks.astype(str) + rng.choice(["+09:00", "-05:00", "Z"], 600)})
    model, score = held_out(X, np.sin(clocks.dt.hour / 4))
    assert score > 0.95
    hours = model._model.rows.X[:, -1]
    np.testing.assert_array_equal(hours.astype(int), clocks.dt.hour[:400])


def test_marks_and_other_units_are_learned(rng):
    size, is_metric, is_asked = rng.uniform(20, 200, 700), *(rng.random((2, 700)) < [[0.3], [0.1]])
    text = [
        f"{s:.1f} m2" if m else f"{s * 10.76:.0f}" for s, m in zip(size, is_metric, strict=True)
    ]
    X = pd.DataFrame({"size": np.where(is_asked, rng.choice(["ask", "sold"], 700), text)})
    model, score = held_out(X, np.where(is_asked, 200 * (X["size"] == "ask"), size))
    assert (read_as(model), score > 0.99) == (["amount, mark, other units"], True)


def test_clean_text_gives_the_model_of_its_values(rng):
    X = pd.DataFrame({"when": moments(rng, 200), "price": rng.integers(10**6, size=200) / 100})
    y = X["price"] / 3000 + X["when"].dt.day_of_week + rng.normal(size=200)
    text = X.assign(
        when=X["when"].dt.strftime("%a %b %d %H:%M:%S %Y"), price=X["price"].map("${:,.2f}".format)
    )
    found, expected = (GRNNRegressor(QUICK).fit(A, y).predict(A) for A in (text, X))
    np.testing.assert_array_equal(found, expected)


def test_a_sentence_that_was_never_seen_counts(rng):
    text, y = sentences(rng, 700)
    X = pd.DataFrame({"note": text})
    model, score = held_out(X, y)
    assert (read_as(model), score > 0.95) == (["text, spelling"], True)
    assert held_out(X, y, categorical_features=["note"])[1] < 0.01


def test_the_spelling_of_noise_is_not_read(rng):
    X = pd.DataFrame({"note": sentences(rng, 300)[0], "id": [f"u{i}" for i in range(300)]})
    assert read_as(GRNNRegressor(QUICK).fit(X, rng.normal(size=300))) == ["levels", "levels"]


def test_december_lies_beside_january(rng):
    X = pd.DataFrame({"when": moments(rng, 200)})
    model = GRNNRegressor(QUICK).fit(X, EFFECTS["season"](X["when"].dt))
    cells = model._ask(pd.DataFrame({"when": ["2021-12-31", "2022-01-01", "2022-07-01"]}))[1]
    assert abs(cells[1] - cells[0])[-2:].max() < 0.02
    assert abs(cells[2] - cells[0])[-2:].max() > 1.9


def test_spelling_that_another_column_drowns(rng):
    (text, score), x = sentences(rng, 700), rng.normal(size=700)
    model, _ = held_out(X := pd.DataFrame({"note": text, "x": x}), y := 100 * x + score)
    assert np.median(abs(model.predict(X[400:]) - y[400:])) < 0.3 * score.std()


def test_no_score_holds_its_own_target_or_its_groups(rng):
    stems, subject = words(rng, 100), np.arange(400) // 4
    X = pd.DataFrame({"note": [f"{stems[s]} {i % 4}" for i, s in enumerate(subject)]})
    y = rng.normal(size=100)[subject]
    assert read_as(GRNNRegressor(QUICK).fit(X, y)) == ["text, spelling"]
    model = GRNNRegressor(QUICK).fit(X, y, groups=subject)
    assert model.search_results_["score"][-1] > 0.9  # of the variance: nothing is predictable


def test_scores_are_a_ridge_regression_on_the_other_folds(rng):
    A = sparse.random_array((60, 40), density=0.2, rng=rng, dtype=np.float32, format="csr")
    targets, weights = (rng.random(shape, np.float32) + 0.5 for shape in ((60, 2), 60))
    folds, dense = np.arange(60) % spelling.N_FOLDS, A.toarray().astype(float)

    def exact(used):
        w, B = weights * used, dense.T * (weights * used)
        centred = targets - np.average(targets, axis=0, weights=w)
        return np.linalg.solve(B @ dense + spelling.PENALTY * np.eye(40), B @ centred)

    slopes, held = spelling._ridge(A, targets, weights, folds)
    np.testing.assert_allclose(slopes, exact(True), atol=2e-3)
    expected = [dense[i] @ exact(folds != folds[i]) for i in range(60)]
    np.testing.assert_allclose(held, expected, atol=2e-3)


def test_a_new_text_is_as_long_a_vector_as_a_known_one():
    known = np.unique(grams.grams(["new england"]).indices)
    found = grams.grams(["new england, usa and more", "new england"])
    A = spelling._vectors(found, known, np.ones(len(known) + 1, np.float32))
    np.testing.assert_allclose(A.power(2).sum(axis=1), len(known) / found.sum(axis=1), rtol=1e-6)


def test_batches_of_text_change_nothing(rng, monkeypatch):
    texts = [*sentences(rng, 50)[0], "", "\ud800", "x" * 500]
    whole = grams.grams(texts)
    monkeypatch.setattr(grams, "BATCH", 100)
    assert (grams.grams(texts) != whole).nnz == 0


def test_a_table_that_is_longer_than_its_probe(shop, monkeypatch):
    monkeypatch.setattr(probe, "BRIEF_ROWS", 200)
    model, score = held_out(*shop)
    assert len(model.smoothing_.readings[0]["spelling"]["known"]) == shop[0]["note"][:400].nunique()
    assert score > 0.85


@pytest.mark.parametrize(("n_levels", "expected"), [(30, "levels"), (31, "text, spelling")])
def test_few_levels_ignore_their_spelling(rng, n_levels, expected):
    level = np.arange(300) % n_levels
    X = pd.DataFrame({"job": [f"{['nurse', 'driver'][k % 2]} {k}" for k in level]})
    model, score = held_out(X, level % 2 + rng.normal(0, 0.1, 300), 200)
    assert (read_as(model), score > 0.9) == ([expected], True)


@pytest.mark.parametrize("n_levels", [25, 40])
def test_case_and_spaces_are_as_when_cleaned(rng, n_levels):
    names, level = words(rng, n_levels), rng.integers(n_levels, size=1200)
    y = rng.normal(0, 2, n_levels)[level] + rng.normal(size=1200)
    cases, pads = [str.lower, str.upper, str.title], ["{}", " {}", "{}  "]
    dirty = [rng.choice(pads).format(rng.choice(cases)(name)) for name in names[level]]
    errors = [1 - held_out(pd.DataFrame({"a": own}), y)[1] for own in (dirty, names[level])]
    assert errors[0] < 1.04 * errors[1]


def test_case_can_still_matter(rng):
    genotype = rng.choice(["aa", "Aa", "AA"], 100)
    model = PNNClassifier(QUICK).fit(X := pd.DataFrame({"gene": genotype}), genotype)
    assert model.predict_proba(X).max(axis=1).min() > 0.9
    assert model.score(X, genotype) == 1


@pytest.mark.filterwarnings("error")
def test_a_new_spelling_of_a_known_level(rng):
    X = pd.DataFrame({"gene": ["aa", "bb"] * 50})
    model = GRNNRegressor(QUICK).fit(X, y := (X["gene"] == "aa") + rng.normal(0, 0.1, 100))
    np.testing.assert_array_equal(model.predict(X.replace("aa", " AA")), model.predict(X))
    model.partial_fit(pd.DataFrame({"gene": ["AA"]}), y[:1])
    assert (read_as(model), model.patterns_[-1, 0]) == (["levels, folded"], "AA")


def test_a_column_has_one_entry_however_many_readings(shop):
    model, score = held_out(*shop)
    assert read_as(model) == ["text, spelling", "date, hour", "number", "amount, mark"]
    assert score > 0.85
    assert model.sigma_.shape == model.smoothing_.knee.shape == model.patterns_.shape[1:] == (4,)
    assert model.feature_importances_[[0, 1]].min() > 3 * model.feature_importances_[2]
    evidence = model.evidence(shop[0][400:420])
    effects = abs(evidence.features["effect"]).reshape(20, 4).mean(axis=0)
    assert effects[[0, 1]].min() > 0.5 > effects[2]
    assert 0.3 < model.typicality(shop[0][400:].assign(note=None)).mean() < 0.7
    low, high = model.predict_quantiles(shop[0][400:], [0.05, 0.95]).T
    assert np.mean((low < shop[1][400:]) & (shop[1][400:] < high)) > 0.8
    assert model.condense(150).score(shop[0][400:], shop[1][400:]) > 0.6


def test_neither_the_order_of_rows_nor_that_of_columns_matters(shop):
    X, y = shop
    expected = GRNNRegressor(QUICK).fit(X[:200], y[:200]).predict(X[400:])
    X = X.iloc[:, ::-1]
    found = GRNNRegressor(QUICK).fit(X[:200][::-1], y[:200][::-1]).predict(X[400:])
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_streams_forgetting_and_pickles(shop):
    X, y = shop
    X.loc[0, "note"] += " xyzzyq"
    model = GRNNRegressor(QUICK).fit(X[:300], y[:300]).partial_fit(X[300:400], y[300:400])
    secret = grams.grams(["xyzzyq"]).indices
    assert np.isin(secret, model.smoothing_.readings[0]["spelling"]["buckets"]).all()

    saved = pickle.dumps(model.forget(0))
    assert b"xyzzy" not in saved
    assert b"parzen._" not in saved
    loaded, fresh = pickle.loads(saved), GRNNRegressor(model.smoothing_).fit(X[1:400], y[1:400])
    kept = loaded.smoothing_.readings[0]["spelling"]
    assert not np.isin(secret, kept["buckets"]).any()
    assert not np.isin(grams.digests([X.loc[0, "note"]]), kept["known"])
    for other in (loaded, fresh):
        np.testing.assert_allclose(other.predict(X[400:]), model.predict(X[400:]), atol=1e-8)
        assert other.smoothing_ == model.smoothing_


def test_a_forgotten_unit_or_mark_leaves_no_trace():
    X = pd.DataFrame({"dose": [*(f"{i} grains" for i in range(1, 12)), "withheld"]})
    model = GRNNRegressor(QUICK).fit(X, range(12)).partial_fit(X[:2].assign(dose=[5, 6]), [4, 5])
    model.forget(range(12))
    assert not any(word in pickle.dumps(model) for word in (b"grain", b"withheld"))


def test_a_stream_brings_a_new_reading(rng):
    X = pd.DataFrame({"dose": [f"{i} mg" for i in range(100)], "ward": ["a", "b"] * 50})
    model = GRNNRegressor(QUICK).fit(X, np.arange(100.0))
    later = pd.DataFrame({"dose": ["refused", "lost"] * 5, "ward": "a"})
    model.partial_fit(later, [90, 10] * 5 + rng.normal(size=10))
    assert read_as(model) == ["amount, mark", "levels"]
    assert model.patterns_[[3, -1]].tolist() == [[3, "b"], ["lost", "a"]]
    np.testing.assert_allclose(model.predict(later[:2]), [90, 10], atol=10)


def test_a_stream_that_starts_with_no_value():
    X = pd.DataFrame({"dose": ["?", *map(str, range(1, 60))]})
    model = GRNNRegressor(QUICK).partial_fit(X[:1], [0]).partial_fit(X[1:], range(1, 60))
    assert (read_as(model), model.patterns_[1, 0]) == (["amount"], 1)


def test_a_pure_search_has_the_main_readings_alone(shop):
    X, y = shop
    with pytest.warns(UserWarning, match="'years' holds 'unsure'"):
        model = GRNNRegressor(Gradient()).fit(X[:200], y[:200])
    assert read_as(model) == ["levels", "date", "number", "amount"]


@pytest.mark.filterwarnings("error::UserWarning")
def test_shards_that_are_ambiguous_or_unmarked_alone(shop):
    X, y = shop
    order = np.argsort(X["when"][:400].to_numpy(str))  # so the first shard's days are all below 13
    shards = dd.from_pandas(X.iloc[order].reset_index(drop=True), npartitions=4)
    model = ShardedGRNNRegressor().fit(shards, y[order])
    assert read_as(model) == ["text, spelling", "date, hour", "number", "amount, mark"]
    whole = GRNNRegressor(model.smoothing_).fit(X[:400], y[:400])
    np.testing.assert_allclose(model.predict(X[400:]), whole.predict(X[400:]), atol=1e-6)
    assert model.score(X[400:], y[400:]) > 0.8
