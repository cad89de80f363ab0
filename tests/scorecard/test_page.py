"""The best card, or model, of a given number of lines."""

from functools import cache
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import stumprank as sr

GRADES = pl.Enum(list("ABCD"))


@cache
def book(rows=6_000, seed=0):
    """The young with long loans are the one interaction."""
    rng = np.random.default_rng(seed)
    age, term = rng.integers(18, 70, rows), rng.choice([12, 24, 36, 48, 60], rows)
    debt, income, noise = rng.random((3, rows))
    grade, region, gap = rng.integers(0, 4, rows), rng.integers(0, 30, rows), rng.random(rows) < 0.1
    risk = 2 * debt - income * ~gap + 0.4 * grade + 0.8 * (region % 3 == 0) - 0.02 * age
    return pl.DataFrame(
        {
            "age": age,
            "term": term,
            "debt": np.where(rng.random(rows) < 0.03, -9, debt),
            "income": pl.Series(np.where(gap, np.nan, income), nan_to_null=True),
            "grade": pl.Series(np.array(list("ABCD"))[grade]).cast(GRADES),
            "region": np.char.add("r", region.astype(str)),
            "noise": noise,
            "bad": rng.logistic(size=rows) < risk + 2 * ((age < 30) & (term >= 48)) - 2,
        }
    )


def fit(frame=None, **arguments):
    rows = book() if frame is None else frame
    return sr.fit_scorecard(rows, "bad", bad=True, **{"special": {"debt": [-9]}} | arguments)


def area(card):
    return sr.metrics.auc(book(seed=1)["bad"], -card.points(book(seed=1)))


@pytest.mark.parametrize("interactions", [None, "auto"])
def test_the_budget_holds_and_each_larger_one_ranks_better(interactions):
    cards = {n: fit(max_lines=n, interactions=interactions) for n in (2, 3, 7, 12, 30)}
    for most, card in cards.items():
        assert most - 4 <= card.lines == (card.table()["count"] > 0).sum() <= most
        assert "noise" in card.dropped
    assert area(cards[3]) < area(cards[7]) < area(cards[12]) < area(cards[30])
    assert area(cards[30]) > area(fit()) - 0.003


def test_five_lines_are_as_good_as_the_best_that_trying_every_card_finds():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 6, (8_000, 3))
    X[:, 1] = np.where(rng.random(8_000) < 0.7, X[:, 0], X[:, 1])
    bad = rng.logistic(size=8_000) < X @ [0.3, 0.3, 0.25] - 3
    cells, counts = np.unique(np.column_stack([X, bad]), axis=0, return_counts=True)

    def risk(cuts):
        design = np.column_stack([cells[:, at] >= edge for at, edge in cuts])
        fitted = LogisticRegression(C=1e6).fit(design, cells[:, 3], counts)
        return log_loss(cells[:, 3], fitted.predict_proba(design), sample_weight=counts)

    every = combinations([(at, edge) for at in range(3) for edge in range(2, 5)], 3)
    best = min(risk(cuts) for cuts in every if len({at for at, _ in cuts}) < 3)
    card = sr.fit_scorecard(pl.DataFrame(X), bad, bad=True, max_lines=5)
    assert log_loss(bad, card.predict_probability(pl.DataFrame(X))) < best + 0.001


def test_a_planted_rule_is_one_plain_line_and_an_additive_truth_has_none():
    card = fit(max_lines=30, interactions="auto")
    rules = card.table().filter(kind="rule").sort("points")
    assert rules["bin"][0] == "age < 30 and term >= 40"
    assert rules["points"][0] < -40
    assert rules["count"].min() >= 0.02 * book().height
    assert area(card) > area(fit(max_lines=30)) + 0.005
    plain = fit(book().filter(pl.col("term") < 48), max_lines=30, interactions="auto")
    assert "rule" not in plain.table()["kind"]


def test_rules_keep_to_the_pairs_that_are_given():
    card = fit(max_lines=25, interactions=[("term", "age")])
    assert card.interactions == [("age", "term")]
    assert "cell" not in card.table()["kind"]


@pytest.mark.parametrize("way", ["increasing", "decreasing", "peak", "valley"])
def test_no_rule_turns_the_total_against_a_direction(way):
    card = fit(max_lines=30, interactions="auto", monotone={"age": way, "grade": "increasing"})
    some = book().head(200)
    steps = np.diff([-card.points(some.with_columns(age=age)) for age in range(18, 70)], axis=0)
    steps *= 1 if way in ("increasing", "peak") else -1
    has_fallen = np.logical_or.accumulate(steps < 0)
    assert not (has_fallen & (steps > 0) if way in ("peak", "valley") else has_fallen).any()
    grades = [card.points(some.with_columns(grade=pl.lit(g, GRADES))) for g in "ABCD"]
    assert (np.diff(grades, axis=0) <= 0).all()


def test_what_the_modeller_asks_is_paid_for_first():
    asked = {"edges": {"age": [20, 30, 40, 50]}, "keep": ["term"], "missing_points": "neutral"}
    card = fit(max_lines=16, max_levels=3, **asked)
    assert card.lines <= 16
    assert card.edges["age"] == [20, 30, 40, 50]
    assert "term" in card.features
    assert all(len(edges) < 3 for name, edges in card.edges.items() if name != "age")
    assert len(fit(max_lines=30, max_features=2, interactions="auto").features) == 2
    with pytest.raises(sr.InputError, match=r"max_lines=6 is too few.* take 7 lines"):
        fit(max_lines=6, **asked)


def test_a_lock_and_a_refit_keep_the_lines():
    card = fit(max_lines=14, interactions="auto")
    bins = card.table()["feature", "bin"].rows()
    text = card.table().filter(feature="debt", kind="interval")["bin"][-1]
    locked = fit(max_lines=14, interactions="auto", fixed_points={"debt": {text: -40}})
    assert locked.table().filter(feature="debt", bin=text)["points"].item() == -40
    for other in (locked, card.refit(book(seed=1), "bad")):
        assert {*other.table()["feature", "bin"].rows()} == {*bins}


def test_a_stream_gives_the_same_card_and_weights_choose_the_lines():
    assert fit(book().lazy(), max_lines=20, interactions="auto") == fit(
        max_lines=20, interactions="auto"
    )
    old = (book()["age"] >= 30).to_numpy()
    assert fit(max_lines=12, interactions="auto").interactions
    weights = np.where(old, 1, 1e-4)
    assert not fit(max_lines=12, interactions="auto", sample_weight=weights).interactions


@pytest.mark.parametrize("given", [1, 2.5, "50", True, 10**6])
def test_a_budget_is_a_whole_number_of_lines(given):
    with pytest.raises(sr.InputError, match="max_lines"):
        fit(max_lines=given)


@pytest.mark.parametrize(
    "estimator",
    [
        sr.AdditiveClassifier(),
        sr.AdditiveClassifier(cost="hinge"),
        sr.AdditiveClassifier(radius=3.0, interactions="auto"),
        sr.AdditiveClassifier(top=0.2),
        sr.AdditiveClassifier(linear=["debt"], interactions="auto"),
        sr.AdditiveRegressor(interactions="auto"),
        sr.AdditiveRegressor(loss="poisson"),
        sr.AdditiveRanker(interactions="auto"),
    ],
    ids=repr,
)
def test_every_additive_estimator_takes_a_budget(estimator):
    X, y = book(3_000).drop("bad"), book(3_000)["bad"].cast(int)
    queries = {"qid": np.arange(3_000) // 20} if isinstance(estimator, sr.AdditiveRanker) else {}
    areas = []
    for most in (None, 20):
        model = estimator.set_params(max_lines=most, special={"debt": [-9]})
        model = model.fit(X, y, **queries).model_
        areas.append(sr.metrics.auc(book(seed=1)["bad"], model.predict_score(book(seed=1))))
    assert 15 <= model.lines <= 20
    assert areas[1] > areas[0] - 0.02


def test_the_path_judges_each_size_on_rows_that_it_never_saw():
    arguments = {"bad": True, "special": [-9], "interactions": "auto", "max_lines": 25}
    path = sr.lines_path(book(), "bad", validation=book(seed=1), **arguments)
    assert path["lines"].is_sorted()
    assert 20 < path["lines"][-1] <= 25
    assert path["auc"][-1] == pytest.approx(area(fit(max_lines=25, interactions="auto")), abs=0.005)
    assert (path["low"] < path["auc"]).all()
    assert path["auc"][0] < path["low"][-1]
    assert len(sr.plot.lines_path({"a": path, "b": path}).to_dict()["layer"]) == 3
    with pytest.raises(sr.InputError, match="too few cases"):
        sr.lines_path(book(200).with_columns(bad=pl.int_range(200) == 3), "bad", bad=True)
    with pytest.raises(sr.InputError, match="fixed_points"):
        sr.lines_path(book(), "bad", fixed_points={"debt": {"-9": 0}}, **arguments)


@pytest.mark.parametrize("named", [True, False])
def test_the_path_counts_the_copies_of_a_row_once(named):
    loans = book(1_500).with_row_index("loan")
    once = sr.lines_path(loans.drop("loan"), "bad", bad=True, max_lines=10)
    panel = pl.concat([loans] * 6)
    group = panel["loan"] if named else None
    path = sr.lines_path(panel.drop("loan"), "bad", bad=True, max_lines=10, validation_group=group)
    widths = [(each["high"] - each["low"])[-1] for each in (once, path)]
    assert widths[1] == pytest.approx(widths[0], rel=0.25)


def random_case(seed):
    """Awkward columns, of which any may matter, and any of the arguments that cost lines."""
    rng = np.random.default_rng(seed)
    rows = rng.choice([15, 200, 2_000])
    x, z = rng.normal(size=(2, rows))
    grade, shop = rng.integers(0, 4, rows), np.minimum(rng.geometric(0.1, rows), 40)

    def gaps(values):
        return pl.Series(values).scatter(np.flatnonzero(rng.random(rows) < 0.05), None)

    columns = {
        "shop": gaps(np.char.add("s", shop.astype(str))),
        "x": gaps(np.select([rng.random(rows) < 0.03, rng.random(rows) < 0.03], [-7, -9], x)),
        "z": z * 1e5,
        "grade": gaps(np.array(list("ABCD"))[grade]).cast(GRADES),
        "flag": gaps(z > 1),
        "same": np.ones(rows),
        "blank": gaps(np.ones(rows)),
    }
    effects = [x, z, grade - 1.5, shop % 2, (x > 0) * (z > 0), (grade == 1) * x, (shop % 3) * z]
    risk = rng.choice([0, 0, 1, 3], 7) * (rng.random() < 0.9) @ np.array(effects, dtype=float)
    bad = np.r_[True, False, (rng.logistic(size=rows) < risk - 1)[2:]]
    options = {
        "interactions": ["auto", "auto", 1, [("x", "z"), ("grade", "x")]],
        "special": [{"x": [-7, -9, -99]}],
        "monotone": [None, "auto", {"grade": "increasing", "x": "peak"}],
        "keep": [["z"], ["shop", "same"]],
        "edges": [{"z": [-1e9, 0.0, 1e5]}],
        "groups": [{"shop": [["s1", "s2"], ["s3"]]}],
        "max_levels": [None, 2],
        "min_bin_share": [None, 0.2],
        "min_bin_bads": [10],
        "max_features": [3],
    }
    chosen = {k: v[rng.integers(len(v))] for k, v in options.items() if rng.random() < 0.4}
    weights = rng.lognormal(0, 2, rows) if rng.random() < 0.3 else None
    return (
        pl.DataFrame(columns),
        bad,
        weights,
        chosen | {"max_lines": int(2 + rng.integers(6) ** 2)},
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", [*range(40), 198])
def test_no_arguments_take_a_model_past_its_budget(seed):
    X, bad, weights, arguments = random_case(seed)
    try:
        card = sr.fit_scorecard(X, bad, bad=True, sample_weight=weights, **arguments)
        model = sr.AdditiveClassifier(**arguments).fit(X, bad, weights).model_
    except sr.InputError as error:
        assert "is too few" in str(error)  # noqa: PT017
        assert arguments.keys() & {"keep", "edges", "groups"}
        return
    for fitted in (card, model):
        assert fitted.lines <= arguments["max_lines"]
        assert fitted.predict_probability(X).is_between(0, 1).all()
        rules = fitted.table().filter(kind="rule")
        assert (rules["count"] >= 30).all()
