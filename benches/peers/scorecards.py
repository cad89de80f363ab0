"""Scorecards against optbinning's, and the cost of a validation report."""

import json
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import stumprank as sr
from benches.harness import Row, comparison, duration, speedup, timed
from benches.peers import real
from tests.support.data import BINARY_SETS, FOURTEEN_SETS, data_path, read_set
from tests.support.workloads import credit_like, folds, with_noise

# The mean test AUC over the fourteen sets of cards that keep every column.
UNSELECTED_AUC = 0.85108


def peer_data(frame, label, bad):
    features = frame.drop(label).cast({pl.Categorical: pl.String}).to_pandas()
    texts = features.select_dtypes(exclude="number").columns
    return features.astype(dict.fromkeys(texts, object)), (frame[label] == bad).to_numpy().astype(
        int
    )


def peer_card(features, bads, n_jobs=None):
    """optbinning's defaults, with a logistic regression on the weights of evidence."""
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    return Scorecard(
        BinningProcess(list(features.columns), n_jobs=n_jobs),
        LogisticRegression(max_iter=1000),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
    ).fit(features, bads)


def splits(name):
    frame = read_set(name)
    return [(frame.filter(train), frame.filter(test)) for train, test in folds(frame.height)]


def held_out_auc(card, test, label, bad):
    return sr.metrics.auc(test[label] == bad, -card.points(test))


@comparison
def scorecard_accuracy():
    """Rows that no training case fell in, such as an unused "missing", are not counted."""
    means = []
    for name, (label, bad) in BINARY_SETS.items():
        found = []
        for train, test in splits(name):
            card = sr.fit_scorecard(train, label, bad=bad)
            peer = peer_card(*peer_data(train, label, bad))
            features, bads = peer_data(test, label, bad)
            areas = (
                held_out_auc(card, test, label, bad),
                sr.metrics.auc(bads, -peer.score(features)),
            )
            sizes = (card.table()["count"] > 0).sum(), (peer.table("detailed")["Count"] > 0).sum()
            found.append([*areas, *sizes])
        ours, theirs, rows, their_rows = np.mean(found, axis=0)
        means.append([ours, theirs])
        yield Row(f"{name}: test AUC", f"{ours:.4f}", f"optbinning {theirs:.4f}", ours - theirs)
        sizes = f"{rows:.0f}", f"optbinning {their_rows:.0f}"
        yield Row(f"{name}: rows on the card", *sizes, rows / their_rows)
    ours, theirs = np.mean(means, axis=0)
    yield Row("mean test AUC", f"{ours:.4f}", f"optbinning {theirs:.4f}", ours, max(theirs, 0.8255))


def judged_cards(name, noise=0, **arguments):
    """Over the folds: the mean test AUC, number of features, and number of those that are noise."""
    found = []
    for train, y, test, test_y in real.splits(name):
        if noise:
            train, test = with_noise(train, noise), with_noise(test, noise, seed=1)
        card = sr.fit_scorecard(train, y, bad=True, **arguments)
        kept = sum(feature.startswith("noise_") for feature in card.features)
        found.append((sr.metrics.auc(test_y, -card.points(test)), len(card.features), kept))
    return np.mean(found, axis=0)


@comparison
def scorecard_selection():
    """Default cards on the fourteen sets: clean, with 20 columns of noise, and with grids."""
    found = []
    for name in FOURTEEN_SETS:
        clean, noisy = judged_cards(name), judged_cards(name, noise=20)
        gridded = judged_cards(name, interactions=3)
        found.append((clean[0], noisy[2], gridded[0]))
        ours = f"AUC {noisy[0]:.4f}"
        against = f"clean {clean[0]:.4f} on {clean[1]:.1f} features; grids {gridded[0]:.4f}"
        yield Row(f"{name}: noise columns kept of 20", ours, against, noisy[2])
    clean, kept, gridded = np.mean(found, axis=0)
    yield Row("mean: noise columns kept of 20", "", "", kept, at_most=1)
    against = f"with every column, recorded {UNSELECTED_AUC:.4f}"
    yield Row("mean: clean AUC", f"{clean:.4f}", against, clean, UNSELECTED_AUC - 0.001)
    measure = "mean: AUC gained by at most three grids"
    yield Row(measure, f"{gridded:.4f}", f"plain {clean:.4f}", gridded - clean, 0)


@comparison
def scorecard_heloc():
    (label, bad), areas = BINARY_SETS["heloc"], []
    directions = json.loads(data_path("heloc_monotone.json").read_text())
    for train, test in splits("heloc"):
        card = sr.fit_scorecard(train, label, bad=bad, special=[-7, -8, -9], monotone=directions)
        areas.append(held_out_auc(card, test, label, bad))
    area = float(np.mean(areas))
    yield Row("test AUC with FICO's directions and codes", f"{area:.4f}", "", area, at_least=0.795)


@comparison
def scorecard_speed():
    label, bad = BINARY_SETS["give_me_some_credit"]
    frame = read_set("give_me_some_credit")
    ours, _ = timed(partial(sr.fit_scorecard, frame, label, bad=bad), 3)
    data = peer_data(frame, label, bad)
    # Its worker processes do not always pay for themselves, so it gets the better of the two.
    theirs = min(timed(partial(peer_card, *data, jobs), 2)[0] for jobs in (1, os.cpu_count()))
    yield speedup("a card on give_me_some_credit", ours, "optbinning", theirs, 1)


@comparison
def report_speed():
    X, y = credit_like(1_000_000)
    wide = pl.DataFrame(X).with_columns(label=y)
    loans = sr.datasets.make_loans(1_000_000)
    month = pl.int_range(pl.len()) % 12
    for name, frame, by in (("credit_like", wide, month), ("loans", loans, "application_date")):
        fit, fitted = timed(partial(sr.AdditiveClassifier().fit, frame, "label"), 2)
        rival = sr.AdditiveClassifier().fit(frame.head(20_000), "label")
        with tempfile.TemporaryDirectory() as folder:
            write = partial(sr.report, fitted, frame, "label", Path(folder) / "report.html")
            report, _ = timed(partial(write, reference=frame, challenger=rival, by=by), 2)
        measure = f"a report on 1,000,000 rows of {name}, with every section, in default fits"
        yield Row(measure, duration(report), f"one fit {duration(fit)}", report / fit, at_most=5)


@comparison
def screen_speed():
    X, y = credit_like(1_000_000)
    frame = pl.DataFrame(X).with_columns(label=y)
    fit, _ = timed(partial(sr.AdditiveClassifier().fit, frame, "label"), 3)
    ours, _ = timed(partial(sr.screen, frame, "label", by=pl.int_range(pl.len()) % 12), 3)
    measure = "screening 1,000,000 rows of 50 columns by month, in default fits"
    yield Row(measure, duration(ours), f"one fit {duration(fit)}", ours / fit, at_most=2)


@comparison
def screen_iv():
    """On optbinning's own bins. It gives no IV to a bin that lacks a class: those are skipped."""
    from optbinning import OptimalBinning

    frame, gaps = read_set("lending_club_2018"), []
    for column in frame.drop("loan_status", "issue_d"):
        is_text = column.dtype == pl.String
        peer = OptimalBinning(dtype="categorical" if is_text else "numerical")
        bins = peer.fit(column.to_numpy(), frame["loan_status"].to_numpy()).binning_table.build()
        if not ((bins["Count"] > 0) & (bins["Event"] * bins["Non-event"] == 0)).any():
            splits = [list(group) for group in peer.splits] if is_text else peer.splits
            given = {"groups" if is_text else "edges": {column.name: splits}}
            found = sr.screen(column.to_frame(), frame["loan_status"], **given)
            gaps.append(abs(found["iv"].item() - peer.binning_table.iv))
    measure = f"the largest difference in IV over {len(gaps)} columns of lending_club_2018"
    yield Row(measure, "", "optbinning", max(gaps), at_most=1e-9)
