"""One applicant's points, and the way to more, against brute force."""

import datetime as dt
from itertools import product

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from stumprank._data.feature import Feature
from tests.support import awkward, subjects
from tests.support.cards import small_card

FEATURES = [
    Feature("debt", "number", (0.1, 0.35, 0.7), ((-9.0,), (0.0,)), rounded=True),
    Feature("searches", "number", (1.0, 2.0, 5.0)),
    Feature("home", "text", None, (("own", "family"), ("rent",), ("other",)), True),
    Feature("opened", "date", (19_000.0, 19_500.0)),
    Feature("customer", "boolean", (1.0,)),
]
# One value in each bin.
VALUES = {
    "debt": [0.05, 0.2, 0.5, 0.9, -9.0, 0.0, None],
    "searches": [0, 1, 3, 8, None],
    "home": ["family", "rent", "other", None],
    "opened": [dt.date(2020, 1, 1), dt.date(2022, 6, 1), dt.date(2024, 1, 1), None],
    "customer": [False, True, None],
}
EVERYONE = pl.DataFrame(list(product(*VALUES.values())), list(VALUES), orient="row")


def random_card(seed):
    """Main effects; or with a grid; or with a grid and rules."""
    terms = [subjects.term(feature, seed=seed + at) for at, feature in enumerate(FEATURES)]
    terms += [subjects.term(*FEATURES[1:3], seed=seed)] * (seed % 3 > 0)
    terms += subjects.rules(FEATURES, 8 * (seed % 3 > 1), seed)
    return sr.Scorecard.from_model(subjects.model_of(terms), pdo=20 if seed < 5 else 100_000)


@pytest.mark.filterwarnings("ignore::stumprank.DataWarning")
@pytest.mark.parametrize("seed", range(6))
def test_following_the_steps_reaches_the_score_and_no_way_is_shorter(seed):
    card, rng = random_card(seed), np.random.default_rng(seed)
    totals = card.points(EVERYONE).to_numpy()
    for row in rng.choice(EVERYONE.height, 10).tolist():
        record, fixed = EVERYONE.row(row, named=True), list(rng.choice(list(VALUES), row % 3))
        assert card.explain(record)["points"].sum() + card.intercept_points == totals[row]
        differs = EVERYONE.select(pl.col(name).ne_missing(record[name]) for name in VALUES)
        is_open = ~differs.select(pl.any_horizontal(False, *fixed)).to_series().to_numpy()
        changes = differs.to_numpy().sum(axis=1)
        most = int(totals[is_open & (changes >= 0)].max())
        wanted = int(rng.integers(totals[row], most + 1))
        steps = card.to_reach(record, wanted, fixed=fixed)
        assert steps.height == changes[is_open & (totals >= wanted)].min()
        assert not set(steps["feature"]) & set(fixed)
        with pytest.raises(sr.InputError, match=f"at most {most} points"):
            card.to_reach(record, most + 1, fixed=fixed)
        for name, value, total in steps["feature", "value", "total"].rows():
            record[name] = value
            assert card.decide(record)["points"] == total
        assert card.decide(record)["points"] >= wanted


@pytest.mark.filterwarnings("ignore::stumprank.DataWarning")
def test_every_type_of_column_gets_a_value_that_scores_as_promised():
    card = sr.Scorecard.from_model(awkward.additive_model(), pdo=200)
    for record in card.test_cases().gather_every(15).iter_rows(named=True):
        wanted = (card.decide(record)["points"] + card._content.span[1]) // 2
        steps = card.to_reach(record, wanted)
        assert card.decide(record | dict(steps["feature", "value"].rows()))["points"] >= wanted


def test_the_shortest_move_is_taken_and_a_grade_will_do():
    card, record = small_card(), {"age": 19, "home": "own"}
    start = card.decide(record)["points"]
    assert card.to_reach(record, start).is_empty()
    assert card.to_reach(record, start + 1).rows() == [
        ("age", "(-inf, 25)", "[25, 60)", 25, 20, start + 20)
    ]
    assert card.explain(record).row(0)[:4] == ("age", "19", "(-inf, 25)", -20)
    graded = card.with_grades({"A": 0.015, "B": 1})
    steps = graded.to_reach(record, "A")
    assert graded.decide(record | dict(steps["feature", "value"].rows()))["grade"] == "A"


def test_refusals():
    with pytest.raises(sr.InputError, match="'aeg' cannot be fixed"):
        small_card().to_reach({"age": 19, "home": "own"}, 600, fixed=["aeg"])
    with pytest.raises(sr.InputError, match="no key 'home'"):
        small_card().explain({"age": 19})


def test_an_offset_counts_and_stays():
    loans = sr.datasets.make_loans(1_500).select("label", "age", prior=pl.col("debt_to_income") * 3)
    card = sr.fit_scorecard(loans, "label", bad=1, offset="prior", edges={"age": [25, 40]})
    record = {"age": 20, "prior": 0.9}
    now = card.points(pl.DataFrame([record]))[0]
    assert card.explain(record)["points"].sum() + card.intercept_points == now
    steps = card.to_reach(record, now + 1)
    changed = record | dict(steps["feature", "value"].rows())
    assert (card.points(pl.DataFrame([changed]))[0], changed["prior"]) == (steps["total"][-1], 0.9)
    assert "times prior" in str(card)
