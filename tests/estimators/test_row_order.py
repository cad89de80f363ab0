"""Nothing is matched by position to a LazyFrame whose rows come in no fixed order."""

import polars as pl
import pytest

import stumprank as sr

LOANS = sr.datasets.make_loans(600).select("age", "debt_to_income", "purpose", "label")
KEYED = LOANS.with_row_index("key").lazy()
KEYS = KEYED.select("key")
LOOSE = {
    "join": KEYED.join(KEYS, on="key"),
    "left join": KEYED.join(KEYS, on="key", how="left").filter(pl.col("age") > 0),
    "semi join": KEYED.join(KEYS, on="key", how="semi"),
    "group_by": KEYED.group_by("key").first(),
    "unique": KEYED.unique("key"),
}
FIXED = {
    "filter": KEYED.filter(pl.col("age") > 0),
    "join": KEYED.join(KEYS, on="key", maintain_order="left"),
    "sorted join": KEYED.join(KEYS, on="key").sort("key"),
    "group_by": KEYED.group_by("key", maintain_order=True).first(),
    "concat": pl.concat([KEYED.head(100), KEYED.slice(100)]),
}
FITS = {
    "additive": lambda X, y: sr.AdditiveClassifier().fit(X, y),
    "ranker": lambda X, y: sr.AdditiveRanker().fit(X, y),
    "card": lambda X, y: sr.fit_scorecard(X, y, bad=1),
    "trees": lambda X, y: sr.BoostingClassifier(n_rounds=3).fit(X, y),
    "mirror": lambda X, y: sr.MirrorAveragingClassifier().fit(X, y),
}


def refused():
    return pytest.raises(sr.InputError, match="no fixed order")


@pytest.fixture(scope="module")
def card():
    return sr.fit_scorecard(LOANS, "label", bad=1)


@pytest.mark.parametrize("query", LOOSE)
def test_loose_rows_are_not_scored(card, query):
    for method in (card.points, card.reasons):
        with refused():
            method(LOOSE[query])


@pytest.mark.parametrize("query", FIXED)
def test_fixed_rows_are_scored_and_take_vectors(card, query):
    rows = FIXED[query].drop("key")
    assert card.points(rows).equals(card.points(LOANS))
    assert sr.fit_scorecard(rows.drop("label"), LOANS["label"], bad=1) == card


@pytest.mark.parametrize("kind", FITS)
def test_loose_rows_are_fitted_by_name_only(kind):
    rows = LOOSE["join"].drop("key")
    FITS[kind](rows, "label")
    with refused():
        FITS[kind](rows.drop("label"), LOANS["label"])


def test_loose_rows_take_no_vector_of_weights():
    with refused():
        sr.AdditiveClassifier().fit(LOOSE["join"], "label", sample_weight=LOANS["age"])


def test_a_hazard_matches_nothing_to_loose_rows():
    rows = LOOSE["join"].drop("key")
    hazard = sr.AdditiveHazard().fit(rows, "label", duration="age")
    with refused():
        hazard.predict_curve(rows.drop("label"), 3)
    with refused():
        sr.AdditiveHazard().fit(rows.drop("age"), "label", duration=LOANS["age"])


JUDGES = {
    "report": lambda card, X, y, path: sr.report(card, X, y, path, gain=1, loss=5),
    "cutoffs": lambda card, X, y, path: sr.cutoffs(card, X, y),
    "monitor": lambda card, X, y, path: sr.monitor(card, X, label=y),
    "fairness": lambda card, X, y, path: sr.fairness(card, X, group=y, cutoff=540),
    "screen": lambda card, X, y, path: sr.screen(X, y, bad=1),
    "lines": lambda card, X, y, path: sr.lines_path(X, y, bad=1, max_lines=5),
    "calibrate": lambda card, X, y, path: card.calibrate(X, y),
    "refit": lambda card, X, y, path: card.refit(X, y, pdo=40),
    "tests": lambda card, X, y, path: card.feature_tests(X, y),
}


@pytest.mark.filterwarnings("ignore:the interval is unreliable")
@pytest.mark.parametrize("kind", JUDGES)
def test_loose_rows_are_judged_by_name_only(card, kind, tmp_path):
    rows, path = LOOSE["join"].drop("key"), tmp_path / "report.html"
    JUDGES[kind](card, rows, "label", path)
    with refused():
        JUDGES[kind](card, rows.drop("label"), LOANS["label"], path)
