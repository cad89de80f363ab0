"""A real Solr with its LTR module, and a real OpenSearch, which has no LTR plug-in."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import stumprank as sr
from stumprank._data.feature import Feature
from tests.engines.tools import conda, free_port, serving
from tests.support import awkward, search, subjects
from tests.support.data import ROOT, read_set
from tests.test_docs import FENCE

NAMES = (f"test{k}" for k in count())
TUTORIAL = FENCE.findall((ROOT / "docs/ranking.md").read_text("utf-8"))
SOLR_CONFIG = f"""<config>
  <luceneMatchVersion>9.12</luceneMatchVersion>
  <requestHandler name="/select" class="solr.SearchHandler"/>
  {next(code for _, kind, code in TUTORIAL if kind == "xml")}
</config>"""
SOLR_SCHEMA = """<schema name="test" version="1.7">
  <fieldType name="keyword" class="solr.StrField"/>
  <fieldType name="float" class="solr.FloatPointField"/>
  <fieldType name="boolean" class="solr.BoolField"/>
  {}<uniqueKey>id</uniqueKey>
</schema>"""


def caller(address):
    def call(method, path, body=None, kind="application/json"):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = Request(address + path, data, {"Content-Type": kind}, method=method)
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=300) as response:
                return json.load(response)
        except HTTPError as error:
            with error:
                raise RuntimeError(error.read().decode()[:3000]) from None

    return call


def documents(frame):
    rows = frame.with_row_index("id").with_columns(pl.col("id").cast(pl.String))
    return [{k: v for k, v in row.items() if v is not None} for row in rows.iter_rows(named=True)]


def field_types(frame, number="float"):
    kinds = {pl.String: "keyword", pl.Boolean: "boolean"}
    return {"id": "keyword"} | {k: kinds.get(type(t), number) for k, t in frame.schema.items()}


@pytest.fixture(scope="module")
def solr_core(tmp_path_factory):
    """Indexes a frame in a new core, and gives its address."""
    home, port = tmp_path_factory.mktemp("solr"), free_port()
    program = conda("apache-solr=9.10", "--no-deps") / "libexec/apache-solr/bin/solr"
    env = {"SOLR_JETTY_HOST": "127.0.0.1", "SOLR_HOST": "127.0.0.1", "SOLR_MODULES": "ltr"}
    env |= {"SOLR_HOME": str(home), "SOLR_LOGS_DIR": str(home / "logs"), "SOLR_PID_DIR": str(home)}
    address = f"http://127.0.0.1:{port}/solr"

    def create(frame):
        name, call = next(NAMES), caller(f"{address}/")
        (conf := home / name / "conf").mkdir(parents=True)
        fields = (f'<field name="{k}" type="{kind}"/>' for k, kind in field_types(frame).items())
        (conf / "solrconfig.xml").write_text(SOLR_CONFIG, encoding="utf-8")
        (conf / "schema.xml").write_text(SOLR_SCHEMA.format("".join(fields)), encoding="utf-8")
        call("GET", f"admin/cores?action=CREATE&name={name}")
        call("POST", f"{name}/update?commit=true", documents(frame))
        return f"{address}/{name}"

    command = [program, "start", "-f", "--force", "-p", str(port)]
    with serving(command, port, env=env, log=home / "output"):
        yield create


@pytest.fixture
def solr(solr_core, tmp_path):
    """Indexes a frame and loads a model. The result runs a query, and gives rows and scores."""

    def load(frame, model, **settings):
        call = caller(f"{solr_core(frame)}/")
        model.to_solr(tmp_path / "model.json", max_length=10**9, **settings)
        call("PUT", "schema/feature-store", (tmp_path / "model.features.json").read_bytes())
        call("PUT", "schema/model-store", (tmp_path / "model.json").read_bytes())

        def ask(qid=None, limit=frame.height):
            params = {"rq": f"{{!ltr model=stumprank reRankDocs={frame.height}}}", "fl": "id,score"}
            body = {"query": f"qid:{qid}^=1" if qid else "*:*", "limit": limit, "params": params}
            found = call("POST", "select", body)["response"]["docs"]
            return [int(hit["id"]) for hit in found], [hit["score"] for hit in found]

        return ask

    return load


@pytest.fixture(scope="module")
def opensearch():
    port, installed = free_port(), conda("opensearch=2.19", "--no-deps") / "libexec/opensearch"
    # It refuses to run as root, and another user may not reach the installed copy.
    user = 65534 if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        home = Path(shutil.copytree(installed, Path(folder, "opensearch")))
        for name in ("logs", "plugins"):
            (home / name).mkdir(exist_ok=True)
        for path in (folder, home, *home.rglob("*")) if user else ():
            os.chown(path, user, -1)
        settings = {
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "discovery.type": "single-node",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
            "script.max_size_in_bytes": 10**7,
        }
        command = [home / "bin/opensearch", *(f"-E{k}={v}" for k, v in settings.items())]
        java = Path(shutil.which("java")).resolve().parents[1]
        env = {"OPENSEARCH_JAVA_HOME": str(java), "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m"}
        with serving(command, port, env=env, log=Path(folder, "output"), user=user, cwd=home):
            call = caller(f"http://127.0.0.1:{port}/")
            call("GET", "_cluster/health?wait_for_status=yellow")
            yield call


def indexed(call, frame, number="float"):
    """A new index. The result runs a query, and gives rows and scores."""
    name, fields = next(NAMES), {k: {"type": t} for k, t in field_types(frame, number).items()}
    call("PUT", name, {"mappings": {"properties": fields}})
    lines = "".join(f'{{"index":{{}}}}\n{json.dumps(each)}\n' for each in documents(frame))
    done = call("POST", f"{name}/_bulk?refresh=true", lines.encode(), "application/x-ndjson")
    assert not done["errors"]

    def run(query, limit=frame.height):
        body = {"query": query, "size": limit, "_source": ["id"]}
        hits = call("POST", f"{name}/_search", body)["hits"]["hits"]
        return [int(hit["_source"]["id"]) for hit in hits], [hit["_score"] for hit in hits]

    return run


@pytest.fixture(scope="module")
def painless(opensearch):
    def load(frame, model, number="float", **settings):
        run, name = indexed(opensearch, frame, number), next(NAMES)
        script = {"lang": "painless", "source": model.to_painless(max_length=10**7, **settings)}
        opensearch("PUT", f"_scripts/{name}/score", {"script": script})

        def ask(qid=None, limit=frame.height):
            query = {"term": {"qid": qid}} if qid else {"match_all": {}}
            return run({"script_score": {"query": query, "script": {"id": name}}}, limit)

        return ask

    return load


@pytest.fixture(params=["solr", "painless"])
def engine(request):
    return request.getfixturevalue(request.param)


def assert_shifted(rows, scores, model, frame):
    assert sorted(rows) == list(range(frame.height))
    shifts = np.array(scores) - model.predict_score(frame).to_numpy()[rows]
    assert_allclose(shifts, np.median(shifts), rtol=0, atol=3e-5)
    return np.median(shifts)


@pytest.fixture(scope="module")
def judged():
    """MQ2008 with gaps in every feature, and a column of text."""
    frame, rng = read_set("mq2008").drop("docid", "part"), np.random.default_rng(0)
    frame = frame.filter(pl.col("qid").rank("dense") <= 200)
    gaps = [
        pl.when(pl.Series(rng.random(frame.height) > 0.1)).then(name).alias(name)
        for name in frame.drop("qid", "relevance").columns
    ]
    site = pl.format("site {}", (pl.col("f23") * 5).round())
    return frame.with_columns(*gaps, pl.col("qid").cast(pl.String)).with_columns(site=site)


@pytest.fixture(scope="module", params=["tables", "trees"])
def ranker(request, judged):
    trees = sr.BoostingRanker(base="tree", n_rounds=40, early_stopping=False)
    estimator = sr.AdditiveRanker() if request.param == "tables" else trees
    return estimator.fit(judged.head(2000), "relevance", qid="qid").model_


def test_the_top_ten_of_every_query_are_ours(engine, ranker, judged):
    ask, ours = engine(judged, ranker), ranker.predict_score(judged).to_numpy()
    assert_shifted(*ask(), ranker, judged)
    for qid in judged["qid"].unique():
        best = np.sort(ours[judged["qid"] == qid])[::-1][:10]
        assert_allclose(ours[ask(qid, 10)[0]], best, rtol=0, atol=1e-5)


@pytest.mark.parametrize("build", [search.crossed, search.rules, search.trees])
def test_every_edge_label_and_cell_is_scored_as_ours(engine, build):
    model, frame = build(), search.rows()
    rows, scores = engine(frame, model, min_score=2)()
    assert_shifted(rows, scores, model, frame)
    assert min(scores) >= 2


def test_thousands_of_labels_are_told_apart(engine):
    labels = [f"é{k}" if k % 2 else f"😀{k}" for k in range(3000)] + ["\uff01"]
    feature = Feature("shop", "text", None, tuple(zip(labels)), categorical=True)
    model, frame = awkward.additive_model([feature]), pl.DataFrame({"shop": [*labels, "?", None]})
    assert_shifted(*engine(frame, model)(), model, frame)


def test_a_column_can_be_the_engines_own_score(engine):
    model = awkward.additive_model([Feature("_score", "number", (0.5, 1.5))])
    _, scores = engine(pl.DataFrame({"x": [0.0]}), model, min_score=0)()
    table = model.table()["score"]
    assert scores == pytest.approx([table[1] - table.min()])


def test_solr_is_not_shifted_unless_asked(solr):
    model, frame = search.crossed(), search.rows()
    assert assert_shifted(*solr(frame, model)(), model, frame) == pytest.approx(0, abs=1e-6)


def test_the_tutorial_goes_from_solrs_log_to_a_checked_model(solr_core, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = {
        kind: [text for _, own, text in TUTORIAL if own == kind] for kind in ("sh", "py", "json")
    }
    (define, log, load), (fit, check) = code["sh"], code["py"]
    judged, rng = sr.datasets.make_search(400, query_size=10), np.random.default_rng(0)
    core = solr_core(
        judged.select("bm25", "page_rank", "click_rate", topic=pl.col("qid").cast(str))
    )

    def run(script, query="{!func}bm25"):
        env = os.environ | {"CORE": core, "QUERY": query, "no_proxy": "127.0.0.1"}
        subprocess.run(["sh", "-ec", script], env=env, capture_output=True, check=True)

    Path("features.json").write_text(*code["json"], encoding="utf-8")
    run(define)
    ask = 'QUERY="{!boost b=bm25}topic:$((VISIT % 40 + 1))^=1"'
    run(f"for VISIT in $(seq 0 319); do {ask}; {log} done")
    # The site shows each visit's ten documents in a slightly shuffled order.
    visit = np.repeat(np.arange(320), 10)
    shown = pl.DataFrame({"visit": visit, "id": visit % 40 * 10 + np.arange(3200) % 10})
    shown = shown.sort("visit", rng.normal(0, 4, 3200) - judged["bm25"][shown["id"]])
    position = 1 + np.arange(3200) % 10
    chance = (0.2 + 0.2 * judged["label"][shown["id"]]) / position**0.5
    shown.with_columns(position=position, click=chance > rng.random(3200)).write_csv("shown.csv")

    names = {"sr": sr}
    exec(fit, names)
    model, rows = names["model"], names["rows"]
    expected = judged["click_rate"][rows["id"].cast(int)].cast(pl.Float32)
    assert expected.has_nulls()
    assert rows["click_rate"].equals(expected)
    run(load)
    exec(check, names)
    served = sr.io.read_feature_log("served.json", engine="solr")
    assert served["click_rate"].has_nulls()
    assert model.predict_score(served).is_sorted(descending=True)

    # Someone puts the store again, and forgets that an absent click rate is missing.
    call = caller(f"{core}/")
    forgetful = (
        Path("features.json")
        .read_text(encoding="utf-8")
        .replace('"NaN"', '"0"')
        .replace("products", "b")
    )
    call("PUT", "schema/feature-store", forgetful.encode())
    model.to_solr("ranker.json", name="b")
    run(load.replace("products", "b"))
    scores = sr.io.read_feature_log("served.json", engine="solr")["id", "score"]
    trained = rows.unique("id").join(scores, "id")
    wrong = model.check_engine(trained)
    assert set(wrong["id"]) == set(trained.filter(pl.col("click_rate").is_null())["id"])
    assert wrong["feature", "scored_as"].unique().rows() == [("click_rate", "0")]


@pytest.mark.parametrize("build", [search.crossed, search.trees])
@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_solrs_log_proves_a_model_and_exposes_another(solr_core, build, form, tmp_path):
    model, frame = build(), search.rows()
    call = caller(f"{solr_core(frame)}/")
    model.to_solr(tmp_path / "m.json", max_length=10**9)
    call("PUT", "schema/feature-store", (tmp_path / "m.features.json").read_bytes())
    # In the second model, one feature's thresholds are lost.
    text = (tmp_path / "m.json").read_text("utf-8")
    call("PUT", "schema/model-store", text.encode())
    changed = re.sub(r'("feature":"amount","threshold":")[^"]+', r"\g<1>1e30", text)
    call("PUT", "schema/model-store", changed.replace('"name":"stumprank"', '"name":"b"').encode())

    def checked(name):
        params = {
            "rq": f"{{!ltr model={name} reRankDocs=900}}",
            "fl": f"score,[features format={form}]",
        }
        response = call("POST", "select", {"query": "*:*", "limit": 900, "params": params})
        store = call("GET", "schema/feature-store/stumprank")
        return model.check_engine(sr.io.read_feature_log(response, engine="solr", store=store))

    assert checked("stumprank").is_empty()
    wrong = checked("b")
    assert (wrong["feature"] == "amount").sum() > 0.9 * wrong.height > 0


def test_painless_adds_slopes(painless):
    model = subjects.with_slopes()
    frame = search.rows().select("amount", "kind").head(12)
    rates = pl.Series([-9, 0, None, 0.1, -1, 2, -14.5, 14.25, 1, 3, -2, 5], dtype=pl.Float64)
    frame = frame.with_columns(rate=rates, growth=rates.reverse())
    assert assert_shifted(*painless(frame, model)(), model, frame) > 0


def test_painless_adds_an_offset_and_keeps_large_numbers_apart(painless):
    stamps = Feature("stamp", "number", (20240101.0, 20240102.0))
    model = awkward.additive_model([stamps], offset="boost")
    frame = pl.DataFrame({"stamp": [20240100.0, 20240101, 20240102], "boost": [5.5, 7, 9]})
    shift = assert_shifted(*painless(frame, model, "double", min_score=None)(), model, frame)
    assert shift == pytest.approx(0, abs=1e-6)
    with pytest.raises(RuntimeError, match="no value for the offset boost"):
        painless(frame.with_columns(boost=pl.Series([5.0, None, 5.0])), model)()


@pytest.mark.parametrize("build", [search.crossed, search.trees])
def test_the_plugins_feature_queries_feed_its_trees(opensearch, build, tmp_path):
    model, frame = build(), search.rows()
    model.to_opensearch(tmp_path / "m.json")
    run, inputs = indexed(opensearch, frame), [{} for _ in range(frame.height)]
    listed = json.loads((tmp_path / "m.features.json").read_bytes())["featureset"]["features"]
    for feature in listed:
        if feature["template_language"] == "mustache":
            values = zip(*run(feature["template"]), strict=True)
        else:
            up, down = feature["template"].split(" - ")
            values = ((at, row[up] - row[down]) for at, row in enumerate(inputs))
        for at, value in values:
            inputs[at][feature["name"]] = value
    scores = search.plugin_scores(tmp_path / "m.json", inputs)
    assert_shifted(list(range(frame.height)), scores, model, frame)
