"""Fairness, reject inference and a card's tests read rows as the fit did."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stumprank as sr

FEATURES = ["debt_to_income", "credit_utilization", "recent_inquiries"]


def loans(rows, seed):
    rng, made = np.random.default_rng(seed), sr.datasets.make_loans(rows, seed=seed)
    return made.select(
        *FEATURES, "label", side=pl.col("debt_to_income").fill_null(0) + rng.random(rows) > 0.8
    ).with_columns(
        w=rng.uniform(1, 3, rows), n=rng.integers(4, size=rows), loan=np.arange(rows) + seed * 10**6
    )


TRAIN, TEST = loans(3_000, 0), loans(1_200, 1)


def fitted(rows, **roles):
    return sr.fit_scorecard(rows[[*FEATURES, "label", *roles.values()]], "label", bad=1, **roles)


def expanded(rows):
    return rows[np.repeat(np.arange(rows.height), rows["n"])]


def fairness(card, rows, **roles):
    return sr.fairness(card, rows, "label", group="side", cutoff=550, **roles)


def dropping(card, rows, **roles):
    return card.feature_tests(rows, "label", **roles)


def errors(card, rows, **roles):
    return card.table(stderr=True, data=rows, label="label", **roles)


def rejects(card, rows, **roles):
    found = sr.infer_rejects(card, rows, rows.drop("label"), "label", **roles)
    return found.select(*FEATURES, "label", "weight", "applicant")


EVERY = [fairness, dropping, errors, rejects]


@pytest.fixture(scope="module")
def counted():
    return fitted(TRAIN, sample_weight="w", counts="n")


@pytest.fixture(scope="module")
def grouped():
    return fitted(pl.concat([TRAIN] * 3), validation_group="loan")


@pytest.mark.parametrize("judge", EVERY)
def test_inherited_counts_give_the_result_of_the_expanded_rows(counted, judge):
    wanted = judge(counted, expanded(TEST), counts=False, validation_group=False)
    assert_frame_equal(judge(counted, TEST.drop("loan")), wanted, rel_tol=1e-3)


@pytest.mark.parametrize("judge", EVERY)
def test_false_overrides_the_fit_and_a_missing_column_is_warned_of(counted, judge):
    none = {"weight" if judge is fairness else "sample_weight": False, "counts": False}
    with pytest.warns(sr.DataWarning, match="unweighted.*each row counts as one"):
        bare = judge(counted, TEST.drop("w", "n"))
    assert_frame_equal(judge(counted, TEST, **none), bare)
    assert not judge(counted, TEST).equals(bare)


@pytest.mark.parametrize(
    ("judge", "columns"),
    [
        (fairness, ["low", "high", "observed_low", "observed_high", "calibration_p", "gini_low"]),
        (errors, ["stderr"]),
    ],
)
def test_copies_of_each_loan_count_once(grouped, judge, columns):
    twice, often = (pl.concat([TEST] * copies) for copies in (2, 8))
    wanted = judge(grouped, twice)[columns]
    assert_frame_equal(judge(grouped, often)[columns], wanted, rel_tol=1e-3)
    assert not judge(grouped, often, validation_group=False)[columns].equals(wanted)


def test_groups_that_the_fit_never_had_are_found_in_the_judged_rows():
    card, panel = fitted(TRAIN), pl.concat([TEST.rename({"loan": "loan_id"})] * 6)
    for judge in (fairness, dropping):
        assert_frame_equal(judge(card, panel), judge(card, panel, validation_group="loan_id"))
        assert_frame_equal(judge(card, panel.lazy()), judge(card, panel))


def test_a_fit_records_the_errors_of_its_own_counts(counted):
    assert_frame_equal(counted.table(stderr=True), errors(counted, TRAIN))


def test_a_branch_that_serves_both_groups_does_not_widen_their_ratio(grouped):
    """Each branch treats its two sides alike, however much the branches differ."""
    rows = pl.concat(TEST.with_columns(side=side) for side in (False, True))
    rows = rows.with_columns(
        loan=pl.col("debt_to_income").rank("ordinal").over("side").fill_null(0) // 30
    )
    apart = rows.with_columns(loan=2 * pl.col("loan") + pl.col("side"))
    shared, separate = (
        fairness(grouped, each).filter(~pl.col("reference")) for each in (rows, apart)
    )
    assert shared["low"].item() <= 1 <= shared["high"].item()
    assert (shared["high"] - shared["low"]).item() < (separate["high"] - separate["low"]).item() / 4


def test_no_rate_is_shown_for_a_handful_of_loans(grouped):
    rows = TEST.with_row_index().with_columns(
        side=pl.when(pl.col("index") < 3)
        .then(pl.lit("few"))
        .when(pl.col("index") <= 50)
        .then(pl.lit("new"))
        .otherwise(pl.lit("rest")),
        label=pl.when(~pl.col("index").is_between(6, 50)).then("label"),
    )
    few, new, rest = fairness(grouped, pl.concat([rows] * 12)).rows(named=True)
    assert (few["rows"], few["approval_rate"], few["observed"]) == (36, None, None)
    assert "fewer than 5" in few["note"]
    assert new["approval_rate"] > 0
    assert (new["observed"], new["goods_declined"], new["bads_approved"]) == (None, None, None)
    assert rest["observed"] > 0


def test_the_search_for_a_fairer_card_judges_counted_rows_as_expanded_ones(counted):
    def first(test, **roles):
        policy = {"group": "side", "approval_rate": 0.7}
        return sr.fairer_alternatives(counted, TRAIN, test, "label", **policy, **roles)

    found = first(TEST)
    long = first(expanded(TEST).with_columns(n=1), validation_group=False)
    assert found.height > 1
    assert found["card"][-1].training["counts"] == "n"
    figures = ["impact_ratio", "low", "high", "gini"]
    assert_frame_equal(found[figures].head(1), long[figures].head(1))


def searches(queries, seed):
    """`breadth` is much the same in all the rows of a query."""
    rng, rows = np.random.default_rng(seed), 60 * queries
    breadth, match = rng.normal(size=queries).repeat(60), rng.normal(size=rows)
    breadth += 0.3 * rng.normal(size=rows)
    label = (match + 2 * breadth + rng.normal(size=rows) > 1).astype(int)
    ids = np.arange(queries).repeat(60)
    return pl.DataFrame({"qid": ids, "match": match, "breadth": breadth, "label": label})


@pytest.mark.parametrize(("trained", "judged"), [(400, 25), (25, 400)])
def test_a_query_is_one_case_in_a_rankers_stability(trained, judged, tmp_path):
    ranker = sr.AdditiveRanker(radius=8.0).fit(searches(trained, 0).lazy(), "label", qid="qid")
    for seed in (1, 2, 3):
        rows = searches(judged, seed)
        found = sr.monitor(ranker, rows)
        assert not (found["alarm"] | found["score_alarm"]).any()
    assert_frame_equal(sr.monitor(ranker, rows.lazy()), found)
    checks = sr.report(ranker, rows, "label", tmp_path / "report.html", qid="qid")
    assert {*checks["verdict"]}.isdisjoint({"Watch", "Review"})
    moved = rows.with_columns(pl.col("match") + 0.5)
    for by in (None, "qid"):
        alarms = sr.monitor(ranker, moved.head(60 * 25), by=by).filter("alarm")
        assert "match" in alarms["feature"]


@pytest.mark.parametrize("kind", ["no id", "common case", "near copies"])
def test_a_streamed_monitor_finds_the_groups_that_one_in_memory_does(grouped, kind):
    card, rows = fitted(TRAIN), pl.concat([TEST[[*FEATURES, "label"]]] * 3)
    if kind == "no id":
        card, rows = (
            grouped,
            pl.concat([TEST.with_columns(loan=None), TEST, TEST], how="vertical_relaxed"),
        )
    elif kind == "common case":
        blank = rows[[0] * 900].with_columns(
            label=pl.Series(np.arange(900) % 5 == 0).cast(rows["label"].dtype)
        )
        rows = pl.concat([rows, blank])
    else:
        rng = np.random.default_rng(0)
        others = np.tile(rng.normal(size=(TEST.height, 6)), (3, 1))
        rows = rows.hstack(pl.DataFrame(others + 1e-4 * rng.normal(size=others.shape)))
        rows = rows.with_columns(pl.col(FEATURES) + 1e-4 * rng.random(rows.height))
    found = sr.monitor(card, rows, label="label")
    assert not found.equals(sr.monitor(card, rows, label="label", validation_group=False))
    assert_frame_equal(sr.monitor(card, rows.lazy(), label="label"), found)


def test_a_monitor_takes_a_counted_row_with_its_own_id_for_one_case(grouped):
    rows, roles = TEST.with_columns(n=20), {"label": "label", "counts": "n"}
    named = sr.monitor(grouped, rows, validation_group="loan", **roles)
    assert_frame_equal(sr.monitor(grouped, rows, **roles), named)


def test_a_streamed_row_without_weight_needs_no_group(grouped):
    rows = pl.concat([TEST, TEST.with_columns(w=0.0, loan=None), TEST], how="vertical_relaxed")
    roles = {"label": "label", "weight": "w", "validation_group": "loan"}
    assert_frame_equal(
        sr.monitor(grouped, rows.lazy(), **roles), sr.monitor(grouped, rows, **roles)
    )
