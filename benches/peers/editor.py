"""How soon the editor has an edit ready to draw."""

import json
import math
from functools import partial

import numpy as np
import polars as pl

import stumprank as sr
from benches.harness import Row, comparison, duration, timed


def book(rows, seed):
    """Twenty features that all matter, so that a refit has as many as the first fit."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(20, rows))
    odds = np.linspace(0.2, 0.5, 20) @ values - 2.5
    frame = pl.DataFrame({f"x{at}": own.round(2) for at, own in enumerate(values)})
    labelled = (pl.col("x0", "x1", "x2") * 3).round().cast(pl.String)
    return frame.with_columns(labelled, label=rng.logistic(size=rows) < odds)


@comparison
def editor():
    train, test = book(30_000, 0), book(10_000, 1)
    fit, card = timed(lambda: sr.fit_scorecard(train, "label", bad=True), 3)
    widget = sr.edit(card, train, "label", validation=test)
    actions = {
        "join": {"lines": [1, 2]},
        "split": {"lines": [0], "text": "-3"},
        "lock": {"lines": [1], "text": str(card.table().filter(feature="x19")["points"][1] + 1)},
        "direction": {"text": "increasing"},
        "drop": {},
    }

    def act(kind):
        serial = widget._view["serial"]
        widget._act({"kind": kind, "name": "x19", "serial": serial, **actions.get(kind, {})})
        assert not widget._view["has_failed"], widget._view["message"]
        json.dumps(widget._view)

    for kind in actions:
        best = math.inf
        for _ in range(3):
            best = min(best, timed(partial(act, kind))[0])
            act("undo")
        measure = f"{kind}, 30,000 × {len(card.features)}, against a first fit"
        yield Row(measure, duration(best), duration(fit), best / fit, at_most=1.5)
