"""The additive classifier on fourteen real sets: its accuracy, its robustness and its speed."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

import stumprank as sr
from benches import THREADS, tools
from benches.harness import Row, comparison, duration, speedup, timed
from tests.support.data import BROAD_SETS, FOURTEEN_SETS, read_set
from tests.support.workloads import folds, with_noise

TOOLS = {
    "stumprank": tools.stumprank,
    "stumprank, interactions": partial(tools.stumprank, interactions="auto"),
    "LightGBM": tools.lightgbm,
    "CatBoost": tools.catboost,
    "EBM": tools.ebm,
}
# EBM does not finish on its thousands of labels.
BEYOND_EBM = "amazon_access"
LIGHTGBM_LOG_LOSS = 0.3126


def splits(name):
    """Each fold's training frame and labels, then its test frame and labels."""
    (label, positive), frame = (FOURTEEN_SETS | BROAD_SETS)[name], read_set(name)
    y, frame = (frame[label] == positive).to_numpy(), frame.drop(label)
    return [(frame.filter(a), y[a], frame.filter(b), y[b]) for a, b in folds(frame.height)]


@cache
def judged(name, tool="stumprank", change="clean"):
    """The mean test AUC and log loss, and the mean number of tables of pairs and of their cells."""
    results = []
    for train, y, test, test_y in splits(name):
        if change == "doubled":
            train, y = pl.concat([train, train]), np.tile(y, 2)
        elif change == "noise":
            train, test = with_noise(train, 20), with_noise(test, 20, seed=1)
        predict = TOOLS[tool](train, y)
        found, cells = predict(test), (predict.model.table()["kind"] == "cell").sum()
        area, tables = sr.metrics.auc(test_y, found), len(predict.model.interactions)
        results.append((area, tools.log_loss(test_y, found), tables, cells))
    return np.mean(results, axis=0)


def described(result):
    return f"AUC {result[0]:.4f}, log loss {result[1]:.4f}"


@comparison
def real_accuracy():
    plain = np.array([judged(name) for name in FOURTEEN_SETS])
    paired = np.array([judged(name, "stumprank, interactions") for name in FOURTEEN_SETS])
    for name, alone, own in zip(FOURTEEN_SETS, plain, paired, strict=True):
        ours = f"{described(own)}, {own[2]:.0f} tables of {own[3]:,.0f} cells"
        yield Row(f"{name}: AUC gained by pairs", ours, described(alone), own[0] - alone[0], -0.003)
    amazon = list(FOURTEEN_SETS).index("amazon_access")
    # Its signal lies partly in labels of under five rows, which no model may store.
    yield Row("amazon_access, default: AUC", "", "", plain[amazon, 0], 0.853)
    yield Row("amazon_access, interactions: AUC", "", "", paired[amazon, 0], 0.864)
    plain, paired = plain.mean(axis=0), paired.mean(axis=0)
    yield Row("mean, default: AUC", described(plain), "", plain[0], 0.856)
    yield Row("mean, interactions: AUC", described(paired), "", paired[0], 0.869)
    against = "LightGBM, recorded"
    yield Row("mean, interactions: log loss", "", against, paired[1], at_most=LIGHTGBM_LOG_LOSS)


@comparison
def real_robustness():
    for name in FOURTEEN_SETS:
        clean, doubled, noisy = (judged(name, change=way) for way in ("clean", "doubled", "noise"))
        changed = f"doubled: {described(doubled)}; 20 noise columns: {described(noisy)}"
        lost = clean[0] - doubled[0]
        yield Row(f"{name}: AUC lost by doubling", changed, described(clean), lost, at_most=0.005)


@cache
def raced(name, tool, threads):
    """Seconds from frame to model on the first fold, and the test AUC there."""
    train, y, test, test_y = splits(name)[0]
    work = partial(TOOLS[tool], train, y, threads)
    seconds, predict = timed(work)
    if seconds < 1:
        seconds = min(seconds, timed(work, 2 if seconds < 0.3 else 1)[0])
    return seconds, float(sr.metrics.auc(test_y, predict(test)))


def ratios(tool, peer, threads, each, total, sets=FOURTEEN_SETS):
    times = np.array([[raced(name, t, threads)[0] for t in (tool, peer)] for name in sets])
    for name, (ours, theirs) in zip(sets, times, strict=True):
        yield speedup(f"{name}: {tool}, {threads} threads", ours, peer, theirs, each)
    ours, theirs = times.sum(axis=0)
    yield speedup(f"all {len(sets)}: {tool}, {threads} threads", ours, peer, theirs, total)


@comparison
def real_speed():
    for threads in (1, THREADS):
        yield from ratios("stumprank", "LightGBM", threads, 3, 15)
    yield from ratios("stumprank, interactions", "LightGBM", THREADS, None, 4)


@comparison
def broad_speed():
    yield from ratios("stumprank", "LightGBM", 1, 5, 15, BROAD_SETS)
    yield from ratios("stumprank, interactions", "LightGBM", 1, None, 5, BROAD_SETS)


@comparison
def real_speed_catboost():
    yield from ratios("stumprank, interactions", "CatBoost", THREADS, None, 40)


@comparison
def real_chart():
    """Also redraws the README's chart."""
    points, names = [], [name for name in FOURTEEN_SETS if name != BEYOND_EBM]
    for tool in TOOLS:
        seconds, areas = zip(*(raced(name, tool, THREADS) for name in names), strict=True)
        points.append({"tool": tool, "seconds": sum(seconds), "auc": np.mean(areas)})
        yield Row(f"thirteen sets, first fold: {tool}", duration(sum(seconds)), "", np.mean(areas))
    draw(points)


def draw(points):
    import altair as alt

    base = alt.Chart(pl.DataFrame(points).sort("seconds").with_row_index()).encode(
        alt.X("seconds", title="seconds to fit all thirteen").scale(type="log", padding=70),
        alt.Y("auc", title="mean test AUC").scale(zero=False, padding=25),
        alt.Color("tool", legend=None),
    )
    # Above and below by turns, so that neighbours' names do not overlap.
    names = base.mark_text(dy=alt.expr("datum.index % 2 ? 16 : -15")).encode(text="tool")
    marks = base.mark_circle(size=160, opacity=1) + names
    chart = marks.properties(title="Thirteen real sets, two threads", width=520, height=260)
    chart.save(Path(__file__).parents[2] / "docs" / "images" / "auc-against-time.svg")
