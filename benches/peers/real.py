"""The additive classifier and the card on 32 real sets: accuracy, robustness and speed."""

import importlib
from functools import cache, partial

import numpy as np
import polars as pl

import stumprank as sr
from benches import THREADS, tools
from benches.harness import Row, comparison, speedup, timed
from tests.support.data import BROAD_SETS, FOURTEEN_SETS, read_set
from tests.support.workloads import folds, with_noise

TOOLS = {
    "stumprank": tools.stumprank,
    "stumprank, interactions": partial(tools.stumprank, interactions="auto"),
    "card": tools.card,
    "card, interactions": partial(tools.card, interactions="auto"),
    "LightGBM": tools.lightgbm,
    "CatBoost": tools.catboost,
}
LIGHTGBM_LOG_LOSS = 0.3126
# Its mean test AUC on the same folds, as recorded with the data.
LIGHTGBM_BROAD = {
    "airline_satisfaction": 0.9947,
    "bondora": 0.7989,
    "cell2cell": 0.6605,
    "electricity": 0.8998,
    "eu_direct_lapse": 0.6175,
    "home_credit": 0.7377,
    "hotel_bookings": 0.8375,
    "in_vehicle_coupon": 0.8386,
    "japanese_credit": 0.9358,
    "jm1": 0.7117,
    "marketing_campaign": 0.9010,
    "pakdd2010": 0.6216,
    "phoneme": 0.9534,
    "qsar": 0.9270,
    "santander": 0.8372,
    "spambase": 0.9891,
    "thomas_loans": 0.6121,
    "vehicle_fraud": 0.8418,
}


def splits(name):
    """Each fold's training frame and labels, then its test frame and labels."""
    (label, positive), frame = (FOURTEEN_SETS | BROAD_SETS)[name], read_set(name)
    y, frame = (frame[label] == positive).to_numpy(), frame.drop(label)
    return [(frame.filter(a), y[a], frame.filter(b), y[b]) for a, b in folds(frame.height)]


@cache
def judged(name, tool="stumprank", change="clean"):
    """The mean test AUC and log loss, and the mean numbers of lines and of rules."""
    results = []
    for train, y, test, test_y in splits(name):
        if change == "doubled":
            train, y = pl.concat([train, train]), np.tile(y, 2)
        elif change == "noise":
            train, test = with_noise(train, 20), with_noise(test, 20, seed=1)
        predict = TOOLS[tool](train, y)
        found, rules = predict(test), (predict.model.table()["kind"] == "rule").sum()
        area = sr.metrics.auc(test_y, found)
        results.append((area, tools.log_loss(test_y, found), predict.model.lines, rules))
    return np.mean(results, axis=0)


def described(result):
    return "AUC {:.4f}, log loss {:.4f}, {:,.0f} lines, {:,.0f} rules".format(*result)


def gains(sets, tool):
    """Yields what interactions gain on each set, and returns the results without them and with."""
    plain, paired = (
        np.array([judged(name, each) for name in sets]) for each in (tool, f"{tool}, interactions")
    )
    for name, alone, own in zip(sets, plain, paired, strict=True):
        measure = f"{name}: AUC gained by interactions, {tool}"
        yield Row(measure, described(own), described(alone), own[0] - alone[0], -0.003)
    return plain, paired


@comparison
def real_accuracy():
    plain, paired = yield from gains(FOURTEEN_SETS, "stumprank")
    amazon = list(FOURTEEN_SETS).index("amazon_access")
    # Its signal lies partly in labels of under five rows, which no model may store.
    yield Row("amazon_access, default: AUC", "", "", plain[amazon, 0], 0.853)
    yield Row("amazon_access, interactions: AUC", "", "", paired[amazon, 0], 0.864)
    plain, paired = plain.mean(axis=0), paired.mean(axis=0)
    yield Row("mean, default: AUC", described(plain), "", plain[0], 0.856)
    yield Row("mean, interactions: AUC", described(paired), "", paired[0], 0.8716)
    against = "LightGBM, recorded"
    yield Row("mean, interactions: log loss", "", against, paired[1], at_most=LIGHTGBM_LOG_LOSS)


@comparison
def broad_accuracy():
    plain, paired = yield from gains(BROAD_SETS, "stumprank")
    behind = {
        name: LIGHTGBM_BROAD[name.removeprefix("broad/")] - own[0]
        for name, own in zip(BROAD_SETS, paired, strict=True)
    }
    worst = max(behind, key=behind.get)
    yield Row(
        "the furthest behind in AUC", worst, "LightGBM, recorded", behind[worst], at_most=0.012
    )
    plain, paired = plain.mean(axis=0), paired.mean(axis=0)
    yield Row("mean, default: AUC", described(plain), "", plain[0])
    yield Row("mean, interactions: AUC", described(paired), "", paired[0], 0.8225)
    yield Row("mean, interactions: log loss", "", "", paired[1], at_most=0.349)


@comparison
def card_interactions():
    for sets in (FOURTEEN_SETS, BROAD_SETS):
        plain, paired = (each.mean(axis=0) for each in (yield from gains(sets, "card")))
        yield Row(f"mean of {len(sets)}: AUC", described(paired), described(plain), paired[0])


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
    # So that no import counts.
    tools.stumprank(train.head(200), np.arange(200) % 2, radius=1)
    importlib.import_module("lightgbm")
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
def broad_speed_catboost():
    yield from ratios("stumprank, interactions", "CatBoost", THREADS, None, 30, BROAD_SETS)
