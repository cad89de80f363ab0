"""A refit moves points only as far as its rows or its edit ask."""

import numpy as np
import polars as pl
import pytest

import stumprank as sr

KINDS = {
    "plain": {},
    "grid": {"interactions": [("a", "b"), ("a", "kind")]},
    "monotone": {"interactions": [("a", "b")], "monotone": {"a": "increasing", "b": "decreasing"}},
    "page": {"interactions": "auto", "max_lines": 24},
    "offset": {"interactions": "auto", "offset": "base"},
    "exp": {"interactions": [("a", "b")], "cost": "exp"},
}


def loans(seed, joint=1.0, rows=6000):
    rng = np.random.default_rng(seed)
    a, b, c, base = rng.random((4, rows))
    kind = rng.choice(["own", "rent", "other"], rows)
    both = 3 * a * (1 - b) + 5 * ((a > 0.7) & (kind == "rent"))
    risk = -3 + a - b + 2 * c + base + joint * both
    label = rng.random(rows) < 1 / (1 + np.exp(-risk))
    return pl.DataFrame({"a": a, "b": b, "c": c, "kind": kind, "base": base, "label": label})


LOANS = loans(0)


@pytest.fixture(scope="module", params=KINDS)
def card(request):
    card = sr.fit_scorecard(LOANS, "label", bad=True, **KINDS[request.param])
    assert any(len(term.axes) > 1 for term in card._content.terms) == (request.param != "plain")
    return card


def moved(old, new):
    return (new.points(LOANS) - old.points(LOANS)).abs().mean()


def test_one_row_fewer_moves_points_by_little(card):
    assert moved(card, card.refit(LOANS[1:], "label")) < 0.3


def swapped(count):
    return pl.concat([loans(1, joint=0)[:count], LOANS[count:]])


def test_points_move_with_the_share_of_new_rows(card):
    moves = [moved(card, card.refit(swapped(count), "label")) for count in (3, 30, 300, 3000)]
    assert moves == sorted(moves)
    assert moves[0] < 0.5
    assert moves[1] < 1.5


def test_a_chain_of_small_refits_learns_what_one_large_refit_does(card):
    """In the new rows, a small `c` is always bad."""
    flipped = pl.col("label") | (pl.col("c") < 0.1)
    direct, chained = card.refit(LOANS.with_columns(label=flipped), "label"), card
    for end in range(1000, 6001, 1000):
        rows = pl.concat([LOANS[:end].with_columns(label=flipped), LOANS[end:]])
        chained = chained.refit(rows, "label")
    assert moved(direct, chained) < moved(card, direct) / 5


def test_changes_too_small_to_move_a_point_add_up():
    card = chained = sr.fit_scorecard(LOANS, "label", bad=True)
    labels, goods = LOANS["label"].clone(), (~LOANS["label"] & (LOANS["kind"] == "rent")).arg_true()
    for start in range(0, 60, 3):
        labels.scatter(goods[start : start + 3], True)
        chained = chained.refit(LOANS.drop("label"), labels)
    renters = LOANS.filter(kind="rent")
    rise = (chained.predict_probability(renters) - card.predict_probability(renters)).sum()
    assert rise == pytest.approx(60, rel=0.2)


def test_a_lock_at_a_bins_own_points_changes_nothing(card):
    text, points = card.table().filter(feature="c", kind="interval")["bin", "points"].row(0)
    assert card.diff(card.refit(LOANS, "label", fixed_points={"c": {text: points}})).is_empty()


def test_a_saved_card_refits_as_the_original_does(card, tmp_path):
    card.save(tmp_path / "card.json")
    rows = swapped(100)
    assert sr.load(tmp_path / "card.json").refit(rows.lazy(), "label") == card.refit(rows, "label")


def test_a_weak_copy_takes_over_from_a_feature_that_is_dropped():
    rows = LOANS.with_columns(copy=pl.col("c") + np.random.default_rng(0).normal(0, 0.03, 6000))
    card = sr.fit_scorecard(rows, "label", bad=True, keep=["c"], edges={"copy": [0.25, 0.5, 0.75]})
    new = card.refit(rows, "label", drop="c")
    fresh = sr.fit_scorecard(rows.drop("c"), "label", bad=True, edges=new.edges, groups=new.groups)
    assert (new.points(rows) - fresh.points(rows)).abs().mean() < 2


def test_new_offsets_on_the_same_rows_are_a_change():
    card = sr.fit_scorecard(LOANS, "label", bad=True, offset="base")
    assert card.refit(LOANS, "label").edits == []
    raised = LOANS.with_columns(pl.col("base") + 1)
    assert (card.refit(raised, "label").points(raised) - card.points(LOANS)).abs().max() <= 2


def test_a_rule_that_the_rows_contradict_goes():
    card = sr.fit_scorecard(LOANS, "label", bad=True, **KINDS["page"])
    new = card.refit(loans(1, joint=-1), "label")
    before, after = (each.table().filter(kind="rule")["points"] for each in (card, new))
    assert len(after) < len(before)
    assert 0 not in after
    assert "That took out the rule" in new.edits[-1]["text"]


def test_a_join_leaves_the_other_features_where_they_were(card):
    joined = card.refit(LOANS, "label", edges={"c": card.edges["c"][1:]})
    elsewhere = LOANS.filter(pl.col("c") >= card.edges["c"][1])
    assert (joined.points(elsewhere) - card.points(elsewhere)).abs().mean() < 2


def test_other_rows_teach_grids_and_rules(card):
    """Where nothing interacts, what is left of the interactions is noise."""

    def size(card):
        return sum(term.table.importance() for term in card._content.terms if len(term.axes) > 1)

    assert size(card.refit(loans(1, joint=0), "label")) <= size(card) / 2


def test_a_join_under_a_grid_keeps_the_direction():
    card = sr.fit_scorecard(LOANS, "label", bad=True, **KINDS["monotone"])
    steps = pl.DataFrame({"a": np.linspace(0, 1, 60)})
    lattice = steps.join(steps.rename({"a": "b"}), how="cross").join(
        LOANS[:1].drop("a", "b"), how="cross"
    )
    for name in "ab":
        card = card.refit(LOANS, "label", edges={name: card.edges[name][1::2]})
        points = card.points(lattice).to_numpy().reshape(60, 60)
        assert np.diff(points, axis=0).max() <= 0 <= np.diff(points, axis=1).min()


def test_a_missing_value_that_scores_worst_dodges_no_rule():
    card = sr.fit_scorecard(LOANS, "label", bad=True, **KINDS["page"])
    assert any(term.is_rule and "a" in term.names for term in card._content.terms)
    card = card.refit(LOANS, "label", missing_points={"a": "worst"})
    values = (None, *np.linspace(0, 1, 30))
    null, *others = (card.points(LOANS[:200].with_columns(a=pl.lit(a, float))) for a in values)
    assert (null.to_numpy() == np.min(others, axis=0)).all()
