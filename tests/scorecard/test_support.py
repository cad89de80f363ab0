"""A card keeps only what the data support, and says what it left out."""

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.support.data import read_set
from tests.support.workloads import with_noise

REAL = ["a", "b", "c"]


def book(rows, seed=0):
    rng = np.random.default_rng([1, seed])
    a, b, c = rng.normal(size=(3, rows))
    bad = rng.logistic(size=rows) < 0.8 * a - 0.5 * b + 0.6 * (c > 0.5) - 2.5
    return pl.DataFrame({"a": a, "b": b, "c": c, "bad": bad})


def fit(frame, **arguments):
    return sr.fit_scorecard(frame, "bad", bad=True, **{"max_bins": 64} | arguments)


def noise_on(card):
    return [name for name in card.features if name.startswith("noise")]


def test_three_real_columns_stay_among_twenty_seven_of_noise():
    frame = with_noise(book(10_000), 27)
    card = sr.fit_scorecard(frame, "bad", bad=True)
    assert card.features == REAL
    assert list(card.dropped) == frame.drop(*REAL, "bad").columns
    assert all("could be chance" in reason for reason in card.dropped.values())


def test_noise_in_text_columns_and_in_gaps_is_left_out():
    rng, frame = np.random.default_rng(1), book(4_000)
    noise = {
        f"noise_{k}": np.char.add("v", rng.integers(0, k, 4_000).astype(str))
        for k in (2, 3, 5, 8, 12, 20, 50, 150)
    }
    noise["noise_rare"] = np.char.add("v", rng.geometric(0.3, 4_000).astype(str))
    noise["noise_gaps"] = np.where(rng.random(4_000) < 0.3, np.nan, rng.random(4_000))
    assert fit(frame.hstack(pl.DataFrame(noise))).features == REAL


def test_hmeq_with_fifteen_columns_of_noise():
    noisy = (with_noise(read_set("hmeq"), 15, seed) for seed in range(5))
    cards = [sr.fit_scorecard(frame, "label", bad=1) for frame in noisy]
    assert np.mean([len(noise_on(card)) for card in cards]) <= 1
    assert min(len(card.features) - len(noise_on(card)) for card in cards) >= 11


def test_a_random_label_gets_a_plain_message_and_a_card_that_still_works(tmp_path):
    frame = with_noise(book(3_000).select("bad"), 12)
    with pytest.warns(UserWarning, match="nothing predicts the label"):
        card = fit(frame)
    assert list(card.dropped) == frame.drop("bad").columns
    assert card.points(frame).n_unique() == 1
    assert card.predict_probability(frame)[0] == pytest.approx(frame["bad"].mean(), rel=0.02)
    card.save(tmp_path / "card.json")
    assert sr.Scorecard.load(tmp_path / "card.json") == card


def test_of_twenty_copies_one_stays_with_the_whole_effect():
    frame, a = book(3_000), pl.col("a")
    kinds = [a, -a, a.exp(), a.round(2), a * 12 + 5]
    # Folds would otherwise depend on the columns, and edges on the folds.
    folds = {"validation_group": np.arange(3_000)}
    card = fit(frame.with_columns(kinds[at % 5].alias(f"copy_{at}") for at in range(19)), **folds)
    assert card.features == REAL
    assert card.dropped == {f"copy_{at}": "it is all but identical to 'a'" for at in range(19)}
    assert (card.points(frame) - fit(frame, **folds).points(frame)).abs().max() <= 3


def test_a_copy_under_other_labels_and_a_constant_are_named():
    frame = book(3_000).with_columns(c=pl.format("c{}", (pl.col("c") * 1.5).floor().clip(-2, 2)))
    card = fit(frame.with_columns(renamed=pl.col("c").str.reverse(), same=1))
    assert card.features == REAL
    assert card.dropped["renamed"] == "it is all but identical to 'c'"
    assert "do not differ" in card.dropped["same"]


def test_blurred_copies_add_nothing_to_their_original():
    frame, rng = book(6_000), np.random.default_rng(2)
    blurred = {f"like_{at}": frame["a"] + rng.normal(0, 0.7, 6_000) for at in range(6)}
    card = fit(pl.DataFrame(blurred).hstack(frame))
    assert card.features[-3:] == REAL
    assert len(card.dropped) >= 5
    assert all("adds nothing" in reason for reason in card.dropped.values())


@pytest.mark.parametrize("lazy", [False, True])
def test_repeated_bads_are_no_more_evidence_than_weighted_ones(lazy):
    frame, test = with_noise(book(2_500), 10), with_noise(book(10_000, seed=1), 10)
    repeated = pl.concat([frame, *[frame.filter("bad")] * 9])
    card = fit(repeated.lazy() if lazy else repeated)
    weighted = fit(frame, sample_weight=1 + 9 * frame["bad"].cast(int))
    for each in (card, weighted):
        assert each.features[:3] == REAL
        assert len(noise_on(each)) <= 1
    areas = [sr.metrics.auc(test["bad"], -each.points(test)) for each in (card, weighted)]
    assert areas[0] == pytest.approx(areas[1], abs=0.005)


def test_the_months_of_one_loan_count_once():
    loans = with_noise(book(2_000), 10).with_row_index("loan")
    panel = pl.concat(loans.with_columns(pl.col("a") + month / 100) for month in range(5))
    assert fit(panel, validation_group="loan").features == REAL


def test_what_the_modeller_names_stays_and_a_refit_drops_nothing():
    frame = with_noise(book(3_000), 6).with_columns(twin="a")
    card = fit(frame, keep=["noise_0", "twin"], edges={"noise_1": [-1, 0, 1]})
    assert card.features == ["b", "c", "noise_0", "noise_1", "twin"]
    assert card.dropped["a"] == "it is all but identical to 'twin'"
    assert fit(frame, keep="c", max_features=2).features == ["a", "c"]
    with pytest.raises(sr.InputError, match="max_features=1 contradicts keep"):
        fit(frame, keep=["a", "b"], max_features=1)
    with pytest.raises(sr.InputError, match=r"keep names 'd', which .* those are 'a', 'b', 'c'"):
        fit(frame, keep=["d"])

    unrelated = with_noise(book(3_000, seed=3), 6).with_columns(twin="a", c=pl.col("c").reverse())
    for changes in ({}, {"max_levels": 5}):
        again = card.refit(unrelated, "bad", **changes)
        assert again.table()["feature"].unique(maintain_order=True).to_list() == card.features


def test_the_plain_estimator_keeps_every_column():
    frame = with_noise(book(1_000), 3)
    assert sr.AdditiveClassifier().fit(frame, "bad").model_.features == frame.drop("bad").columns


def test_a_column_of_many_rare_labels_is_not_priced_out():
    rng = np.random.default_rng(0)
    sizes = 1 / np.arange(1, 251)
    effects, shop = rng.normal(0, 0.5, 250), rng.choice(250, 20_000, p=sizes / sizes.sum())
    frame = with_noise(pl.DataFrame({"shop": shop.astype(str)}), 8)
    bad = rng.logistic(size=20_000) < effects[shop] - 3
    card = sr.fit_scorecard(frame, bad, bad=True)
    found = np.corrcoef(-card.points(frame), effects[shop])[0, 1]
    rates = np.bincount(shop, bad) / np.bincount(shop)
    assert found > np.corrcoef(rates[shop], effects[shop])[0, 1] - 0.02
