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
