"""Streaming against a fit in memory, its peak memory, and a cluster against peers' trainers."""

import logging
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import stumprank as sr
from benches.harness import (
    Row,
    comparison,
    duration,
    in_fresh_process,
    resident_bytes,
    speedup,
    timed,
)
from benches.race import LIGHTGBM, XGBOOST
from tests.support.workloads import credit_like

FILE_ROWS = 500_000
PEER_ROUNDS = 800
ROUND_STEP = 10
CLOSE_ENOUGH = 0.0005


def table(rows, seed):
    X, y = credit_like(rows, seed=seed)
    return pl.DataFrame(X).with_columns(label=y)


@contextmanager
def book(rows):
    """The glob of temporary Parquet files with 50 float32 features."""
    with tempfile.TemporaryDirectory() as folder:
        for at in range(rows // FILE_ROWS):
            path = Path(folder, f"{at:03}.parquet")
            table(FILE_ROWS, seed=at + 1).write_parquet(path, compression="snappy")
        yield f"{folder}/*.parquet"


def area(test, scores):
    return sr.metrics.auc(test["label"], scores)


def fit_file(read, files, **arguments):
    return sr.AdditiveClassifier(**arguments).fit(read(files), "label")


@comparison
def streaming():
    test = table(200_000, seed=0)
    with book(2_000_000) as files:
        fit = partial(fit_file, files=files, radius=12)
        whole, model = timed(partial(fit, pl.read_parquet), 2)
        for where, limit in (("in memory", None), ("on disk", 0)):
            seconds, streamed = timed(partial(fit, pl.scan_parquet, memory_limit=limit), 2)
            times = duration(seconds), f"read and fit whole {duration(whole)}"
            yield Row(f"2M rows, bins {where}: time ratio", *times, seconds / whole, at_most=2)
    ours, theirs = (area(test, each.predict_score(test)) for each in (streamed, model))
    areas = f"{ours:.6f}", f"in memory {theirs:.6f}"
    yield Row("difference in test AUC", *areas, abs(ours - theirs), at_most=2e-4)


def peak_of_a_streamed_fit(files):
    seconds, _ = timed(partial(fit_file, pl.scan_parquet, files))
    return seconds, resident_bytes("VmHWM")


@comparison
def streaming_memory():
    with book(30_000_000) as files:
        seconds, peak = in_fresh_process(peak_of_a_streamed_fit, files)
    measure = "30M rows × 50: peak resident GB"
    yield Row(measure, f"fit in {duration(seconds)}", "6 GB of data", peak / 1e9, at_most=1.5)


@contextmanager
def two_workers():
    from distributed import Client, LocalCluster

    def import_libraries():
        import lightgbm.dask
        import xgboost.dask  # noqa: F401

        import stumprank.dask  # noqa: F401

        # It would print among the table's rows.
        lightgbm.register_logger(logging.getLogger("lightgbm"))

    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **loopback) as cluster,
        Client(cluster) as client,
    ):
        import_libraries()
        client.run(import_libraries)
        yield client


@contextmanager
def counted_passes():
    """The bytes that go to each worker, and that come back from all, in each pass."""
    from unittest.mock import patch

    from stumprank.dask._stores import Stores

    ask, sizes = Stores.ask, []

    def counting(stores, request):
        answers = ask(stores, request)
        sizes.append((len(request), sum(map(len, answers)), len(answers)))
        return answers

    with patch.object(Stores, "ask", counting):
        yield sizes


def read_arrays(files):
    import dask.dataframe as dd

    # Otherwise Dask reads the narrow labels in fewer partitions than the features.
    frame = dd.read_parquet(files).persist()
    return frame.drop(columns="label"), frame["label"]


def lightgbm_stumps(client, files, rounds):
    """A function from features and a range of rounds to those rounds' share of the scores."""
    from lightgbm import DaskLGBMClassifier

    settings = LIGHTGBM | {"num_leaves": 2, "verbose": -1}
    peer = DaskLGBMClassifier(client=client, n_estimators=rounds, tree_learner="data", **settings)
    predict = partial(peer.fit(*read_arrays(files)).booster_.predict, raw_score=True)
    return lambda X, start, end: predict(X, start_iteration=start, num_iteration=end - start)


def xgboost_stumps(client, files, rounds):
    from xgboost import collective, dask

    settings = XGBOOST | {"objective": "binary:logistic", "max_depth": 1, "nthread": 1}
    data = dask.DaskQuantileDMatrix(client, *read_arrays(files))
    tracker = collective.Config(tracker_host_ip="127.0.0.1")
    booster = dask.train(client, settings, data, rounds, coll_cfg=tracker)["booster"]
    predict = partial(booster.inplace_predict, predict_type="margin", validate_features=False)
    return lambda X, start, end: predict(X, iteration_range=(start, end))


def time_to_reach(target, train, test):
    """A one-round run's time, plus the needed share of what all further rounds add to it."""
    first, _ = timed(partial(train, 1))
    total, part = timed(partial(train, PEER_ROUNDS))
    X, scores = test.drop("label").to_numpy(order="c"), np.zeros(test.height)
    for end in range(ROUND_STEP, PEER_ROUNDS + 1, ROUND_STEP):
        scores += part(X, end - ROUND_STEP, end)
        if area(test, scores) >= target:
            return first + (total - first) * (end - 1) / (PEER_ROUNDS - 1), f"{end} rounds"
    return total, f"still {target - area(test, scores):.5f} short at {PEER_ROUNDS} rounds"


@comparison
def cluster():
    test = table(200_000, seed=0)
    with book(4_000_000) as files, two_workers() as client:
        fit = partial(sr.dask.fit, sr.AdditiveClassifier(), files, "label", client=client)
        with counted_passes() as sizes:
            ours, model = timed(fit)
        sent, received, parts = np.mean(sizes, axis=0)
        traffic = f"{sent / 1e6:.2f} MB out, {received / 1e6:.2f} MB back from {parts:.0f} parts"
        yield Row(f"4M rows in {duration(ours)}: passes", traffic, "", len(sizes))
        target = area(test, model.predict_score(test)) - CLOSE_ENOUGH
        for name, train in (("LightGBM", lightgbm_stumps), ("XGBoost", xgboost_stumps)):
            theirs, rounds = time_to_reach(target, partial(train, client, files), test)
            measure = f"two workers, 4M rows, to test AUC {target:.4f}"
            yield speedup(measure, ours, f"{name} ({rounds})", theirs, 10)
