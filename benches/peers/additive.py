"""The additive classifier's speed and memory against LightGBM, XGBoost and CatBoost."""

from functools import cache, partial

import numpy as np
import polars as pl

import stumprank as sr
from benches import THREADS, tools
from benches.harness import Row, comparison, duration, in_fresh_process, peak_growth, speedup, timed
from benches.race import CLASSIFIERS, race
from tests.support.workloads import credit_like

ROWS = 1_000_000
# About where the test AUC peaks without smoothing.
RADIUS = 15


@cache
def workload():
    (X, y), (test, test_y) = credit_like(ROWS), credit_like(200_000, seed=1)
    return X, y, pl.DataFrame(X), test, test_y


def fit(frame, y, n_jobs=THREADS, **arguments):
    return sr.AdditiveClassifier(n_jobs=n_jobs, **arguments).fit(frame, y)


def first_fit(arguments):
    """The seconds, and the test AUC. A user's script has no second fit."""
    _, y, frame, test, test_y = workload()
    seconds, fitted = timed(
        partial(sr.AdditiveClassifier(n_jobs=THREADS, **arguments).fit, frame, y)
    )
    return seconds, float(sr.metrics.auc(test_y, fitted.predict_score(test)))


@comparison
def fit_speed():
    X, y, _, test, test_y = workload()
    auc = partial(sr.metrics.auc, test_y)
    for name, arguments, target in (("radius 15", {"radius": RADIUS}, 120), ("defaults", {}, 80)):
        seconds, ours = min(in_fresh_process(first_fit, arguments) for _ in range(2))
        best = race(CLASSIFIERS, (X, y), test, auc, ours - 0.0005)
        measure = f"1M × 50, {name}, a first fit, to within 0.0005 of our test AUC of {ours:.4f}"
        yield speedup(measure, seconds, best.label, best.seconds, target)


@comparison
def thread_scaling():
    _, y, frame, *_ = workload()
    for name, arguments, most in (("radius 15", {"radius": RADIUS}, None), ("defaults", {}, 0.1)):
        one, two = (timed(partial(fit, frame, y, jobs, **arguments), 5)[0] for jobs in (1, 2))
        yield speedup(f"two threads against one, {name}", two, "one thread", one, 1.7)
        yield Row(f"serial share by Amdahl's law, {name}", "", "", 2 * two / one - 1, at_most=most)


def measure_memory(arguments):
    _, y, frame, *_ = workload()
    fit(frame.head(1000), y[:1000])
    return peak_growth(partial(fit, frame, y, **arguments))


@comparison
def fit_memory():
    allowed = ROWS * (2 * 50 + 64)
    for name, arguments in (("radius 15", {"radius": RADIUS}), ("defaults", {})):
        used = in_fresh_process(measure_memory, arguments)
        against = f"2 bytes a cell and 64 a row, {allowed >> 20} MiB"
        yield Row(
            f"peak beyond the frame, {name}",
            f"{used >> 20} MiB",
            against,
            used / allowed,
            at_most=1,
        )


@comparison
def scoring():
    """Each peer has the 600 stumps that it needs to come near our AUC."""
    import lightgbm
    import xgboost

    X, y, frame, *_ = workload()
    model = fit(frame, y).model_
    # The time to score depends on the number of stumps, not on the rows that they were fitted to.
    train, shared = (X[:100_000], y[:100_000]), {"n_estimators": 600, "learning_rate": 0.5}
    lgb = lightgbm.LGBMClassifier(num_leaves=2, verbose=-1, **shared).fit(*train).booster_
    xgb = xgboost.XGBClassifier(max_depth=1, n_jobs=THREADS, **shared).fit(*train).get_booster()
    cat = tools.quiet_catboost(depth=1, **shared).fit(*train)

    def peers(threads):
        return {
            "CatBoost": partial(cat.predict, prediction_type="RawFormulaVal", thread_count=threads),
            "LightGBM": partial(lgb.predict, raw_score=True, num_threads=threads),
            "XGBoost": partial(xgb.inplace_predict, predict_type="margin"),
        }

    # CatBoost is fastest on columns, and the others on rows.
    layouts = {"CatBoost": np.asfortranarray(X), "LightGBM": X, "XGBoost": X}
    times = {
        name: timed(partial(score, layouts[name]), 2)[0] for name, score in peers(THREADS).items()
    }
    ours = timed(partial(model.predict_score, frame, n_jobs=THREADS), 5)[0]
    yield speedup("1M × 50", ours, min(times, key=times.get), min(times.values()), 6)

    row = frame.head(1)
    ours = timed(partial(model.predict_score, row), 2000)[0]
    times = {
        name: timed(lambda score=score: score(row.to_numpy()), 500)[0]
        for name, score in peers(1).items()
    }
    yield speedup("a one-row frame", ours, min(times, key=times.get), min(times.values()), 3)
    ready = timed(partial(peers(1)["LightGBM"], X[:1]), 500)[0]
    yield speedup("one row, the peer given a ready array", ours, "LightGBM", ready, None)


def text_heavy(rows, seed):
    """Twenty text columns of 5 to 400 categories, and five numbers."""
    truth, rng = np.random.default_rng(3), np.random.default_rng(seed)
    columns = {f"number{j}": rng.standard_normal(rows) for j in range(5)}
    logit = 0.3 * sum(columns.values()) - 2
    for j, size in enumerate(np.geomspace(5, 400, 20).astype(int)):
        codes = (size * rng.random(rows) ** 2).astype(int)
        logit += truth.normal(0, 0.25, size)[codes]
        columns[f"text{j}"] = pl.Series([f"category {j} {k}" for k in range(size)])[codes]
    return pl.DataFrame(columns), (rng.logistic(size=rows) < logit).astype(np.int8)


def numeric(rows, seed, width):
    """`credit_like` in up to 50 columns; any others are noise."""
    X, y = credit_like(rows, min(width, 50), seed)
    noise = np.random.default_rng(seed + 9).standard_normal((rows, width - X.shape[1]), np.float32)
    return pl.DataFrame(np.hstack([X, noise])), y


def measure_wide_memory():
    frame, y = numeric(20_000, 0, 2000)
    fit(frame.head(200), y[:200])
    return peak_growth(partial(fit, frame, y))


@comparison
def wide_memory():
    yield Row(
        "20,000 × 2,000: MiB beyond the frame",
        "",
        "",
        in_fresh_process(measure_wide_memory) >> 20,
        at_most=250,
    )


@comparison
def looking_for_copies():
    """The survey of matches, and what fingerprints add to binning."""
    from stumprank._data.holdout import Holdout
    from stumprank._data.intake.plan import Intake
    from stumprank._data.streaming import Survey
    from stumprank._data.training import read_training

    _, y, frame, *_ = workload()
    whole, fitted = timed(partial(fit, frame, y), 3)
    rows = read_training(frame, y)
    features = fitted._plan(Intake(), Survey.of(rows)).settings.features
    surveying, holdout = timed(lambda: Holdout.of(Survey.of(rows), features, 0, THREADS), 5)
    hashed, plain = (
        timed(partial(each.folds, rows, features, 5, y * 1.0, THREADS), 5)[0]
        for each in (holdout, Holdout())
    )
    spent = surveying + max(hashed - plain, 0)
    yield Row(
        "1M × 50: share of a default fit",
        duration(spent),
        duration(whole),
        spent / (whole - spent),
        at_most=0.1,
    )


@comparison
def frame_shapes():
    shapes = {
        "tiny, 1,000 × 20": (partial(numeric, width=20), 1000, 5, 2),
        "text-heavy, 200,000 × 25": (text_heavy, 200_000, 1, 1),
        "wide, 20,000 × 2,000": (partial(numeric, width=2000), 20_000, 1, 15),
    }
    for name, (make, rows, repeats, target) in shapes.items():
        (frame, y), (test, test_y) = make(rows, 0), make(20_000, 1)
        ours, model = timed(partial(fit, frame, y), repeats)
        theirs, score = timed(
            partial(tools.lightgbm, frame, y, num_leaves=2, learning_rate=0.2), repeats
        )
        areas = [
            sr.metrics.auc(test_y, scores) for scores in (model.predict_score(test), score(test))
        ]
        shown = (
            f"{duration(ours)}, AUC {areas[0]:.4f}",
            f"LightGBM {duration(theirs)}, AUC {areas[1]:.4f}",
        )
        yield Row(name, *shown, theirs / ours, at_least=target)
