"""Click logs from a live ranker that knows more than the logged features."""

import numpy as np
import polars as pl

FEATURES = ["f1", "f2", "f3", "f4", "f5"]
SHOWN = 10
APPEAL = np.array([0.05, 0.25, 0.55, 0.9])


def hidden_signal_log(seed, *, queries=200, visits=20, hidden=1.0, jitter=0.3, bias=None, whim=0.0):
    """A log, and as many other queries with their true `grade`.

    Relevance depends on three features and on a signal, of strength `hidden`, that only the live
    ranker knows. That ranker also gives the useless `f4` a weight of `whim`. Each visit shows a
    query's documents in its order, with some `jitter`. `bias` is by default 1/position.
    """
    rng, rows = np.random.default_rng(seed), 2 * queries * SHOWN
    x, unlogged = rng.normal(size=(rows, 5)), hidden * rng.normal(size=rows)
    merit = x @ [0.8, 0.6, 0.4, 0, 0] + unlogged
    documents = pl.DataFrame(x, FEATURES).with_columns(
        query=np.arange(rows) // SHOWN,
        doc=np.arange(rows),
        grade=np.digitize(merit / merit.std(), [0, 0.7, 1.3]),
        live=x @ [1, 0.75, 0.5, whim, 0] + unlogged,
    )
    shown, judged = documents[: rows // 2], documents[rows // 2 :]
    log = pl.concat(shown.with_columns(visit=pl.col("query") * visits + k) for k in range(visits))
    log = log.sort("visit", rng.normal(0, jitter, log.height) - log["live"])
    place = np.arange(log.height) % SHOWN
    seen = 1 / (place + 1) if bias is None else np.asarray(bias)[place]
    click = rng.random(log.height) < APPEAL[log["grade"]] * seen
    log = log.with_columns(position=place + 1, seen=seen, click=click)
    return log.drop("grade", "live"), judged.drop("live")


def boxed_log(seed, queries=200, visits=8):
    """As `hidden_signal_log`, but most of the relevance lies in a box of `f2`, `f3` and `f4`."""
    rng, rows = np.random.default_rng(seed), queries * SHOWN
    x = rng.normal(size=(rows, 5))
    merit = 0.6 * x[:, 0] + 2.5 * (x[:, 1:4] > 0).all(axis=1)
    judged = pl.DataFrame(x, FEATURES).with_columns(
        query=np.arange(rows) // SHOWN, grade=np.digitize(merit, [0.2, 0.9, 1.8])
    )
    log = pl.concat(judged.with_columns(visit=pl.col("query") * visits + k) for k in range(visits))
    log = log.sort("visit", rng.normal(size=log.height) - log["f1"])
    position = np.arange(log.height) % SHOWN + 1
    click = rng.random(log.height) < APPEAL[log["grade"]] / position
    return log.drop("grade").with_columns(position=position, click=click), judged


def summed(log):
    """A row for each query, document and position."""
    cells = log.group_by("query", "doc", "position", *FEATURES, maintain_order=True)
    return cells.agg(clicks=pl.sum("click"), impressions=pl.len())
