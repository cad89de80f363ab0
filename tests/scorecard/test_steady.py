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
    assert moved(card, card.refit(LOANS[1:], "label")) < 2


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
