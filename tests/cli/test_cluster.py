import pytest

import stumprank as sr

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def scheduler():
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp",
        processes=True,
        dashboard_address=None,
    ) as cluster:
        yield cluster.scheduler_address


def test_models_and_cards_are_fitted_by_the_workers(stumprank, loans, model, scheduler):
    loans[:800].write_parquet("part-1")
    loans[800:].write_parquet("part-2")
    flags = f"--label LABEL --positive defaulted --drop id --radius 4 --scheduler {scheduler}"

    result = stumprank(f"fit 'part-*' {flags} --out new.json")
    assert result.status == 0, result.err
    expected = model.predict_score(loans).to_list()
    assert sr.load("new.json").predict_score(loans).to_list() == pytest.approx(expected, abs=0.02)

    result = stumprank(f"fit 'part-*' {flags} --model scorecard --out card.json")
    assert result.status == 0, result.err
    points = sr.Scorecard.load("card.json").points(loans)
    assert sr.metrics.auc(loans["label"], points, positive="repaid") > 0.7

    assert "takes Parquet files" in stumprank(f"fit loans.csv {flags} --out new.json").err
