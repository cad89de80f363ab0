import io
import shlex
import sys
from typing import NamedTuple

import polars as pl
import pytest

import stumprank as sr
from stumprank._cli import run


class Outcome(NamedTuple):
    status: int
    out: bytes
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pl.read_csv(self.out, infer_schema=False)

    @property
    def scores(self):
        return self.table["score"].cast(pl.Float64).to_list()


@pytest.fixture(scope="session")
def loans():
    """A loan book with an id, a code column and labels in words."""
    book = sr.datasets.make_loans(1500).with_row_index("id")
    return book.with_columns(
        id=pl.col("id").cast(pl.String).str.zfill(5),
        branch=pl.when(pl.col("credit_utilization") > 0.5)
        .then(pl.lit("00123"))
        .otherwise(pl.lit("45678")),
        label=pl.col("label").replace_strict({0: "repaid", 1: "defaulted"}),
    ).drop("credit_utilization")


@pytest.fixture(scope="session")
def model(loans):
    estimator = sr.AdditiveClassifier(radius=4, positive="defaulted")
    return estimator.fit(loans.drop("id"), "label").model_


@pytest.fixture
def folder(tmp_path, monkeypatch, loans, model):
    """The working folder, which holds loans.csv and model.json."""
    monkeypatch.chdir(tmp_path)
    loans.write_csv("loans.csv")
    model.save("model.json")
    return tmp_path


@pytest.fixture
def stumprank(folder, capsysbinary, monkeypatch):
    """Runs a command line in this process."""

    def invoke(line, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = run(shlex.split(line))
        out, err = capsysbinary.readouterr()
        return Outcome(status, out, err.decode())

    return invoke
