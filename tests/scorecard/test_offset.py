import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import stumprank as sr
from tests.support import subjects
from tests.support.cards import FACTOR
from tests.support.sas import run_sas


def book(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.integers(0, 3, (2, 4000))
    prior = rng.normal(x / 2, 1)
    label = rng.logistic(size=4000) < prior + x / 2 - z / 2 - 2
    return pl.DataFrame({"x": x, "z": z, "prior": prior, "label": label.astype(int)})


BOOK, LATER = book(0), book(1)
RULES = {"offset": "prior", "edges": {"x": [1, 2], "z": [1, 2]}}


@pytest.fixture(scope="module")
def card():
    return sr.fit_scorecard(BOOK, "label", bad=1, **RULES)


def test_the_fit_and_its_evidence_are_those_of_statsmodels():
    card = sr.fit_scorecard(BOOK, "label", bad=1, **RULES, radius=100.0, pdo=20_000)
    design = np.column_stack([BOOK["x"] >= 0, *(BOOK[n] == k for n in "xz" for k in (1, 2))]) * 1.0
    full, reduced = (
        sm.Logit(BOOK["label"].to_numpy(), own, offset=BOOK["prior"].to_numpy()).fit(disp=False)
        for own in (design, design[:, :3])
    )
    np.testing.assert_allclose(card.predict_probability(BOOK), full.predict(), rtol=3e-3)
    rise = card.feature_tests(BOOK, "label")["deviance"][1]
    assert rise == pytest.approx(2 * (full.llf - reduced.llf), rel=1e-3)


def test_it_adds_whole_points_and_is_saved(card, tmp_path):
    parts = card.contributions(LATER)
    assert np.abs(parts["prior"].to_numpy() + FACTOR * LATER["prior"].to_numpy()).max() <= 0.5
    assert parts.sum_horizontal().equals(card.points(LATER))
    assert card.decide(LATER.row(0, named=True))["points"] == card.points(LATER)[0]
    subjects.assert_outputs(run_sas(card.to_sas(), LATER[:50]), card, LATER[:50])
    card.save(tmp_path / "card.json")
    assert '"version":4' in (tmp_path / "card.json").read_text()
    assert sr.load(tmp_path / "card.json") == card
    with pytest.raises(sr.InputError, match="prior"):
        card.points(LATER.drop("prior"))


def test_it_points_to_the_models_positive_label_whichever_is_bad():
    fitted = sr.AdditiveClassifier().fit(BOOK, "label", offset="prior")
    card = sr.Scorecard.from_model(fitted, bad=0, pdo=2000)
    expected = 1 - fitted.model_.predict_probability(LATER)
    np.testing.assert_allclose(card.predict_probability(LATER), expected, rtol=2e-3)


def test_calibration_and_refits_leave_it_whole(card):
    chances, prior = card.predict_probability(LATER).to_numpy(), LATER["prior"].to_numpy()
    design = sm.add_constant(np.log(chances / (1 - chances)) - prior)
    slope = sm.Logit(LATER["label"].to_numpy(), design, offset=prior).fit(disp=False).params[1]
    assert card.calibrate(LATER, "label").edits[0]["slope"] == pytest.approx(slope, abs=0.01)
    new = card.calibrate(bad_rate=0.05).refit(LATER.lazy(), "label", drop="z")
    assert new.features == ["x", "prior"]
    assert new.predict_probability(LATER).mean() == pytest.approx(0.05, rel=0.02)
    assert card.refit(BOOK, "label") == card
    assert card.refit(BOOK, "label", offset=None).features == ["x", "z"]
