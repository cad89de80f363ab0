import polars as pl
import pytest
from distributed import Client

import stumprank as sr
from tests.support.books import write_files


def test_a_cluster_fits_the_slopes_that_memory_does(tmp_path):
    loans = sr.datasets.make_loans(3000).drop("application_date").sort("loan_amount")
    options = {"linear": ["loan_amount", "annual_income"], "radius": 2}
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=2, threads_per_worker=1, **local) as client:
        files = write_files(loans, tmp_path)
        spread = sr.dask.fit(sr.AdditiveClassifier(**options), files, "label", client=client)
    ours, whole = (
        each.model_.table().filter(pl.col("kind") == "slope")["slope"].to_list()
        for each in (spread, sr.AdditiveClassifier(**options).fit(loans, "label"))
    )
    assert len(ours) == 2
    assert ours == pytest.approx(whole, rel=0.01)
