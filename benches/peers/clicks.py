"""Rankers on click logs and on the judged sets, against LightGBM."""

from functools import partial
from itertools import product

import numpy as np
import polars as pl

import stumprank as sr
from benches import THREADS
from benches.harness import Row, comparison, duration, speedup, timed
from benches.peers.ranking import queries
from tests.support import protocols
from tests.support.click_logs import APPEAL, FEATURES, hidden_signal_log
from tests.support.data import JUDGED_SETS, read_set
from tests.support.workloads import click_log

FIVE_SETS = (*JUDGED_SETS, "broad/msrd_movies")
SHOWN, VISITS = 10, 10


class LambdaMart:
    """LightGBM behind our rankers' calls. With `position`, it estimates the bias too."""

    def __init__(self, rounds=100, **settings):
        self.rounds = rounds
        self.settings = {
            "objective": "lambdarank",
            "num_threads": THREADS,
            "verbose": -1,
        } | settings

    def fit(self, frame, label, qid, position=None):
        import lightgbm

        frame = frame if frame[qid].is_sorted() else frame.sort(qid, maintain_order=True)
        self.features = [name for name in frame.columns if name not in (label, qid, position)]
        data = lightgbm.Dataset(
            frame[self.features].to_numpy(),
            frame[label].to_numpy(),
            group=frame[qid].rle().struct.field("len").to_numpy(),
            position=position and frame[position].cast(pl.Int32).to_numpy(),
        )
        self.booster = lightgbm.train(self.settings, data, self.rounds)
        return self

    def predict_score(self, frame):
        return self.booster.predict(frame[self.features].to_numpy())


def ndcg(ranker, judged):
    return sr.metrics.ndcg(judged["relevance"], ranker.predict_score(judged), judged["qid"])


def fitted(log, **bias):
    ranker = sr.AdditiveRanker(n_jobs=THREADS)
    return ranker.fit(log, "click", qid="session", validation_group="query", **bias)


@comparison
def clicks_accuracy():
    mq2008, found = read_set("mq2008"), []
    for seed in range(3):
        (log, judged), (fair, _) = click_log(mq2008, seed), click_log(mq2008, seed, bias=0)
        rankers = {
            "position": fitted(log, position="position"),
            "propensity": fitted(log.drop("position"), propensity=1 / log["position"]),
            "lightgbm": LambdaMart().fit(log.drop("query"), "click", "session", "position"),
            "fair": fitted(fair.drop("position")),
            "fair, position": fitted(fair, position="position"),
        }
        bias = rankers["position"].position_bias_
        error = (bias["bias"] * bias["position"] - 1).abs().mean()
        found.append({name: ndcg(each, judged) for name, each in rankers.items()} | {"bias": error})
    mean = pl.DataFrame(found).mean().row(0, named=True)
    peer = f"LightGBM with positions {mean['lightgbm']:.4f}"
    for given in ("position", "propensity"):
        yield Row(f"click log, NDCG@10 with {given}=", "", peer, mean[given], at_least=0.69)
    yield Row("click log, mean relative error of the bias", "", "1/position", mean["bias"])
    yield Row(
        "click log with no bias, NDCG@10 lost to position=",
        f"{mean['fair, position']:.4f}",
        f"without {mean['fair']:.4f}",
        mean["fair"] - mean["fair, position"],
        at_most=0.005,
    )


@comparison
def clicks_hidden_signal():
    """The live ranker knows something that the features do not."""
    losses, covered, refused = [], [], 0
    grid = product((0, 0.5, 1, 2), (0.1, 0.3, 1), (1, 0.5))
    for seed, (hidden, jitter, power) in enumerate(2 * list(grid)):
        truth = np.arange(1.0, SHOWN + 1) ** -power
        log, judged = hidden_signal_log(seed, hidden=hidden, jitter=jitter, bias=truth)
        log = log.select(*FEATURES, "click", "query", "position", "seen", session="visit")
        judged = judged.rename({"grade": "relevance", "query": "qid"})
        try:
            ranker = fitted(log.drop("seen"), position="position")
        except sr.InputError:
            refused += 1
            continue
        known = fitted(log.drop("position"), propensity="seen")
        losses.append(ndcg(known, judged) - ndcg(ranker, judged))
        low, high = ranker.position_bias_intervals_["low", "high"].to_numpy().T
        covered += [*((low <= truth) & (truth <= high))[1:]]
    ours = f"mean {np.mean(losses):.4f}; {refused} of {seed + 1} logs refused"
    yield Row(
        "most NDCG@10 lost to position=", ours, "true propensities", max(losses), at_most=0.01
    )
    yield Row("coverage of the bias's intervals", "", "95%", np.mean(covered), at_least=0.9)


@comparison
def clicks_false_wins():
    """The tutorial's test, of two scores that are equally good."""
    traffic = {
        "10 visits a query": np.full(100, VISITS),
        "Zipf's law": 1 + 150 // np.arange(1, 301),
    }
    for name, visits in traffic.items():
        rng, query = np.random.default_rng(0), np.repeat(np.arange(len(visits)), visits)
        visit, place = np.divmod(np.arange(SHOWN * len(query)), SHOWN)
        document, seen = query[visit] * SHOWN + place, 1 / (place + 1)
        groups = {"named": query[visit], "recognised": None, "ignored": False}
        wins = dict.fromkeys(groups, 0)
        for _ in range(500):
            merit = rng.normal(size=SHOWN * len(visits))
            scores = (merit + rng.normal(size=(2, len(merit))))[:, document]
            clicks = (
                rng.random(len(seen)) < APPEAL[np.digitize(merit, [0, 0.7, 1.3])][document] * seen
            )
            for way, group in groups.items():
                test = sr.metrics.compare_queries(
                    clicks, *scores, visit, "ndcg@5", propensity=seen, validation_group=group
                )
                wins[way] += (test.low > 0) / 500
        for way in ("named", "recognised"):
            against = f"visits as independent {wins['ignored']:.3f}"
            yield Row(f"false wins, {name}, queries {way}", "", against, wins[way], at_most=0.07)


@comparison
def judged_against_lambdamart():
    """Both rankers at their most flexible, on all five folds of five sets."""
    rankers = {
        "BoostingRanker": sr.BoostingRanker(n_jobs=THREADS),
        "AdditiveRanker with pairs": sr.AdditiveRanker(interactions="auto", n_jobs=THREADS),
    }
    theirs = [protocols.judged_ndcg(LambdaMart(), name) for name in FIVE_SETS]
    for kind, ranker in rankers.items():
        ours = [protocols.judged_ndcg(ranker, name) for name in FIVE_SETS]
        targets = [None] * 4 + [None if kind == "BoostingRanker" else -0.004, 0]
        figures = [*ours, np.mean(ours)], [*theirs, np.mean(theirs)], targets
        for name, own, other, target in zip((*FIVE_SETS, "mean"), *figures, strict=True):
            against = f"LightGBM {other:.4f}"
            yield Row(f"{kind}, {name}, NDCG@10", f"{own:.4f}", against, own - other, target)


@comparison
def judged_accuracy():
    peers = {
        "LightGBM, defaults": LambdaMart(),
        "LightGBM, 300 stumps": LambdaMart(300, num_leaves=2),
    }
    ours, *theirs = (
        [protocols.judged_ndcg(ranker, name) for name in JUDGED_SETS]
        for ranker in (sr.AdditiveRanker(n_jobs=THREADS), *peers.values())
    )
    for name, own, *others in zip(JUDGED_SETS, ours, *theirs, strict=True):
        against = "; ".join(f"{peer} {v:.4f}" for peer, v in zip(peers, others, strict=True))
        yield Row(f"{name}, NDCG@10", f"{own:.4f}", against, own - max(others))
    mean = np.mean(ours)
    for peer, other in zip(peers, np.mean(theirs, axis=1), strict=True):
        yield Row("four sets, mean NDCG@10", f"{mean:.4f}", f"{peer} {other:.4f}", mean - other, 0)
    ranker = sr.AdditiveRanker(interactions="auto", n_jobs=THREADS)
    paired = [protocols.judged_ndcg(ranker, name) for name in JUDGED_SETS]
    each, gain = ", ".join(f"{value:.4f}" for value in paired), np.mean(paired) - mean
    yield Row("four sets, mean NDCG@10 gained by pairs", each, f"{mean:.4f}", gain, 0)


def long_log(rows, seed=0):
    """Visits of ten rows in about the order of one feature, with their grades."""
    X, grades, _ = queries(rows // SHOWN // VISITS, seed, SHOWN)
    visit, place = np.divmod(np.arange(rows), SHOWN)
    X, grades = (each[visit // VISITS * SHOWN + place] for each in (X, grades))
    rng = np.random.default_rng(seed)
    log = pl.DataFrame(X).with_columns(qid=visit, shown=X[:, 0] + rng.normal(0, 0.5, rows))
    position = log.select(pl.col("shown").rank("ordinal", descending=True).over("qid"))["shown"]
    clicks = rng.random(rows) < (0.1 + 0.2 * grades) / position.to_numpy()
    return log.drop("shown").with_columns(position=position, click=clicks.astype(np.int8)), grades


@comparison
def clicks_speed():
    log, _ = long_log(10_000_000)
    judged, grades = long_log(500_000, seed=1)
    judged = judged.with_columns(relevance=grades)

    def run(ranker, rows):
        return timed(partial(ranker.fit, log.head(rows), "click", qid="qid", position="position"))

    quarter, _ = run(sr.AdditiveRanker(n_jobs=THREADS), log.height // 4)
    seconds, ours = run(sr.AdditiveRanker(n_jobs=THREADS), log.height)
    slower, theirs = run(LambdaMart(), log.height)
    yield Row(
        "time for 10M clicked rows over that for 2.5M",
        duration(seconds),
        duration(quarter),
        seconds / quarter,
        at_most=4.5,
    )
    yield speedup("10M × 50 rows with positions", seconds, "LightGBM, defaults", slower, 5)
    own, other = ndcg(ours, judged), ndcg(theirs, judged)
    yield Row("their NDCG@10", f"{own:.4f}", f"LightGBM {other:.4f}", own - other)
