"""`stumprank fit`: its file of settings, and what it says of the columns."""

import datetime as dt
import json
import re
import shlex
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

import stumprank as sr

RECIPE = """
model = "scorecard"
label = "label"
bad = "defaulted"
drop = ["id"]
pdo = 40
radius = 4
special = [-7, -9]

[edges]
age = [25, 40]
application_date = [2023-06-01]

[monotone]
age = "increasing"
debt_to_income = "increasing"
"""


def test_a_recipe_gives_the_librarys_card_and_flags_override_it(stumprank, loans):
    Path("card.toml").write_text(RECIPE, encoding="utf-8")
    result = stumprank(
        "fit loans.csv --settings card.toml --radius 3 --monotone age=decreasing --out c"
    )
    assert result.status == 0, result.err
    assert sr.Scorecard.load("c") == sr.fit_scorecard(
        loans.drop("id"),
        "label",
        bad="defaulted",
        pdo=40,
        radius=3,
        special=[-7, -9],
        edges={"age": [25, 40], "application_date": [dt.date(2023, 6, 1)]},
        monotone={"age": "decreasing", "debt_to_income": "increasing"},
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pod = 40", "no setting 'pod'; it has .*edges, .*label, .*pdo, "),
        ("pdo: 40", "card.toml cannot be read as TOML.*line 1"),
        ("rank = 'yes'", "rank must be a bool"),
    ],
)
def test_a_fault_in_the_recipe_is_named(stumprank, text, message):
    Path("card.toml").write_text(text + RECIPE, encoding="utf-8")
    assert re.search(message, stumprank("fit loans.csv --settings card.toml --out c").err)


@pytest.mark.parametrize(("flag", "weights"), [("balanced", "balanced"), ("true=3", {True: 3})])
def test_class_weights(stumprank, loans, flag, weights):
    stumprank(
        f"fit loans.csv --label existing_customer --drop id --radius 2 --out m "
        f"--class-weight {flag}"
    )
    expected = sr.AdditiveClassifier(radius=2, class_weight=weights)
    assert sr.load("m") == expected.fit(loans.drop("id"), "existing_customer").model_


def test_a_columns_special_codes_add_up(stumprank, loans):
    flags = "--special months_since_delinquency=-7 --special months_since_delinquency=-9"
    line = f"fit loans.csv --label label --positive defaulted --radius 3 {flags} --out codes.json"
    assert stumprank(line).status == 0
    (feature,) = (f for f in sr.load("codes.json")._features if f.name.startswith("months_since"))
    assert sorted(code for level in feature.levels for code in level) == [-9, -7]


def test_fit_says_how_it_read_each_column(stumprank):
    text = b"day;rate;home;y\n" + b"31/01/2024;5,5%;own;0\n01/02/2024;;rent;1\n" * 9
    lines = stumprank("fit - --label y --radius 1 --out m", text).out.decode().splitlines()
    assert [re.split("  +", line) for line in lines[1:4]] == [
        ["day", "date (%d-%m-%Y)", "0", "2024-01-31 to 2024-02-01"],
        ["rate", "number", "9", "0.055 to 0.055"],
        ["home", "text", "0", "2 labels, such as 'own', 'rent'"],
    ]
    figures = json.loads(stumprank("fit - --label y --radius 1 --out m --json", text).out)
    assert figures["columns"][1]["read_as"] == "number"


ROWS = "".join(f"{row},{row % 2}\n" for row in range(30))


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        (f"x,y\n{ROWS}Total lent: 5\n", "--skip-footer"),
        (f"x,y\n{ROWS}".replace(",", " "), "--separator"),
        (f"a,b\nx,y\n{ROWS}", "--skip-rows"),
        (f"x,y\n{ROWS}many,1\n", "--type"),
        ("x;y\n1.234;0\n2.345;1\n", "--decimal"),
        ("x,y\n01/02/2024,0\n01/03/2024,1\n", "--date-format"),
        ("x,y\n01.02.24 10:30,0\n01.03.24 9:00,1\n", "--date-format"),
        ("x,y\nЃ,0\nb,1\n", "--encoding"),
    ],
    ids=lambda value: value if value.startswith("--") else "",
)
def test_the_option_that_a_message_offers_reads_the_file(stumprank, text, flag):
    line, data = "fit - --label y --radius 1 --out m", text.encode("cp1251")
    refusal = stumprank(line, data)
    offer = re.search(rf"{flag}[= ]('[^']*'|\d+)", refusal.err)
    assert offer, refusal.err
    followed = stumprank(f"{line} {shlex.join(shlex.split(offer[0]))}", data)
    assert (refusal.status, followed.status) == (1, 0), followed.err
    assert sr.load("m").features == ["x"]


@pytest.mark.parametrize(
    ("flags", "estimator", "arguments"),
    [
        ("--validation-group id", {}, {"validation_group": "id"}),
        ("--drop id --validation later.csv", {}, {"validation": ...}),
        (
            "--drop id --radius 2 --offset debt_to_income",
            {"radius": 2},
            {"offset": "debt_to_income"},
        ),
        ("--drop id --radius 2 --interactions 1", {"radius": 2, "interactions": 1}, {}),
        (
            "--drop id --radius 2 --interactions age,region",
            {"radius": 2, "interactions": [("age", "region")]},
            {},
        ),
    ],
)
def test_the_fits_own_arguments(stumprank, loans, flags, estimator, arguments):
    book = loans.select("age", "region", "debt_to_income", "label", id=pl.col("id").str.head(4))
    book[:1000].write_csv("book.csv")
    book[1000:].write_csv("later.csv", separator=";")
    result = stumprank(f"fit book.csv --label label --positive defaulted {flags} --out m")
    assert result.status == 0, result.err
    book = book.drop("id") if "--drop" in flags else book
    arguments = {"validation": book[1000:]} if "validation" in arguments else arguments
    expected = sr.AdditiveClassifier(positive="defaulted", **estimator)
    assert sr.load("m") == expected.fit(book[:1000], "label", **arguments).model_
    assert stumprank("score m later.csv").scores == expected.predict_score(book[1000:]).to_list()


def test_a_regressor_from_fit_to_evaluation(stumprank, loans):
    book = loans.select("age", "region", "annual_income", "loan_amount", w=pl.col("term_months"))
    book.write_csv("book.csv")
    stumprank("fit book.csv --label loan_amount --loss tweedie --power 1.5 --radius 2 --out m")
    regressor = sr.AdditiveRegressor(loss="tweedie", power=1.5, radius=2)
    expected = regressor.fit(book, "loan_amount").predict(book)
    assert stumprank("score m book.csv").table["prediction"].cast(float).to_list() == list(expected)
    line = "evaluate m book.csv --label loan_amount --weight w --json"
    for flag, rows in {
        "": slice(None),
        "--by region": (book["region"] == "west").to_numpy(),
    }.items():
        found = json.loads(stumprank(f"{line} {flag}").out)
        found = {
            row["metric"]: row["value"] for row in found if row.get("region", "west") == "west"
        }
        y, p, w = book["loan_amount"].to_numpy()[rows], expected[rows], book["w"].to_numpy()[rows]
        assert found["rmse"] == pytest.approx(root_mean_squared_error(y, p, sample_weight=w))
        assert found["mae"] == pytest.approx(mean_absolute_error(y, p, sample_weight=w))
        assert found["ranking_risk"] < 0.4


def test_a_cards_policy_comes_from_a_recipe_or_from_flags(stumprank, loans):
    policy = """
keep = ["region"]
min_bin_bads = 5
max_levels = {annual_income = 3}
missing_points = {annual_income = "worst"}
fixed_points = {age = {"[40, inf)" = -30}}
"""
    Path("policy.toml").write_text(policy + RECIPE, encoding="utf-8")
    Path("card.toml").write_text(RECIPE, encoding="utf-8")
    flags = (
        "--keep region --min-bin-bads 5 --set 'max_levels={\"annual_income\": 3}' "
        "--missing-points annual_income=worst --fixed-points age '[40, inf)' -30"
    )
    for words in ("policy.toml --out a", f"card.toml {flags} --out b"):
        result = stumprank(f"fit loans.csv --settings {words}")
        assert result.status == 0, result.err
    card = sr.Scorecard.load("a")
    assert card == sr.Scorecard.load("b")
    assert card.table().filter(feature="age", bin="[40, inf)")["points"].item() == -30
    assert card.settings["keep"] == ["region"]
