"""The report of a hazard model."""

import docx
import numpy as np
import polars as pl
import pytest

import stumprank as sr
from stumprank._lending.incidence import Followed
from stumprank._report import lifetime
from tests.support import lifetimes

pytestmark = pytest.mark.filterwarnings("error")
NEW_PANEL, NEW_LOANS = lifetimes.simulated(2500, seed=5)


def verdicts(model, frame, path, **options):
    checks = sr.report(model, frame, "status", path / "report.html", **options)
    return dict(checks["check", "verdict"].rows())


def test_the_observed_incidence_is_aalen_and_johansens_in_either_form(hazard, by_loan):
    own = NEW_LOANS["entry", "age", "status"]
    expected = lifetimes.aalen_johansen(*own, 1, 0, range(1, 61))
    for fitted, frame in ((hazard, NEW_PANEL.reverse()), (by_loan, NEW_LOANS)):
        followed = Followed.of(fitted.model_._hazards, frame, "status", None)
        ((default, _),) = followed.tallies([np.zeros(NEW_LOANS.height, np.intp)])
        np.testing.assert_allclose(default.curves["observed"], expected)
        assert default.predicted == pytest.approx(fitted.predict_probability(NEW_PANEL)["1"].sum())
        assert (default.loans, default.observed) == (own.height, (own["status"] == 1).sum())


def test_a_sound_model_passes_and_a_bad_vintage_is_found(hazard, tmp_path):
    frame = NEW_PANEL.with_columns(vintage=pl.format("<b>{}", 2020 + pl.col("loan") % 3))
    assert {*verdicts(hazard, frame, tmp_path, by="vintage").values()} == {"Pass"}
    assert "<b>20" not in (tmp_path / "report.html").read_text()
    swapped = pl.when(vintage="<b>2021", status=2).then(1).otherwise("status").alias("status")
    found = verdicts(hazard, frame.with_columns(swapped), tmp_path, by="vintage")
    assert found["Incidence of cause 1 by vintage"] == found["Incidence of cause 1"] == "Review"
    assert "In vintage &lt;b&gt;2021" in (tmp_path / "report.html").read_text()


def test_a_reversed_feature_fails_the_risk_groups_and_the_concordance(by_loan, tmp_path):
    reversed_ = NEW_LOANS.with_columns(-pl.col("score"), 150 - pl.col("ltv"))
    found = verdicts(by_loan, reversed_, tmp_path)
    assert (
        found["Incidence of cause 1 by risk group"] == found["Concordance of cause 1"] == "Review"
    )
    assert found["Incidence by vintage"] == "Not tested"


def test_counts_are_repeated_loans_and_a_few_loans_prove_nothing(by_loan, tmp_path):
    counts, path = np.arange(NEW_LOANS.height) % 3, tmp_path / "report.html"
    counted = sr.report(by_loan, NEW_LOANS, "status", path, counts=counts)
    repeated = sr.report(by_loan, NEW_LOANS[np.repeat(range(len(counts)), counts)], "status", path)
    np.testing.assert_allclose(counted["value"], repeated["value"])
    assert {*verdicts(by_loan, {"few": NEW_LOANS[:6]}, tmp_path).values()} == {"Not tested"}


def test_the_horizons_of_a_counted_book_are_those_of_its_loans(by_loan, tmp_path):
    counts = np.where(NEW_LOANS["age"] - NEW_LOANS["entry"] <= 4, 100, 1)
    sr.report(by_loan, NEW_LOANS, "status", tmp_path / "report.html", counts=counts)
    assert "Concordance over 2 periods" in (tmp_path / "report.html").read_text()


def test_a_fit_that_kept_every_default_is_known_to_have_seen_them(panel):
    is_kept = (pl.col("status") > 0) | (pl.int_range(pl.len()) % 10 == 0)
    rows = panel.filter(is_kept).with_columns(w=pl.when(status=0).then(10).otherwise(1))
    fitted = sr.AdditiveHazard(radius=3.0).fit(
        rows, "status", "w", period="age", validation_group="loan"
    )
    defaults = (panel["status"] == 1).sum()
    assert lifetime._events(fitted.model_._hazards.specs[0]) == pytest.approx(defaults, rel=0.3)


def test_a_sample_without_its_weights_is_refused(by_loan, tmp_path):
    samples, weights = {"old": NEW_LOANS, "new": NEW_LOANS}, {"old": np.ones(NEW_LOANS.height)}
    with pytest.raises(sr.InputError, match="weight has no entry for the sample 'new'"):
        verdicts(by_loan, samples, tmp_path, weight=weights)


def test_a_counter_has_its_own_value_in_a_loans_first_period(panel):
    frame = panel.with_columns(remaining=60 + pl.col("loan") % 4 * 12 - pl.col("age"))
    hazard = sr.AdditiveHazard(linear=["remaining"])
    hazard.fit(frame, "status", period="age", validation_group="loan")
    risks = Followed.of(hazard.model_._hazards, frame, "status", None).risks([1])
    firsts = hazard.predict_probability(frame).filter(frame["loan"].is_first_distinct())
    np.testing.assert_allclose(risks[:, :, 0].T, firsts, rtol=1e-10)


def test_the_document_has_the_data_the_limits_and_the_blanks(by_loan, loans, tmp_path):
    sr.report(by_loan, {"old": loans, "new": NEW_LOANS}, "status", tmp_path / "hazard.docx")
    document = docx.Document(tmp_path / "hazard.docx")
    text = "\n".join(each.text for each in document.paragraphs)
    assert all(each in text for each in ("Data and exclusions", "Limits", "[To be completed"))
    assert "at the top are those of new" in text
    rows = [[cell.text for cell in row.cells] for table in document.tables for row in table.rows]
    periods = (NEW_LOANS["age"] - NEW_LOANS["entry"]).sum()
    assert ["new", f"{NEW_LOANS.height:,}", f"{periods:,}"] in rows


def test_refusals(hazard, tmp_path):
    with pytest.raises(sr.InputError, match="takes no cutoff"):
        verdicts(hazard, NEW_PANEL, tmp_path, cutoff=1)
    with pytest.raises(sr.InputError, match="neither a cause"):
        verdicts(hazard, NEW_PANEL.with_columns(status=3), tmp_path)
    with pytest.raises(sr.InputError, match="twice"):
        verdicts(hazard, pl.concat([NEW_PANEL, NEW_PANEL[:1]]), tmp_path)
