"""One applicant at a time: `decide`, and the module that `to_python` writes."""

import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import stumprank as sr
from benches import THREADS, tools
from benches.harness import Row, comparison, duration, speedup, timed
from tests.support.data import FOURTEEN_SETS, read_set
from tests.support.workloads import credit_like

GRADES = {"A": 0.02, "B": 0.05, "C": 0.1, "D": 0.2, "E": 1}
_APPLICANTS = 1000
_TURNS = 15


def _books() -> Iterator[tuple[str, pl.DataFrame, pl.Series]]:
    for name in ("hmeq", "heloc"):
        (label, bad), frame = FOURTEEN_SETS[name], read_set(name)
        yield name, frame.drop(label), frame[label] == bad
    X, y = credit_like(30_000)
    yield "credit_like", pl.DataFrame(X), pl.Series(y) == 1


def _seconds_each(work: Callable[[Any], Any], items: Sequence[Any]) -> float:
    start = time.process_time()
    deque(map(work, items), maxlen=0)
    return (time.process_time() - start) / len(items)


@comparison
def decide() -> Iterator[Row]:
    """LightGBM has its defaults and one thread, and each of its rows is already an array."""
    import lightgbm

    for name, X, y in _books():
        card = sr.fit_scorecard(X, y, bad=True).with_grades(GRADES)
        codes = pl.col(pl.String, pl.Categorical).cast(pl.String).rank("dense")
        numbers = np.ascontiguousarray(X.with_columns(codes).to_numpy(), dtype=np.float64)
        booster = lightgbm.LGBMClassifier(verbose=-1).fit(numbers, y.to_numpy()).booster_
        bare = partial(booster.predict, raw_score=True, num_threads=1)
        records, rows = X.head(_APPLICANTS).to_dicts(), list(numbers[:_APPLICANTS, None])
        turns = [
            (_seconds_each(card.decide, records), _seconds_each(bare, rows)) for _ in range(_TURNS)
        ]
        ours, theirs = np.min(turns, axis=0)
        measure = f"{name}: four reasons and a grade, on {len(card.features)} features"
        yield speedup(measure, ours, "LightGBM's bare score", theirs, 3)


@comparison
def exported_module() -> Iterator[Row]:
    """In a fresh interpreter, with no compiled copy of the module."""
    script = (
        "import time; start = time.process_time(); import card; print(time.process_time() - start)"
    )
    for name, X, y in _books():
        with tempfile.TemporaryDirectory() as folder:
            sr.fit_scorecard(X, y, bad=True).with_grades(GRADES).to_python(Path(folder, "card.py"))
            run = partial(
                subprocess.check_output, [sys.executable, "-SB", "-c", script], cwd=folder
            )
            seconds = min(float(run()) for _ in range(5))
        yield Row(f"{name}: milliseconds to import", duration(seconds), "", seconds * 1e3, None, 50)


@comparison
def rules_scoring() -> Iterator[Row]:
    """Each has its defaults, and scores 200,000 rows that are already in its own kind of frame."""
    for name in ("broad/electricity", "broad/hotel_bookings", "broad/phoneme"):
        frame = read_set(name)
        model = sr.AdditiveClassifier(interactions="auto").fit(frame, "label").model_
        rows = frame.sample(200_000, with_replacement=True, seed=0)
        table = rows.with_columns(pl.col(pl.String).fill_null("").cast(pl.Categorical)).to_pandas()
        y, text = table.pop("label"), rows.select(pl.col(pl.String)).columns
        peer = tools.quiet_catboost(cat_features=text)
        # The time to score depends on the trees, and not on the rows that they were fitted to.
        peer.fit(table[:3000], y[:3000])
        theirs = timed(partial(peer.predict, table, "RawFormulaVal", thread_count=THREADS), 3)[0]
        ours = timed(partial(model.predict_score, rows, n_jobs=THREADS), 5)[0]
        count = (model.table()["kind"] == "rule").sum()
        yield speedup(f"{name}, with {count:,} rules", ours, "CatBoost's default", theirs, 5)
