"""Models saved by earlier releases open and answer as they did. Never regenerate these files."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from parzen._estimator.saved import FORMAT

FILES = sorted((Path(__file__).parents[1] / "saved").glob("*.pickle"))


@pytest.mark.usefixtures("simd")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_saved_model_answers_as_it_did(path):
    model, method, rows, expected = pickle.loads(path.read_bytes())
    # Format 2 kept no committee's coefficients. They are solved for on load, by iteration.
    members = getattr(getattr(model, "smoothing_", None), "members", ())
    is_solved = path.stem.startswith("format2") and "pattern_weights" in members
    found = getattr(model, method)(rows)
    atol = 1e-2 if is_solved else 1e-9
    if path.stem.startswith("format3-condensed"):  # its kernels are summed in float32
        atol = 1e-4
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=atol)
    if hasattr(model, "partial_fit"):
        n_before = len(model.patterns_)
        assert len(model.partial_fit(rows, model.predict(rows)).patterns_) == n_before + len(rows)


def test_every_format_has_its_files():
    assert {path.stem.split("-")[0] for path in FILES} == {f"format{n + 1}" for n in range(FORMAT)}
