"""Which rows belong together, which stand for several, and which weigh too much."""

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from stumprank._data import streaming
from stumprank._data.intake import weights
from stumprank._data.intake.judged import groups_in
from tests.support.books import draw_labels, largest_difference, loans
from tests.support.data import read_set
from tests.support.estimators import each, fit, quick

pytestmark = pytest.mark.filterwarnings("error", "ignore:left out")

BOOK, TEST = loans(1000), loans(10_000, seed=1)
DRIFTING = ["annual_income", "debt_to_income", "credit_utilization", "loan_amount"]


def months(book=BOOK, count=6):
    rng, numbered = np.random.default_rng(0), book.with_row_index("loan")
    drifted = (
        numbered.with_columns(pl.col(n) * rng.lognormal(0, 0.03, book.height) for n in DRIFTING)
        for _ in range(count)
    )
    return pl.concat(drifted).sample(fraction=1, shuffle=True, seed=0)


def additive(frame, **roles):
    return sr.AdditiveClassifier().fit(frame, "label", **roles).model_


def auc(model, test=TEST):
    return sr.metrics.auc(test["label"], model.predict_probability(test))


PANEL = months()
IDS = {
    "number": pl.col("loan"),
    "text": pl.format("L-{}", "loan"),
    "long": pl.col("loan") * 7919 + 10**8,
}


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("ids", IDS)
def test_a_panel_is_grouped_by_its_id_which_is_then_no_feature(ids, is_sorted):
    frame = (PANEL.sort("loan") if is_sorted else PANEL).with_columns(loan=IDS[ids])
    model = additive(frame)
    assert list(model.dropped) == ["loan"]
    assert model.training == {
        **dict.fromkeys(("sample_weight", "counts")),
        **{"label": "label", "validation_group": "loan", "rows": 6000, "cases": 1000},
    }
    assert auc(model) > auc(additive(frame, validation_group="loan")) - 0.01


def test_a_panel_with_no_id_is_grouped_by_what_stays_constant():
    found, unsought = (additive(PANEL.drop("loan"), validation_group=g) for g in (None, False))
    assert not {*found.training["validation_group"]} & {*DRIFTING}
    assert (found.training["cases"], found.dropped) == (pytest.approx(1000, abs=10), {})
    assert auc(found) > auc(additive(PANEL, validation_group="loan")) - 0.01 > auc(unsought) + 0.02
    assert (unsought.training["validation_group"], unsought.training["cases"]) == (False, 6000)


@each()
def test_every_estimator_finds_them(name):
    assert fit(name, PANEL.head(3000), "label").training["validation_group"] == "loan"


def test_real_mortgages_are_found_without_their_id():
    rows = read_set("broad/mortgage_panel").filter(pl.col("id") % 3 == 0)
    rows = rows.with_columns(label=pl.col("default_time").max().over("id"))
    frame = rows.drop("id", "default_time", "payoff_time", "status_time")
    cases = fit("additive", frame.sample(fraction=1, shuffle=True, seed=0), "label").training[
        "cases"
    ]
    assert cases == pytest.approx(rows["id"].n_unique(), rel=0.03)


@pytest.mark.parametrize("noise", [0.01, 0.05])
def test_copies_with_noise_on_every_column_are_traced_to_their_source(noise):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(11_500, 8))
    y = draw_labels(x[:, 0] - x[:, 1] / 2 - 2, rng)
    sources = np.repeat(np.arange(1500), 1 + 7 * y[:1500])
    copies = x[sources] + noise * rng.normal(size=(len(sources), 8))
    found, told = (
        sr.AdditiveClassifier().fit(copies, y[sources], validation_group=g) for g in (None, sources)
    )
    assert found.model_.training["cases"] == pytest.approx(1500, rel=0.02)
    areas = [sr.metrics.auc(y[1500:], each.predict_score(x[1500:])) for each in (found, told)]
    assert areas[0] > areas[1] - 0.01


def test_a_streamed_panel_fits_as_in_memory(monkeypatch):
    monkeypatch.setattr(streaming, "_BATCH_CELLS", 20_000)
    streamed, whole = additive(PANEL.drop("loan").lazy()), additive(PANEL.drop("loan"))
    assert streamed.training == whole.training
    assert largest_difference(streamed, whole, TEST) < 0.02


def test_rows_with_features_in_common_are_no_groups():
    rng = np.random.default_rng(0)
    income, shop = rng.integers(10, 400, 5000) * 500, rng.integers(0, 500, 5000)
    effects = rng.normal(0, 0.7, 500)[shop] + 6 * np.log(income / 1e5)
    frame = pl.DataFrame(
        {
            "income": income,
            "log_income": np.log(income),
            "band": income // 20_000,
            "shop": pl.Series(shop).cast(str) + "s",
            "town": pl.Series(shop // 10).cast(str) + "t",
            "age": rng.integers(18, 80, 5000),
            "label": draw_labels(effects, rng),
        }
    )
    model = additive(frame)
    assert (model.training["validation_group"], model.dropped) == (None, {})


def test_judged_rows_are_grouped_as_a_fit_groups_them():
    """The day of a download does not tell two cases apart."""
    again = BOOK.head(100).with_columns(read_on=pl.date(2024, 1, 2))
    frame = pl.concat([BOOK.with_columns(read_on=pl.date(2024, 1, 1)), again])
    found = groups_in(frame, frame["label"], None)
    assert found.ids.n_unique() == additive(frame).training["cases"] == BOOK.height


def test_a_refit_finds_the_groups_in_columns_that_are_not_on_the_card():
    card = sr.fit_scorecard(PANEL, "label", bad=1)
    again = card.refit(PANEL, "label", drop=card.features[0])
    assert again.training == card.training
    assert again.dropped["loan"] == card.dropped["loan"]


CASES = loans(6000).select("purpose", "home_ownership", "term_months", "label")
GROUPED = CASES.group_by(pl.all()).len("w").sort(pl.all())


@pytest.mark.parametrize("role", ["sample_weight", "counts"])
@pytest.mark.parametrize("kind", [sr.AdditiveClassifier, sr.BoostingClassifier, sr.AdditiveRanker])
def test_a_grouped_table_gives_the_model_of_its_cases(kind, role):
    cases = GROUPED[np.repeat(np.arange(GROUPED.height), GROUPED["w"])].drop("w")
    model = kind().fit(GROUPED, "label", **{role: "w"}).model_
    assert model == kind().fit(cases, "label", validation_group=False).model_
    record = [model.training[key] for key in ("sample_weight", "counts", "rows", "cases")]
    assert record == [None, "w", GROUPED.height, 6000]


def test_counts_hold_through_a_cards_life():
    card = sr.fit_scorecard(GROUPED, "label", bad=1, sample_weight="w")
    assert card == sr.fit_scorecard(GROUPED.lazy(), "label", bad=1, counts="w")
    assert card.table().filter(feature="purpose")["count"].sum() == 6000
    assert card.refit(GROUPED, "label").edits == []
    assert card.refit(GROUPED, "label", drop="purpose").training["cases"] == 6000
    chances = card.calibrate(GROUPED, "label").predict_probability(CASES)
    assert chances.mean() == pytest.approx(CASES["label"].mean(), rel=0.03)


@pytest.mark.parametrize("wrap", [pl.DataFrame, pl.LazyFrame])
def test_billions_of_cases_are_not_written_out(wrap, monkeypatch):
    monkeypatch.setattr(weights, "_MOST_ROWS", 20_000)
    table = wrap(GROUPED.with_columns(pl.col("w").cast(int) * 10**6))
    model = additive(table, counts="w")
    assert model.table().filter(feature="purpose")["count"].sum() == 6 * 10**9
    assert model.predict_probability(CASES).mean() == pytest.approx(CASES["label"].mean(), rel=1e-3)


@pytest.mark.parametrize(
    "frame",
    [
        CASES.with_columns(w=20 - 19 * pl.col("label")),
        CASES.with_columns(w=pl.int_range(pl.len()) % 7 + 1),
        BOOK.with_columns(w=pl.int_range(pl.len()) % 7 + 1),
        GROUPED.with_columns(pl.col("w") / 7),
    ],
    ids=["by class", "with chance ties", "of fine rows", "fractions"],
)
def test_sampling_weights_stay_what_they_are(frame):
    record = fit("additive", frame, "label", "w").training
    assert (record["sample_weight"], record["counts"]) == ("w", None)


@pytest.mark.parametrize("counts", [0.5, -1, None])
def test_counts_must_be_whole(counts):
    with pytest.raises(sr.InputError, match=r"counts \(column 'w'\)"):
        additive(GROUPED.with_columns(w=pl.lit(counts, pl.Float64)), counts="w")


@each()
@pytest.mark.parametrize("heavy", [[1e4], [900] * 2])
def test_a_weight_that_would_decide_the_fit_is_refused(name, heavy):
    goods = loans(3000).sort("label", maintain_order=True).head(len(heavy))
    frame = pl.concat(
        [loans(3000).with_columns(w=1.0), goods.with_columns(w=np.array(heavy, float))]
    )
    with pytest.raises(sr.InputError, match=r"weights \(column 'w'\) reach .* cap them"):
        quick(name).fit(frame, "label", "w")


def test_a_rare_class_may_weigh_as_much_as_the_rest():
    frame = loans(3000).with_columns(label=pl.int_range(pl.len()) < 3)
    model = fit("additive", frame.with_columns(w=1.0 + 999 * pl.col("label")), "label", "w")
    assert model.training["sample_weight"] == "w"


def test_a_score_that_tells_apart_the_few_loans_of_a_look_is_no_id():
    panel = sr.datasets.make_loan_panel(2500).drop("loan")
    model = additive(panel.with_columns(label=pl.col("status") == "default").drop("status"))
    assert "credit_score" in model.features
    assert "credit_score" in model.training["validation_group"]
