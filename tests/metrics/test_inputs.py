import inspect
import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import stumprank as sr
from stumprank import metrics

Y, S = [0, 1, 0, 1, 1, 0], [0.125, 0.5, 0.5, 0.75, 0.25, 0.0]
AUC = 5 / 6

FUNCTIONS = {
    name: function
    for name in metrics.__all__
    if inspect.isfunction(function := getattr(metrics, name))
}
WITH_LABELS = [name for name, f in FUNCTIONS.items() if "y" in inspect.signature(f).parameters]
WITHOUT_QUERIES = [
    n for n in WITH_LABELS if "qid" not in inspect.signature(FUNCTIONS[n]).parameters
]


def call(name, y=Y, score=S, **options):
    """Any metric, with the rest of its required arguments filled in."""
    known = {"y": y, "score": score, "probability": score, "a": S, "b": score, "qid": [0] * len(y)}
    known |= {"top": 0.5, "max_fpr": 0.5, "cost": "exp", "measures": "map", "measure": "map"}
    known |= {"old": np.arange(len(y)), "new": score, "accept": 0.5}
    parameters = inspect.signature(FUNCTIONS[name]).parameters.values()
    return FUNCTIONS[name](
        **{p.name: known[p.name] for p in parameters if p.default is p.empty}, **options
    )


@pytest.mark.parametrize("name", WITH_LABELS)
def test_every_metric_refuses_what_is_missing_or_malformed(name):
    for change, message in [
        (
            {"score": pl.Series("pd", [np.nan, *S[1:]])},
            r"column 'pd'.* NaN values, the first in row 0",
        ),
        ({"score": [*S[1:], None]}, "null or NaN values, the first in row 5"),
        ({"score": list("abcdef")}, "must be numbers"),
        ({"score": S[1:]}, "5 values for 6 rows"),
        ({"score": np.ones((6, 2))}, "must be a vector"),
        ({"y": [None, *Y[1:]]}, "labels have 1 null"),
        ({"y": [np.nan, *Y[1:]]}, "labels have 1 null"),
        ({"y": [], "score": []}, "no rows"),
        ({"y": list("ababba")}, "positive="),
        ({"positive": 2}, "not one of the labels"),
        ({"weight": [1, 1, 1, 1, 1, -1]}, "not negative"),
        ({"weight": [1, 1, 1, 1, 1, np.inf]}, "must be finite"),
        ({"weight": [1, 1, 1, 1, 1, np.nan]}, "weights have 1 null or NaN"),
        ({"weight": [1, 1]}, "2 values for 6 rows"),
    ]:
        with pytest.raises(sr.InputError, match=message):
            call(name, **change)


# A swap set of good loans alone is still one.
@pytest.mark.parametrize("name", sorted(set(WITHOUT_QUERIES) - {"swap_set"}))
def test_one_class_is_an_error(name):
    for change in ({"y": [1] * 6}, {"y": [0.0] * 6}, {"weight": Y}, {"weight": [0] * 6}):
        with pytest.raises(sr.InputError, match=r"one class|every weight is zero"):
            call(name, **change)


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (partial(metrics.auc, [0, 1, 2], [1, 2, 3]), "3 classes"),
        (partial(metrics.auc, [1, 2, 2], [1, 2, 3]), "positive="),
        (partial(metrics.local_auc, Y, S, 10), "top must be"),
        (partial(metrics.local_auc, Y, S, 0), "top must be"),
        (partial(metrics.partial_auc, Y, S, np.nan), "max_fpr must be"),
        (partial(metrics.auc_interval, Y, S, level=1), "level must be"),
        (partial(metrics.auc_interval, Y, S, scale="probit"), "scale must be"),
        (partial(metrics.auc_interval, Y, S, weight_kind="count"), "weight_kind must be"),
        (partial(metrics.auc_interval, [0, 0, 1], [1, 2, 3]), "two rows of each class"),
        (partial(metrics.ranking_risk, Y, S, weight=[0.1] * 6, weight_kind="frequency"), "counts"),
        (partial(metrics.ranking_risk, Y, S, estimator="v"), "estimator must be"),
        (partial(metrics.hoeffding_decomposition, Y[:3], S[:3]), "at least 4 rows"),
        (partial(metrics.kendall_tau, Y, [1] * 6), "all the scores are equal"),
        (partial(metrics.pairwise_risk, Y, S, "square"), "cost must be"),
        (partial(metrics.pairwise_risk, Y, [np.inf, *S[1:]], "exp"), "finite scores"),
        (partial(metrics.pairwise_risk, Y, np.array(S) * 1e4, "exp"), "overflows"),
        (partial(metrics.best_instances, [], 0.5), "no row"),
    ],
)
def test_what_is_undefined_is_refused(work, message):
    with pytest.raises(sr.InputError, match=message):
        work()


def test_every_kind_of_vector_gives_the_same_value():
    chunked = pl.concat(
        [pl.Series([9.0, *S[:2]])[1:], pl.Series(dtype=pl.Float64), pl.Series(S[2:])]
    )
    scores = [chunked, np.float32(S), np.repeat(S, 2)[::2], pd.Series(S), pa.array(S), tuple(S)]
    scores += [[Decimal(s) for s in S], np.array(S)[:, None], (np.array(S) * 8).astype(np.uint8)]
    assert [metrics.auc(Y, score) for score in scores] == [AUC] * len(scores)
    labels = [np.array(Y, bool), np.array(Y) * 2 - 1, np.float32(Y), pd.Series(Y, dtype="Int8")]
    labels += [pl.Series(Y, dtype=dtype) for dtype in (pl.Int128, pl.Float16, pl.Decimal(3, 1))]
    assert [metrics.auc(y, S) for y in labels] == [AUC] * len(labels)
    for dtype in (pl.String, pl.Categorical, pl.Enum(["ok", "late"])):
        text = pl.Series(["ok", "late"], dtype=dtype).gather(Y)
        assert metrics.auc(text, S, positive="late") == AUC
    assert metrics.auc(Y, S, positive=0) == pytest.approx(1 - AUC)


def test_infinities_rank_at_the_ends_and_both_zeros_tie():
    scores = [-np.inf, 0.0, -0.0, np.inf, -5e-324, -np.inf]
    assert metrics.auc(Y, scores) == AUC
    assert metrics.kendall_tau(Y, scores) == metrics.kendall_tau(Y, [0, 2, 2, 3, 1, 0])
    assert metrics.ndcg(Y, scores, [0] * 6) == metrics.ndcg(Y, S, [0] * 6)


@pytest.mark.filterwarnings("ignore:the interval is unreliable")
@pytest.mark.parametrize("name", sorted(set(WITHOUT_QUERIES) - {"hoeffding_decomposition"}))
def test_rows_of_zero_weight_change_nothing(name):
    weight = [1, 2, 1, 3, 1, 2]
    if name.startswith("compare"):
        found = FUNCTIONS[name]([*Y, 1], [*S, 1e300], [*S[::-1], 0], weight=[*weight, 0])
        expected = FUNCTIONS[name](Y, S, S[::-1], weight=weight)
    else:
        found, expected = (
            call(name, [*Y, 0], [*S, 1], weight=[*weight, 0]),
            call(name, weight=weight),
        )
    if name == "swap_set":
        found, expected = (each.select(pl.selectors.numeric()) for each in (found, expected))
    np.testing.assert_allclose(np.array(found), np.array(expected), rtol=1e-12)


def test_more_pairs_than_32_bits_can_count():
    y = np.arange(200_000) % 2
    assert metrics.auc(y, np.arange(200_000)) == (100_000 * 100_001 // 2) / 100_000**2
    swapped = np.arange(200_000)[::-1].copy()
    swapped[:2] = swapped[1::-1]
    pairs = 100_000 * 199_999
    assert metrics.ranking_risk(np.arange(200_000), swapped) == (pairs - 1) / pairs


def test_forty_million_float32_weights_are_summed_in_float64():
    y = np.ones(40_000_000, np.int8)
    y[-10:] = 0
    table = metrics.cutoff_table(y, y, weight=np.ones(len(y), np.float32))
    assert table["count"].to_list() == [39_999_990, 40_000_000]


@pytest.mark.skipif(sys.platform != "linux", reason="forking is only safe on Linux")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forked_children_can_measure():
    y, s = np.tile(Y, 30_000), np.tile(S, 30_000)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(metrics.auc, [y] * 8, [s] * 8)) == [AUC] * 8
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(metrics.auc, (y, s)).get(timeout=30) == AUC


def test_scikit_learn_and_scipy_are_not_imported():
    code = (
        "import sys, stumprank as sr; sr.metrics.auc_interval([0, 1] * 20, range(40));"
        "sys.exit('sklearn' in sys.modules or 'scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
