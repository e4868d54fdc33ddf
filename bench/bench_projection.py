"""Projection, descriptors and stability studies."""

from functools import partial

import pytest
from skimage.measure import find_contours
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from parzen import FourierDescriptors, PatrickFischerProjection, PNNClassifier, compare_stability
from parzen.datasets import make_gaussian_case, make_hidden_modes

from tables import read_mnist


@pytest.mark.parametrize("who", ["parzen", "NCA"])
def test_fit(race, who):
    model = PatrickFischerProjection() if who == "parzen" else NeighborhoodComponentsAnalysis(1)
    race(
        "projection 2000x10", who, partial(model.fit, *make_hidden_modes(2000, random_state=0)), 20
    )


@pytest.mark.parametrize("who", ["parzen", "a tenth of the rows"])
@pytest.mark.parametrize("n", [20_000, 200_000])
def test_growth(race, n, who):
    table = make_hidden_modes(n if who == "parzen" else n // 10, random_state=0)
    race(f"projection {n}x10", who, partial(PatrickFischerProjection().fit, *table), 1 / 12)


@pytest.mark.parametrize("who", ["parzen", "outlines alone"])
def test_descriptors(race, data, who):
    images = read_mnist(data / "mnist")[1][0]
    calls = {
        "parzen": partial(FourierDescriptors().transform, images),
        "outlines alone": lambda: [find_contours(image, 127.5) for image in images],
    }
    race("descriptors of 10,000 images", who, calls[who], 1 / 1.5)


@pytest.mark.parametrize("who", ["parzen", "cross_validate"])
@pytest.mark.parametrize("disagreement", [False, True])
@pytest.mark.parametrize("model", [LinearDiscriminantAnalysis(), PNNClassifier(1.0)], ids=str)
def test_stability(race, model, disagreement, who):
    X, y = make_gaussian_case("a", random_state=0)
    cv = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    call = partial(cross_validate, model, X, y, cv=cv)
    if who == "parzen":
        call = partial(compare_stability, {"model": model}, X, y, cv=cv, disagreement=disagreement)
    race(f"study of {type(model).__name__[:6]}, disagreement={disagreement}", who, call, 1 / 1.1)
