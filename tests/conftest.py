import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from parzen._core import runtime

matplotlib.use("agg")
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _rested(monkeypatch):
    """No test starts on a machine that an earlier one found crowded."""
    monkeypatch.setattr(runtime, "_rest_ends", 0.0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=runtime.instruction_sets())
def simd(request, monkeypatch):
    """Runs a test on each instruction set that this machine has."""
    monkeypatch.setattr(runtime, "simd", request.param)


@pytest.fixture
def table(rng):
    """Three overlapping classes in four features, and queries."""
    y = rng.integers(3, size=190)
    X = rng.normal(size=(190, 4)) + np.eye(4)[y] * 1.5
    return X[:150], y[:150], X[150:]


@pytest.fixture
def pyplot():
    import matplotlib.pyplot as plt

    yield plt
    plt.close("all")


@pytest.fixture
def clinic():
    """Makes patients with a column of every type, and whether each is ill."""

    def make(n, seed=0):
        rng = np.random.default_rng(seed)
        ward, stage, age = rng.integers(4, size=n), rng.integers(3, size=n), rng.normal(size=n)
        marker, is_untested = rng.normal(size=n), rng.random(n) < 0.2
        risk = 1.5 * age + np.array([-2, 2, 0, 0])[ward] + stage - 1.4 + 2 * is_untested
        frame = {
            "age": 55 + 12 * age,
            "ward": np.array(["north", "south", "east", None])[ward],
            "stage": pd.Categorical.from_codes(stage, ["mild", "moderate", "grave"], ordered=True),
            "smokes": rng.random(n) < 0.3,
            "marker": np.where(is_untested, np.nan, marker),
            "visits": pd.array(
                np.where(rng.random(n) < 0.1, None, rng.integers(9, size=n)), "Int64"
            ),
            "seen": np.datetime64("2020-01-01", "ms")
            + rng.integers(10**10, size=n).astype("m8[ms]"),
            "stay": rng.integers(10**8, size=n).astype("m8[ms]"),
        }
        X = pd.DataFrame(frame, index=[f"p{i}" for i in range(n)])
        return X, pd.Series((rng.logistic(size=n) < risk).astype(int), X.index)

    return make
