"""What must stay with a model through its updates, and what must not."""

import pickle
import threading

import numpy as np
import pytest

from parzen import GRNNRegressor, PNNClassifier
from parzen._model.layer import Layer

both = pytest.mark.parametrize("kind", [PNNClassifier, GRNNRegressor])
X, LABELS = np.arange(6.0)[:, None], np.repeat(["alpha", "beta", "gamma"], 2)
LOSS = [[0, 1, 2], [3, 0, 4], [5, 6, 0]]


@pytest.mark.parametrize("given", [{"priors": [1, 2, 7]}, {"loss": [1, 2, 7]}, {"loss": LOSS}])
@pytest.mark.parametrize("copy", [lambda m: m, lambda m: pickle.loads(pickle.dumps(m))])
def test_priors_and_losses_stay_with_their_labels(given, copy):
    whole = PNNClassifier(2.0, **given).fit(X, LABELS)
    model = copy(PNNClassifier(2.0, **given).fit(X, LABELS).forget([0, 1]))
    assert b"alpha" not in pickle.dumps(model)
    with pytest.raises(ValueError, match="no entry for class 'delta'"):
        model.partial_fit([[9]], ["delta"])
    before = model.priors_
    np.testing.assert_allclose(model.partial_fit(X[2:], LABELS[2:]).priors_, before)
    model.forget([6, 7, 8, 9]).partial_fit(X[:2], LABELS[:2])
    queries = np.linspace(-3, 9, 200)[:, None]
    np.testing.assert_allclose(model.priors_, whole.priors_)
    np.testing.assert_array_equal(model.predict(queries), whole.predict(queries))


def test_new_priors_can_make_room_for_a_new_class():
    model = PNNClassifier(1.0, priors=[1, 3]).fit(X[2:], LABELS[2:])
    model.set_params(priors=[4, 1, 3]).partial_fit(X[:2], LABELS[:2])
    np.testing.assert_allclose(model.priors_, [0.5, 0.125, 0.375])


@both
@pytest.mark.parametrize("change", [lambda m: m.partial_fit([[50.0]], [1]), lambda m: m.forget(5)])
def test_a_change_during_the_first_prediction_is_not_lost(kind, change, monkeypatch):
    y, queries, build = [1, 1, 1, 1, 0, 2], [[49.0]], Layer.__init__
    model, untouched = (kind(1.0).fit(X, y) for _ in "12")
    before, after = untouched.predict(queries), change(untouched).predict(queries)

    def interrupted(*arguments):
        monkeypatch.undo()
        other = threading.Thread(target=change, args=[model])
        other.start()
        other.join()
        build(*arguments)

    monkeypatch.setattr(Layer, "__init__", interrupted)
    assert model.predict(queries) == before != after
    assert model.predict(queries) == after


def test_a_forgotten_label_leaves_the_smoothing(table):
    X, y, _ = table
    model = PNNClassifier().fit(X, np.array(["kept", "secret", "stays"])[y])
    assert b"secret" not in pickle.dumps(model.forget(np.flatnonzero(y == 1)))
    assert set(model.smoothing_.widths) == set(model.smoothing_.offsets) == {"kept", "stays"}


@both
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_forgotten_value_leaves_the_warp(table, kind, dtype):
    X, y = np.c_[table[0], np.exp(2 * table[0][:, 0])].astype(dtype), table[1]
    model = kind().fit(X, y)
    gone = np.flatnonzero((model.smoothing_.centre == X).any(axis=1))
    before, saved = model.predict(X), pickle.dumps(model.forget(gone))
    assert len(gone) >= 4
    assert not any(v.tobytes() in saved for x in X[gone].flat for v in (x, np.float64(x)))
    assert np.mean(abs(model.predict(X) - before) < 0.1) > 0.9
