"""The models that each engine must agree with: fitted on real sets, and built by hand."""

import os
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.support import awkward, subjects
from tests.support.data import read_set

# name -> (label column, bad label, special codes, columns that are no features)
SETS = {
    "hmeq": ("label", 1, None, []),
    "heloc": ("RiskPerformance", "Bad", [-7, -8, -9], []),
    # BigQuery cannot name a column with a dot, and this one repeats `grade`.
    "lending_club_2018": ("loan_status", 1, None, ["id", "grade.1"]),
    "amazon_access": ("label", 1, None, []),
    "hostile": ("label", 1, [-9], []),
}
PAIRS = {
    "hmeq": [("DEBTINC", "JOB"), ("LOAN", "CLAGE")],
    "heloc": [("ExternalRiskEstimate", "MSinceMostRecentDelq"), ("AverageMInFile", "NumInqLast6M")],
    "lending_club_2018": [("grade", "dti"), ("issue_d", "term")],
    "amazon_access": [("ROLE_DEPTNAME", "ROLE_TITLE"), ("RESOURCE", "MGR_ID")],
    "hostile": [("*", "select"), ('it\'s "kind"', "r")],
}
KINDS = ("card", "additive", "grids", "offset", "trees")
NAMES = [
    *(f"handmade-{name}" for name in (*subjects.BUILDERS, "float32")),
    *(f"{data}-{kind}" for data in SETS for kind in KINDS),
    "hmeq-forest",
    "hmeq-rules",
    "lgd-regressor",
    "be_mtpl97-regressor",
]


class Subject(NamedTuple):
    model: sr.Model | sr.Scorecard
    # Real rows, then the test cases.
    frames: tuple[pl.DataFrame, ...]


def hostile_frame(rows=3000):
    rng = np.random.default_rng(0)
    names = [name for name in awkward.NAMES if "." not in name] + ["back\\slash", "r", "<&>"]
    numbers = {name: rng.normal(size=rows).round(2) for name in names}
    labels = [*awkward.HOSTILE, "a", "A", "a ", " a", "e", "é", "tab\t", "cr\r", "\U0001f600", None]
    kinds = rng.integers(len(labels), size=rows)
    risk = sum(numbers.values()) / 2 + rng.normal(size=len(labels))[kinds]
    risk += 1.5 * np.sign(numbers["*"] * numbers["select"])
    for values in numbers.values():
        values[rng.random(rows) < 0.05] = -9
        values[rng.random(rows) < 0.05] = np.nan
    label = (risk + rng.logistic(size=rows) > 1).astype(int)
    return pl.DataFrame({**numbers, 'it\'s "kind"': pl.Series(labels)[kinds], "label": label})


def with_numbers(frame):
    """The exports refuse amounts that were text in training."""
    amounts = pl.selectors.by_name("dti_joint", require_all=False)
    return frame.with_columns(amounts.cast(pl.Float64, strict=False))


def fitted(data, kind):
    label, bad, special, left_out = SETS[data]
    frame = hostile_frame() if data == "hostile" else with_numbers(read_set(data).drop(left_out))
    # A fit would leave out a date, and it is to be tested.
    given = {"special": special, "keep": [c.name for c in frame if c.dtype.is_temporal()]}
    if kind == "card":
        card = sr.fit_scorecard(frame, label, bad=bad, **given)
        return card.with_grades(subjects.GRADES), frame
    if kind in ("trees", "forest"):
        rounds = {"n_rounds": 40} if kind == "trees" else {}
        trees = sr.BoostingClassifier(base="tree", **given, **rounds)
        return trees.fit(frame, label).model_, frame
    settings = {"interactions": PAIRS[data]} if kind == "grids" else {}
    if kind == "rules":
        settings = {"interactions": "auto", "linear": ["LOAN"]}
    arguments = {"offset": "prior"} if kind == "offset" else {}
    frame = frame.with_columns(prior=np.sin(np.arange(frame.height))) if arguments else frame
    model = sr.AdditiveClassifier(**given, **settings).fit(frame, label, **arguments).model_
    assert bool(model.interactions) == bool(settings)
    assert bool(model._body.rules) == (kind == "rules")
    return model, frame


def regression(data):
    frame = read_set(data)
    if data == "lgd":
        return sr.AdditiveRegressor(loss="logit").fit(frame, "lgd").model_, frame
    frame = frame.with_columns(pl.col("expo").log()).drop("claim", "amount")
    return sr.AdditiveRegressor(loss="poisson").fit(frame, "nclaims", offset="expo").model_, frame


@cache
def subject_named(name):
    data, kind = name.split("-")
    if kind == "float32":
        model = awkward.additive_model(awkward.PLAIN[:2] + awkward.PLAIN[5:6])
        real = awkward.edge_rows(model._features, dtype=np.float32).cast(pl.Float32)
    elif data == "handmade":
        model = subjects.handmade(kind)
        real = awkward.edge_rows(awkward.PLAIN).with_columns(pl.lit(0.5).alias("base line"))
        if "labels" in kind or "slope" in kind:
            real = model.test_cases().head(10)
        elif "lenient" in kind:
            real = awkward.edge_rows(awkward.LENIENT)
    else:
        model, real = regression(data) if kind == "regressor" else fitted(data, kind)
    frames = [real, model.test_cases()]
    # Some engines take minutes over all the rows with a forest of the default size.
    if most := int(os.environ.get("STUMPRANK_ENGINE_ROWS", 300 if kind == "forest" else 0)):
        frames = [frame.sample(min(most, frame.height), seed=0) for frame in frames]
    needed = set(model.features)
    return Subject(
        model, tuple(pl.DataFrame({c.name: c for c in f if c.name in needed}) for f in frames)
    )


@pytest.fixture(params=NAMES)
def subject(request):
    return subject_named(request.param)
