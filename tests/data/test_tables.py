"""Mixed tables: what is read as what, and what must make no difference."""

import datetime
import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from parzen import (
    KDE,
    GRNNRegressor,
    PatrickFischerProjection,
    PNNClassifier,
    compare_kernels,
    compare_stability,
)
from parzen.search import Committee, Genetic, Gradient, Grid, MonteCarlo

import oracles

QUICK = Committee(steps=10)  # the default, with less to wait for
MODELS = [
    PNNClassifier(QUICK),
    PNNClassifier(Grid(9)),
    GRNNRegressor(QUICK),
    PatrickFischerProjection(2),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=str)
both = pytest.mark.parametrize("kind", [PNNClassifier, GRNNRegressor])
NUMBERED = {"north": 2**60 + 9, "south": 2**60 + 2, "east": 2**60 + 5}


def answers(model, X):
    return getattr(model, "predict_proba", getattr(model, "predict", None) or model.transform)(X)


def fitted_answers(model, X, y):
    return answers(clone(model).fit(X[:200], y[:200]), X[200:])


FORMS = {
    "polars": lambda X: pl.from_pandas(X).cast({"stage": pl.Enum(X["stage"].cat.categories)}),
    "pyarrow": lambda X: pa.Table.from_pandas(X, preserve_index=False),
    "arrow-backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "nullable": lambda X: X.convert_dtypes(),
    "dictionaries": lambda X: pa.Table.from_pandas(
        X.astype({"ward": "category"}), preserve_index=False
    ),
    "dictionaries in pandas": lambda X: FORMS["dictionaries"](X).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "huge codes": lambda X: X.assign(ward=pd.Categorical(X["ward"]).rename_categories(NUMBERED)),
    "object columns": lambda X: X.astype({name: object for name in X if name != "stage"}),
    "respelled": lambda X: X.assign(ward=X["ward"].map({"north": "z", "south": "A", "east": "é"})),
    "blank gaps": lambda X: X.assign(ward=X["ward"].fillna(" ")),
    "reordered": lambda X: X.assign(
        ward=pd.Categorical(X["ward"], ["x", "south", "east", "north"])
    ),
    "renamed stages": lambda X: X.assign(stage=X["stage"].cat.rename_categories([9, 5, 1])),
    "nanoseconds": lambda X: X.astype({"seen": "M8[ns]", "stay": "m8[ns]"}),
    "zoned": lambda X: X.assign(seen=X["seen"].dt.tz_localize("UTC")),
    "dates as categories": lambda X: X.astype({"seen": "category"}),
    "saved as text": lambda X: X.astype({"seen": str, "smokes": str}),
}


@every_model
@pytest.mark.slow
def test_other_forms_of_the_same_table(clinic, model):
    X, y = clinic(260)
    expected = fitted_answers(model, X, y)
    for name, form in FORMS.items():
        found = fitted_answers(model, form(X), y)
        np.testing.assert_allclose(found, expected, atol=1e-9, err_msg=name)


@every_model
def test_arrays_and_lists_of_objects(clinic, model):
    X, y = clinic(260)
    expected = fitted_answers(model, X := X.drop(columns="stage"), y)
    for rows in (X.to_numpy(object), X.to_numpy(object).tolist()):
        np.testing.assert_allclose(fitted_answers(model, rows, y), expected, atol=1e-9)


@every_model
def test_numbers_can_be_listed_as_levels(clinic, model):
    X, y = clinic(260)
    coded = X.assign(ward=pd.array([NUMBERED.get(ward) for ward in X["ward"]], "Int64"))
    expected = fitted_answers(model, X, y)
    for listed in ["ward"], [1], [-7], np.arange(8) == 1:
        found = fitted_answers(clone(model).set_params(categorical_features=listed), coded, y)
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("listed", [["wards"], [8], [True, False], "ward"])
def test_a_bad_list_is_named(clinic, listed):
    with pytest.raises(ValueError, match="categorical_features"):
        PNNClassifier(categorical_features=listed).fit(*clinic(20))


def test_neither_the_order_of_rows_nor_repeats_change_a_search(clinic, rng):
    (X, y), weights = clinic(260), rng.integers(1, 3, 260)
    X = X[["ward", "stage", "smokes", "age"]].assign(bed=rng.choice(list("abcdefghijk"), 260))
    order = rng.permutation(np.arange(260).repeat(weights))
    weighted, repeated = (
        PNNClassifier().fit(X, y, weights),
        PNNClassifier().fit(X.iloc[order], y.iloc[order]),
    )
    np.testing.assert_allclose(repeated.predict_proba(X), weighted.predict_proba(X), atol=1e-4)


@pytest.mark.usefixtures("simd")
def test_a_given_sigma_is_aitchison_and_aitkens_kernel_at_any_number_of_levels(rng):
    x, level, y = rng.normal(size=900), rng.integers(200, size=900), rng.integers(2, size=900)
    model = PNNClassifier([0.5, 0.4], categorical_features=[1]).fit(np.c_[x, level], y)
    near = np.exp(-1 / (2 * 0.4**2))
    mass = np.where(level[:20, None] == level, 1, near) / (1 + (len(set(level)) - 1) * near)
    terms = oracles.log_kernel(x[:20, None], x[:, None], 0.5) + np.log(mass)
    exact = [logsumexp(terms[:, y == k], axis=1) - np.log((y == k).sum()) for k in (0, 1)]
    oracles.assert_contract(model.class_log_density(np.c_[x, level][:20]), np.transpose(exact))


@pytest.mark.parametrize(
    "sigma",
    [
        "auto",
        Gradient(),
        Gradient("scalar"),
        Gradient("diagonal"),
        Gradient("full"),
        Grid(),
        Grid(9, holdout=3),
        MonteCarlo(40, per_feature=True),
        Genetic(3),
    ],
    ids=str,
)
@both
def test_every_search_gives_each_column_one_scale(clinic, kind, sigma):
    X, y = clinic(900)
    model = kind(sigma, random_state=0).fit(X[:600], y[:600])
    assert model.sigma_.shape == model.feature_importances_.shape == (8,)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert np.mean((model.predict(X[600:]) > 0.5) == y[600:]) > 0.68


def test_the_default_finds_the_columns_that_matter(clinic):
    model = PNNClassifier().fit(*clinic(2000))
    assert set(model.feature_names_in_[model.feature_importances_.argsort()[-4:]]) == {
        "age",
        "ward",
        "stage",
        "marker",
    }


def test_levels_that_matter_only_together(rng):
    X = rng.choice(list("abcd"), size=(900, 4)).astype(object)
    y = X[:, 0] == X[:, 1]
    assert PNNClassifier().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.97


def test_hundreds_of_levels_that_matter(rng):
    level, x = rng.integers(500, size=6000), rng.normal(size=(6000, 3))
    X, y = np.c_[level, x], rng.normal(size=500)[level] + x[:, 0] + rng.normal(0, 0.5, 6000)
    model = GRNNRegressor(categorical_features=[0]).fit(X[:4000], y[:4000])
    assert model.score(X[4000:], y[4000:]) > 0.82  # the truth scores 0.89, and x alone 0.44


USELESS = {
    "empty": lambda rng, n: np.nan,
    "row number": lambda rng, n: np.arange(n),
    "identifier": lambda rng, n: [f"id{i}" for i in range(n)],
    "dates": lambda rng, n: rng.integers(10**9, size=n).astype("M8[s]"),
    "words": lambda rng, n: [f"w{a} w{b} w{c}" for a, b, c in rng.integers(300, size=(n, 3))],
    "5,000 levels": lambda rng, n: [f"L{i}" for i in rng.integers(5000, size=n)],
}


@pytest.mark.slow
def test_a_useless_column_costs_little(clinic, rng):
    X, y = clinic(5000)

    def loss(A):
        return log_loss(y[1500:], PNNClassifier().fit(A[:1500], y[:1500]).predict_proba(A[1500:]))

    plain = loss(X)
    for name, column in USELESS.items():
        assert loss(X.assign(extra=column(rng, 5000))) < 1.02 * plain, name


@pytest.mark.slow
def test_memory_grows_by_under_a_byte_for_each_row_and_level(rng):
    X = pd.DataFrame({"x": rng.normal(size=4000), "level": rng.integers(3000, size=4000)})
    y, peaks = X["x"] + X["level"] % 2, []
    for n_levels in (3, 3000):
        tracemalloc.start()
        table = X.assign(level=(X["level"] % n_levels).astype("category"))
        GRNNRegressor(n_threads=1).fit(table, y).predict(table)  # or jobs' peaks may coincide
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 4000 * 3000  # a byte for each row and level


@pytest.mark.parametrize(
    "levels", [["2", "4", "more"], ["<50", ">=50"], ["36 months", "60 months"]]
)
def test_bands_are_levels(levels):
    X, y = pd.DataFrame({"size": levels * 9}), list(range(len(levels))) * 9
    assert PNNClassifier().fit(X, y).score(X, y) == 1


def test_a_csv_gives_the_same_model_in_either_library(clinic):
    X, y = clinic(260)
    text = X.drop(columns="stay").to_csv(index=False)
    tables = (
        pd.read_csv(io.StringIO(text), float_precision="round_trip"),
        pl.read_csv(io.StringIO(text)),
    )
    np.testing.assert_allclose(*(fitted_answers(PNNClassifier(), A, y) for A in tables), atol=1e-9)


@every_model
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": "old"}, "'age' held numbers at fit, but now holds text, such as 'old'"),
        ({"age": "55 kg"}, "'age' held numbers at fit, but now holds text"),
        ({"seen": 1.6e9}, "'seen' held dates at fit, but now holds numbers"),
        ({"stay": pd.Timestamp(0)}, "'stay' held durations at fit, but now holds dates"),
        ({"ward": 3}, "'ward' held levels such as .* now holds 3"),
        ({"marker": -np.inf}, "column 'marker', X holds infinity"),
    ],
)
def test_a_column_that_changes_its_type_is_named(clinic, model, change, message):
    X, y = clinic(60)
    with pytest.raises(ValueError, match=message):
        answers(clone(model).fit(X, y), X.assign(**change))


@pytest.mark.parametrize("spelling", ["North", " north", "nor th "])
def test_a_given_sigma_points_out_a_level_that_differs_by_case_or_spaces(clinic, spelling):
    X, y = clinic(60)
    with pytest.warns(UserWarning, match=f"'ward' holds '{spelling}'.* level 'north'"):
        PNNClassifier(1.0).fit(X, y).predict(X.assign(ward=spelling))


@every_model
def test_sparse_matrices(model, rng):
    X = sparse.random_array((260, 9), density=0.4, rng=rng, format="csr")
    y = X.toarray()[:, 0] > 0.2
    np.testing.assert_array_equal(
        fitted_answers(model, X, y), fitted_answers(model, X.toarray(), y)
    )
    with pytest.raises(ValueError, match="past the limit"):
        clone(model).fit(sparse.csr_array((260, 10**7)), y)


def test_patterns_are_the_users_own_values(clinic):
    X, y = clinic(60)
    found = PNNClassifier().fit(X, y).patterns_
    assert (pd.isna(found) == X.isna()).all(axis=None)
    assert (found[X.notna()] == X.to_numpy(object)[X.notna()]).all()
    assert {type(value) for value in found[:, 3]} == {bool}
    assert isinstance(found[0, 6], datetime.datetime)
    numeric = X[["age", "smokes", "marker", "visits"]]
    found = PNNClassifier().fit(numeric, y).patterns_
    np.testing.assert_array_equal(found, numeric.to_numpy(float, na_value=np.nan), strict=True)


@both
@pytest.mark.parametrize("sigma", ["auto", 0.8])
def test_a_stream_brings_new_levels_gaps_and_columns(clinic, kind, sigma):
    X, y = clinic(260)
    X = X.drop(columns=["seen", "stay"]).assign(late=pd.Series(None, X.index, object))
    later = X.index[200:]
    X.loc[later[::3], "ward"], X.loc[later[::4], "age"], X.loc[later, "late"] = (
        "west",
        np.nan,
        "yes",
    )
    model = kind(sigma).fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    for kept in (X.index, X.index[:200], X.index[:200][X["ward"][:200] != "north"]):
        model.forget(np.flatnonzero(~X.index.isin(kept)))
        fresh = kind(model.smoothing_ if sigma == "auto" else sigma).fit(X.loc[kept], y[kept])
        np.testing.assert_allclose(answers(model, X), answers(fresh, X), atol=1e-8)


@both
def test_forgotten_levels_and_keys_leave_no_trace(clinic, kind):
    X, y = clinic(300)
    gone = X.index[(X["ward"] == "south") | (X["stage"] == "moderate")]
    model = kind().fit(X.rename(index={gone[0]: "Patient Zero"}), y)
    saved = pickle.dumps(model.forget(keys=["Patient Zero", *gone[1:]]))
    assert not any(word in saved for word in (b"south", b"moderate", b"Zero"))
    assert len(model.patterns_) == 300 - len(gone)
    model.partial_fit(X.loc[gone], y[gone])
    np.testing.assert_allclose(
        answers(model, X), answers(kind(model.smoothing_).fit(X, y), X), atol=1e-8
    )


def test_a_weightless_row_brings_no_level(clinic):
    X, y = clinic(100)
    model = (
        PNNClassifier()
        .fit(X, y, X["ward"] != "east")
        .partial_fit(X[:1].assign(ward="west"), [0], None, [0])
    )
    assert not any(word in pickle.dumps(model) for word in (b"east", b"west"))


def test_a_new_ordered_level_needs_a_place():
    def sizes(values, order):
        return pd.DataFrame({"size": pd.Categorical(values, order, ordered=True)})

    model = GRNNRegressor(0.5).fit(sizes(["s", "l"], ["s", "l"]), [0, 1])
    found = model.predict(sizes(["m", "xl"], ["s", "m", "l", "xl"]))
    np.testing.assert_allclose(
        found, GRNNRegressor(0.5).fit([[0], [1]], [0, 1]).predict([[0.5], [2]])
    )
    with pytest.warns(UserWarning, match="where 'm' goes"):
        assert model.predict(pd.DataFrame({"size": ["m"]})) == pytest.approx(0.5)
    with pytest.raises(ValueError, match="where its new level 'm' goes"):
        model.partial_fit(pd.DataFrame({"size": ["m"]}), [0.5])


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([10, 20, 20, 30]),
        pd.Index(list("abbc")),
        pd.to_datetime([0, 1, 1, 2], unit="D"),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("a", 2), ("b", 1)]),
    ],
)
def test_forget_by_key(index):
    X = pd.DataFrame({"x": [0.0, 1, 2, 3]}, index)
    for keys in (index[1], [index[1]], index[1:2], index.to_numpy()[1:2], {index[1]}):
        model = GRNNRegressor(1).fit(X, X["x"]).forget(keys=keys)
        assert model.patterns_.ravel().tolist() == [0, 3]
    with pytest.raises(ValueError, match="No row has the key"):
        model.forget(keys=[index[0], index[1]])
    with pytest.raises(ValueError, match="not a mask"):
        model.forget(keys=X["x"] > 1)
    for arguments in ({}, {"indices": 0, "keys": index[0]}):
        with pytest.raises(ValueError, match="either"):
            model.forget(**arguments)
    assert len(model.patterns_) == 2


@both
def test_condense_keeps_real_levels(clinic, kind):
    X, y = clinic(2500)
    model = kind().fit(X[:1500], y[:1500])
    small = model.condense(150)
    assert set(small.patterns_[:, 1]) == {"north", "south", "east", None}
    assert set(small.patterns_[:, 2]) == {"mild", "moderate", "grave"}
    errors = [
        np.square(answers(m, X[1500:]).reshape(1000, -1)[:, -1] - y[1500:]).mean()
        for m in (model, small)
    ]
    assert errors[1] < 1.12 * errors[0]


def test_a_cluster_takes_its_commonest_level():
    X = np.array([[0, "a"], [0.1, "b"], [0.2, "b"], [9, "c"], [9.1, None], [9.2, None]], object)
    small = GRNNRegressor([1, 9]).fit(X, range(6)).condense(2).patterns_
    assert sorted(map(tuple, small)) == [(pytest.approx(0.1), "b"), (pytest.approx(9.1), None)]


def test_the_projection_and_the_studies(clinic):
    X, y = clinic(900)
    model = make_pipeline(PatrickFischerProjection(), PNNClassifier()).fit(X[:600], y[:600])
    assert model.score(X[600:].assign(stay=pd.NaT), y[600:]) > 0.77
    assert {"age", "ward=north", "ward is missing", "marker is missing"} < set(
        model[0].encoded_names_
    )
    assert len(model[0].encoded_names_) == model[0].components_.shape[1]
    for table in (X, pl.from_pandas(X), FORMS["pyarrow"](X)):
        assert (
            compare_kernels(table, y, kernels=["gaussian", "biweight"], cv=2).test_error.max() < 33
        )
        assert compare_stability({0: PNNClassifier(Grid(9))}, table, y, cv=2).errors[0].max() < 0.33


def test_periods_and_wide_integers(rng):
    months = pd.period_range("2020-01", periods=30, freq="M")
    pairs = [
        (pd.DataFrame({"a": months}), pd.DataFrame({"a": months.start_time})),
        (
            pl.DataFrame({"a": pl.Series(range(30), dtype=pl.Int128)}),
            pl.DataFrame({"a": range(30)}),
        ),
    ]
    for given, plain in pairs:
        found, expected = (GRNNRegressor(1).fit(A, range(30)).patterns_ for A in (given, plain))
        np.testing.assert_array_equal(found, expected, strict=True)
    with pytest.raises(ValueError, match="column 'a': int too large"):
        GRNNRegressor(1).fit(pd.DataFrame({"a": pd.Series([10**400, 1], dtype=object)}), [0, 1])


@pytest.mark.parametrize("wrap", [lambda a: a, lambda a: pa.chunked_array([a]), pl.Series])
def test_a_gap_in_an_arrow_dictionary_is_not_its_last_level(wrap):
    X, y = np.arange(4.0)[:, None], [0, 1, 0, 1]
    text, numbers = (
        wrap(pa.array(own).dictionary_encode())
        for own in (["a", "b", None, "b"], [1.0, 2, None, 3])
    )
    with pytest.raises(ValueError, match=r"y must be .* none missing"):
        PNNClassifier(1).fit(X, text)
    with pytest.raises(ValueError, match=r"groups must be .* none missing"):
        PNNClassifier(1).fit(X, y, groups=text)
    with pytest.raises(ValueError, match="y contains NaN"):
        GRNNRegressor(1).fit(X, numbers)
    with pytest.raises(ValueError, match="X contains NaN"):
        KDE().fit(numbers)


def test_only_an_enum_of_polars_is_ordered():
    X = pl.DataFrame({"a": ["x", "y"], "b": ["x", "y"]})
    X = X.cast({"a": pl.Categorical, "b": pl.Enum(["y", "x"])})
    assert list(PNNClassifier(1).fit(X, [0, 1]).columns_["read_as"]) == ["levels", "ordered levels"]


def test_a_label_comes_before_a_position(rng):
    X = pd.DataFrame(rng.integers(5, size=(30, 3)) + np.array([0, 10, 20]), columns=[2, 0, 1])
    model = PNNClassifier(1, categorical_features=[0]).fit(X, X[2] > 2)
    assert list(model.columns_["read_as"]) == ["number", "levels", "number"]
    assert 10 < KDE(1).fit(X).marginal(0).sample(100).mean() < 15
