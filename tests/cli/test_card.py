import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stumprank as sr

MISSING = ("annual_income", "(missing)")


@pytest.fixture(scope="module")
def fitted(loans):
    rows = loans.drop("id").with_columns(w=1 + pl.col("age") % 2)
    return rows, sr.fit_scorecard(rows, "label", bad="defaulted", sample_weight="w")


@pytest.fixture
def rows(fitted, folder, loans):
    fitted[0].with_columns(loans["id"]).write_csv("book.csv")
    return fitted[0]


@pytest.fixture
def card(fitted, rows):
    fitted[1].save("card.json")
    return fitted[1]


def made(stumprank, line):
    outcome = stumprank(f"card {line} --out new.json")
    assert outcome.status == 0, outcome.err
    return sr.Scorecard.load("new.json")


def printed(stumprank, line):
    outcome = stumprank(f"{line} --json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def test_screen(stumprank, loans):
    line = "screen loans.csv --label label --bad defaulted --by application_date --set max_bins=5"
    expected = sr.screen(loans, "label", bad="defaulted", by="application_date", max_bins=5)
    assert_frame_equal(pl.DataFrame(printed(stumprank, line), expected.schema), expected)
    assert stumprank(f"{line} --out -").table.filter(feature="id")["flags"].item() == "id"
    assert b"most_correlated" in stumprank(line).out


def test_lines(stumprank, rows):
    line = "card lines book.csv --label label --bad defaulted --drop id --weight w --max-lines 12"
    expected = sr.lines_path(rows, "label", bad="defaulted", sample_weight="w", max_lines=12)
    assert_frame_equal(pl.DataFrame(printed(stumprank, line), expected.schema), expected)


def test_each_change_is_that_of_the_method(stumprank, card, rows):
    override = "--points annual_income '(missing)' -3"
    assert made(stumprank, f"override card.json {override}") == card.with_points({MISSING: -3})
    expected = card.with_points({MISSING: -3}, reference=rows)
    assert made(stumprank, f"override card.json book.csv {override}") == expected
    assert made(stumprank, "calibrate card.json --bad-rate 0.2") == card.calibrate(bad_rate=0.2)
    expected = card.calibrate(rows, "label")
    assert made(stumprank, "calibrate card.json book.csv --label label") == expected
    texts = "--feature debt_to_income R1 --bin annual_income '(missing)' R1"
    expected = card.with_reasons({"debt_to_income": "R1", MISSING: "R1"})
    assert made(stumprank, f"word card.json {texts}") == expected
    assert made(stumprank, "refit card.json book.csv --label label") == card
    changes = """--set 'edges={"age": [30]}' --drop annual_income"""
    expected = card.refit(rows, "label", edges={"age": [30]}, drop="annual_income")
    assert made(stumprank, f"refit card.json book.csv --label label {changes}") == expected


def test_bins_are_joined_split_and_compared(stumprank, card, rows):
    name, given = "debt_to_income", "card.json book.csv --label label --feature"
    first = card.table().filter(feature=name)["bin"][0]
    joined = card.merge_bins(rows, "label", name, [first, "(missing)"])
    assert made(stumprank, f"merge {given} {name} --bin '{first}' --bin '(missing)'") == joined
    parted = card.split_bin(rows, "label", name, 0.3125)
    assert made(stumprank, f"split {given} {name} --at 0.3125") == parted
    assert stumprank("card diff card.json new.json --out diff.csv").status == 0
    assert pl.read_csv("diff.csv").equals(card.diff(parted))
    assert "no value of the type" in stumprank(f"card split {given} {name} --at x --out a").err


def test_grades_are_scored_shown_and_serve_as_a_cutoff(stumprank, card, rows, loans):
    graded = made(stumprank, "grade card.json 1=0.03 2=0.1 3=1")
    assert graded == card.with_grades({"1": 0.03, "2": 0.1, "3": 1})
    assert stumprank("score new.json book.csv").table["grade"].to_list() == list(graded.grade(rows))
    assert b"Set the grades: 1 up to 3%" in stumprank("card show new.json").out
    shown = printed(stumprank, "card show new.json")
    assert [shown[key] for key in ("settings", "edits")] == [graded.settings, graded.edits]
    for text, cutoff in ("2", "2"), ("550", 550):
        line = (
            f"card reasons new.json book.csv book.csv --baseline cutoff --cutoff {text} --keep id"
        )
        long = graded.reasons(pl.concat([rows] * 2), baseline="cutoff", cutoff=cutoff, detail=True)
        ids = loans["id"].gather(long["row"] % rows.height)
        assert printed(stumprank, line) == long.with_columns(ids).to_dicts()


def test_evidence_and_rejects(stumprank, card, rows):
    found = [row["stderr"] for row in printed(stumprank, "card table card.json --stderr")]
    assert found == card.table(stderr=True)["stderr"].to_list()
    line = "card tests card.json book.csv --label label --validation-group age"
    expected = card.feature_tests(rows, "label", validation_group="age")["p_value"].to_list()
    assert [row["p_value"] for row in printed(stumprank, line)] == pytest.approx(expected)
    declined = rows.head(200).drop("label", "w")
    declined.write_csv("declined.csv")
    line = "card rejects card.json book.csv declined.csv --label label --odds-multiplier 2"
    assert stumprank(f"{line} --out all.parquet").status == 0
    expected = sr.infer_rejects(card, rows, declined, "label", odds_multiplier=2)
    assert_frame_equal(pl.read_parquet("all.parquet"), expected, check_dtypes=False)


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("card override card.json --points annual_income low 0 --out a", 1, "'(missing)'"),
        ("card grade card.json A=low --out a", 2, "not a valid float"),
        ("card grade card.json A=0.1 A=1 --out a", 2, "one name"),
        ("card grade card.json A=1 --out card.json", 1, "would overwrite"),
        ("card calibrate card.json --out a", 2, "--bad-rate"),
        ("card show model.json", 1, "no scorecard"),
        ("card refit card.json book.csv --label label --set pod=3 --out a", 1, "no setting 'pod'"),
        ("screen loans.csv --label label", 1, "--positive"),
        ("screen loans.csv --label label --set bins=3", 2, "max_bins"),
    ],
)
def test_mistakes(stumprank, card, line, status, cause):
    outcome = stumprank(line)
    assert outcome.status == status
    assert cause in outcome.err
