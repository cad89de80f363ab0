"""Seeded frames, arguments and sequences of edits: what must hold after every step."""

import datetime as dt
import math
import random
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.support import engines

GRADES = list("DBCAE")
# The ordinary values of each kind of column, in their order.
VALUES = {
    "ratio": [k / 16 for k in range(17)],
    "count": list(range(9)),
    "grade": GRADES,
    "day": [dt.date(2020, 1, 1) + dt.timedelta(days=30 * k) for k in range(8)],
    "flag": [False, True],
    "home": ["boat", "own", "rent", "it's <new>", "a, b"],
}
WAYS = {"increasing": 1, "decreasing": -1}


def drawn_rows(names, seed, sample):
    """`seed` sets the truth, and `sample` the rows."""
    truth, rng = np.random.default_rng(seed), np.random.default_rng([seed, sample])
    rows = int(truth.choice([300, 900, 1500]))
    places = {name: rng.integers(0, len(VALUES[name]), rows) for name in names}
    scaled = [at / (len(VALUES[name]) - 1) - 0.5 for name, at in places.items()]
    prior = rng.normal(0, 0.5, rows)
    odds = prior - 1 + sum(truth.normal(0, 2) * x + truth.normal(0, 3) * x * x for x in scaled)
    odds += truth.choice([0, 3, -3]) * ((scaled[0] > 0) & (scaled[1] > 0.1))
    frame = {"label": rng.logistic(size=rows) < odds, "w": rng.uniform(1, 3, rows), "prior": prior}
    for name, at in places.items():
        column = pl.Series(VALUES[name], dtype=pl.Enum(GRADES) if name == "grade" else None)[at]
        if name == "count":
            column = column.scatter(np.flatnonzero(rng.random(rows) < 0.1), -9)
        frame[name] = column.scatter(
            np.flatnonzero(rng.random(rows) < truth.choice([0, 0.1])), None
        )
    return pl.DataFrame(frame)


def drawn_arguments(rng, names):
    ordered = [name for name in names if name != "home"]
    choices = {
        "monotone": [{name: rng.choice([*WAYS]) for name in ordered if rng.random() < 0.6}],
        "interactions": ["auto", "auto", [tuple(names[:2])]],
        "max_levels": [3, 5],
        "min_bin_share": [0.05],
        "sample_weight": ["w"],
        "offset": ["prior"],
        "max_lines": [8, 14, 25],
    }
    arguments = {name: rng.choice(own) for name, own in choices.items() if rng.random() < 0.45}
    special = {"special": {"count": [-9]}} if "count" in names else {}
    return arguments | special | ({"keep": ["day"]} if "day" in names else {})


def slot_of(axis, value):
    """From the printed bounds and labels, sharing no code with scoring."""
    slots = list(axis.slots())
    if value is None:
        return len(slots) - 1
    value = (value - dt.date(1970, 1, 1)).days if isinstance(value, dt.date) else value
    listed = [at for at, slot in enumerate(slots) if value in slot.members]
    inside = (at for at, s in enumerate(slots) if s.kind == "interval" and value < s.upper)
    return listed[0] if listed else next(inside, 0)


def printed_parts(model, rows):
    """For each term: its row of the table for each of `rows`, or None if it has none."""
    for term in model._spec.terms:
        found = [{v: slot_of(axis, v) for v in {*rows[axis.name]}} for axis in term.axes]
        texts = {tuple(s.text for s in e.slots): e.text for e in term.entries()}
        words = [[slot.text for slot in axis.slots()] for axis in term.axes]
        keys = []
        for values in rows.select(term.names).rows():
            slots = list(map(dict.get, found, values))
            if term.is_rule:
                is_inside = all(at in own for at, own in zip(slots, term.inside, strict=True))
                keys.append((term.name, texts[()]) if is_inside else None)
            else:
                keys.append((term.name, texts[tuple(map(list.__getitem__, words, slots))]))
        yield term, keys


def check_table(model, rows, scores, start, column):
    """`rows` are those of the last fit."""
    table = {(row["feature"], row["bin"]): row for row in model.table().rows(named=True)}
    total = np.zeros(rows.height) + start
    ruled = {name for term in model._spec.terms if term.is_rule for name in term.names}
    for term, keys in printed_parts(model, rows):
        # A feature that only rules read has no rows for values that earn nothing.
        absent = {*keys} - {*table} if term.name in ruled else set()
        for key in {*keys} - absent - {None}:
            line, at = table[key], np.array([each == key for each in keys])
            assert line["count"] == at.sum(), key
            total[at] += line[column]
            if line["kind"] == "slope":
                total[at] += line["slope"] * (rows[key[0]].to_numpy()[at] - line["centre"])
    np.testing.assert_allclose(scores, total, atol=1e-9)
    assert model.lines == sum(line["count"] > 0 for line in table.values())


def check_order(risk, rows, monotone, features):
    for name in {name for name, way in monotone.items() if way in WAYS} & {*features}:
        some, values = rows[:40], VALUES[name]
        swept = pl.concat(
            some.with_columns(pl.lit(v, rows[name].dtype).alias(name)) for v in values
        )
        steps = np.diff(risk(swept).to_numpy().reshape(len(values), -1), axis=0)
        assert (WAYS[monotone[name]] * steps >= -1e-12).all(), name


class Modeller:
    """Makes edits at random, and remembers what it was promised."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.names = rng.sample([*VALUES], rng.randint(2, 4))
        arguments = drawn_arguments(rng, self.names) | {"pdo": rng.choice([10, 20, 200])}
        roles = [arguments.get(name) for name in ("sample_weight", "offset")]
        columns = [*self.names, "label", *filter(None, roles)]
        self.books = [drawn_rows(self.names, seed, sample)[columns] for sample in (0, 1)]
        self.rows, self.chosen, self.history = self.books[0], {}, []
        self.card = sr.fit_scorecard(self.rows, "label", bad=True, **arguments)
        assert self.card.lines <= arguments.get("max_lines", math.inf)

    def edit(self):
        """Whether the card allowed it. Only our own error may refuse."""
        rng, card, rows = self.rng, self.card, self.rng.choice(self.books)
        if rng.random() < 0.5:
            rows = pl.concat([rows.head(count := rng.choice([0, 3, 30])), self.rows[count:]])
        table = card.table().filter(pl.col("count") > 0)
        key = rng.choice(table["feature", "bin"].rows())
        name, points = rng.choice(self.names), rng.randint(-30, 30)
        texts = table.filter(feature=name)["bin"].to_list() or [None]
        pair = rng.choice([*pairwise(texts), (texts[0], texts[-1])])
        given = rng.choice([rows, rows.lazy()]), "label"
        refits = {
            "refit": lambda: card.refit(*given, random_state=len(card.edits) + 1),
            "nearly": lambda: card.refit(*given, keep=card.settings.get("keep")),
            "afresh": lambda: card.refit(*given, interactions="auto", max_levels=4),
            "drop": lambda: card.refit(*given, drop=key[0]),
            "add": lambda: card.refit(*given, keep=self.names, random_state=len(card.edits) + 1),
            "direct": lambda: card.refit(*given, monotone={name: rng.choice([*WAYS])}),
            "lock": lambda: card.refit(*given, fixed_points={key[0]: {key[1]: points}}),
            "neutral": lambda: card.refit(*given, missing_points={name: "neutral"}),
            "merge": lambda: card.merge_bins(*given, name, pair),
            "split": lambda: card.split_bin(*given, name, rng.choice(VALUES[name][1:])),
        }
        others = {
            "override": lambda: card.with_points({key: points}),
            "calibrate": lambda: card.calibrate(rows, "label"),
            "anchor": lambda: card.calibrate(bad_rate=0.1),
            "word": lambda: card.with_reasons({name: "R1"}),
            "grade": lambda: card.with_grades({"A": 0.2, "B": 1}),
        }
        kind = rng.choice([*refits, *others, "merge", "split"])
        try:
            self.card = (refits | others)[kind]()
        except sr.InputError:
            return False
        if self.card._content is card._content:
            return False
        self.history.append(kind)
        self.rows = rows if kind in refits else self.rows
        assert self.card.edits[:-1] == card.edits
        if kind == "drop":
            gone = {*key[0].split(" × ")}
            self.chosen = {k: v for k, v in self.chosen.items() if not gone <= {*k[0].split(" × ")}}
        elif kind in ("override", "lock"):
            self.chosen[key] = kind, points
        if kind in refits and not {"override", "calibrate", "anchor"} & {*self.history}:
            weights = rows.get_column("w", default=None)
            errors = self.card.predict_probability(rows) - rows["label"].cast(float)
            assert abs(np.average(errors, weights=weights)) < 0.015
        moved = card.diff(self.card)
        if "rule" in card.table()["kind"]:
            # A rule may go, and the values that its features never held may earn nothing.
            moved = moved.filter(~pl.col("bin").str.contains(r" and |^\((missing|unseen)\)$|^-\d$"))
        changed = moved.filter(pl.any_horizontal(pl.col("before", "after").is_null()))
        if kind in ("refit", "nearly", "lock", "merge", "split"):
            assert {*changed["feature"]} <= ({name} if kind in ("merge", "split") else set())
        return True

    def check(self, path):
        card, rows = self.card, self.rows
        points, offset = card.points(rows), card.settings.get("offset")
        added = np.floor(0.5 - card.settings["pdo"] / math.log(2) * rows[offset]) if offset else 0
        check_table(card, rows, points, card.intercept_points + np.asarray(added), "points")
        printed = {(f, b): p for f, b, p in card.table()["feature", "bin", "points"].rows()}
        assert all(printed[key] == value for key, (_, value) in self.chosen.items())
        by_hand = {
            n for k, v in self.chosen.items() if v[0] == "override" for n in k[0].split(" × ")
        }
        for each in card._content.characteristics:
            if each.term.name not in by_hand:
                assert all(len({each.points[at] for at in own}) == 1 for own in each.tied)
        if isinstance(monotone := card.settings["monotone"], dict):
            check_order(card.predict_probability, rows, monotone, {*card.features} - by_hand)

        idle = card.table().filter(kind="rule", points=0)["feature", "bin"].rows()
        assert {*idle} <= {*self.chosen} or "calibrate" in self.history
        assert card.lines <= card.settings.get("max_lines", math.inf)

        card.save(path)
        loaded = sr.load(path)
        assert (loaded, loaded.edits, loaded.settings) == (card, card.edits, card.settings)
        some = rows[:60].select(card.features)
        query = card.to_sql("duckdb", table="applicants", keep=engines.ROW, reasons=3)
        found = [(row[0], *row[-3:]) for row in engines.run_query("duckdb", query, some)]
        assert found == card.reasons(some, 3).insert_column(0, points[:60]).rows()


pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")


@pytest.mark.parametrize("seed", range(20))
def test_a_card_under_any_edits(seed, tmp_path):
    modeller = Modeller(seed)
    modeller.check(tmp_path / "card.json")
    for _ in range(7):
        if modeller.edit():
            modeller.check(tmp_path / "card.json")
    assert modeller.history


@pytest.mark.parametrize("seed", range(12))
def test_a_model_under_any_arguments(seed, tmp_path):
    rng = random.Random(seed)
    names = rng.sample([*VALUES], rng.randint(2, 4))
    arguments = drawn_arguments(rng, names)
    roles = {name: arguments.pop(name) for name in ("sample_weight", "offset") if name in arguments}
    if not isinstance(arguments.get("interactions"), list):
        arguments["linear"] = [n for n in names if n in ("ratio", "count") and rng.random() < 0.6]
    rows = drawn_rows(names, seed, 0)[[*names, "label", *roles.values()]]
    model = sr.AdditiveClassifier(positive=True, **arguments).fit(rows, "label", **roles).model_

    scores, offset = model.predict_score(rows), rows["prior"].to_numpy() if "offset" in roles else 0
    check_table(model, rows, scores, model._body.intercept + offset, "score")
    check_order(model.predict_score, rows, arguments.get("monotone", {}), model.features)
    assert model.lines <= arguments.get("max_lines", math.inf)
    model.save(tmp_path / "model.json")
    assert sr.load(tmp_path / "model.json") == model
    np.testing.assert_allclose(rows.select(model.to_expr()).to_series(), scores, atol=1e-12)
