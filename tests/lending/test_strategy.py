"""Cut-offs against a count by hand."""

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from benches.peers.strategy import profit_coverage
from stumprank.metrics._cases import Cases
from stumprank.metrics._credit.means import Linearised

RNG = np.random.default_rng(0)
ROWS = sr.datasets.make_loans(1_500, seed=1).with_columns(
    w=RNG.exponential(size=1_500), n=RNG.integers(0, 4, 1_500), loan=RNG.integers(0, 200, 1_500)
)
BAD, AMOUNT = ROWS["label"].to_numpy() == 1, ROWS["loan_amount"].to_numpy()
STAKES = {"gain": pl.col("loan_amount") * 0.1, "loss": "loan_amount"}
EARNINGS = np.where(BAD, -AMOUNT, AMOUNT * 0.1)


@pytest.mark.parametrize(
    "roles",
    [
        {},
        {"weight": "w"},
        {"counts": "n"},
        {"validation_group": "loan"},
        {"weight": "w", "counts": "n", "validation_group": "loan"},
    ],
    ids=str,
)
def test_each_cutoff_equals_a_count_by_hand(card, roles):
    table, points = sr.cutoffs(card, ROWS, "label", **STAKES, **roles), card.points(ROWS).to_numpy()
    vectors = {role: ROWS[name] for role, name in roles.items()}
    cases = Cases.of(ROWS.height, **vectors)
    masses, is_plain = cases.masses, []
    assert table["cutoff"].to_list() == np.unique(points[masses > 0]).tolist()
    for row in table.gather_every(9).iter_rows(named=True):
        taken = points >= row["cutoff"]
        assert row["approval_rate"] == pytest.approx(np.average(taken, weights=masses))
        assert row["bad_rate"] == pytest.approx(np.average(BAD, weights=masses * taken))
        assert row["goods_declined"] == pytest.approx(np.average(~taken, weights=masses * ~BAD))
        assert row["profit"] == pytest.approx(np.average(EARNINGS * taken, weights=masses))
        if len(np.unique(BAD[taken & (masses > 0)])) == 2:
            own = {role: each.filter(taken) for role, each in vectors.items()}
            rate = sr.metrics.calibration_table(BAD[taken], np.full(taken.sum(), 0.1), **own)
            ends = row["bad_rate_low"], row["bad_rate_high"]
            assert ends == pytest.approx(rate["low", "high"].row(0))
        slow = Linearised.mean(EARNINGS * taken, cases).measured.estimate(0.95, "wald")
        assert row["low"] <= slow.low + 1e-6 < slow.high <= row["high"] + 1e-6
        is_plain.append(row["high"] == pytest.approx(slow.high))
    assert any(is_plain)


def test_counts_are_repeated_rows(card):
    repeated = ROWS[np.repeat(np.arange(ROWS.height), ROWS["n"])]
    ours = sr.cutoffs(card, ROWS, "label", **STAKES, counts="n")
    theirs = sr.cutoffs(card, repeated, "label", **STAKES, validation_group=False)
    np.testing.assert_allclose(ours.to_numpy(), theirs.to_numpy(), atol=1e-6)


def test_the_interval_covers_where_few_bads_are_accepted(card):
    assert min(profit_coverage(card, "sampled goods", 500, 60)) >= 0.88


def test_given_cutoffs_and_grades(card):
    graded, points = card.with_grades({"A": 0.05, "B": 1}), card.points(ROWS)
    table = sr.cutoffs(graded, ROWS, "label", gain=1, loss=5, at=[9_000, "A", 500.5])
    shares = [(points > 500).mean(), (graded.grade(ROWS) == "A").mean(), 0]
    assert table["approval_rate"].to_list() == pytest.approx(shares)
    assert table.select("bad_rate", "profit").row(-1) == (None, 0)
    assert "profit" not in sr.cutoffs(card, ROWS, "label", at=550).columns


def test_a_model_accepts_the_scores_below_a_cutoff():
    model = sr.AdditiveClassifier(radius=3.0).fit(ROWS.select("age", "loan_amount"), BAD)
    table, scores = sr.cutoffs(model, ROWS, BAD), model.predict_score(ROWS)
    shares = [(scores < cutoff).mean() for cutoff in table["cutoff"]]
    assert table["approval_rate"].to_list() == pytest.approx(shares)
    assert shares[-1] == 1


def test_a_loss_may_be_known_only_for_the_bads(card):
    realised = pl.when(label=1).then("loan_amount")
    found = sr.cutoffs(card, ROWS, "label", gain=STAKES["gain"], loss=realised)
    assert found.equals(sr.cutoffs(card, ROWS, "label", **STAKES))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"gain": 1}, "needs both gain= and loss="),
        ({"gain": 1, "loss": -5}, "loss must be a number"),
        ({"gain": 1, "loss": -AMOUNT}, "give it as a positive amount"),
        ({"gain": "annual_income", "loss": 1}, "missing or infinite in row"),
        ({"gain": "purpose", "loss": 1}, "must be numbers"),
        ({"at": []}, "at is empty"),
    ],
)
def test_refusals(card, arguments, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.cutoffs(card, ROWS, "label", **arguments)
