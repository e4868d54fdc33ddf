"""Masks, dates, names and integer types, in every argument of every estimator."""

import datetime
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

from parzen import (
    KDE,
    GRNNRegressor,
    PatrickFischerProjection,
    PNNClassifier,
    compare_kernels,
    compare_stability,
    patrick_fischer_distance,
)
from parzen.distributed import ShardedGRNNRegressor, ShardedPNNClassifier
from parzen.search import Genetic, Gradient, Grid, MonteCarlo

SUPERVISED = [
    PNNClassifier(1.0),
    GRNNRegressor(1.0),
    PatrickFischerProjection(order=2),
    ShardedPNNClassifier(PNNClassifier(1.0)),
    ShardedGRNNRegressor(GRNNRegressor(1.0)),
]
every_model = pytest.mark.parametrize("model", [*SUPERVISED, KDE(1.0)], ids=str)
DAYS = np.arange(150).astype("M8[D]").astype("M8[ms]")


def answers(model, X):
    methods = ("predict_proba", "predict", "score_samples", "transform")
    return next(getattr(model, name) for name in methods if hasattr(model, name))(X)


def masked(values):
    return np.ma.masked_array(values, np.arange(len(values)) == 3)


def stability(X, y, **others):
    return compare_stability({"Bayes": GaussianNB()}, X, y, **others)


@pytest.mark.parametrize(
    "call",
    [
        *(clone(model).fit for model in SUPERVISED),
        patrick_fischer_distance,
        compare_kernels,
        stability,
    ],
)
@pytest.mark.parametrize(
    "spoil",
    [
        masked,
        lambda y: list(masked(y)),
        lambda y: np.where(np.arange(150) == 3, np.timedelta64("NaT"), y.astype("m8[s]")),
        lambda y: pd.Series(pd.to_datetime(y, unit="D")).mask(np.arange(150) == 3),
    ],
)
def test_a_hidden_target_is_refused(table, call, spoil):
    with pytest.raises(ValueError, match=r"^y has (masked|missing)"):
        call(table[0], spoil(table[1] % 2))


@every_model
@pytest.mark.parametrize("weights", [masked(np.ones(150)), np.ones(150, "m8[s]"), list(DAYS)])
def test_masked_or_dated_weights_are_refused(table, model, weights):
    with pytest.raises(ValueError, match=r"^sample_weight (has masked|holds dates)"):
        clone(model).fit(*table[:2], sample_weight=weights)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("groups", lambda X, y: PNNClassifier().fit(X, y, groups=masked(y))),
        ("groups", lambda X, y: stability(X, y, groups=masked(y))),
        ("sigma", lambda X, y: PNNClassifier(masked(np.ones(4))).fit(X, y)),
        ("bandwidth", lambda X, y: KDE(masked(np.ones(4))).fit(X)),
        ("priors", lambda X, y: PNNClassifier(priors=np.ma.masked_equal([1, 2, 3], 2)).fit(X, y)),
        ("indices", lambda X, y: PNNClassifier(1).fit(X, y).forget(masked(np.arange(5)))),
        ("q", lambda X, y: KDE().fit(X[:, 0]).ppf(masked(np.ones(5)))),
    ],
)
def test_any_other_masked_argument_is_refused(table, name, call):
    with pytest.raises(ValueError, match=f"^{name} has masked"):
        call(*table[:2])


def test_a_mask_that_hides_nothing_is_harmless(table):
    X, y = map(np.ma.masked_array, table[:2])
    expected = GRNNRegressor(1).fit(*table[:2]).predict(table[0])
    np.testing.assert_array_equal(GRNNRegressor(1).fit(X, y).predict(X), expected)


DATED = {
    "pandas": pd.DataFrame({"t": DAYS}),
    "zoned": pd.DataFrame({"t": pd.Series(DAYS).dt.tz_localize("UTC")}),
    "categorical": pd.DataFrame({"t": pd.Categorical(DAYS)}),
    "pyarrow": pa.table({"t": DAYS}),
    "polars": pl.DataFrame({"t": DAYS}),
    "list": [[day] for day in DAYS],
    "objects": [[datetime.date(2020, 1, 1) + datetime.timedelta(n), 1.5] for n in range(150)],
    "durations": (DAYS - DAYS[0])[:, None],
}


@pytest.mark.parametrize("form", DATED)
def test_dates_are_never_read_as_counts_of_their_unit(form):
    with pytest.raises(ValueError, match=r"Column ('t'|0) of X holds (dates|durations)"):
        patrick_fischer_distance(DATED[form], np.arange(150) % 2)
    days = (DAYS - DAYS[0]) / np.timedelta64(1, "D")
    found = KDE("scott").fit(DATED[form]).marginal([0]).bandwidth_
    assert found == pytest.approx(KDE("scott").fit(days).bandwidth_)


def test_dates_in_a_vector_are_refused_where_numbers_were_fitted():
    for values in (list(DAYS), pd.Series(DAYS, dtype="category"), pa.array(DAYS)):
        assert KDE().fit(values).modes().dtype.kind == "M"
        for call in (KDE().fit([1, 2, 4]).pdf, KDE().fit([1, 2, 4]).cdf):
            with pytest.raises(ValueError, match="dates"):
                call(values)


FRAMES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
    "dask": lambda frame: dd.from_pandas(frame, npartitions=2),
}


@every_model
@pytest.mark.parametrize("library", FRAMES)
def test_columns_in_another_order_are_named(table, model, library):
    frame, convert = pd.DataFrame(table[0], columns=list("abcd")), FRAMES[library]
    model = clone(model).fit(convert(frame), table[1])
    with pytest.raises(ValueError, match="'c' where fit had 'b'"):
        answers(model, convert(frame[list("acbd")]))


@every_model
def test_so_are_columns_that_numbers_name(table, model):
    frame = pd.DataFrame(table[0])
    with pytest.raises(ValueError, match="3 where fit had 0"):
        answers(clone(model).fit(frame, table[1]), frame[[3, 2, 1, 0]])


@every_model
@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize("names", ["name dtype shape index", "columns chunks rechunk compute"])
def test_columns_may_be_named_like_attributes(table, model, library, names):
    frame = FRAMES[library](pd.DataFrame(table[0], columns=names.split()))
    expected = answers(clone(model).fit(*table[:2]), table[0])
    np.testing.assert_allclose(answers(clone(model).fit(frame, table[1]), frame), expected)


def test_functions_take_such_columns_too(table):
    X, y = table[0], table[1] % 2
    frame = pd.DataFrame(X, columns=["name", "dtype", "shape", "index"])
    assert patrick_fischer_distance(frame, y) == pytest.approx(patrick_fischer_distance(X, y))
    kernels = [compare_kernels(A, y, kernels="gaussian", cv=2).test_error for A in (frame, X)]
    np.testing.assert_array_equal(*kernels)
    errors = [compare_stability({0: PNNClassifier(1)}, A, y, cv=2).errors[0] for A in (frame, X)]
    np.testing.assert_array_equal(*errors)


@pytest.mark.parametrize("kind", [PNNClassifier, GRNNRegressor, KDE])
def test_a_labelled_covariance_is_aligned_by_name(table, kind):
    frame = pd.DataFrame(table[0] * [1, 2, 3, 4], columns=list("abcd"))
    expected = answers(kind(frame.cov().to_numpy()).fit(frame, table[1]), frame)
    shuffled = frame[list("dbca")].cov()
    for matrix in (shuffled, shuffled.sort_index(), pl.from_pandas(shuffled)):
        np.testing.assert_allclose(answers(kind(matrix).fit(frame, table[1]), frame), expected)
    with pytest.raises(ValueError, match="no entry for feature 'a'"):
        kind(shuffled.rename(columns={"a": "z"})).fit(frame, table[1])


@pytest.mark.parametrize(
    "convert",
    [
        lambda g: pd.Series(g, dtype="Int64"),
        lambda g: pd.Series(g, dtype="int64[pyarrow]"),
        pa.array,
        pl.Series,
        lambda g: [-1 if n == g[0] else int(n) + 2**63 for n in g],
    ],
)
def test_large_integer_groups_stay_apart(table, convert):
    X, y, groups = *table[:2], np.arange(150) // 5
    expected = PNNClassifier(Grid(5)).fit(X, y, groups=groups).search_results_["score"]
    found = PNNClassifier(Grid(5)).fit(X, y, groups=convert(groups + 2**60)).search_results_
    np.testing.assert_array_equal(found["score"], expected)
    errors = [stability(X, y, groups=g, cv=3).errors for g in (groups, convert(groups + 2**60))]
    np.testing.assert_array_equal(errors[0]["Bayes"], errors[1]["Bayes"])


INTEGERS = [np.int64, np.int8, np.uint8]


@pytest.mark.parametrize("study", [stability, partial(compare_kernels, kernels="gaussian")])
def test_numpys_integers_count_folds(table, study):
    X, y, groups = *table[:2], np.arange(150) // 5
    expected = study(X, y, groups=groups, cv=2).summary()
    for integer in INTEGERS:
        found = study(X, y, groups=groups, cv=integer(2)).summary()
        for column in {"mean", "test_error"} & set(found):
            np.testing.assert_array_equal(found[column], expected[column])


@pytest.mark.parametrize("integer", INTEGERS)
def test_numpys_integers_act_as_pythons(table, integer):
    X, y, groups = *table[:2], np.arange(150) // 5
    with pytest.raises(ValueError, match="would ignore groups"):
        PNNClassifier(Grid(holdout=integer(5))).fit(X, y, groups=groups)
    for search in (Grid, MonteCarlo, Genetic, lambda n: Gradient(max_iter=n, max_rows=n)):
        a, b = (PNNClassifier(search(n), random_state=0).fit(X, y) for n in (integer(127), 127))
        assert a.smoothing_ == b.smoothing_
    assert (
        len(PNNClassifier(1.0, kernel="biweight").fit(X, y).condense(integer(127)).patterns_) == 127
    )
