"""AUC against lines: cards under a budget, against optbinning, RuleFit and FIGS."""

import time
import warnings
from functools import partial

import numpy as np
import polars as pl

import stumprank as sr
from benches import tools
from benches.harness import Row, comparison, duration
from benches.peers import real
from benches.peers.scorecards import peer_data
from stumprank._report import drawing
from stumprank._report.drawing import marks
from tests.support.data import BROAD_SETS, FOURTEEN_SETS, ROOT

SUITES = {"broad": [*BROAD_SETS], "shared": [n for n in FOURTEEN_SETS if n != "amazon_access"]}
TARGETS = {"broad": {50: 0.807, 100: 0.811}, "shared": {50: 0.858, 100: 0.861}}
BUDGETS = (25, 50, 100)
# The peers are slow, so every tool gets this many rows of the first fold, and the peers this many
# columns: those that LightGBM finds most useful.
PEER_ROWS, PEER_COLUMNS = 3_000, 40


def judged(names, **arguments):
    """The mean test AUC of cards, the most lines that one has, and their processor time."""
    areas, lines, seconds = [], 0, 0.0
    for name in names:
        own = []
        for train, y, test, test_y in real.splits(name):
            start = time.process_time()
            card = sr.fit_scorecard(train, y, bad=True, **arguments)
            seconds += time.process_time() - start
            own.append(sr.metrics.auc(test_y, -card.points(test)))
            lines = max(lines, card.lines)
        areas.append(np.mean(own))
    return np.mean(areas), lines, seconds


@comparison
def one_page():
    for suite, names in SUITES.items():
        usual, unlimited = judged(names), judged(names, interactions="auto")
        against = f"default card {usual[0]:.4f}"
        plain = judged(names, max_lines=50)[0]
        yield Row(f"{suite}, 50 bins: AUC", f"{plain:.4f}", against, plain - usual[0], -0.003)
        for most in BUDGETS:
            area, lines, seconds = judged(names, max_lines=most, interactions="auto")
            target = TARGETS[suite].get(most, round(usual[0], 4))
            yield Row(f"{suite}, {most} lines: AUC", f"{lines} at most", against, area, target)
            times = duration(seconds), f"no budget {duration(unlimited[2])}"
            yield Row(f"{suite}, {most} lines: time", *times, seconds / unlimited[2], at_most=1.5)


def ours(train, y, test):
    for most in BUDGETS:
        card = sr.fit_scorecard(train, y, bad=True, max_lines=most, interactions="auto")
        yield card.lines, -card.points(test)


def useful(train, y):
    import lightgbm

    fitted = lightgbm.LGBMClassifier(
        n_estimators=30, num_leaves=8, importance_type="gain", n_jobs=1, verbose=-1
    ).fit(train, y)
    return np.sort(np.argsort(-fitted.feature_importances_)[:PEER_COLUMNS])


def optbinning(train, y, test):
    """Five bins a feature at most. Features join by the log loss that they save for each line."""
    from optbinning import OptimalBinning
    from sklearn.linear_model import LogisticRegression

    codes = train.with_columns(
        pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).rank("dense")
    )
    names = [train.columns[at] for at in useful(codes.cast(pl.Float64).to_numpy(), y)]
    rows, new = (peer_data(each[names].with_columns(y=0), "y", 1)[0] for each in (train, test))
    lines, evidence = [], []
    for name in names:
        kind = "categorical" if rows[name].dtype == object else "numerical"
        bins = OptimalBinning(dtype=kind, max_n_bins=5).fit(rows[name].to_numpy(), y.astype(int))
        lines.append((bins.binning_table.build(add_totals=False)["Count"] > 0).sum())
        woe = partial(bins.transform, metric_missing="empirical")
        evidence.append([woe(each[name].to_numpy()) for each in (rows, new)])
    X, later = (np.column_stack(each) for each in zip(*evidence, strict=True))
    lines, chosen, chance = np.array(lines), [], np.full(len(y), y.mean())
    for most in BUDGETS:
        while len(
            fits := np.setdiff1d(np.flatnonzero(lines <= most - lines[chosen].sum()), chosen)
        ):
            root = np.sqrt(chance * (1 - chance))[:, None]
            basis = np.linalg.qr(np.column_stack([root, X[:, chosen] * root]))[0]
            own = X[:, fits] * root - basis @ (basis.T @ (X[:, fits] * root))
            gains = ((y - chance) @ X[:, fits]) ** 2 / ((own**2).sum(axis=0) + 1)
            chosen.append(fits[(gains / lines[fits]).argmax()])
            fitted = LogisticRegression(max_iter=1000).fit(X[:, chosen], y)
            chance = fitted.predict_proba(X[:, chosen])[:, 1]
        yield lines[chosen].sum(), fitted.decision_function(later[:, chosen])


def numbers(train, y, test):
    """A flag for each label and for each column's gaps, which get the median."""
    both = pl.concat([train, test])
    texts = [
        name for name, dtype in both.schema.items() if dtype in (pl.String, pl.Categorical, pl.Enum)
    ]
    columns = [both.drop(texts).cast(pl.Float64).to_numpy()] if len(texts) < both.width else []
    for name in texts:
        common = train[name].drop_nulls().value_counts().sort("count", name)[name].tail(30)
        columns += [both[name].eq_missing(label).to_numpy()[:, None] for label in common]
    X = np.hstack(columns, dtype=float)
    gaps = np.isnan(X)
    X = np.where(gaps, np.nan_to_num(np.nanmedian(X[: len(y)], axis=0)), X)
    X = np.hstack([X, gaps[:, gaps.any(axis=0)]])
    kept = useful(X[: len(y)], y)
    return X[: len(y), kept], X[len(y) :, kept]


def rulefit(train, y, test):
    """A line for each rule, of up to three conditions, and for each slope."""
    from imodels import RuleFitClassifier

    X, later = numbers(train, y, test)
    for most in BUDGETS:
        fitted = RuleFitClassifier(max_rules=most, cv=False, random_state=0).fit(X, y.astype(int))
        yield np.count_nonzero(fitted.coef), fitted.predict_proba(later)[:, 1]


def figs(train, y, test):
    """A line for each split, however deep."""
    from imodels import FIGSClassifier

    X, later = numbers(train, y, test)
    for most in BUDGETS:
        fitted = FIGSClassifier(max_rules=most, random_state=0).fit(X, y.astype(int))
        yield fitted.complexity_, fitted.predict_proba(later)[:, 1]


def catboost(train, y, test):
    yield 0, tools.catboost(train, y)(test)


def curve(tool, names=BROAD_SETS):
    """For each budget: the mean number of lines, and the mean test AUC."""
    found = []
    for name in names:
        train, y, test, test_y = real.splits(name)[0]
        rows = np.random.default_rng(0).permutation(len(y))[:PEER_ROWS]
        with warnings.catch_warnings(action="ignore"):
            sizes = tool(train[rows], y[rows], test)
            found.append([(lines, sr.metrics.auc(test_y, score)) for lines, score in sizes])
    return np.mean(found, axis=0)


def draw(curves, level):
    frames = {k: pl.DataFrame({"lines": BUDGETS, "auc": own[:, 1]}) for k, own in curves.items()}
    frames["CatBoost"] = pl.DataFrame({"lines": BUDGETS, "auc": float(level)})
    x, y = marks.Axis("lines", "most lines", "d"), marks.Axis("auc", "mean test AUC", zero=False)
    chart = marks.layered(marks.lines(marks.stacked(frames), x, y))
    (ROOT / "docs" / "images" / "lines.png").write_bytes(drawing.png(chart, dpi=144))


@comparison
def one_page_peers():
    """It also draws the curves, into the manual."""
    peers = {"optbinning": optbinning, "RuleFit": rulefit, "FIGS": figs}
    curves = {name: curve(tool) for name, tool in ({"stumprank": ours} | peers).items()}
    level = curve(catboost)[0, 1]
    draw(curves, level)
    for at, most in enumerate(BUDGETS):
        lines, area = curves["stumprank"][at]
        own = f"{area:.4f} in {lines:.0f}"
        for name in peers:
            their_lines, theirs = curves[name][at]
            against = f"{name} {theirs:.4f} in {their_lines:.0f}"
            yield Row(f"{most} lines: AUC gained", own, against, area - theirs, 0)
        yield Row(f"{most} lines: AUC gained", own, f"CatBoost {level:.4f}", area - level)
