"""The additive classifier's defaults on real data, against an additive EBM."""

from functools import partial

import numpy as np
import polars as pl

import stumprank as sr
from benches import THREADS
from benches.harness import Row, comparison, speedup, timed
from benches.peers.real import splits
from tests.support.data import BINARY_SETS


def run_ours(train, y, test):
    seconds, model = timed(partial(sr.AdditiveClassifier(n_jobs=THREADS).fit, train, y), 2)
    return seconds, model.predict_score(test).to_numpy(), model.model_.table().height


def run_ebm(train, y, test):
    from interpret.glassbox import ExplainableBoostingClassifier

    ebm = ExplainableBoostingClassifier(interactions=0, outer_bags=4, n_jobs=THREADS)
    seconds, _ = timed(partial(ebm.fit, train.to_pandas(), y))
    return seconds, ebm.decision_function(test.to_pandas()), sum(map(len, ebm.term_scores_))


def cross_validate(run, name):
    """Mean seconds, test AUC, log-loss and table rows."""
    results = []
    for train, y, test, test_y in splits(name):
        seconds, scores, size = run(train, y, test)
        loss = np.logaddexp(0, np.where(test_y, -scores, scores)).mean()
        results.append((seconds, sr.metrics.auc(test_y, scores), loss, size))
    return dict(zip(("seconds", "auc", "loss", "size"), np.mean(results, axis=0), strict=True))


def describe(result):
    return f"AUC {result['auc']:.4f}, log-loss {result['loss']:.4f}, {result['size']:,.0f} rows"


@comparison
def against_ebm():
    pairs = []
    for at, name in enumerate(BINARY_SETS):
        ours, theirs = cross_validate(run_ours, name), cross_validate(run_ebm, name)
        pairs.append((ours, theirs))
        yield Row(
            f"{name}: AUC less EBM's", describe(ours), describe(theirs), ours["auc"] - theirs["auc"]
        )
        # The sets are in order of size, and the speed target is for the three largest.
        yield speedup(
            f"{name}: a fit", ours["seconds"], "EBM", theirs["seconds"], 30 if at >= 2 else None
        )
    ours, theirs = (
        pl.DataFrame(side).mean().row(0, named=True) for side in zip(*pairs, strict=True)
    )
    yield Row(
        "mean: AUC less EBM's",
        describe(ours),
        describe(theirs),
        ours["auc"] - theirs["auc"],
        at_least=0,
    )
    yield Row("mean: table rows over EBM's", "", "", ours["size"] / theirs["size"], at_most=0.2)
