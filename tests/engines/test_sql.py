"""The SQL gives Python's results in each database."""

import sys

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.engines import databases
from tests.support import awkward, subjects
from tests.support.data import read_set

DIALECTS = ("duckdb", "sqlite", "postgres", "mysql", "spark", "bigquery", "trino")
NO_ROWS = pl.DataFrame({"n": [0]})
# It is an interpreter, and would take hours over every row.
ZETASQL_ROWS = 300
MOST_CHARACTERS = {"bigquery": 1_024_000, "spark": 4_200_000, "trino": 1_000_000}


@pytest.fixture(scope="module", params=DIALECTS)
def database(request, tmp_path_factory):
    with getattr(databases, request.param)(tmp_path_factory.mktemp(request.param)) as run:
        yield request.param, run


def held_by(dialect, rows):
    """MySQL has neither NaN nor infinity."""

    def held(column):
        most = float(np.finfo("f4").max) if column.dtype == pl.Float32 else sys.float_info.max
        return column.fill_nan(None).clip(-most, most) if column.dtype.is_float() else column

    return pl.DataFrame({c.name: held(c.alias("")) for c in rows}) if dialect == "mysql" else rows


def assert_agrees(database, model, rows):
    dialect, run = database
    rows = held_by(dialect, rows)
    if subjects.is_card(model):
        query = model.to_sql(dialect, table="applicants", keep="n", reasons=4)
    else:
        query = f"SELECT n, {model.to_sql(dialect)} AS score FROM applicants"
    numbered = rows.hstack([pl.Series("n", range(rows.height))])
    _, *columns = zip(*sorted(run(query, numbered)), strict=True)
    for found, expected in zip(columns, subjects.results(model, rows).values(), strict=False):
        parts = getattr(model._spec.body, "trees", model._spec.terms)
        is_one_run = expected.name == "score" and len(parts) < 256
        subjects.assert_same(found, expected, exact=is_one_run)


def test_no_row_differs(database, subject):
    length = len(subject.model.to_sql(database[0], max_length=10**9))
    if length > MOST_CHARACTERS.get(database[0], length):
        with pytest.raises(sr.InputError, match="takes at most"):
            subject.model.to_sql(database[0])
        return
    for rows in subject.frames:
        if database[0] == "bigquery" and rows.height > ZETASQL_ROWS:
            rows = rows.sample(ZETASQL_ROWS, seed=0)
        assert_agrees(database, subject.model, rows)


def test_the_check_returns_no_row(database, subject):
    (dialect, run), model = database, subject.model
    arguments = {"check": True} | ({"reasons": 4} if subjects.is_card(model) else {})
    check = model.to_sql(dialect, max_length=10**9, **arguments)
    if len(check) > MOST_CHARACTERS.get(dialect, len(check)):
        with pytest.raises(sr.InputError, match=r"load test_cases\(\) as a table"):
            model.to_sql(dialect, **arguments)
    else:
        assert not run(check, NO_ROWS)


def test_the_check_catches_another_model(database):
    dialect, run = database
    clocks = [
        f for f in awkward.FINE if f.type != "duration" and (dialect, f.type) != ("spark", "time")
    ]
    model, other = (awkward.additive_model([*awkward.PLAIN, *clocks], seed) for seed in (0, 1))
    check = model.to_sql(dialect, check=True)
    assert not run(check, NO_ROWS)
    wrong = check.replace(model.to_sql(dialect), other.to_sql(dialect))
    assert len(run(wrong, NO_ROWS)) == model.test_cases().height


def test_a_wide_default_model_is_under_a_megabyte(database):
    frame = read_set("polish_5year")
    # The engines limit the length of a name, and some of these have 100 characters.
    frame.columns = [f"{at} {name[:55]}".strip() for at, name in enumerate(frame.columns)]
    model = sr.AdditiveClassifier().fit(frame, frame.columns[-1]).model_
    assert len(model.to_sql(database[0]).encode()) < 1_000_000
    assert_agrees(database, model, frame)
