import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from parzen import ParzenOutlierDetector


@pytest.mark.parametrize(("contamination", "share"), [("auto", 0.05), (0.01, 0.01), (0.2, 0.2)])
@pytest.mark.parametrize(("n", "p"), [(1000, 2), (1000, 30), (6000, 5)])
def test_the_share_that_is_asked_for_is_flagged(rng, contamination, share, n, p):
    X, new = rng.normal(size=(n, p)), rng.normal(size=(3000, p))
    detector = ParzenOutlierDetector(contamination)
    labels = detector.fit_predict(X)
    assert np.mean(labels == -1) == pytest.approx(share, abs=1.1 / n)
    assert np.mean(detector.predict(new) == -1) == pytest.approx(share, abs=0.11 * share**0.5)
    if contamination == "auto":
        np.testing.assert_array_equal(detector.predict(new) == -1, detector.typicality(new) < 0.05)


def test_both_a_remote_cluster_and_rows_off_a_curve_are_found(rng):
    angle = rng.uniform(0, 7, 1000)
    ring = rng.normal(np.c_[np.cos(angle), np.sin(angle)], 0.02)
    for odd in (rng.normal([2.5, 0], 0.05, (25, 2)), rng.normal(0, 0.3, (10, 2))):
        scores = ParzenOutlierDetector().fit(X := np.r_[ring, odd]).score_samples(X)
        assert roc_auc_score(np.arange(len(X)) < 1000, scores) > 0.9


def test_copies_and_groups_do_not_vouch_for_each_other(rng):
    X = np.r_[rng.normal(size=(300, 2)), [[4, 4]] * 5, rng.normal(-4, 0.1, (60, 2))]
    labels = ParzenOutlierDetector(0.2).fit_predict(X, groups=np.minimum(np.arange(365), 305))
    assert (labels[305:] == -1).all()
    assert (ParzenOutlierDetector().fit_predict(X)[300:305] == -1).all()


def test_a_mixed_table_and_new_gaps(clinic):
    (X, _), (new, _) = clinic(800), clinic(1500, seed=1)
    detector = ParzenOutlierDetector(0.1).fit(X)
    for queries in (new, new.assign(age=np.nan)):
        assert np.mean(detector.predict(queries) == -1) == pytest.approx(0.1, abs=0.04)
    assert detector.typicality(new.assign(age=200)).max() == 0


@pytest.mark.parametrize("contamination", [0, 0.6, "most", None])
def test_a_bad_contamination_is_named(contamination):
    with pytest.raises(ValueError, match="contamination must be"):
        ParzenOutlierDetector(contamination).fit([[0], [1]])


@pytest.mark.parametrize("p", [2, 20])
def test_a_slightly_changed_row_is_not_vouched_for_by_its_original(rng, p):
    X = rng.standard_t(3, size=(500, p))
    detector = ParzenOutlierDetector().fit(X)
    for changed in (X.astype(np.float32), X.round(5)):
        np.testing.assert_allclose(detector.typicality(changed), detector.typicality(X), atol=0.01)
