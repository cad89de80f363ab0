"""Models for the search engines' exports, and the rules by which those engines walk a tree."""

import json
from dataclasses import replace

import numpy as np
import polars as pl

import stumprank as sr
from stumprank._data.feature import Feature
from stumprank._spec.terms import Table, Term
from tests.support import awkward, subjects

RANKER = {"labels": None, "link": None}
FEATURES = (
    *(each for each in awkward.PLAIN if each.type != "date"),
    Feature("small", "number", (-1e-6, 3e-7, 1e-6, 2e-6, 0.16)),
    Feature("shop", "text", None, tuple((f"s{k}", f"t{k}") for k in range(150)), categorical=True),
)
# Bins that differ from those of the main effects.
_AMOUNT = Feature("amount", "number", (-1.0, 0.35, 2.0), awkward.codes(-9))
_KIND = Feature("kind", "text", None, (("A", "it's"), ("b",), ("B",)), categorical=True)


def _term(axes, cells=None):
    size = np.prod([axis.slot_count for axis in axes]) if cells is None else len(cells) + 1
    return Term(
        axes, Table.of(np.random.default_rng(0).normal(size=size), np.ones((size, 2))), cells
    )


def crossed(*, parts_groups=True, **changes):
    """Main effects, a grid, a cube and a sparse table."""
    model = awkward.additive_model(FEATURES, **RANKER | changes)
    named = {feature.name: feature for feature in model._features}
    terms = (
        _term((_AMOUNT, named["many"])),
        _term((named["flag"], _KIND if parts_groups else named["kind"], _AMOUNT)),
        _term((named["shop"], named["kind"]), tuple(range(0, 3000, 7))),
    )
    return sr.Model(model._features, replace(model._body, interactions=terms), model._about)


def rules():
    model = awkward.additive_model(FEATURES, **RANKER)
    own = tuple(subjects.rules(FEATURES[:-1], 20))
    return sr.Model(model._features, replace(model._body, rules=own), model._about)


def trees():
    model = awkward.tree_model(FEATURES[:-1])
    return sr.Model(model._features, model._body, replace(model._about, **RANKER))


def rows():
    """Values that an index can hold, on and beside every edge. Solr cuts within 1e-12 of one."""
    frame = awkward.edge_rows(FEATURES, 900, dtype=np.float32)
    numbers = pl.col(pl.Float64)
    frame = frame.with_columns(pl.when(numbers.is_finite()).then(numbers).name.keep())
    clear = [-2e-6, -1e-6, 0.0, 2.9e-7, 3e-7, 9.9e-7, 1e-6, 1.5e-6, 2e-6, 0.16, 0.1599999, None]
    return frame.with_columns(
        pl.when(numbers.abs() < 1e-40).then(0.0).otherwise(numbers).name.keep()
    ).with_columns(small=pl.Series(clear * 75))


def plugin_scores(path, inputs):
    """As the plug-ins' NaiveAdditiveDecisionTree, which has no side for missing values."""

    def value(node, row):
        while "leaf" not in node:
            goes_left = np.float32(node["split_condition"]) > np.float32(row[node["split"]])
            node = node["children"][0 if goes_left else 1]
        return np.float32(node["leaf"])

    document = json.loads(path.read_bytes())
    if isinstance(document, dict):
        document = json.loads(document["model"]["model"]["definition"])
    return np.array([sum(value(tree, row) for tree in document) for row in inputs])
