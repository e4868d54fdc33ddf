"""Dates and amounts that arrive as text: what they are read as, and what is refused."""

import datetime
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parzen import GRNNRegressor, ParzenOutlierDetector, PatrickFischerProjection, PNNClassifier
from parzen._data.readings.calendar import READINGS
from parzen._data.tables import Source
from parzen._data.training import read_table
from parzen.search import Grid

NAN = np.nan
MANY = [str(i) for i in range(2, 12)]  # more numbers than a column of bands has


def frame(values):
    return pd.DataFrame({"dose": pd.Series(values, dtype=object)})


def fitted(values, sigma=1.0, **others):
    return GRNNRegressor(sigma, **others).fit(frame(values), np.arange(len(values)))


def read(values):
    """The main reading's cells, and what it is."""
    model = fitted(values)
    return model._model.rows.X[:, 0], model.columns_["read_as"][0]


AMOUNTS = [
    {"1248 CC": 1248, "998 cc": 998, "1497CC": 1497},
    {"54,500 mi.": 54_500, "120,000 mi.": 120_000},
    {"$3.95": 3.95, "$1,200.00": 1200, "0": 0, "-$5": -5, "($7.50)": -7.5, "4": 4},
    {"12%": 12, "3.5 %": 3.5, "−2%": -2},
    {"10,000+": 10_000, "5,000+": 5000},
    {"1,5": 1.5, "2,25": 2.25, "1,234": 1.234, "1.234,5": 1234.5},
    {"1,234": 1234, "2,500,000": 2_500_000, "1,20,000": 120_000},
    {"1,250": 1250, "950": 950, "3,333": 3333},
    {"0,125": 0.125, "1,250": 1.25},
    {"1.250": 1.25, "950": 950},
    {"$3.459": 3.459, "$3.520": 3.52, "$4": 4},
    {"1.200 km": 1200, "950 km": 950},
    {"05": 5} | {str(i): i for i in range(90, 120)},
    {"1.250 €": 1250, "950 €": 950},
    {"1 234,5": 1234.5, "1'000": 1000, "12\u202f345": 12_345},
    {"USD 5125.73": 5125.73, "USD 12": 12},
    {"R$ 5125.73": 5125.73, "R$ 12": 12},
    {"Rs. 5 lakh": 5e5, "Rs. 1.2 crore": 1.2e7},
    {"900k": 9e5, "19M": 1.9e7, "1.5B": 1.5e9, "12": 12},
    {"£2.5m": 2.5e6, "£900k": 9e5},
    {"5m": 5, "12m": 12},
    {"< 1 year": 1, "2 years": 2, "10+ years": 10},
    {"1st": 1, "2nd": 2, "11th": 11},
    {"45 m2": 45, "60.5 m2": 60.5},
    {"1e-3": 0.001, "2.5E4": 25_000, ".5": 0.5, "3.": 3},
    {"1": 1, "2": 2, "?": NAN, "N/A": NAN},
    {1.5: 1.5, 2: 2, -1e-20: -1e-20, "?": NAN},
    {"<1": 1, ">20": 20} | {text: int(text) for text in MANY},
]


@pytest.mark.parametrize("amounts", AMOUNTS, ids=lambda amounts: str(next(iter(amounts))))
def test_amounts(amounts):
    cells, read_as = read(list(amounts))
    np.testing.assert_array_equal(cells, list(amounts.values()))
    assert read_as == "amount"


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=2, max_size=6, unique=True),
    st.sampled_from(["{}", "${}", "{} €", "CHF {}", "{} kg", "{}%"]),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_number_in_any_dress(cents, dress, signs):
    texts = [f"{c / 100:,.2f}".translate(str.maketrans(",.", signs)) for c in cents]
    cells = read_table(Source(frame([dress.format(text) for text in texts])), "auto").X
    assert cells.ravel().tolist() == [c / 100 for c in cents]


DATES = [
    {"2021-03-04T18:15:11Z": "2021-03-04 18:15:11"},
    {"2021-03-04 18:15:11.25+02:00": "2021-03-04 16:15:11.25", "2021-03-05": "2021-03-05"},
    {"28/07/2018": "2018-07-28", "01/02/2018 9:05": "2018-02-01 09:05"},
    {"05/23/2004": "2004-05-23", "1/2/2004 2:30:15 PM": "2004-01-02 14:30:15"},
    {"5/23/2004 12:10 a.m.": "2004-05-23 00:10", "5/23/2004 12:10PM": "2004-05-23 12:10"},
    {
        "2021-03-04T00:05:00.5-03:30": "2021-03-04 03:35:00.5",
        "2021-03-04 23:59": "2021-03-04 23:59",
    },
    {"28.07.18": "2018-07-28", "01.02.19": "2019-02-01"},
    {"21-03-04": "2021-03-04", "21-12-31": "2021-12-31", "22-01-01": "2022-01-01"},
    {"30/09/17": "2017-09-30", "31/12/01": "2001-12-31"},
    {"Thu 13/02/2020": "2020-02-13", "20:48 06/02/2020": "2020-02-06 20:48"},
    {
        "06/Feb/2020:20:48:33 +0100": "2020-02-06 19:48:33",
        "06Feb2020:20:48:33": "2020-02-06 20:48:33",
    },
    {"2020:02:06 20:48:33": "2020-02-06 20:48:33", "2020年2月6日": "2020-02-06"},
    {"7/28/55": "1955-07-28", "1/2/03": "2003-01-02", "3/4/80": "1980-03-04"},
    {"01/01/2020": "2020-01-01", "01/01/2021": "2021-01-01"},
    {"November 10, 2017": "2017-11-10", "1st Feb 2018": "2018-02-01", "03-Mar-24": "2024-03-03"},
    {"Mon Aug 03 14:30:00 2020": "2020-08-03 14:30"},
    {"Mon, 03 Aug 2020 14:30:00 -0400": "2020-08-03 18:30"},
    {"Mon Aug 03 2020 14:30:00 GMT+0200 (CEST)": "2020-08-03 12:30"},
    {"2020/08/03 14:30 CST": "2020-08-03 14:30", "20200804T101500": "2020-08-04 10:15"},
    {"2020-03": "2020-03-01", "4/2020": "2020-04-01", "May 2020": "2020-05-01"},
    {"2020Q3": "2020-07-01", "Q4 2020": "2020-10-01", "2020 W01": "2019-12-30"},
    {"2021-03-04": "2021-03-04", "unknown": "NaT", datetime.date(2021, 3, 5): "2021-03-05"},
]


@pytest.mark.parametrize("dates", DATES, ids=lambda dates: next(iter(dates)))
def test_dates(dates):
    cells, read_as = read(list(dates))
    expected = np.array(list(dates.values()), "M8[ms]") - np.datetime64(0, "s")
    np.testing.assert_array_equal(cells, expected / np.timedelta64(1, "s"))
    assert read_as == "date"


@pytest.mark.parametrize(
    "seconds",
    [
        {"14:30": 52_200, "9:05": 32_700, "12:10 am": 600, "2 PM": 50_400},
        {"295 days 01:00:00": 295 * 86_400 + 3600, "-1 days +23:00:00": -3600, "0:00:01.5": 1.5},
        {"18:05": 1085, "23:59": 1439, "1:02:10": 3730},
    ],
)
def test_times_and_durations(seconds):
    cells, read_as = read(list(seconds))
    assert (cells.tolist(), read_as) == (list(seconds.values()), "duration")


LEVELS = {
    "letters in front": [f"f{2379 + i}" for i in range(40)],
    "two numbers": [f"{i}__57" for i in range(40)],
    "days of no year": [*(f"{i}-Apr" for i in range(1, 20)), "Ready To Move"],
    "days with a space": [f"{i} Apr" for i in range(1, 20)],
    "postal codes": ["02134", *(str(90_210 + i) for i in range(20))],
    "long identifiers": [str(10**17 + i) for i in range(20)],
    "seats": [f"{i}{letter}" for i in range(1, 9) for letter in "ACD"],
    "streets": [f"{i % 7} {'x' * (i % 20)} Street" for i in range(40)],
    "versions": [f"1.{i}.{10 + i}" for i in range(1, 13)],
    "sort codes": [f"{i:02}-{i + 7:02}-56" for i in range(40)],
    "school years": [f"20{i:02}-{i + 1:02}" for i in range(18)],
    "bands": ["2", "4", "more"],
    "halves": ["<50", ">=50"],
    "categories": pd.Categorical(["1", "2", "01/02/2020"]),
}


@pytest.mark.parametrize("kind", LEVELS)
def test_codes_are_levels(kind):
    X = pd.DataFrame({"code": LEVELS[kind]})
    model = GRNNRegressor(1).fit(X, range(len(X)))
    assert model.columns_["read_as"][0] == "levels"
    assert model.patterns_.ravel().tolist() == list(LEVELS[kind])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["01/02/2020", "03/04/2021"], "whether '01/02/2020' has its day or its month first"),
        (["13/02/2020", "02/13/2020", "1/2/2020"], "'13/02/2020' and '02/13/2020' have their day"),
        (["1,234", "2,500", "13,750"], "the comma in '1,234' marks decimals or thousands"),
        (["9/1/17", "10/1/03"], "whether '10/1/03' has its day"),
        (["21-03-14", "22-04-28"], "whether '21-03-14' has its year first or last"),
        (["1,459 €", "1,529 €"], "the comma in '1,459 €'"),
        (["1,234 km", "950 km"], "the comma in '1,234 km'"),
    ],
)
def test_what_is_ambiguous_is_refused_with_a_remedy(values, cause):
    with pytest.raises(ValueError, match=f"'dose' is ambiguous: .*{cause}.*categorical_features"):
        fitted(values)
    assert fitted(values, categorical_features=["dose"]).patterns_.ravel().tolist() == values


@pytest.mark.parametrize("sigma", ["auto", Grid(3), 1.0], ids=str)
@pytest.mark.parametrize(
    ("told", "unsure", "meant"),
    [
        ("28/07/2018", ["01/02/2020", "03/04/2021"], datetime.datetime(2020, 2, 1)),
        ("07/28/2018", ["01/02/2020", "03/04/2021"], datetime.datetime(2020, 1, 2)),
        ("1,5", ["1,234", "2,500"], 1.234),
        ("1,000,000", ["1,234", "2,500"], 1234),
    ],
)
def test_later_rows_and_a_given_smoothing_keep_the_reading(sigma, told, unsure, meant):
    model = fitted([told, *unsure], sigma)
    assert model.predict(frame(unsure[:1])) == model.predict(pd.DataFrame({"dose": [meant]}))
    assert fitted(unsure, model.smoothing_).patterns_[0, 0] == meant
    assert model.partial_fit(frame(unsure[:1]), [0]).patterns_[-1, 0] == meant


def test_a_reading_that_does_not_suit_a_later_table_is_named():
    model = fitted(["28/07/2018", "01/02/2020"])
    with pytest.raises(ValueError, match=r"order 'dmy' at fit, but now holds '07/28/2018'"):
        model.predict(frame(["07/28/2018"]))
    with pytest.raises(ValueError, match="sigma reads column 'dose' as date, but it holds numbers"):
        fitted([1, 2], model.smoothing_)


def test_a_number_is_never_guessed_or_put_on_another_scale():
    sizes = [*(f"{1000 + i}" for i in range(9)), "34.46Sq. Meter", "50Sq. Meter", "1133 - 1384"]
    with pytest.warns(UserWarning, match="'dose' holds '34.46Sq. Meter', .* taken as a gap"):
        assert np.isnan(read(sizes)[0][9:]).all()
    shown = fitted(sizes, "auto").patterns_[8:, 0].tolist()
    assert shown == [1008, "34.46 sqmeter", "50 sqmeter", "1133 - 1384"]


def test_milli_is_not_mega():
    powers = [f"{i} {unit}" for i in range(1, 9) for unit in ("mW", "MW")]
    assert fitted(powers, "auto").columns_["read_as"][0] == "amount, mark, other units"


@pytest.mark.parametrize("huge", [np.inf, 10**400], ids=["infinity", "integer"])
def test_too_large_a_number_among_text_is_named(huge):
    with pytest.raises(ValueError, match="'dose' holds infinity, or a number too large"):
        fitted([*MANY, "?", huge])


def test_a_word_for_no_value_among_booleans():
    model = fitted([True, False, True])
    assert model.predict(frame(["TRUE", "?"])).tolist() == model.predict(frame([1, NAN])).tolist()


def test_a_chunk_may_have_another_type_than_the_whole_column():
    numbers, text = fitted([1.0, 2, 3, NAN]), fitted(["1 kg", "2 kg", "3 kg", "?"])
    expected = numbers.predict(frame([2.5, NAN]))
    for model in (numbers, text):
        for chunk in (["2.5", "?"], [2.5, NAN]):
            np.testing.assert_array_equal(model.predict(frame(chunk)), expected)


def test_every_estimator_says_how_it_read_a_table():
    X = pd.DataFrame({"price": [f"${i}" for i in range(30)], "sold": ["TRUE", "false"] * 15})
    X = X.assign(
        day=[f"May {i + 1}, 2020" for i in range(30)], town=list("ab") * 15, size=1, no=NAN
    )
    for model in (PNNClassifier(), ParzenOutlierDetector(), PatrickFischerProjection()):
        assert not hasattr(model, "columns_")
        found = pd.DataFrame(model.fit(X, np.arange(30) > 14).columns_)
        assert found.to_dict("list") == {
            "name": list(X),
            "read_as": ["amount", "boolean", "date", "levels", "number", "empty"],
        }


def test_cycles_agree_with_pandas(rng):
    seconds = rng.integers(-3 * 10**9, 4 * 10**9, 500)
    moments = pd.to_datetime(seconds, unit="s")
    hour, weekday, season = (READINGS[n](1.0 * seconds) for n in ("hour", "weekday", "season"))
    np.testing.assert_array_equal(hour.cells.astype(int), moments.hour)
    assert [weekday.levels[int(code)] for code in weekday.cells] == list(moments.day_name())
    assert season.cells.tolist() == [m.replace(year=2000).day_of_year - 1 for m in moments]


PIECES = [*"0129 ,.-/:+$<()TZ%ek\ud800²٣", "12", "2020", "00", "1e999", "May", "pm", "GMT", "days"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=9).map("".join), min_size=1, max_size=3))
def test_any_text_is_read_or_called_ambiguous(texts):
    starts = [[], ["5 kg", "6 kg", *MANY], ["May 1, 2020", "May 2, 2020"], ["1:30", "2:30"]]
    for start in starts:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            try:
                schema = read_table(Source(frame(start or texts)), "auto", None, True).schema
                cells = schema.cells(Source(frame(texts)))
            except ValueError as error:
                cells = np.array([[np.inf if "ambiguous" not in str(error) else 0]])
        assert not np.isinf(cells).any()
