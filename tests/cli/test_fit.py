import json
import runpy
from pathlib import Path

import polars as pl
import pytest

import stumprank as sr
from tests.support.data import ROOT, data_path

FIT = "--label label --positive defaulted --drop id --radius 4 --out new.json"


def test_a_fit_is_the_librarys(stumprank, model):
    result = stumprank(f"fit loans.csv {FIT} --json")
    assert sr.load("new.json") == model
    figures = json.loads(result.out)
    assert (figures["positive"], list(figures["dropped"])) == ("defaulted", ["application_date"])
    assert figures["training"] == model.training
    assert figures["features"] == model.importances().to_dicts()


def test_a_model_can_go_through_pipes(stumprank, folder, loans, model):
    fitted = stumprank(f"fit - {FIT} --out -", (folder / "loans.csv").read_bytes())
    assert "Fitted AdditiveClassifier" in fitted.err
    assert stumprank("score - loans.csv", fitted.out).scores == model.predict_score(loans).to_list()


@pytest.mark.parametrize("kind", ["additive", "scorecard"])
def test_a_budget_of_lines(stumprank, kind):
    assert stumprank(f"fit loans.csv {FIT} --model {kind} --max-lines 12").status == 0
    assert 6 < sr.load("new.json").lines <= 12


def test_flags_reach_the_estimator(stumprank, loans):
    data = loans.with_columns(w=pl.int_range(pl.len()) % 3, label=pl.col("label") == "repaid")
    data.write_csv("weighted.csv")
    result = stumprank(
        "fit weighted.csv --label LABEL --positive false --drop id --weight w --out new.json "
        "--cost exp --radius 3 --monotone age=decreasing --special=-7,-9 --jobs 1 "
        "--categorical term_months --set max_bins=16"
    )
    assert result.status == 0, result.err
    expected = sr.AdditiveClassifier(
        cost="exp",
        radius=3,
        positive=False,
        monotone={"age": "decreasing"},
        special=[-7, -9],
        categorical=["term_months"],
        max_bins=16,
    ).fit(data.drop("id"), "label", sample_weight="w")
    assert sr.load("new.json") == expected.model_


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("limit", ["", "--memory-limit 1MB"])
def test_globs_in_memory_or_streamed(stumprank, loans, model, form, limit):
    for index, part in enumerate([loans[:900], loans[:0], loans[900:]]):
        getattr(part, f"write_{form}")(f"part-{index}")
    result = stumprank(f"fit 'part-*' {FIT} {limit}")
    assert result.status == 0, result.err
    scores = sr.load("new.json").predict_score(loans).to_list()
    assert scores == pytest.approx(model.predict_score(loans).to_list(), abs=0.02 if limit else 0)


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        ("--model boosting --set n_rounds=5 --set base=stump", "BoostingClassifier"),
        ("--model mirror", "MirrorAveragingClassifier"),
        ("--rank --radius 2", "AdditiveRanker"),
        ("--rank --model boosting --set n_rounds=5", "BoostingRanker"),
        ("--model svm", "SVMRanker"),
    ],
)
def test_every_kind_of_model_learns_the_positive_label(stumprank, loans, flags, estimator):
    result = stumprank(
        f"fit loans.csv --label label --positive defaulted --drop id --out m {flags}"
    )
    assert estimator in result.out.decode(), result.err
    judged = stumprank("evaluate m loans.csv --label label --positive defaulted --json")
    assert json.loads(judged.out)[0]["value"] > 0.6


def test_a_card_gives_points_and_reasons(stumprank, loans):
    stumprank(f"fit loans.csv {FIT} --model scorecard --set pdo=40")
    card = sr.fit_scorecard(loans.drop("id"), "label", bad="defaulted", radius=4, pdo=40)
    assert sr.Scorecard.load("new.json") == card
    result = stumprank("score new.json loans.csv --reasons 2")
    assert result.scores == card.points(loans).to_list()
    assert result.table.drop("score").equals(card.reasons(loans, n=2))


def test_ids_and_empty_columns_are_pointed_out(stumprank, loans):
    loans.with_columns(id=pl.int_range(pl.len()), notes=None).write_csv("ids.csv")
    result = stumprank(f"fit ids.csv {FIT.replace('--drop id', '')}")
    assert list(sr.load("new.json").dropped) == ["id", "application_date", "notes"]
    assert (result.err.count("\n"), "--keep" in result.err) == (1, True)
    assert "Left out 'id': it is an id or a row number." in result.out.decode()
    stumprank(f"fit ids.csv {FIT} --keep application_date --min-label-rows 1 --independent")
    kept = sr.load("new.json")
    assert (list(kept.dropped), kept.training["validation_group"]) == (["notes"], False)


def test_letor_files_from_fit_to_evaluation(stumprank):
    path = data_path("files/mq2008_letor.txt")
    stumprank(f"fit {path} --label relevance --qid qid --radius 2 --out ranker.json")
    data, ranker = sr.io.read_letor(path), sr.load("ranker.json")
    assert "docid" not in ranker.features
    result = stumprank(f"evaluate ranker.json {path} --label relevance --qid qid --json")
    expected = sr.metrics.ndcg(data["relevance"], ranker.predict_score(data), data["qid"])
    assert json.loads(result.out)[0]["value"] == pytest.approx(expected, abs=1e-12)
    zeros = data.head(1).select(pl.col("^f.*$") * 0).with_columns(f2=0.5)
    assert stumprank("score ranker.json -", b"0 qid:1 2:0.5").scores == [
        ranker.predict_score(zeros)[0]
    ]


def test_the_letor_example_writes_a_good_run(stumprank, capsysbinary, monkeypatch):
    monkeypatch.setattr("sys.argv", ["letor_to_run.py"])
    runpy.run_path(str(ROOT / "examples" / "letor_to_run.py"), run_name="__main__")
    printed = dict(line.split() for line in capsysbinary.readouterr().out.decode().splitlines())
    assert float(printed["ndcg_cut_10"]) > 0.75
    assert len(Path("run.txt").read_text(encoding="utf-8").splitlines()) == 4000

    judged = sr.io.read_letor("test.txt").select("qid", pl.lit(0), "docid", "relevance")
    judged.write_csv("qrels.txt", separator=" ", include_header=False)
    figures = json.loads(stumprank("evaluate run.txt --qrels qrels.txt --json").out)
    assert {row["metric"]: f"{row['value']:.4f}" for row in figures}["map"] == printed["map"]
