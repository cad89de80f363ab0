"""Runs, paired tests and click logs."""

import json

import polars as pl
import pytest
from scipy import stats

import stumprank as sr


@pytest.fixture(scope="module")
def search():
    return sr.datasets.make_search(1500)


@pytest.fixture(scope="module")
def ranker(search):
    return sr.AdditiveRanker(radius=3).fit(search.drop("docid"), "label", qid="qid").model_


@pytest.fixture(autouse=True)
def files(folder, search, ranker):
    ranker.save("ranker.json")
    search.write_csv("search.csv")
    judged = search.select("qid", pl.lit(0), "docid", "label")
    judged.write_csv("qrels.txt", separator=" ", include_header=False)


def figures(result, key):
    assert result.status == 0, result.err
    return {(row[key], row["metric"]): row for row in json.loads(result.out)}


def test_two_runs_get_students_paired_test(stumprank, folder, search, ranker):
    (folder / "new.run").write_bytes(stumprank("score ranker.json search.csv --trec mine").out)
    scored = search.with_columns(score=ranker.predict_score(search))
    sr.io.write_trec_run(scored, "expected.run", tag="mine")
    assert (folder / "new.run").read_bytes() == (folder / "expected.run").read_bytes()

    sr.io.write_trec_run(search, "old.run", score="bm25")
    line = "evaluate old.run new.run --qrels qrels.txt --measure map --measure num_ret --json"
    found = figures(stumprank(line), "run")
    new, old = (
        sr.metrics.evaluate_run(r, "qrels.txt", "map")["map"] for r in ("new.run", "old.run")
    )
    test, expected = found["new.run - old.run", "map"], stats.ttest_rel(new, old)
    assert found["new.run", "map"]["value"] == pytest.approx(new.mean())
    assert found["old.run", "num_ret"]["value"] == search.height
    assert test["p_value"] == pytest.approx(expected.pvalue, rel=1e-9, abs=0)
    assert (test["low"], test["high"]) == pytest.approx(tuple(expected.confidence_interval()))


def test_a_model_is_tested_on_a_click_log(stumprank, search, ranker):
    log = search.with_columns(
        click=pl.col("label") > 1,
        seen=1 / pl.col("bm25").rank("ordinal", descending=True).over("qid"),
        query=pl.col("qid").rank("dense") // 2,
    )
    log.write_csv("log.csv")
    line = (
        "evaluate ranker.json log.csv --label click --qid qid --propensity seen --baseline bm25 "
        "--min-propensity 0.2 --validation-group query --json"
    )
    found = figures(stumprank(line), "score")["model - bm25", "ndcg@10"]
    settings = {"propensity": log["seen"], "min_propensity": 0.2, "validation_group": log["query"]}
    expected = sr.metrics.compare_queries(
        log["click"], ranker.predict_score(log), log["bm25"], log["qid"], "ndcg@10", **settings
    )
    assert (found["value"], found["stderr"]) == pytest.approx(expected[:2])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("score ranker.json search.csv --trec a --keep bm25", "no room"),
        ("export ranker.json --to solr", "needs --out"),
        ("export ranker.json --to sql --min-score 0", "takes no --min-score"),
        ("score ranker.json search.csv --docid bm25", "need --trec"),
        ("score ranker.json search.csv --trec a --docid url", "'url'"),
        ("evaluate ranker.json search.csv --label label --propensity bm25", "need --qid"),
        ("evaluate ranker.json search.csv --label label --qid qid --propensity bm25", "at most 1"),
    ],
)
def test_faults_are_named(stumprank, line, cause):
    result = stumprank(line)
    assert result.status != 0
    assert cause in result.err


def test_exports_for_search_engines_are_the_librarys(stumprank, folder, ranker):
    for engine in ("solr", "opensearch"):
        getattr(ranker, f"to_{engine}")("expected.json", name="shop", min_score=0)
        stumprank(f"export ranker.json --to {engine} --name shop --min-score 0 --out {engine}.json")
        for end in (".json", ".features.json"):
            assert (folder / f"{engine}{end}").read_text(encoding="utf-8") == (
                folder / f"expected{end}"
            ).read_text(encoding="utf-8")
    script = stumprank("export ranker.json --to painless --min-score 3").out.decode()
    assert script == ranker.to_painless(min_score=3) + "\n"


def test_the_numbered_queries_of_two_files_are_not_mixed(stumprank, folder):
    for name in ("a.txt", "b.txt"):
        (folder / name).write_text("1 1:0.5 2:1\n0 1:0.25 2:3\n")
        (folder / f"{name}.query").write_text("2\n")
    judge = "--score f1 --label relevance --qid qid"
    assert stumprank(f"evaluate a.txt {judge}").status == 0
    assert "numbers its queries from 1" in stumprank(f"evaluate a.txt b.txt {judge}").err
