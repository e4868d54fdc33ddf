import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_validate

from parzen import PNNClassifier, compare_kernels
from parzen.kernels import Sharpened, Taylor
from parzen.search import Genetic, Gradient, Grid, MonteCarlo


@pytest.mark.slow
def test_the_default_is_the_papers_nineteen(table):
    result = compare_kernels(*table[:2])
    frame = result.to_frame()
    assert frame.index[[0, 1, 8, 9, 18]].tolist() == ["f_1", "f_21", "f_34", "f_T1", "f_T10"]
    assert result.test_error.shape == (19, 10)
    assert frame.loc["f_1", "speed"] == 1
    assert (frame["seconds"][:-1] > 0).all()
    assert frame.loc["default PNN", "test_error"] < frame.loc["f_1", "test_error"] + 5
    assert len(repr(result).splitlines()) == 22
    assert pd.DataFrame(result.summary()).shape == (20, 7)


@pytest.mark.parametrize("kernel", ["gaussian", Sharpened(3, 2), Taylor(5), "biweight"], ids=str)
def test_it_equals_cross_validating_the_classifier(table, kernel):
    X, y, _ = table
    search = Grid(12, bounds=(0.2, 5), criterion="error")
    result = compare_kernels(X, y, kernels=[kernel], search=search, cv=KFold(3))
    model = PNNClassifier(search, kernel=kernel)
    fits = cross_validate(model, X, y, cv=KFold(3), return_estimator=True)
    np.testing.assert_allclose(result.test_error[0], 100 * (1 - fits["test_score"]))
    least = [100 * fit.search_results_["score"].min() for fit in fits["estimator"]]
    np.testing.assert_allclose(result.train_error[0], least)


@pytest.mark.slow
def test_a_sharper_kernel_memorises_in_fewer_knots(table):
    search = Grid(200, bounds=(0.02, 4), spacing="linear", holdout="resubstitution", scale=False)
    result = compare_kernels(*table[:2], kernels=[Sharpened(3, 2)], search=search, cv=0.15)
    assert result.summary()["train_error"][0] == 0
    assert 2.3 < result.summary()["speed"][0] < 3.7  # the square root of 3 ** 2


@pytest.mark.parametrize("search", [MonteCarlo(9), Genetic(3, population=5), Grid(1)], ids=str)
def test_other_searches_with_groups_give_an_error_for_each_split(table, search):
    groups = np.arange(150) // 5
    result = compare_kernels(*table[:2], kernels="tophat", search=search, cv=3, groups=groups)
    assert result.test_error.shape == (1, 3)
    assert np.isfinite(result.test_error).all()
    assert (np.diff(result.curves) <= 0).all()


def test_plots_and_html_show_names_as_typed(table, pyplot):
    names = ["$x_$", "_a", "<b>"]
    result = compare_kernels(*table[:2], kernels=dict.fromkeys(names, "gaussian"), cv=2)
    speed, errors = result.plot()
    speed.figure.canvas.draw()
    assert [text.get_text() for text in speed.get_xticklabels()] == names
    assert [text.get_text() for text in errors.get_xticklabels()] == [*names, "default PNN"]
    assert errors.get_legend().get_texts()[0].get_text() == "Gaussian"
    assert "&lt;b&gt;" in result._repr_html_()
    ax = pyplot.subplots()[1]
    assert result.plot_errors(ax, ["_a"]) is ax


@pytest.mark.parametrize(
    "bad", [{"kernels": []}, {"search": Gradient()}, {"kernels": ["tophat"] * 2}]
)
def test_bad_arguments(table, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        compare_kernels(*table[:2], **bad)
