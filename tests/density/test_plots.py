import numpy as np
import pandas as pd
import pytest

from parzen import KDE

pytestmark = pytest.mark.usefixtures("pyplot")


def test_contours_hold_their_mass(rng):
    kde = KDE().fit(rng.standard_t(4, (1000, 2)))
    ax, draws = kde.plot(fill=False), kde.sample(20_000, 0)
    found = [path.contains_points(draws).mean() for path in ax.collections[-1].get_paths()]
    np.testing.assert_allclose(found, [0.95, 0.68], atol=0.015)


@pytest.mark.parametrize("p", [1, 2])
def test_densities_overlay_with_their_labels_as_typed_and_stay_near_the_data(rng, p):
    X = np.r_[rng.normal(size=(300, p)), np.full((1, p), 1e9)]
    ax = KDE().fit(X).plot(label="_a", mass=0.5)
    assert KDE().fit(X + 3).plot(ax, label="$x_$", color="red", fill=True) is ax
    ax.figure.canvas.draw()
    assert {text.get_text() for text in ax.get_legend().get_texts()} == {"_a", "$x_$"}
    assert ax.lines[-1].get_color() == "red"
    assert -9 < ax.get_xlim()[0] < -2
    assert 5 < ax.get_xlim()[1] < 13


def test_a_corner_plot_has_every_pair_and_overlays(table):
    frame = pd.DataFrame(table[0][:, :3], columns=["$x_$", "<b>", "_c"])
    kde = KDE().fit(frame)
    axes = kde.corner(label="all")
    assert KDE().fit(frame + 1).corner(axes=axes, label="moved") is axes
    axes[0, 0].figure.canvas.draw()
    assert [ax.get_xlabel() for ax in axes[-1]] == list(frame)
    assert [text.get_text() for text in axes[0, 0].get_legend().get_texts()] == ["all", "moved"]
    with pytest.raises(TypeError, match="axes=axes"):
        kde.corner(axes)
    assert axes[0, 1] is None
    assert [len(axes[pair].collections) for pair in ((1, 0), (2, 0), (2, 1))] == [2, 2, 2]
    x, heights = axes[1, 1].lines[0].get_data()
    np.testing.assert_allclose(heights, kde.marginal("<b>").pdf(x))
    assert axes[1, 1].lines[0].get_color() != axes[1, 1].lines[1].get_color()


@pytest.fixture(scope="module")
def kinds():
    rng = np.random.default_rng(0)
    kind = rng.choice(["_b", "$a_$", "c"], 200)
    table = pd.DataFrame({"x": rng.normal(kind == "c"), "y": rng.normal(size=200), "$k_$": kind})
    return KDE().fit(table.assign(other=rng.random(200) < 0.5))


def test_by_draws_each_levels_conditional_with_a_legend(kinds, pyplot):
    ax = kinds.marginal(["other", "x", "$k_$"]).plot(by="$k_$")
    ax.figure.canvas.draw()
    levels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert (ax.get_legend().get_title().get_text(), levels) == ("$k_$", ["$a_$", "_b", "c"])
    assert len({line.get_color() for line in ax.lines}) == 3
    for line, level in zip(ax.lines, levels, strict=True):
        own = kinds.conditional({"$k_$": level}).marginal("x")
        np.testing.assert_allclose(line.get_ydata(), own.pdf(line.get_xdata()), 1e-9)


def test_by_draws_contours_and_corners_too(kinds, pyplot):
    assert len(kinds.plot(by="$k_$").collections) == 3
    axes = kinds.corner(by="other")
    assert [text.get_text() for text in axes[0, 0].get_legend().get_texts()] == ["False", "True"]
    assert len(kinds.plot().collections) == 1


def test_one_column_of_levels_is_drawn_as_bars(kinds, pyplot):
    (ax := (own := kinds.marginal("$k_$")).plot()).figure.canvas.draw()
    levels = [text.get_text() for text in ax.get_xticklabels()]
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], own.pdf(levels))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "x"}, "by takes a column of levels"),
        ({"by": "z"}, "no feature 'z'"),
        ({"by": "other", "color": "red"}, "give neither"),
        ({"band": 0.9}, "around a curve"),
        ({"band": 95}, "band must lie"),
    ],
)
def test_a_plot_that_cannot_be_drawn_opens_no_figure(kinds, pyplot, options, message):
    with pytest.raises(ValueError, match=message):
        kinds.plot(**options)
    assert not pyplot.get_fignums()
