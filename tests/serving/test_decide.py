"""One record gets what it gets in a batch."""

import datetime as dt
import math
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from stumprank._data.feature import Feature
from stumprank._data.numbers import parse_numbers
from stumprank._exports.python import description, runtime
from tests.support import awkward, decisions, subjects
from tests.support.data import ROOT
from tests.support.decisions import as_json, of_batch, without_notes

EVERY = awkward.additive_model()
BLANK = dict.fromkeys(EVERY.features)
SAVED = sorted(
    path for path in ROOT.glob("tests/compatibility/format-*/*.json") if len(path.suffixes) == 1
)


@pytest.mark.parametrize("name", decisions.BUILDERS)
def test_the_test_cases_get_the_batchs_results(name):
    model = decisions.BUILDERS[name]()
    rows = model.test_cases()
    expected = of_batch(model, rows)
    for records in rows.to_dicts(), as_json(rows):
        assert without_notes(map(model.decide, records)) == expected


def test_odd_spellings_and_float32_copies_match_as_in_a_batch():
    card, rows = subjects.handmade("lenient card"), awkward.edge_rows(awkward.LENIENT)
    assert without_notes(map(card.decide, rows.to_dicts())) == of_batch(card, rows)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_every_kind_of_saved_model_decides(path):
    model = sr.load(path)
    rows = pl.read_parquet(ROOT / "tests/compatibility/format-1/rows.parquet").head(40)
    rows = rows if set(model.features) <= set(rows.columns) else model.test_cases()
    found = without_notes(map(model.decide, as_json(rows)))
    assert found == of_batch(model, rows)


def test_every_row_of_hmeq_from_several_threads_at_once(hmeq):
    card, frame = hmeq
    # A copy, so that the threads also race to prepare it.
    card, records, interval = (
        pickle.loads(pickle.dumps(card)),
        as_json(frame),
        sys.getswitchinterval(),
    )
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            runs = list(pool.map(lambda _: [*map(card.decide, records)], range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert all(run == runs[0] for run in runs)
    assert without_notes(runs[0]) == of_batch(card, frame)


@pytest.mark.parametrize("choice", [{"baseline": "max"}, {"baseline": "cutoff", "cutoff": "D"}])
@pytest.mark.parametrize("count", [1, 20])
def test_other_reasons(hmeq, count, choice):
    card, frame = hmeq[0].with_reasons(dict.fromkeys(["DEROG", "DELINQ"], "Arrears")), hmeq[1][:400]
    card.decide(frame.row(0, named=True))
    found = (card.decide(record, reasons=count, **choice) for record in frame.to_dicts())
    assert without_notes(found) == of_batch(card, frame, n=count, **choice)


def test_a_record_from_pandas_or_in_float32_or_respelt(hmeq):
    card, frame = hmeq[0], hmeq[1][:400]
    expected = of_batch(card, frame)
    respelt = frame.with_columns(pl.col(pl.String).str.to_uppercase() + " ")
    narrow = {c.name: c.cast(pl.Float32).to_numpy() for c in frame if c.dtype.is_numeric()}
    for records in (
        frame.to_pandas().to_dict("records"),
        map(MappingProxyType, respelt.to_dicts()),
        [row | {k: v[at] for k, v in narrow.items()} for at, row in enumerate(frame.to_dicts())],
    ):
        assert without_notes(map(card.decide, records)) == expected


@pytest.mark.parametrize(
    ("name", "plain", "others"),
    [
        ("flag", True, [1, 1.0, np.True_]),
        ("flag", False, [0, np.int8(0)]),
        ("amount", 7.0, [7, Decimal(7), np.float32(7), np.uint64(7)]),
        ("amount", None, [math.nan, Decimal("NaN"), np.float32("nan")]),
        # A batch rounds an integer to a float.
        ("stamp", 2.0**53, [2**53 + 1]),
        ("kind", "a", [np.str_("a")]),
        ("kind", None, [math.nan]),
        ("opened", dt.date(2022, 1, 8), ["2022-01-08T23:59", np.datetime64("2022-01-08", "ns")]),
        ("opened", dt.date(1969, 12, 28), [dt.datetime(1969, 12, 28, 12)]),
        ("opened", None, [np.datetime64("NaT", "us")]),
        ("seen", dt.datetime(2022, 1, 8), ["2022-01-08", dt.date(2022, 1, 8)]),
        ("logged", "2022-01-09T00:00:00Z", ["2022-01-08T19:00:00-05:00"]),
        ("waited", dt.timedelta(days=40), ["P40D", "P39DT23H59M60S", np.timedelta64(40, "D")]),
    ],
)
def test_one_value_in_many_forms(name, plain, others):
    expected = EVERY.decide(BLANK | {name: plain})
    assert (expected == EVERY.decide(BLANK)) == (plain is None)
    assert [EVERY.decide(BLANK | {name: each}) for each in others] == [expected] * len(others)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("amount", ["7", "", [7], 10**5000, 1j, dt.date(2022, 1, 8), np.array([1.0, 2.0])]),
        ("amount", [np.timedelta64(5, "ns"), pl.Series([1.0])]),
        ("flag", ["true"]),
        ("kind", [1, True, b"a", {"a": 1}]),
        ("opened", [19_000, True, "08/01/2022", "2022-02-30", "2022-01-08T00:00Z"]),
        ("seen", ["2022-01-08T00:00Z", dt.time(1)]),
        ("logged", ["2022-01-08T00:00", dt.date(2022, 1, 8)]),
        ("waited", [60, "60", "P", "PT", "P1M", "P1DT"]),
        ("hour", ["25:00", "09:00+01:00", dt.datetime(2022, 1, 8)]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_value_of_another_type_is_refused_by_name(name, values):
    for value in values:
        with pytest.raises(sr.InputError, match=f"'{name}' needs .*, or None, not "):
            EVERY.decide(BLANK | {name: value})


def test_other_faults_are_refused():
    card, model = subjects.handmade("card"), subjects.handmade("offset")
    with pytest.raises(sr.InputError, match="no key 'kind'; give None"):
        card.decide({name: None for name in card.features if name != "kind"})
    for record in None, [BLANK], pl.DataFrame([BLANK]), "{}":
        with pytest.raises(sr.InputError, match="a record is a dict"):
            card.decide(record)
    for wrong in {"reasons": -1}, {"reasons": [4]}, {"baseline": "best"}, {"cutoff": 500}:
        with pytest.raises(sr.InputError, match=next(iter(wrong))):
            card.decide(BLANK, **wrong)
    for offset in {}, {"base line": None}, {"base line": math.inf}:
        with pytest.raises(sr.InputError, match="'base line'"):
            model.decide(BLANK | offset)


def test_a_huge_score_is_no_overflow():
    model = subjects.handmade("poisson")
    assert model.decide(BLANK | {"base line": 1e4})["prediction"] == math.inf
    assert subjects.handmade("offset").decide(BLANK | {"base line": -1e4})["probability"] == 0


@pytest.mark.parametrize("decimal", ".,")
def test_amounts_as_text_are_read_as_in_a_batch(decimal):
    rng = np.random.default_rng(0)
    pieces = [*"1207..,,'’ -−+()%e$€５\xa0", "000", "234", "inf"]
    texts = ["".join(rng.choice(pieces, rng.integers(1, 6))).strip() or "1" for _ in range(8000)]
    feature = Feature("owed", "number", (0.0,), decimal=decimal)
    axis = runtime.Slots(description._axis(feature), ValueError)

    def read(text):
        try:
            return axis.read({"owed": text})
        except ValueError:
            return "refused"

    found = {text: read(text) for text in texts if text not in ("-", ".") and "€" not in text}
    expected = parse_numbers(pl.Series(list(found)), decimal).to_list()
    assert sum(each is not None for each in expected) > 300
    assert found == dict(zip(found, ("refused" if e is None else e for e in expected), strict=True))
    assert [read(text) for text in (" N/A ", "", "-", "12 €")] == [None, None, None, 12]


def test_notes_on_what_training_never_saw():
    loans = sr.datasets.make_loans(3000).select("age", "annual_income", "home_ownership", "label")
    card = sr.fit_scorecard(loans, "label", bad=1, keep=loans.columns[:3])
    usual = {"age": 40, "annual_income": None, "home_ownership": " RENT"}
    assert card.decide(usual)["notes"] == []
    assert card.decide(usual | {"age": None, "home_ownership": "boat"})["notes"] == [
        "age is missing, which was never seen in training",
        "home_ownership has a value that was rare or never seen in training",
    ]


@pytest.mark.parametrize("estimator", [sr.AdditiveClassifier, sr.BoostingClassifier])
def test_notes_on_numbers_out_of_range(estimator):
    rng = np.random.default_rng(0)
    age = np.array([-9, *range(20, 71)] * 10)
    frame = pl.DataFrame({"age": age, "y": rng.random(len(age)) < age / 100})
    model = estimator(special=[-9]).fit(frame, "y", validation_group=False).model_
    notes = {at: model.decide({"age": at})["notes"] for at in (-9, 19.99, 20, 70, 70.01, math.inf)}
    below, above = (
        [f"age is {s} its usual range in training, 20 to 70"] for s in ("below", "above")
    )
    assert notes == {-9: [], 19.99: below, 20: [], 70: [], 70.01: above, math.inf: above}


def test_a_decision_is_the_callers_own():
    card = subjects.handmade("card")
    first = card.decide(BLANK)
    kept = pickle.dumps(first)
    first["reasons"].clear()
    first["notes"].append("mine")
    assert card.decide(BLANK) == pickle.loads(kept)
