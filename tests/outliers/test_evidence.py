import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from parzen import ParzenOutlierDetector


@pytest.fixture
def orders(rng):
    size, shop = rng.normal(50, 5, 600), rng.choice(["north", "$x_$ <b>"], 600)
    price = rng.normal(np.where(shop == "north", 2, 3) * size, 2)
    return pd.DataFrame({"size": size, "<price>": price, "shop": shop}, index=np.arange(600) + 100)


def test_the_tables_agree_with_the_detector(clinic):
    (X, _), (new, _) = clinic(500), clinic(40, seed=1)
    new.loc["p3", "age"], new.loc["p4", "age"] = np.nan, 150
    detector = ParzenOutlierDetector().fit(X)
    evidence = detector.evidence(new)
    answers, features = pd.DataFrame(evidence.answers), pd.DataFrame(evidence.features)
    assert list(features) == ["query", "feature", "effect", "usual"]
    assert answers["key"].tolist() == new.index.tolist()
    np.testing.assert_array_equal(answers["answer"], detector.predict(new))
    np.testing.assert_allclose(answers["score"], detector.score_samples(new))
    np.testing.assert_allclose(answers["typicality"], detector.typicality(new))
    effects = features.pivot(index="query", columns="feature", values="effect")
    np.testing.assert_allclose(effects.sum(axis=1), 1)
    assert (effects.loc[3, "age"], effects.loc[4].idxmax()) == (0, "age")
    assert (features.groupby("query")["effect"].diff().dropna() <= 0).all()
    usual = features.pivot(index="query", columns="feature", values="usual")
    for name in X:
        assert usual[name].dropna().isin(X[name].astype(object)).all()


def test_a_usual_value_is_that_of_similar_rows(orders):
    detector = ParzenOutlierDetector().fit(orders)
    odd = pd.DataFrame({"size": [42, 58], "<price>": 1000, "shop": orders["shop"].unique()})
    features = pd.DataFrame(detector.evidence(odd).features)[::3]
    assert (features["feature"] == "<price>").all()
    expected = np.where(odd["shop"] == "north", 2, 3) * odd["size"]
    np.testing.assert_allclose(features["usual"].astype(float), expected, atol=4)


def test_one_column_is_compared_with_all_the_rows(rng):
    detector = ParzenOutlierDetector().fit(rng.normal(10, 1, (300, 1)))
    assert detector.evidence([[50]]).features["usual"][0] == pytest.approx(10, abs=0.6)


def test_it_is_printed_and_drawn_with_text_as_typed(orders, pyplot):
    odd = orders[orders["shop"] != "north"][:4].assign(**{"<price>": 1000.0})
    evidence = ParzenOutlierDetector().fit(orders).evidence(odd)
    text, page = repr(evidence), evidence._repr_html_()
    assert f"Case {odd.index[0]} is an outlier." in text
    assert text.splitlines()[4].split()[::2] == ["<price>", "1000"]
    assert "3 of 4 cases" in text
    assert "&lt;price&gt;" in page
    assert "<b>" not in page
    ax = evidence.plot(query=1)
    ax.figure.canvas.draw()
    assert ax.get_yticklabels()[0].get_text().startswith("<price> = 1000 (usually 1")
    assert ax.patches[0].get_width() == pytest.approx(100 * evidence.features["effect"][3])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_detector_of_one_view_is_explained_and_saved_again_as_it_was():
    path = Path(__file__).parents[1] / "saved/format2-outliers.pickle"
    detector, method, rows, expected = pickle.loads(path.read_bytes())
    np.testing.assert_allclose(
        getattr(pickle.loads(pickle.dumps(detector)), method)(rows), expected
    )
    rows[0, 0] = 30
    evidence = detector.evidence(rows)
    assert (evidence.features["feature"][0], evidence.answers["answer"][0]) == ("x0", -1)
