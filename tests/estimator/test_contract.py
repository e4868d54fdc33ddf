"""The contract that every estimator keeps."""

import pickle
import re

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from parzen import (
    KDE,
    GRNNRegressor,
    ParzenOutlierDetector,
    PatrickFischerProjection,
    PNNClassifier,
)
from parzen.search import Grid

ESTIMATORS = [
    PNNClassifier(),
    PNNClassifier(1.0),
    GRNNRegressor(),
    KDE(),
    ParzenOutlierDetector(),
    PatrickFischerProjection(),
]


@pytest.fixture(params=ESTIMATORS, ids=str)
def model(request):
    return clone(request.param)


def answers(model, X):
    methods = ("predict_log_proba", "score_samples", "predict", "transform")
    return next(getattr(model, name) for name in methods if hasattr(model, name))(X)


@parametrize_with_checks(
    [*ESTIMATORS, PNNClassifier(Grid())],
    expected_failed_checks=lambda e: {"check_fit1d": "takes vectors"} if isinstance(e, KDE) else {},
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


FORMS = {
    "int16": lambda X: X.astype(np.int16),
    "big-endian": lambda X: X.astype(">f8"),
    "unaligned": lambda X: np.frombuffer(b" " + X.tobytes(), offset=1).reshape(X.shape),
    "Fortran": np.asfortranarray,
    "strided": lambda X: X[::-1].repeat(2, axis=1)[::-1, ::2],
    "read-only": read_only,
    "list": np.ndarray.tolist,
    "objects": lambda X: X.astype(object),
    "pandas": lambda X: pd.DataFrame(X, columns=list("abcd")),
    "nullable": lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "Float64"}),
    "polars": lambda X: pl.DataFrame(X, schema=list("abcd")).cast({"a": pl.Int32}),
}


def test_other_forms_of_the_same_numbers(model, table):
    X, y, queries = np.rint(table[0] * 9), table[1], np.rint(table[2] * 9)
    expected = answers(clone(model).fit(X, y), queries)
    for name, form in FORMS.items():
        found = answers(clone(model).fit(form(X), y), form(queries))
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("dtype", [bool, np.float32])
def test_booleans_and_float32(model, table, dtype):
    X, y = (table[0] > 0.5 if dtype is bool else table[0]).astype(dtype), table[1]
    twin = clone(model)
    if dtype is bool and isinstance(model, KDE) and model.bandwidth == "auto":  # they are levels
        twin.set_params(categorical_features=[0, 1, 2, 3])
    expected = answers(twin.fit(X.astype(float), y), X.astype(float))
    np.testing.assert_allclose(answers(model.fit(X, y), X), expected, rtol=1e-4, atol=1e-3)


def test_the_callers_arrays_are_not_aliased(model, table):
    X, y, weights = table[0].copy(), table[1].astype(float), np.ones(150)
    model.fit(X, y, sample_weight=weights)
    np.testing.assert_array_equal(X, table[0])
    expected = answers(clone(model).fit(X, y, sample_weight=weights), table[2])
    X[:], y[:], weights[:75] = 0, 0, 9
    np.testing.assert_array_equal(answers(model, table[2]), expected)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.assign(d=np.inf), r"(?s)column 'd'.*infinity"),
        (lambda f: f.assign(b="01/02/2020"), "[Cc]olumn 'b'"),
        (lambda f: f.iloc[:0], "0 sample"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(model, table, spoil, message):
    frame, y = pd.DataFrame(table[0], columns=list("abcd")), table[1]
    before = answers(model.fit(frame, y), frame)
    renamed = frame.rename(columns={"a": "z"})
    for call in (lambda: answers(model, spoil(frame)), lambda: model.fit(spoil(renamed), y)):
        with pytest.raises(ValueError, match=message):
            call()
    np.testing.assert_array_equal(answers(model, frame), before)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda f: f.assign(c=np.nan),
        lambda f: f.assign(c="text"),
        lambda f: f.assign(c=pd.array([None] * len(f), "Int64")),
        lambda f: np.ma.masked_array(f, np.tile([0, 0, 1, 0], (len(f), 1))),
    ],
)
def test_a_textbook_density_names_the_gap_or_text_that_it_cannot_take(table, spoil):
    with pytest.raises(ValueError, match=r"olumn ('c'|2)"):
        KDE("scott").fit(spoil(pd.DataFrame(table[0], columns=list("abcd"))))


def test_columns_in_another_order_or_number(model, table):
    frame = pd.DataFrame(table[0], columns=list("abcd"))
    with pytest.raises(ValueError, match="'c' where fit had 'b'"):
        answers(model.fit(frame, table[1]), frame[list("acbd")])
    with pytest.raises(ValueError, match="expecting 4 features"):
        answers(model.fit(*table[:2]), table[0][:, :3])


def test_widths_can_be_given_by_column_name(table):
    frame, widths = (
        pd.DataFrame(table[0], columns=list("abcd")),
        pd.Series([4, 3, 2, 1], list("dcba")),
    )
    assert PNNClassifier(widths).fit(frame, table[1]).sigma_.tolist() == [1, 2, 3, 4]
    assert KDE(dict(widths)).fit(frame).bandwidth_.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("weights", [[-1] * 150, [0] * 150, [1, 2], [np.nan] * 150])
def test_bad_weights(model, table, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(*table[:2], sample_weight=weights)


def test_loads_from_a_read_only_memory_map(model, table, tmp_path):
    X, y, queries = table
    expected = answers(model.fit(X, y), queries)
    joblib.dump(model, tmp_path / "model")
    np.save(tmp_path / "queries.npy", queries)
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    found = answers(loaded, np.load(tmp_path / "queries.npy", mmap_mode="r"))
    np.testing.assert_array_equal(found, expected)


def test_saves_only_public_objects_and_refuses_a_newer_format(model, table):
    answers(model.fit(*table[:2]), table[2])
    assert b"parzen._" not in pickle.dumps(model)
    with pytest.raises(ValueError, match="Upgrade parzen"):
        clone(model).__setstate__(model.__getstate__() | {"_format": 99})


EXTREMES = st.sampled_from(
    [0, 1, 1, -1, 2, 0.5, 1e-9, 1e9, 1e-320, 1e-160, 1e160, -1.7e308, 1.7e308]
)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(data=st.data(), n=st.integers(1, 40), p=st.integers(1, 4), wild=st.booleans())
def test_any_finite_table_gives_numbers_or_a_clear_refusal(model, data, n, p, wild):
    elements = EXTREMES if wild else st.floats(-1e3, 1e3).map(lambda x: round(x, 3))
    X = data.draw(arrays(float, (n, p), elements=elements))
    y = data.draw(arrays(int, n, elements=st.integers(0, 2)))
    weights = data.draw(arrays(float, n, elements=st.sampled_from([1, 1, 0, 3, 0.25, 1e-40, 1e40])))
    refusals = "overflow|Rescale|identical|constant|1 class|sample_weight"
    try:
        found = answers(model.fit(X, y, sample_weight=weights), X)
    except ValueError as error:
        found = str(error)
    assert re.search(refusals, found) if isinstance(found, str) else not np.isnan(found).any()
