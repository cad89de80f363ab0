import os
import signal
import time

import dask.dataframe as dd
import numpy as np
import polars as pl
import psutil
import pytest
from distributed import Client, LocalCluster

import stumprank as sr
from stumprank.dask import _dataset, _queries
from stumprank.dask._stores import Stores
from tests.support.books import (
    FULL_FITS,
    arranged,
    classifier,
    clicks,
    largest_difference,
    ranker,
    searches,
    tangled,
    weighted,
    write_files,
)
from tests.support.click_logs import boxed_log

LOANS = sr.datasets.make_loans(4000)


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **loopback) as cluster,
        Client(cluster) as connected,
    ):
        yield connected


@pytest.fixture
def files(tmp_path):
    return write_files(LOANS, tmp_path)


def assert_alike(client, make, frame, source, **roles):
    estimator = make()
    assert sr.dask.fit(estimator, source, "label", client=client, **roles) is estimator
    assert largest_difference(estimator, make().fit(frame, "label", **roles), frame) < 1e-3
    assert estimator.predict_score(frame).std() > 0.1


def shelves(client):
    """For each worker, the spilled bytes of each store on each shelf."""

    def look(dask_worker):
        found = [p for name, p in dask_worker.plugins.items() if name.startswith("stumprank")]
        return [[store.spilled_bytes for store in shelf.stores.values()] for shelf in found]

    return client.run(look)


def before_pass(monkeypatch, number, event):
    ask, passes = Stores.ask, []

    def watched(stores, request):
        passes.append(request)
        if len(passes) == number:
            event(stores)
        return ask(stores, request)

    monkeypatch.setattr(Stores, "ask", watched)
    return passes


def holder(client):
    return next(worker for worker, found in shelves(client).items() if any(found))


@pytest.mark.parametrize("order", [None, "label", "credit_utilization"])
def test_sorted_files_and_an_empty_one_give_the_fit_in_memory(client, tmp_path, order):
    frame = arranged(LOANS, order)
    assert_alike(client, classifier, frame, write_files(frame, tmp_path))
    assert not any(shelves(client).values())


@pytest.mark.parametrize("name", FULL_FITS)
def test_groups_offsets_grids_and_many_labels_give_the_fit_in_memory(client, tmp_path, name):
    (make, roles), frame = FULL_FITS[name], tangled(2000)[0]
    assert_alike(client, make, frame, write_files(frame, tmp_path), **roles)


def test_copies_in_other_files_stay_together(client, tmp_path):
    twice = pl.concat([LOANS.head(1500)] * 2)
    assert_alike(client, sr.AdditiveClassifier, twice, write_files(twice, tmp_path))


def test_a_click_log_gives_the_fit_and_the_bias_in_memory(client, tmp_path):
    log = clicks(100).with_columns(seen=1 / pl.col("position"))
    for role, name, other in (("propensity", "seen", "position"), ("position", "position", "seen")):
        frame, roles = log.drop(other), {"qid": "qid", role: name}
        source = write_files(frame, tmp_path / role, (0.3003, 0.7003))
        there = sr.dask.fit(ranker(), source, "label", client=client, **roles)
        here = ranker().fit(frame, "label", **roles)
        assert largest_difference(there, here, frame) < 1e-3
    assert there.position_bias_.to_numpy() == pytest.approx(here.position_bias_.to_numpy(), 1e-2)


def test_rules_are_found_in_a_click_log_here_and_there(client, tmp_path):
    log, judged = boxed_log(0)[0], boxed_log(1)[1]
    roles = {"qid": "visit", "validation_group": "query", "position": "position"}
    here, there = (sr.AdditiveRanker(interactions="auto", max_bins=32) for _ in range(2))
    here.fit(log, "click", **roles)
    sr.dask.fit(
        there, write_files(log, tmp_path, (0.3003, 0.7003)), "click", client=client, **roles
    )
    plain = sr.AdditiveRanker(max_bins=32).fit(log, "click", **roles)
    least, found = (
        sr.metrics.ndcg(judged["grade"], each.predict_score(judged), judged["query"])
        for each in (plain, there)
    )
    assert found > least + 0.03
    assert ("f2", "f3", "f4") in there.model_.interactions
    assert largest_difference(there, here, log) < 0.01


def test_a_summed_log_is_tuned_as_in_memory(client, tmp_path):
    visits = boxed_log(0)[0].drop("visit").head(6000)
    alike = visits.group_by(pl.exclude("click"), maintain_order=True)
    log = alike.agg(label=pl.sum("click"), shown=pl.len()).sort("query", maintain_order=True)
    source = write_files(log, tmp_path, (0.3003, 0.7003))
    roles = {"qid": "query", "position": "position", "impressions": "shown"}
    assert_alike(client, sr.AdditiveRanker, log, source, **roles)


def test_a_counted_table_is_tuned_as_in_memory(client, tmp_path):
    loans = LOANS.select(pl.col("credit_utilization").round(1), "purpose", "term_months", "label")
    table = loans.group_by(pl.all(), maintain_order=True).len("cases")
    assert_alike(client, sr.AdditiveClassifier, table, write_files(table, tmp_path), counts="cases")


def test_memory_stream_and_cluster_agree_beyond_the_sample(client, tmp_path):
    columns = ["debt_to_income", "credit_utilization", "purpose", "label"]
    frame = sr.datasets.make_loans(300_000).select(columns).sort("label", "debt_to_income")
    source, test = write_files(frame, tmp_path), sr.datasets.make_loans(20_000, seed=1)
    fits = [classifier().fit(data, "label") for data in (frame, pl.scan_parquet(source))]
    fits.append(sr.dask.fit(classifier(), source, "label", client=client))
    areas = [sr.metrics.auc(test["label"], each.predict_score(test)) for each in fits]
    assert min(areas) > 0.6
    assert max(areas) - min(areas) < 2e-4


def test_the_radius_is_chosen_on_the_cluster(client, files):
    test = sr.datasets.make_loans(20_000, seed=1)
    there = sr.dask.fit(classifier(radius="auto"), files, "label", client=client)
    here = classifier(radius="auto").fit(LOANS, "label")
    areas = [sr.metrics.auc(test["label"], each.predict_score(test)) for each in (here, there)]
    assert areas[1] == pytest.approx(areas[0], abs=0.01)
    assert there.path_.height > 1


def test_files_are_cut_and_joined(client, tmp_path, monkeypatch):
    monkeypatch.setattr(_dataset, "_STRETCH_ROWS", 500)
    monkeypatch.setattr(_dataset, "_most_parts", lambda cluster: 4)
    held = []
    before_pass(monkeypatch, 1, lambda stores: held.extend(shelves(client).values()))
    source = write_files(LOANS, tmp_path, np.linspace(0.7, 0.99, 8))
    assert_alike(client, classifier, LOANS, source)
    assert sum(len(shelf) for (shelf,) in held) == 4


def test_weights_and_the_memory_limit(client, tmp_path, monkeypatch):
    frame, held = weighted(LOANS), []
    before_pass(monkeypatch, 1, lambda stores: held.extend(shelves(client).values()))
    source = write_files(frame, tmp_path)
    assert_alike(client, lambda: classifier(memory_limit=0), frame, source, sample_weight="weight")
    assert sum(sum(shelf) for (shelf,) in held) > 2000 * 15


def test_folders_lists_and_addresses(client, tmp_path, monkeypatch):
    for (purpose,), rows in LOANS.group_by("purpose"):
        write_files(rows.drop("purpose"), tmp_path / "hive" / f"purpose={purpose}", ())
    (tmp_path / "hive" / "_SUCCESS").touch()
    assert_alike(client, classifier, LOANS, tmp_path / "hive")
    source = write_files(LOANS, tmp_path / "plain")
    assert_alike(client, classifier, LOANS, f"file://{source}")
    monkeypatch.chdir(tmp_path)
    assert_alike(client, classifier, LOANS, ["plain/part000.parquet", "plain/part00[23].parquet"])


def test_harmless_differences_between_files(client, tmp_path):
    first, second = LOANS[:1000].with_columns(age=None), LOANS[1000:]
    first.write_parquet(tmp_path / "a.parquet")
    second.cast({"purpose": pl.Categorical})[:, ::-1].write_parquet(tmp_path / "b.parquet")
    pl.DataFrame({"nothing": []}).write_parquet(tmp_path / "c.parquet")
    assert_alike(client, classifier, pl.concat([first, second], how="vertical_relaxed"), tmp_path)


@pytest.mark.parametrize("name", [None, "loan"])
def test_a_stored_index_is_no_feature(client, tmp_path, name):
    dd.from_pandas(LOANS.to_pandas().rename_axis(name), npartitions=2).to_parquet(tmp_path)
    fitted = sr.dask.fit(classifier(), tmp_path, "label", client=client)
    assert fitted.feature_names_in_.tolist() == LOANS.drop("label").columns


def test_columns_choose_the_features(client, files, tmp_path):
    LOANS.with_columns(notes=["x"]).write_parquet(tmp_path / "z.parquet")
    fitted = sr.dask.fit(classifier(), files, "label", client=client, columns=["purpose", "age"])
    assert list(fitted.feature_names_in_) == ["purpose", "age"]


def test_a_dask_frame(client):
    frame = LOANS.drop("application_date").sort("label").with_row_index("row")
    table = dd.from_pandas(frame.to_pandas().rename(lambda at: 3 * at), npartitions=4)
    table, frame = table[table["row"] >= 1000].drop(columns="row"), frame[1000:].drop("row")
    assert_alike(client, classifier, frame, table)
    model = classifier().fit(frame, "label")
    scores = sr.dask.predict_score(model, table, client=client).compute()
    assert scores.to_list() == model.predict_score(frame).to_list()
    assert scores.index.to_list() == list(range(3000, 12000, 3))


@pytest.mark.parametrize("layout", ["together", "scattered", "text", "long"])
def test_queries_split_across_files_are_regrouped(client, tmp_path, layout):
    frame = searches(2000, layout)
    source = write_files(frame, tmp_path, (0.203, 0.203, 0.5055, 0.508))
    assert_alike(client, ranker, frame, source, qid="qid")


def test_queries_split_across_partitions(client):
    frame = weighted(searches(2000, "together"))
    table = dd.from_pandas(frame.to_pandas().astype({"label": float}), npartitions=3)
    assert_alike(client, ranker, frame, table, qid="qid", sample_weight="weight")


def test_shuffled_queries_are_refused_beyond_a_limit(client, tmp_path, monkeypatch):
    monkeypatch.setattr(_queries, "_MOST_FRAGMENTS", 50)
    source = write_files(searches(2000, "scattered"), tmp_path)
    with pytest.raises(sr.InputError, match="sort or partition the files"):
        sr.dask.fit(ranker(), source, "label", client=client, qid="qid")


def test_a_card_knows_its_whole_population(client, tmp_path):
    frame, arguments = weighted(LOANS), {"bad": 1, "radius": 3, "sample_weight": "weight"}
    source = write_files(frame, tmp_path)
    card = sr.dask.fit_scorecard(source, "label", client=client, **arguments)
    local = sr.fit_scorecard(frame, "label", **arguments)
    assert (card.points(frame) - local.points(frame)).abs().max() <= 2
    masses = frame.group_by(total=card.points(frame)).agg(pl.sum("weight")).sort("total")
    population = card._content.population
    expected = masses.filter(pl.col("weight") > 0).rows()
    assert list(zip(population.totals, population.weights, strict=True)) == expected
    points = sr.dask.predict_score(card, source, client=client).compute()
    assert points.to_list() == card.points(frame).to_list()


def test_a_card_selects_its_features_and_obeys_its_locks(client, tmp_path):
    frame = LOANS.with_columns(twin="credit_utilization")
    policy = {"edges": {"age": [30]}, "fixed_points": {"age": {"[30, inf)": 25}}, "keep": "region"}
    arguments = {"bad": 1, "radius": 3, "missing_points": "neutral", **policy}
    card = sr.dask.fit_scorecard(write_files(frame, tmp_path), "label", client=client, **arguments)
    assert card.dropped == sr.fit_scorecard(frame, "label", **arguments).dropped
    assert "identical" in card.dropped["twin"]
    assert card.table().filter(feature="age")["points"][1:].to_list() == [25, 0]
    assert card.settings["fixed_points"] == policy["fixed_points"]


def test_a_cluster_chooses_the_lines_that_one_machine_does(client, tmp_path):
    arguments = {"bad": 1, "max_lines": 20, "interactions": [("age", "credit_utilization")]}
    card = sr.dask.fit_scorecard(write_files(LOANS, tmp_path), "label", client=client, **arguments)
    local = sr.fit_scorecard(LOANS, "label", **arguments)
    assert 15 < card.lines <= 20
    assert np.corrcoef(card.points(LOANS), local.points(LOANS))[0, 1] > 0.97


def test_a_card_records_that_it_had_held_out_rows(client, tmp_path):
    arguments = {"bad": 1, "validation": LOANS.reverse().head(500)}
    card = sr.dask.fit_scorecard(write_files(LOANS, tmp_path), "label", client=client, **arguments)
    assert card.settings == sr.fit_scorecard(LOANS, "label", **arguments).settings


def test_a_fitted_scorecard_classifier_gives_its_points(client, files):
    fitted = sr.ScorecardClassifier(bad=1).fit(LOANS.drop("application_date"), "label")
    points = sr.dask.predict_score(fitted, files, client=client).compute()
    assert points.to_list() == fitted.card_.points(LOANS).to_list()


def test_the_slopes_are_those_of_the_fit_in_memory(client, tmp_path):
    loans = LOANS.drop("application_date").sort("loan_amount")
    options = {"linear": ["loan_amount", "annual_income"], "radius": 2}
    files = write_files(loans, tmp_path)
    there = sr.dask.fit(sr.AdditiveClassifier(**options), files, "label", client=client)
    ours, whole = (
        each.model_.table().filter(kind="slope")["slope"].to_list()
        for each in (there, sr.AdditiveClassifier(**options).fit(loans, "label"))
    )
    assert len(ours) == 2
    assert ours == pytest.approx(whole, rel=0.01)


def test_scores_of_files_are_in_row_order(client, files, tmp_path):
    model = classifier().fit(LOANS, "label").model_
    scores = sr.dask.predict_score(model, files, client=client).compute()
    assert scores.to_list() == model.predict_score(LOANS).to_list()
    assert scores.index.to_list() == list(range(LOANS.height))
    assert len(sr.dask.predict_score(model, tmp_path / "part001.parquet", client=client)) == 0
    LOANS.drop(model.features[0]).write_parquet(tmp_path / "z.parquet")
    with pytest.raises(sr.InputError, match=r"z\.parquet.*no column"):
        sr.dask.predict_score(model, files, client=client)


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (LOANS.cast({"age": pl.String}), r"'age' is Int64 in .*part000.* but String in .*z\.p"),
        (LOANS.drop("age"), r"part000.* has a column 'age' that .*z\.parquet' lacks"),
        (LOANS.with_columns(more=1), r"z\.parquet' has a column 'more'"),
        (LOANS.with_columns(label=None), r"z\.parquet.*null"),
        (LOANS.with_columns(pl.col("label") * 2), "Only binary"),
        (b"age,label\n1,0\n" * 9, r"z\.parquet' cannot be read"),
        (b"", r"z\.parquet' cannot be read"),
    ],
)
def test_an_odd_file_is_named(client, files, tmp_path, odd, message):
    path = tmp_path / "z.parquet"
    path.write_bytes(odd) if isinstance(odd, bytes) else odd.write_parquet(path)
    with pytest.raises(sr.InputError, match=message):
        sr.dask.fit(classifier(), files, "label", client=client)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"estimator": classifier(top=0.1)}, "top needs the ranks"),
        ({"estimator": ranker()}, "without qid"),
        ({"estimator": sr.SVMRanker()}, "fits an AdditiveClassifier"),
        ({"estimator": classifier(memory_limit="1GB")}, "memory_limit"),
        ({"qid": "age"}, "no queries"),
        ({"y": LOANS["label"]}, "by column name"),
        ({"y": "outcome"}, "no column 'outcome'"),
        ({"source": LOANS}, "not a DataFrame"),
        ({"source": "absent/*.parquet"}, "finds no file"),
        ({"columns": "age"}, "list of column names"),
        ({"client": None}, r"distributed\.Client"),
    ],
)
def test_bad_arguments_are_refused(client, files, changes, message):
    arguments = {"estimator": classifier(), "source": files, "y": "label", "client": client}
    with pytest.raises(sr.InputError, match=message):
        sr.dask.fit(**arguments | changes)


def test_a_worker_with_another_version_is_named(client, files):
    def pretend(version):
        import stumprank

        stumprank.__version__ = version

    worker = min(client.nthreads())
    client.run(pretend, "0.0.0", workers=[worker])
    try:
        with pytest.raises(sr.InputError, match=f"worker {worker} has stumprank 0.0.0"):
            sr.dask.fit(classifier(), files, "label", client=client)
    finally:
        client.run(pretend, sr.__version__)


def test_an_interrupt_frees_the_workers_and_changes_nothing(client, files, monkeypatch):
    def interrupt(stores):
        signal.raise_signal(signal.SIGINT)
        assert stores._closed.wait(60)

    before_pass(monkeypatch, 3, interrupt)
    estimator = classifier()
    with pytest.raises(KeyboardInterrupt):
        sr.dask.fit(estimator, files, "label", client=client)
    assert not hasattr(estimator, "model_")
    assert not any(shelves(client).values())


def test_stores_go_when_their_tasks_are_forgotten(client, files, monkeypatch):
    def vanish(stores):
        assert any(shelf for (shelf,) in shelves(client).values())
        stores.close()
        deadline = time.monotonic() + 60
        while any(shelf for (shelf,) in shelves(client).values()):
            assert time.monotonic() < deadline

    before_pass(monkeypatch, 1, vanish)
    with pytest.raises(sr.StumprankError, match="stopped"):
        sr.dask.fit(classifier(), files, "label", client=client)


# These two come last, because they change the cluster.
@pytest.mark.parametrize("fate", ["killed", "retired"])
def test_losing_a_worker_changes_no_bit(client, files, monkeypatch, fate):
    def lose(stores):
        worker = holder(client)
        if fate == "killed":
            psutil.Process(client.run(os.getpid)[worker]).kill()
        else:
            assert client.retire_workers([worker])

    client.wait_for_workers(2)
    undisturbed = sr.dask.fit(classifier(), files, "label", client=client)
    passes = before_pass(monkeypatch, 4, lose)
    assert sr.dask.fit(classifier(), files, "label", client=client).model_ == undisturbed.model_
    assert len(passes) > 4
