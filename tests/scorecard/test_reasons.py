import numpy as np
import polars as pl
import pytest
import sqlglot

import stumprank as sr
from stumprank._card.wording import default_texts
from stumprank._data.feature import Feature
from tests.support import awkward, engines
from tests.support.cards import APPLICANTS, small_card

ROWS = awkward.edge_rows(awkward.EVERY)
WEIGHTS = np.random.default_rng(0).integers(0, 4, ROWS.height)
BASELINES = [{"baseline": "mean"}, {"baseline": "max"}, {"baseline": "cutoff", "cutoff": 520}]


@pytest.fixture(scope="module")
def card():
    return sr.Scorecard.from_model(awkward.additive_model(), reference=ROWS, sample_weight=WEIGHTS)


def naive_baselines(card, baseline, cutoff=None):
    if baseline == "cutoff":
        repeated = ROWS[np.repeat(np.arange(ROWS.height), WEIGHTS)]
        points = card.points(repeated).to_numpy()
        last = np.sort(points[points >= cutoff])[int(np.ceil(len(points) / 20)) - 1]
        near = card.contributions(repeated).to_numpy()[(points >= cutoff) & (points <= last)]
        return near.mean(axis=0)[:-1]
    tables = card.table().partition_by("feature", maintain_order=True)
    if baseline == "max":
        return [table["points"].max() for table in tables]
    return [np.average(table["points"], weights=table["count"]) for table in tables]


@pytest.mark.parametrize("arguments", BASELINES)
def test_reasons_are_the_largest_shortfalls_with_ties_in_card_order(card, arguments):
    named = card.with_reasons({name: name for name in card.features})
    gaps = naive_baselines(card, **arguments) - card.contributions(ROWS).to_numpy()[:, :-1]
    expected = [
        tuple(
            card.features[j] if row[j] >= 0.5 else None for j in np.argsort(-row, stable=True)[:14]
        )
        for row in gaps.round(9)
    ]
    assert named.reasons(ROWS, 14, **arguments).rows() == expected


@pytest.mark.parametrize("arguments", BASELINES)
def test_features_that_share_a_text_count_as_one(card, arguments):
    names = card.features
    texts = {name: f"R{at % 5}" for at, name in enumerate(names[1:])}
    shared = card.with_reasons({names[0]: "alone", **texts, (names[1], "(missing)"): "R3"})
    gaps = naive_baselines(card, **arguments) - card.contributions(ROWS).to_numpy()[:, :-1]
    order = ["alone", "R0", "R3", "R1", "R2", "R4"]
    expected = []
    for row, is_missing in enumerate(ROWS[names[1]].fill_nan(None).is_null()):
        own = np.array(["alone", "R3" if is_missing else "R0", *list(texts.values())[1:]])
        sums = {text: round(gaps[row, own == text].sum(), 6) for text in order}
        given = sorted((text for text in order if sums[text] >= 0.5), key=lambda text: -sums[text])
        expected += [
            (
                row,
                rank,
                text,
                np.array(names)[own == text].tolist(),
                pytest.approx(sums[text], abs=1e-5),
            )
            for rank, text in enumerate(given[:3], 1)
        ]
    long = shared.reasons(ROWS, 3, detail=True, **arguments)
    assert long.columns == ["row", "rank", "reason", "features", "shortfall"]
    assert long.rows() == expected
    wide = shared.reasons(ROWS, 3, **arguments).rows()
    assert [text for row in wide for text in row if text] == long["reason"].to_list()
    in_parts = pl.concat([ROWS[:9].lazy(), ROWS[9:].lazy()])
    assert shared.reasons(in_parts, 3, detail=True, **arguments).equals(long)
    assert shared.reasons(ROWS.clear(), detail=True).schema == long.schema


def test_texts_read_as_sentences():
    assert small_card().reasons(APPLICANTS, 3, "max").rows() == [
        ("age is below 25", "home is one of boat, rent", None),
        (None, None, None),
        ("age is below 60", "home is one of boat, rent", None),
        ("age is missing", "home has a value not seen in development", None),
        ("age has the special code -9", "home is one of boat, rent", None),
    ]


def test_an_interval_names_the_sides_on_which_points_are_higher():
    feature = Feature("x", "number", (1.0, 2.0, 3.0))
    assert default_texts(feature, [5, 3, 1, 2, 0])[:4] == (
        "x is below 1",
        "x is at least 1",
        "x is at least 2 and below 3",
        "x is at least 3",
    )


def test_dates_and_booleans_read_as_such(card):
    texts = {text for each in card._content.characteristics for text in each.reasons}
    assert {"flag is false", "opened is before 1969-12-29"} <= texts


def test_a_bins_text_overrides_its_features():
    card = small_card()
    worded = card.with_reasons({("age", "-9"): "No bureau record", "age": "Age"})
    found = worded.reasons(APPLICANTS, 1, "max")["reason_1"].to_list()
    assert found == ["Age", None, "Age", "Age", "No bureau record"]
    assert card == small_card()
    with pytest.raises(sr.InputError, match="no feature or bin 'Age'"):
        card.with_reasons({"Age": "Too young"})


def test_an_applicants_reasons_do_not_depend_on_the_batch(card):
    together = card.reasons(ROWS, **BASELINES[2])
    assert card.reasons(ROWS[7], **BASELINES[2]).equals(together[7])
    assert card.reasons(ROWS.lazy(), **BASELINES[2]).equals(together)
    assert card.reasons(ROWS.clear()).schema == together.schema


def test_a_lazy_reference_gives_the_same_card(card):
    lazy = ROWS.with_columns(w=WEIGHTS).lazy()
    model = awkward.additive_model()
    assert sr.Scorecard.from_model(model, reference=lazy, sample_weight="w") == card


@pytest.mark.parametrize(
    ("reference", "arguments", "cause"),
    [
        (None, {"baseline": "cutoff", "cutoff": 600}, "pass reference="),
        (APPLICANTS, {"baseline": "cutoff", "cutoff": 700}, "the best has 630"),
        (APPLICANTS, {"baseline": "cutoff"}, "pass yours as cutoff="),
        (APPLICANTS, {"cutoff": 600}, "pass baseline='cutoff'"),
        (None, {"baseline": "median"}, "baseline must be one of"),
        (None, {"n": 0}, "n must be"),
    ],
)
def test_refusals(reference, arguments, cause):
    with pytest.raises(sr.InputError, match=cause):
        small_card(reference=reference).reasons(APPLICANTS, **arguments)


@pytest.mark.parametrize("dialect", engines.RUNNABLE)
@pytest.mark.parametrize("arguments", BASELINES)
def test_sql_gives_the_same_points_and_reasons(card, dialect, arguments):
    query = card.to_sql(dialect, table="applicants", keep=engines.ROW, reasons=12, **arguments)
    expected = card.reasons(ROWS, 12, **arguments).insert_column(0, card.points(ROWS))
    assert engines.run_query(dialect, query, ROWS) == expected.rows()


@pytest.mark.parametrize("dialect", engines.RUNNABLE)
@pytest.mark.parametrize("width", [1, 140])
def test_sql_reasons_for_one_feature_and_for_very_many(dialect, width):
    features = [Feature(f"priority_{j}", "number", (0.0,)) for j in range(width)]
    card = sr.Scorecard.from_model(awkward.additive_model(features))
    rows = awkward.edge_rows(features, 20)
    query = card.to_sql(dialect, table="applicants", keep=[engines.ROW, "priority_0"], reasons=2)
    found = [row[2:] for row in engines.run_query(dialect, query, rows)]
    assert found == card.reasons(rows, 2).rows()


@pytest.mark.parametrize("dialect", ["spark", "bigquery", "snowflake"])
def test_generated_queries_agree_once_translated_to_duckdb(dialect):
    card = small_card()
    query = card.to_sql(dialect, table="main.applicants", keep=engines.ROW, reasons=2)
    (translated,) = sqlglot.transpile(query, dialect, "duckdb")
    expected = pl.concat(
        [card.points(APPLICANTS).to_frame(), card.reasons(APPLICANTS, 2)], how="horizontal"
    )
    assert engines.run_query("duckdb", translated, APPLICANTS) == expected.rows()


def test_a_query_needs_a_table_and_distinct_columns():
    with pytest.raises(sr.InputError, match="table="):
        small_card().to_sql(reasons=4)
    with pytest.raises(sr.InputError, match="two columns of one name"):
        small_card().to_sql(table="t", keep="Points")
