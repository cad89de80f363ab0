"""A value that training never saw leaves the mean score as it is, with grids and rules too."""

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.support.data import read_set

pytestmark = pytest.mark.filterwarnings("ignore::stumprank.DataWarning")

NEW = [("debt", None), ("debt", -9.0), ("age", None), ("home", None), ("home", "boat")]


def loans(seed=0, rows=6000):
    """`debt` and `age` are related, and matter only together with another column."""
    rng = np.random.default_rng(seed)
    debt, other = rng.random((2, rows))
    age, home = 20 + 25 * (debt + rng.random(rows)), rng.choice(["own", "rent", "other"], rows)
    risk = 3 * ((debt > 0.2) & (home == "rent")) + 3 * ((debt < 0.7) & (age > 45)) + 2 * other - 4
    columns = {"debt": debt, "age": age, "home": home, "other": other}
    return pl.DataFrame(columns | {"w": 1 + 4 * debt, "label": rng.logistic(size=rows) < risk})


LOANS = loans().drop("w")


def fit(rows=LOANS, **arguments):
    given = {"special": {"debt": [-9]}, "interactions": "auto"} | arguments
    return sr.fit_scorecard(rows, "label", bad=True, **given)


def with_value(rows, name, value):
    return rows.with_columns(pl.lit(value, rows.schema[name]).alias(name))


def largest_shift(score, rows, values=NEW, weights=None):
    shifts = (score(with_value(rows, *each)) - score(rows) for each in values)
    return max(abs(np.average(each, weights=weights)) for each in shifts)


@pytest.fixture(scope="module")
def page():
    card = fit(max_lines=8)
    assert "rule" in card.table()["kind"]
    return card


@pytest.mark.parametrize(
    "arguments",
    [
        {"max_lines": 8},
        {"max_lines": 30},
        {},
        {"interactions": [("debt", "home"), ("debt", "age")]},
    ],
    ids=str,
)
def test_on_a_card_and_its_refits(arguments):
    """Rounding a few tables can add up to two or three points, so points are ten times finer."""
    card, later = fit(pdo=200, **arguments), loans(seed=1).filter(pl.col("debt") < 0.8)
    assert largest_shift(card.points, LOANS) < 3
    assert largest_shift(card.refit(later, "label").points, later) < 3
    assert largest_shift(card.refit(LOANS[200:], "label").points, LOANS[200:]) < 3


def test_with_weights_and_after_a_rule_is_dropped(page):
    rows = loans()
    weighted = fit(rows, max_lines=8, sample_weight="w")
    assert largest_shift(weighted.points, rows, weights=rows["w"]) < 1
    rule = page.table().filter(kind="rule")["bin"][0]
    assert largest_shift(page.refit(LOANS, "label", drop=rule).points, LOANS) < 1


@pytest.mark.parametrize("kind", [sr.AdditiveClassifier, sr.AdditiveRegressor])
@pytest.mark.parametrize("lines", [None, 8])
def test_on_a_model(kind, lines):
    estimator = kind(special={"debt": [-9]}, interactions="auto", max_lines=lines)
    model = estimator.fit(LOANS.drop("label"), LOANS["label"].cast(int)).model_
    assert model.interactions
    assert largest_shift(model.predict_score, LOANS) < 1e-9


def test_with_rules_of_three_conditions_on_related_columns():
    rows = read_set("magic")[::4]
    label = rows.columns[-1]
    model = sr.AdditiveClassifier(interactions="auto").fit(rows, label).model_
    assert any(len(names) == 3 for names in model.interactions)
    assert largest_shift(model.predict_score, rows, [(n, None) for n in model.features]) < 1e-9


def test_a_blank_field_does_not_dodge_a_rule_that_most_rows_meet(page):
    """Four fifths have a `debt` over 0.2, so a renter who gives none is still a risk."""
    blank = with_value(LOANS, "debt", None)
    gap = page.points(with_value(blank, "home", "own")) - page.points(
        with_value(blank, "home", "rent")
    )
    assert gap.mean() > 60


def test_the_table_shows_what_such_values_earn_in_no_more_lines(page):
    table = page.table()
    assert page.lines == (table["count"] > 0).sum() <= 8
    for name, value, text in ("home", "boat", "(unseen)"), ("age", None, "(missing)"):
        earned = page.contributions(with_value(LOANS[:1], name, value))[name].item()
        assert table.filter(feature=name, bin=text, count=0)["points"].item() == earned != 0
    assert "Special codes of debt: -9." in str(page)


def test_a_refit_learns_what_a_first_gap_means(page):
    gaps = LOANS["label"] & pl.Series(np.arange(LOANS.height) % 4 == 0)
    rows = LOANS.with_columns(age=pl.when(~gaps).then("age"))
    new = page.refit(rows, "label")
    assert new.predict_probability(rows.filter(gaps)).mean() > 0.85
    assert new.lines == (new.table()["count"] > 0).sum() <= page.lines + 1


def test_a_label_in_an_order_keeps_its_place_there():
    rng, order = np.random.default_rng(0), list("ABCDEFG")
    grades, every = rng.choice([0, 1, 2, 4, 5], 3000), pl.Series("grade", order, pl.Enum(order))
    rows = pl.DataFrame([every[grades]]).with_columns(label=rng.logistic(size=3000) < grades - 3)
    given = {"monotone": {"grade": "increasing"}, "groups": {"grade": [[each] for each in order]}}
    card = sr.fit_scorecard(rows, "label", bad=True, **given)
    refits = (card.refit(own, "label") for own in (rows[9:], rows.filter(pl.col("grade") != "E")))
    for each in card, *refits:
        assert each.points(every.to_frame()).is_sorted(descending=True)
    model = sr.AdditiveClassifier(**given).fit(rows, "label").model_
    assert model.predict_score(every.to_frame()).is_sorted()
