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
    # A committee solves for its pattern weights again, by steps that round as the processor does.
    is_solved = "pattern_weights" in getattr(getattr(model, "smoothing_", None), "members", ())
    found = getattr(model, method)(rows)
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-2 if is_solved else 1e-9)
    if hasattr(model, "partial_fit"):
        n_before = len(model.patterns_)
        assert len(model.partial_fit(rows, model.predict(rows)).patterns_) == n_before + len(rows)


def test_every_format_has_its_files():
    assert {path.stem.split("-")[0] for path in FILES} == {f"format{n + 1}" for n in range(FORMAT)}
