import matplotlib
import numpy as np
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
