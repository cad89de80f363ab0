import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from stumprank._data import streaming
from stumprank._fit.additive.plan import Plan
from tests.support.books import (
    FULL_FITS,
    arranged,
    classifier,
    largest_difference,
    ranker,
    searches,
    tangled,
    weighted,
    write_files,
)

LOANS = sr.datasets.make_loans(4000)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(streaming, "_BATCH_CELLS", 8000)
    monkeypatch.setattr(streaming, "_BUCKET_CELLS", 8000)


def assert_alike(make, frame, lazy, *arguments, **keywords):
    whole = make().fit(frame, *arguments, **keywords)
    streamed = make().fit(lazy, *arguments, **keywords)
    assert largest_difference(whole, streamed, frame) < 1e-3
    assert whole.predict_score(frame).std() > 0.1
    assert list(streamed.feature_names_in_) == list(whole.feature_names_in_)
    return streamed


@pytest.mark.parametrize("order", [None, "label", "credit_utilization", "purpose"])
def test_sorted_files_and_an_empty_one_give_the_fit_in_memory(tmp_path, order):
    frame = arranged(LOANS, order)
    assert_alike(classifier, frame, pl.scan_parquet(write_files(frame, tmp_path)), "label")


def test_edges_come_from_all_over_data_larger_than_the_sample(monkeypatch):
    monkeypatch.setattr(streaming, "_BATCH_CELLS", 100_000)
    x = np.linspace(0, 1, 300_000)
    frame = pl.DataFrame({"x": x, "label": np.random.default_rng(0).random(len(x)) < x})
    whole, streamed = (classifier().fit(data, "label") for data in (frame, frame.lazy()))
    assert streamed.model_.edges == whole.model_.edges
    risks = [each.path_["training_risk"][-1] for each in (whole, streamed)]
    assert abs(risks[0] - risks[1]) <= max(whole.duality_gap_, streamed.duality_gap_) + 1e-12


def test_a_third_label_outside_the_sample_is_refused(monkeypatch):
    monkeypatch.setattr(streaming, "sampled_rows", lambda rows, features: np.arange(100))
    labels = (LOANS["label"] * 2).scatter(3999, 1)
    with pytest.raises(sr.InputError, match="Only binary"):
        classifier().fit(LOANS.with_columns(labels).lazy(), "label")


@pytest.mark.parametrize("name", FULL_FITS)
def test_groups_offsets_grids_and_many_labels_give_the_fit_in_memory(name, monkeypatch):
    monkeypatch.setattr(streaming, "_BATCH_CELLS", 5000)
    (make, roles), frame = FULL_FITS[name], tangled(2000)[0]
    streamed = assert_alike(make, frame, frame.lazy(), "label", **roles)
    assert streamed.model_.interactions
    spilled = make().set_params(memory_limit=0).fit(frame.lazy(), "label", **roles)
    assert spilled.model_ == streamed.model_


def test_copies_in_other_batches_stay_together():
    twice = pl.concat([LOANS.head(1500)] * 2)
    assert_alike(sr.AdditiveClassifier, twice, twice.lazy(), "label")


def test_the_memory_limit_changes_no_bit():
    fits = [classifier(memory_limit=m).fit(LOANS.lazy(), "label") for m in (0, 50_000, None)]
    assert fits[0].model_ == fits[1].model_ == fits[2].model_


@pytest.mark.parametrize("as_vectors", [False, True])
def test_rows_of_zero_weight_count_for_nothing(as_vectors):
    frame = weighted(LOANS)
    given = [frame["label"], frame["weight"].to_numpy()] if as_vectors else ["label", "weight"]
    features = frame.drop("label", "weight") if as_vectors else frame
    streamed = classifier().fit(features.lazy(), *given)
    whole = classifier().fit(frame.filter(pl.col("weight") > 0), "label", "weight")
    assert largest_difference(whole, streamed, frame) < 1e-3


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["good", "bad"])])
def test_text_labels_and_categories(tmp_path, dtype):
    label = pl.col("label").replace_strict({0: "good", 1: "bad"}).cast(dtype)
    frame = LOANS.with_columns(label, pl.col("purpose").cast(pl.Categorical)).sort("label")
    frame = frame.rename({"age": "^a.*$", "region": "*", "term_months": "the labels"})
    lazy = pl.scan_parquet(write_files(frame, tmp_path))
    streamed = assert_alike(lambda: classifier(positive="bad"), frame, lazy, "label")
    assert list(streamed.classes_) == ["bad", "good"]


@pytest.mark.parametrize("layout", ["together", "scattered", "text", "long"])
def test_queries_are_whole_however_they_lie(layout):
    frame = searches(3000, layout)
    assert_alike(ranker, frame, frame.lazy(), "label", qid="qid")
    batches = list(streaming.Stream(frame.lazy(), "label", None, "qid").batches())
    sizes = np.concatenate([np.diff(batch.offsets) for batch in batches])
    assert len(batches) > 1
    assert sorted(sizes) == sorted(frame["qid"].unique_counts())


def test_a_query_that_returns_in_a_much_later_batch(monkeypatch):
    monkeypatch.setattr(streaming, "_BATCH_CELLS", 2400)
    frame = searches(1000, "together")
    frame = pl.concat([frame[10:], frame[:10]])
    assert_alike(ranker, frame, frame.lazy(), "label", qid="qid")


@pytest.mark.parametrize("layout", ["together", "text"])
def test_query_ids_and_weights_as_vectors(layout):
    frame = weighted(searches(2000, layout))
    frame = frame.with_columns(qid=pl.when(pl.col("weight") > 0).then("qid"))
    features = frame.drop("label", "weight", "qid")
    assert_alike(ranker, features, features.lazy(), frame["label"], frame["weight"], frame["qid"])


def test_top_and_one_list_rank_all_rows():
    assert_alike(lambda: ranker(memory_limit=0), LOANS, LOANS.lazy(), "label")
    top = classifier(top=0.2, memory_limit=0).fit(LOANS.lazy(), "label")
    assert (top.predict_score(LOANS) >= top.top_cut_).mean() == pytest.approx(0.2, abs=0.02)


def test_a_card_from_files(tmp_path):
    lazy = pl.scan_parquet(write_files(LOANS, tmp_path))
    cards = [sr.fit_scorecard(data, "label", bad=1, radius=3) for data in (LOANS, lazy)]
    assert (cards[0].points(LOANS) - cards[1].points(LOANS)).abs().max() <= 2


LATE = pl.int_range(pl.len()) == 3990


@pytest.mark.parametrize(
    ("frame", "arguments", "message"),
    [
        (LOANS.clear(), ["label"], "no rows"),
        (LOANS.with_columns(w=0), ["label", "w"], "all weights are zero"),
        (LOANS.with_columns(w=-LATE.cast(int)), ["label", "w"], "not negative"),
        (LOANS.with_columns(w=pl.lit("1")), ["label", "w"], "must be numbers"),
        (LOANS.with_columns(label=pl.when(~LATE).then("label")), ["label"], "row 3500.*row 490"),
        (LOANS.with_columns(label=0), ["label"], "one class"),
        (LOANS.with_columns(label=[1]), ["label"], "one plain value"),
        (LOANS.with_columns(tags=[1]), ["label"], "'tags' is of type List"),
        (LOANS, ["Label"], "rename 'label'"),
        (LOANS, [None], "requires y"),
        (LOANS, [[0, 1]], "2 values for 4000 rows"),
        (LOANS, ["label", np.ones(4001)], "4001 values for 4000 rows"),
    ],
)
def test_bad_data_is_refused(frame, arguments, message):
    with pytest.raises(sr.InputError, match=message):
        classifier().fit(frame.lazy(), *arguments)


def test_a_file_with_another_schema_is_refused(tmp_path):
    files = write_files(LOANS, tmp_path)
    LOANS.cast({"age": pl.String}).write_parquet(tmp_path / "z.parquet")
    with pytest.raises(sr.InputError, match=r"(?s)cannot be read.*age"):
        classifier().fit(pl.scan_parquet(files), "label")


def temporary_files():
    links = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    return {link for link in links if link.startswith(tempfile.gettempdir()) and "deleted" in link}


def fail():
    raise RuntimeError


@linux_only
@pytest.mark.parametrize(
    ("event", "raised"),
    [(fail, RuntimeError), (lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt)],
)
def test_temporary_files_go_after_success_error_and_interrupt(monkeypatch, event, raised):
    frame, before, seen = searches(2000, "scattered").lazy(), temporary_files(), []
    append, events = Plan.append, [lambda: seen.append(temporary_files() - before)]

    def watched(*arguments):
        append(*arguments)
        events[-1]()

    monkeypatch.setattr(Plan, "append", watched)
    model = ranker(memory_limit=0).fit(frame, "label", qid="qid")
    assert len(seen[0]) == 2
    assert temporary_files() == before

    events.append(event)
    fitted = model.model_
    with pytest.raises(raised) as kept_traceback:
        model.fit(frame, "label", qid="qid")
    assert temporary_files() == before, kept_traceback
    assert model.model_ is fitted


NO_ROOM = """
import resource, stumprank as sr
from stumprank._data import streaming
streaming._BUCKET_CELLS = 8000
frame = sr.datasets.make_search(2000).drop("docid")
ranker = sr.AdditiveRanker(memory_limit=0)
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
for rows in (frame, frame.sort("bm25")):
    try:
        ranker.fit(rows.lazy(), "label", qid="qid")
    except OSError as error:
        print(error)
"""


@linux_only
def test_a_full_temporary_folder_is_named():
    done = subprocess.run([sys.executable, "-c", NO_ROOM], capture_output=True, text=True)
    assert done.stdout.count("set TMPDIR") == 2, done.stderr
