"""The scale, the law and the support, each by itself."""

import numpy as np
import pytest

from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._uncertainty.anchors import Sample
from parzen._uncertainty.law import Law
from parzen._uncertainty.scale import ErrorScale
from parzen._uncertainty.support import Support

ONES, EACH = np.ones(1500), np.arange(1500)


def test_a_scale_has_the_true_range(rng):
    X, cues = rng.uniform(-2, 2, (1500, 1)), np.zeros((1500, 2))
    errors = Rows(X, rng.normal(0, np.exp(X[:, 0])), ONES, EACH)
    logs = ErrorScale.learned(errors, cues, Schema(1, {}), 1)[0](X, cues, 1)
    assert np.polyfit(X[:, 0], logs, 1)[0] == pytest.approx(1, abs=0.08)


def test_a_groups_own_errors_do_not_make_its_scale(rng):
    groups = EACH // 50
    X, errors = rng.normal(size=(30, 8))[groups], rng.normal(size=30)[groups]
    logs = ErrorScale.learned(Rows(X, errors, ONES, groups), np.zeros((1500, 2)), Schema(8, {}), 8)[
        1
    ]
    assert np.corrcoef(logs + 1e-9 * rng.random(1500), np.log(abs(errors)))[0, 1] < 0.5


def test_plain_noise_leaves_no_row_staying(rng):
    centres, errors = rng.normal(size=(2, 1500))
    assert not Law.learned(
        Sample(centres + errors, errors, centres, 0 * ONES, ONES, EACH), np.zeros(0), 1
    ).values.size


def test_piles_fade_for_a_prediction_far_past_them(rng):
    centres = rng.uniform(1, 3, 1500)
    y = np.round(rng.normal(centres, 0.7)).clip(0, 4)
    law = Law.learned(
        Sample(y, y - centres, centres, 0 * ONES - 0.5, ONES, EACH), np.arange(5.0), 1
    )
    medians = law(np.array([2.0, 20]), np.full(2, 0.7), 0.0, np.array([0.5]), True, 1)[:, 0]
    assert medians[0] == 2
    assert medians[1] == pytest.approx(20, abs=1)


def test_piles_come_back_from_the_axis_to_the_last_bit(rng):
    piles = rng.lognormal(size=30)
    support = Support.of(piles.repeat(3), np.ones(90), 0.3)
    np.testing.assert_array_equal(support.off_axis(support.onto_axis(piles)), piles)
