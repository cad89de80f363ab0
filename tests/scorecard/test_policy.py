"""Locks and rules for missing values hold exactly, and the card is optimal around them."""

from functools import cache

import cvxpy as cp
import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.support import engines

pytestmark = pytest.mark.filterwarnings("error")
ROWS = 1_500
GRADES = pl.Enum(["good", "fair", "never seen", "poor", "awful"])


def book():
    rng = np.random.default_rng(0)
    debt, gap, coded = rng.normal(size=ROWS), rng.random(ROWS) < 0.1, rng.random(ROWS)
    income, home, grade = rng.normal(-debt / 2), rng.integers(0, 3, ROWS), rng.integers(0, 4, ROWS)
    logit = (
        0.7 * debt - 0.6 * income * ~gap + gap + 0.5 * home + np.array([0, 0.9, 0.4, 1.5])[grade]
    )
    homes = pl.Series(np.array(["own", "rent", "boat"])[home]).scatter(np.arange(0, ROWS, 15), None)
    return pl.DataFrame(
        {
            "debt": np.select([coded < 0.02, coded < 0.04, coded < 0.05], [96, 98, -9], debt),
            "income": pl.Series(np.where(gap, np.nan, income), nan_to_null=True),
            "home": homes,
            "grade": pl.Series(np.array(["good", "fair", "poor", "awful"])[grade]).cast(GRADES),
            "bad": rng.logistic(size=ROWS) < logit - 2.3,
            "weight": rng.integers(1, 4, ROWS),
        }
    )


BOOK = book()
CODES = {"debt": [[96, 98], -9]}
# No penalty binds, and a point is a thousandth of the log-odds.
PLAIN = {
    "radius": 1000,
    "pdo": 693.147,
    "edges": {"debt": [-1, -0.3, 0.3, 1], "income": [-0.7, 0, 0.7]},
    "groups": {
        "home": [["own"], ["rent"], ["boat"]],
        "grade": [["good"], ["fair"], ["poor"], ["awful"]],
    },
    "monotone": {"debt": "increasing", "income": None, "grade": "increasing"},
}


def fit(frame=BOOK, **arguments):
    settings = {"special": CODES, "sample_weight": "weight"} | arguments
    return sr.fit_scorecard(frame, "bad", bad=True, **settings)


@cache
def plain_card(missing_points=None):
    return fit(**PLAIN, missing_points=missing_points)


@cache
def default_card():
    return fit()


def points(card, feature, **filters):
    return dict(card.table().filter(feature=feature, **filters).select("bin", "points").rows())


def assert_optimal(card, unlocked, locks, missing_points):
    """Against cvxpy, with a variable for each printed row and the constraints of the manual."""
    table, values, constraints = (
        unlocked.table().with_row_index(),
        cp.Variable(card.table().height),
        [],
    )

    places = [slots_of(table, name) for name in card.features]
    for name, own in zip(card.features, places, strict=True):
        rows, given = table.filter(feature=name), locks.get(name, {})
        constraints += [
            values[rows.filter(bin=k)["index"].item()] == v / 1000 for k, v in given.items()
        ]
        ordinary = rows.filter(pl.col("kind").is_in(["interval", "category"]))
        free = ordinary.filter(~pl.col("bin").is_in(list(given)))
        weights = np.bincount(own, BOOK["weight"], table.height)[free["index"]]
        if free.height:
            constraints.append(
                weights
                @ (values[free["index"].to_list()] - free["points"].to_numpy() / 1000)
                / ROWS
                == 0
            )
        if PLAIN["monotone"].get(name):
            constraints.append(cp.diff(values[ordinary["index"].to_list()]) <= 0)
        missing, others = (
            rows.filter(kind="missing"),
            rows.filter(pl.col("kind") != "missing", pl.col("count") > 0),
        )
        if missing_points == "neutral":
            constraints.append(values[missing["index"].item()] == 0)
        elif missing_points == "worst" and missing["count"].item():
            worst = others.sort("points")["index"][0]
            constraints += [values[missing["index"].item()] == values[worst]]
            constraints += [values[others["index"].to_list()] >= values[worst]]
    safety = cp.Variable() + sum(values[own] for own in places)
    losses = cp.logistic(cp.multiply(2.0 * BOOK["bad"].to_numpy() - 1, safety))
    cp.Problem(cp.Minimize(BOOK["weight"].to_numpy() @ losses / ROWS), constraints).solve(
        cp.CLARABEL
    )
    risk = card.predict_probability(BOOK).to_numpy()
    assert np.abs(np.log((1 - risk) / risk) - safety.value).max() < 0.015


def slots_of(table, name):
    """Each row's printed row."""
    rows = table.filter(feature=name).rows(named=True)

    def holds(row, value):
        if row["kind"] == "interval":
            return value not in (None, 96, 98, -9) and row["lower"] <= value < row["upper"]
        text = "(missing)" if value is None else value if isinstance(value, str) else f"{value:g}"
        return text in row["bin"].split(", ")

    return np.array([next(r["index"] for r in rows if holds(r, value)) for value in BOOK[name]])


@pytest.mark.parametrize(
    ("locks", "missing_points"),
    [
        ({"debt": {"[1, inf)": -2000}}, None),
        ({"debt": {"[-0.3, 0.3)": 600, "96, 98": -900}, "home": {"rent": -1500}}, None),
        ({"grade": {"poor": 300}, "income": {"(missing)": 100}}, None),
        ({"home": {"own": 400, "rent": 0, "boat": 0}}, None),
        ({}, "neutral"),
        ({"home": {"own": 1500}}, "neutral"),
        ({}, "worst"),
    ],
)
def test_the_fit_around_the_constraints_is_that_of_a_convex_solver(locks, missing_points):
    card = fit(**PLAIN, fixed_points=locks, missing_points=missing_points)
    for name, given in locks.items():
        assert given.items() <= points(card, name).items()
    assert_optimal(card, plain_card(missing_points), locks, missing_points)


def test_a_lock_holds_in_the_table_in_python_and_in_sql_and_moves_the_score():
    before = default_card()
    last = list(points(before, "debt", kind="interval"))[-1]
    locks = {"debt": {last: -75, "96, 98": 12}, "grade": {"(unseen)": -40}}
    card = fit(fixed_points=locks)
    assert list(points(card, "debt")) == list(points(before, "debt"))
    assert all(given.items() <= points(card, name).items() for name, given in locks.items())

    rows = BOOK.head(3).with_columns(debt=pl.Series([50.0, 96, 98]), grade=pl.lit("new"))
    assert card.contributions(rows).select("debt", "grade").rows() == [
        (-75, -40),
        (12, -40),
        (12, -40),
    ]
    totals = card.points(rows).to_list()
    for dialect in ("duckdb", "sqlite"):
        assert engines.run_sql(dialect, card.to_sql(dialect), rows) == totals
    assert totals[0] < before.points(rows.with_columns(grade=pl.lit("awful")))[0] - 15

    assert fit(BOOK.lazy(), fixed_points=locks) == card
    assert sr.fit_scorecard(BOOK, "bad", **card.settings) == card
    for later in (
        card.refit(BOOK.head(1_000), "bad", max_levels=3),
        card.calibrate(BOOK.head(500), "bad"),
    ):
        assert locks["debt"].items() <= points(later, "debt").items()
    refitted = before.refit(BOOK, "bad", fixed_points=locks)
    assert locks["debt"].items() <= points(refitted, "debt").items()
    assert points(refitted.refit(BOOK, "bad", fixed_points={"debt": None}), "debt")[last] > -60


def test_locking_a_bin_at_its_own_points_changes_next_to_nothing():
    before = default_card()
    card = fit(
        fixed_points={name: dict([*points(before, name).items()][:1]) for name in ("debt", "home")}
    )
    assert (card.points(BOOK) - before.points(BOOK)).abs().mean() < 1.5


def test_a_knock_out_leaves_its_neighbours_in_place():
    card = fit(fixed_points={"debt": {"-9": -999}})
    assert points(card, "debt")["-9"] == -999
    own, before = (points(each, "debt", kind="interval") for each in (card, default_card()))
    assert max(abs(own[text] - before[text]) for text in own) <= 5


def test_a_shape_that_the_data_chose_gives_way_to_a_lock():
    first = next(iter(points(default_card(), "debt")))
    own = points(fit(fixed_points={"debt": {first: -60}}), "debt", kind="interval")
    assert own.pop(first) == -60
    assert min(own.values()) > -60


@pytest.mark.parametrize("way", ["neutral", "worst"])
def test_missing_points_cover_nulls_and_labels_that_training_never_saw(way):
    card = fit(missing_points=way)
    blank = BOOK.head(2).with_columns(
        debt=None,
        income=float("nan"),
        home=pl.Series([None, "tent"]),
        grade=pl.Series(["new", None]),
    )
    for name in card.features:
        known = card.table().filter(~pl.col("kind").is_in(["missing", "unseen"]), feature=name)
        expected = 0 if way == "neutral" else known["points"].min()
        assert card.contributions(blank)[name].to_list() == [expected] * 2
    one = default_card().refit(BOOK, "bad", missing_points={"income": way})
    assert points(one, "income")["(missing)"] == (
        0 if way == "neutral" else min(points(one, "income", kind="interval").values())
    )


def test_a_bin_with_too_few_bads_is_merged_or_neutral():
    table = (
        fit(BOOK.drop("weight"), sample_weight=None, min_bin_bads=40)
        .table()
        .filter(pl.col("count") > 0)
    )
    few = table.filter(pl.col("count") * pl.col("bad_rate") < 39.5)
    assert {"96, 98", "-9"} <= set(few["bin"])
    assert set(few["kind"]) <= {"special", "missing"}
    assert (few["points"] == 0).all()
    assert table.filter(feature="income", kind="missing")["points"].item() < -10


def test_max_levels_by_column_leaves_the_others_their_default():
    card = fit(max_levels={"debt": 2, "grade": 2})
    assert len(card.edges["debt"]) == 1
    assert len(card.groups["grade"]) == 2
    assert 1 < len(card.edges["income"]) < 8


def test_ordered_categories_are_listed_and_scored_in_their_order():
    each = BOOK.head(5).with_columns(grade=pl.Series(GRADES.categories, dtype=GRADES))
    monotone = {"grade": "increasing"}
    assert (np.diff(default_card().contributions(each)["grade"]) > 0).any()
    card = fit(monotone=monotone)
    cards = [
        card,
        default_card().refit(BOOK, "bad", monotone=monotone),
        card.refit(BOOK[:900], "bad"),
    ]
    for found in [*cards, fit(BOOK.to_pandas(), monotone=monotone)]:
        assert (np.diff(found.contributions(each)["grade"]) <= 0).all()
        assert (np.diff(list(points(found, "grade", kind="category").values())) <= 0).all()
        assert found.groups["grade"][0] == ["good"]


def test_a_lock_holds_beside_a_grid():
    settings = {"interactions": [("debt", "home")], "edges": {"debt": [-1, 0, 1]}}
    sinks = (pl.col("home") == "boat") & pl.col("debt").is_between(0, 9)
    rows = BOOK.with_columns(pl.col("bad") | sinks.fill_null(False))
    card = fit(rows, **settings, fixed_points={"debt": {"[1, inf)": -70}})
    assert card.interactions == [("debt", "home")]
    assert points(card, "debt")["[1, inf)"] == -70


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"fixed_points": {"debt": {"[2, 3)": 5}}},
            r"the bins of 'debt' are '\(-inf, -1\)', '\[-1",
        ),
        ({"fixed_points": {"dept": {"-9": 5}}}, "those are 'debt', 'income', 'home', 'grade'"),
        ({"fixed_points": {"debt": {"-9": 0.5}}}, "the points of"),
        ({"fixed_points": {"debt": 5}}, "must map bins to points"),
        ({"fixed_points": {"debt × home": {"a": 5}}}, "use with_points"),
        (
            {"fixed_points": {"debt": {"(-inf, -1)": -5, "[1, inf)": 5}}},
            r"fixed_points\['debt'\].* contradicts monotone\['debt'\]='increasing'",
        ),
        ({"fixed_points": {"debt": {"[1, inf)": 900}}}, "contradicts monotone"),
        (
            {"fixed_points": {"income": {"(missing)": 5}}, "missing_points": "neutral"},
            r"fixed_points\['income'\].* contradicts missing_points='neutral'",
        ),
        ({"fixed_points": {"debt": {"-9": 5}}, "top": 0.2}, "fixed_points contradicts top"),
        ({"missing_points": "best"}, "missing_points must be"),
        (
            {"missing_points": "worst", "interactions": [("debt", "home")]},
            "interactions contradicts missing_points='worst' for 'debt'",
        ),
        ({"special": {"debt": [[96, 98], 98]}}, "a code in two bins"),
        ({"max_levels": {"debt": 0}}, r"max_levels\['debt'\]"),
        (
            {"groups": {"grade": [["good", "poor"], ["fair"]]}},
            r"groups\['grade'\] contradicts monotone\['grade'\]",
        ),
    ],
)
def test_contradictions_and_unknown_names_are_refused(arguments, message):
    with pytest.raises(sr.InputError, match=message):
        fit(**PLAIN | arguments)
