"""Densities of dates and durations, which are per day."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from parzen import KDE

DAY, START = np.timedelta64(1, "D"), np.datetime64("2024-03-01", "us")


def as_times(days, origin=START):
    return origin + np.rint(np.multiply(days, 864e8)).astype("m8[us]")


@pytest.fixture
def days(rng):
    return (as_times(rng.gamma(5, 9, 300)) - START) / DAY


@pytest.mark.parametrize("origin", [START, 0 * DAY])
@pytest.mark.parametrize("bandwidth", ["auto", "sj", 4.0])
def test_every_answer_is_that_for_the_days(days, origin, bandwidth):
    kde, plain = KDE(bandwidth).fit(as_times(days, origin)), KDE(bandwidth).fit(days)
    x = np.array([10.0, 40, 90])
    assert kde.bandwidth_ == pytest.approx(plain.bandwidth_, 1e-6)
    np.testing.assert_allclose(kde.pdf(as_times(x, origin)), plain.pdf(x), 1e-6)
    np.testing.assert_allclose(kde.cdf(as_times(x, origin)), plain.cdf(x), 1e-6)
    np.testing.assert_allclose(kde.band(as_times(x, origin)), plain.band(x), 1e-2)
    assert kde.probability(*as_times(x[:2], origin)) == pytest.approx(plain.probability(10, 40))
    calls = [
        lambda own: own.modes(),
        lambda own: own.hdi(0.9),
        lambda own: own.ppf([0.1, 0.9]),
        lambda own: own.sample(4, 0),
        lambda own: own.grid(16)[0][[0, -1]],
    ]
    for call in calls:
        assert call(kde).dtype == as_times(x, origin).dtype
        np.testing.assert_allclose((call(kde) - origin) / DAY, call(plain), atol=0.01)


def test_dates_are_read_however_they_are_held(days):
    moments = pd.Series(as_times(days)).dt.floor("s")
    expected = KDE("sj").fit(moments.to_numpy()).pdf(moments[:5].to_numpy())
    zoned = moments.dt.tz_localize("UTC").dt.tz_convert("America/Lima")
    for form in (
        moments.astype("M8[ns]"),
        zoned,
        pl.Series(moments),
        list(moments),
        moments.astype(str),
    ):
        np.testing.assert_allclose(KDE("sj").fit(form).pdf(form[:5]), expected, 1e-9)
    kde = KDE("sj").fit(moments)
    for one in (moments[0], moments[0].to_pydatetime(), str(moments[0]), zoned[0]):
        assert kde.pdf(one) == pytest.approx(expected[0], 1e-9)


def test_whole_dates_give_whole_dates(days):
    kde = KDE().fit(as_times(days).astype("M8[D]"))
    for found in (kde.sample(9, 0), kde.hdi(), kde.ppf([0.3])):
        np.testing.assert_array_equal(found, found.astype("M8[D]"))


def test_settings_take_times(days):
    table = pd.DataFrame({"when": as_times(days), "wait": as_times(days[::-1], 0 * DAY)})
    week, edges = datetime.timedelta(7), {"when": ("2024-03-01", None)}
    kde = KDE({"when": week, "wait": DAY}, support=edges, period={"wait": pd.Timedelta("30D")})
    np.testing.assert_array_equal(kde.fit(table).bandwidth_, [7, 1])
    assert kde.marginal("when").pdf(["2024-02-29", "2024-03-02"]).astype(bool).tolist() == [
        False,
        True,
    ]
    assert kde.sample(500, 0)["wait"].max() < 30 * DAY


def test_a_date_beside_a_number(days, rng):
    kde = KDE("scott").fit(pd.DataFrame({"when": as_times(days), "size": rng.normal(days / 10)}))
    points, density = kde.grid(40)
    assert isinstance(points[0, 0, 0], datetime.datetime)
    np.testing.assert_allclose(kde.pdf(points), density, atol=0.1 * density.max())
    assert isinstance(kde.modes()[0, 0], datetime.datetime)
    assert kde.conditional({"when": "2024-05-20"}).ppf(0.5) == pytest.approx(8, abs=1.5)


def test_numbers_are_not_taken_for_dates(days):
    kde = KDE().fit(as_times(days))
    for call in (kde.pdf, kde.cdf, kde.probability):
        with pytest.raises(ValueError, match="held dates at fit, but now holds numbers"):
            call(3.0)
    with pytest.raises(ValueError, match="NaN"):
        KDE().fit(np.append(as_times(days), np.datetime64("NaT", "us")))


def test_the_axes_of_plots_show_times(days, pyplot):
    table = pd.DataFrame({"when": as_times(days), "wait": as_times(days[::-1] / 300, 0 * DAY)})
    kde = KDE("scott").fit(table)
    curve, plane = kde.marginal("when").plot(band=0.9, mass=0.5), kde.plot()
    assert curve.lines[0].get_xdata().dtype.kind == "M"
    for ax in (curve, plane, kde.corner()[1, 0]):
        ax.figure.canvas.draw()
        assert "May" in [text.get_text() for text in ax.get_xticklabels()]
    assert "6:00:00" in [text.get_text() for text in plane.get_yticklabels()]


def test_a_support_may_end_on_the_last_nanosecond(days):
    moments = pd.Series(as_times(days).astype("M8[ns]") + np.timedelta64(999, "ns"))
    assert KDE("sj", support=(moments.min(), moments.max())).fit(moments).cdf(moments.max()) == 1
    with pytest.raises(ValueError, match=r"value 2024-03.*support \(2024-04-01"):
        KDE("sj", support=("2024-04-01", None)).fit(moments)
