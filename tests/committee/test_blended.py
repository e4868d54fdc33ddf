"""The blended prediction, against an oracle that shares no code with it."""

import numpy as np
import pytest

from parzen import GRNNRegressor, PNNClassifier

import oracles


def subjects(rng):
    """Six loose readings of each, so that both blends have a say."""
    X = rng.normal(size=(40, 3))
    return X.repeat(6, axis=0) + rng.normal(0, 0.2, (240, 3)), X.repeat(6, axis=0), 6


def twins(rng):
    X = rng.normal(size=(80, 3))
    return X.repeat(3, axis=0) + rng.normal(0, 0.01, (240, 3)), X.repeat(3, axis=0), 3


TARGETS = {
    "classes": lambda x, noise: np.digitize(x[:, 0] * x[:, 1] + x[:, 2] + noise, [-0.5, 0.8]),
    "numbers": lambda x, noise: x[:, 0] * x[:, 1] + 2 * x[:, 2] + noise,
    "prices": lambda x, noise: np.exp(3 + x[:, 0] + x[:, 2] + noise / 4),
}


@pytest.fixture(
    scope="module",
    params=[(d, t) for d in (subjects, twins) for t in TARGETS],
    ids=lambda p: f"{p[0].__name__}-{p[1]}",
)
def case(request):
    (draw, target), rng = request.param, np.random.default_rng(1)
    X, true, times = draw(rng)
    y = TARGETS[target](true, rng.normal(0, 0.5, len(X) // times).repeat(times))
    model = (PNNClassifier if target == "classes" else GRNNRegressor)().fit(X, y)
    near = X[:40] + rng.normal(size=(40, 3)) * np.geomspace(1e-3, 1, 40)[:, None]
    settings = model.smoothing_.committee
    assert draw is subjects or settings["short"]
    assert target != "prices" or settings["links"]
    return model, X, y, np.r_[near, rng.normal(0, 4, (40, 3))]


@pytest.mark.usefixtures("simd")
def test_the_answers_are_the_formulas(case):
    model, X, y, queries = case
    state = model.__getstate__()["_model"]["committee"]
    inside = queries.clip(X.min(axis=0), X.max(axis=0))
    heeded = inside + state["heeds"][np.argsort(model.smoothing_.committee["order"])] * (
        queries - inside
    )
    exact = oracles.committee_answers(heeded, X, y, model.smoothing_, state["panel"]["members"])
    found = getattr(model, "predict_proba", model.predict)(queries)
    np.testing.assert_allclose(found, exact, rtol=1e-6, atol=1e-6)


def test_a_query_does_not_depend_on_the_others(case):
    model, *_, queries = case
    answer = getattr(model, "predict_proba", model.predict)
    alone = np.concatenate([answer(queries[[i]]) for i in range(0, 80, 7)])
    np.testing.assert_allclose(alone, answer(queries)[::7], rtol=1e-9, atol=1e-9)
