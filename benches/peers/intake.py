"""Intake: what its findings gain and cost in accuracy, and what it costs in time."""

import warnings

import numpy as np
import polars as pl

import stumprank as sr
from benches import THREADS
from benches.harness import Row, comparison, duration, timed
from benches.peers.real import splits
from stumprank._data.intake.decide import InMemory, take_in
from stumprank._data.training import read_training
from tests.support.data import BROAD_SETS, FOURTEEN_SETS, read_set
from tests.support.workloads import credit_like


def fitted(frame, y, keep=None, **roles):
    return sr.AdditiveClassifier(keep=keep, n_jobs=THREADS).fit(frame, y, **roles).model_


def taken_in(frame, y):
    rows = InMemory(read_training(frame, y))
    return take_in(rows, {}, {"label": y}, THREADS)[0]


@comparison
def intake_findings():
    """Each fold on which groups are found or columns left out, against a fit that does neither."""
    warnings.simplefilter("ignore", sr.DataWarning)
    losses = {}
    for name in FOURTEEN_SETS | BROAD_SETS:
        differences = []
        for *rows, test, test_y in splits(name):
            intake, difference = taken_in(*rows), 0.0
            if intake.groups or intake.dropped:
                models = fitted(*rows), fitted(*rows, test.columns, validation_group=False)
                found, off = (sr.metrics.auc(test_y, m.predict_score(test)) for m in models)
                difference = off - found
            differences.append(difference)
        losses[name] = np.mean(differences)
        if any(differences):
            yield Row(f"{name}: AUC lost", "", "no findings", losses[name], at_most=0.002)
    yield Row(f"the worst of {len(losses)} sets", "", "", max(losses.values()), at_most=0.002)


@comparison
def intake_panel():
    """Shuffled mortgages with no id, judged on a fifth of the loans."""
    outcomes = ("default_time", "payoff_time", "status_time")
    labels = {
        "ever defaults": pl.col(outcomes[0]).max().over("id"),
        "defaults now": pl.col(outcomes[0]),
    }
    for name, label in labels.items():
        rows = read_set("broad/mortgage_panel").with_columns(label=label).drop(outcomes)
        rows = rows.sample(fraction=1, shuffle=True, seed=0)
        train, test = (rows.filter((pl.col("id") % 5 == 0) == side) for side in (False, True))
        models = [
            fitted(train.drop("id"), "label", validation_group=g)
            for g in (None, train["id"], False)
        ]
        found, told, unsought = (
            sr.metrics.auc(test["label"], m.predict_score(test)) for m in models
        )
        against = f"told the loans {told:.4f}; none sought {unsought:.4f}"
        yield Row(
            f"{name}: AUC below the fit told the loans",
            f"{found:.4f}",
            against,
            told - found,
            at_most=0.005,
        )


@comparison
def intake_speed():
    warnings.simplefilter("ignore", sr.DataWarning)
    X, y = credit_like(1_000_000)
    frame = pl.DataFrame(X)
    loans = sr.datasets.make_loans(1_000_000)
    for name, rows in {
        "1M × 50 numbers": (frame, y),
        "1M loans, with text": (loans, "label"),
    }.items():
        ours, whole = (
            timed(lambda rows=rows: taken_in(*rows), 5)[0],
            timed(lambda rows=rows: fitted(*rows), 5)[0],
        )
        yield Row(
            f"{name}: share of a default fit",
            duration(ours),
            duration(whole),
            ours / whole,
            at_most=0.15,
        )

    def seconds(rows, copies):
        part = frame.head(rows)
        wide = pl.concat(
            [part.select(pl.all().shuffle().name.suffix(f"_{k}")) for k in range(copies)],
            how="horizontal",
        )
        return timed(lambda: taken_in(wide, y[:rows]), 5)[0]

    base = seconds(100_000, 1)
    for name, size in {"rows": (1_000_000, 1), "columns": (100_000, 10)}.items():
        more = seconds(*size)
        yield Row(f"ten times the {name}", duration(more), duration(base), more / base, at_most=10)


@comparison
def batch_checks():
    """What the check of a batch adds to scoring it."""
    X, y = credit_like(1_000_000)
    frame = pl.DataFrame(X)
    loans = sr.datasets.make_loans(1_000_000).drop("application_date")
    for name, (rows, labels) in {
        "50 numbers": (frame, y),
        "loans": (loans, loans["label"]),
    }.items():
        model = fitted(rows.head(50_000).drop("label", strict=False), labels[:50_000])
        for size in (100, 10_000, 1_000_000):
            batch, repeats = rows.head(size), 20 if size > 10_000 else 500
            imported = sr._core.intake.Imported(model._spec.read(batch))
            check = timed(lambda m=model, i=imported: m._spec._watch.check(i, set()), repeats)[0]
            whole = timed(lambda m=model, b=batch: m.predict_score(b, n_jobs=THREADS), repeats)[0]
            yield Row(
                f"{name}, {size:,} rows",
                duration(check),
                duration(whole),
                check / whole,
                at_most=0.1,
            )
