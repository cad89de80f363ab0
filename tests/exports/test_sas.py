import datetime as dt
import re
from dataclasses import replace
from functools import partial

import polars as pl
import pytest

import stumprank as sr
from stumprank._data.feature import Feature
from tests.support import awkward, subjects
from tests.support.sas import Abort, run_sas

KIND = replace(
    subjects.KIND, levels=tuple(each for each in subjects.KIND.levels if each[0].strip())
)
FEATURES = (*awkward.PLAIN[:-1], KIND, *awkward.NAMED, *awkward.FINE)


def with_rules():
    model = subjects.with_rules(FEATURES, 30)
    return sr.Scorecard.from_model(model).with_grades(subjects.GRADES)


def with_shared_reasons():
    texts = {"amount": "Size", "kind": "Size", "flag": "100% &new"}
    return subjects.graded_card(FEATURES).with_reasons(texts)


@pytest.mark.parametrize(
    "build", [partial(subjects.graded_card, FEATURES), with_shared_reasons, with_rules]
)
def test_the_data_step_gives_the_cards_results(build):
    card = build()
    rows = card.test_cases()
    # As SAS would store it.
    kind = rows["kind"].str.strip_chars_end(" ").replace("", None)
    rows = pl.DataFrame(
        {c.name: kind if c.name == "kind" else c for c in rows if c.name in card.features}
    )
    found = run_sas(card.to_sas(), rows)
    assert set(found) == {"_points", "probability", "grade", *(f"reason_{k}" for k in range(1, 5))}
    subjects.assert_outputs(found, card, rows)


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        ([subjects.categories("t", ["a", "a "])], "cannot tell 'a ?' from 'a ?' in column 't'"),
        ([subjects.categories("t", ["", "a"])], "cannot tell '' from missing"),
        ([Feature("x" * 33, "number", (1.0,))], "1 to 32 printable bytes"),
        ([Feature(name, "number", (1.0,)) for name in ("age", "AGE")], "for one variable"),
    ],
)
def test_what_sas_would_misread_is_refused(features, cause):
    with pytest.raises(sr.InputError, match=cause):
        sr.Scorecard.from_model(awkward.additive_model(features)).to_sas()


@pytest.mark.parametrize(
    ("day", "in_sas"),
    [((4000, 2, 28), 745_153), ((4000, 3, 1), 745_154), ((9999, 12, 31), 2_936_547)],
)
@pytest.mark.parametrize("kind", ["date", "datetime"])
def test_far_days_are_in_the_calendar_of_sas(kind, day, in_sas):
    days = (dt.date(*day) - dt.date(1970, 1, 1)).days
    ticks, unit = (days, 1) if kind == "date" else (days * awkward.DAY, 86_400)
    feature = Feature("closed", kind, (0.0,), awkward.codes(ticks))
    text = sr.Scorecard.from_model(awkward.additive_model([feature])).to_sas(reasons=0)
    assert re.findall(r"closed = (\d+)", text) == [str(in_sas * unit)]


@pytest.mark.parametrize(
    ("column", "said"),
    [
        (pl.lit("1").alias("amount"), "amount must be a number"),
        (pl.lit(None, pl.Float64).alias("kind"), "kind must be text"),
        (pl.col("opened").cast(pl.Datetime), "opened must be a date, not a datetime"),
    ],
)
def test_the_step_stops_on_a_variable_of_another_type(column, said):
    card = sr.Scorecard.from_model(awkward.additive_model([subjects.AMOUNT, subjects.OPENED, KIND]))
    assert "\noptions varinitchk=error;\n" in card.to_sas()
    with pytest.raises(Abort, match=said):
        run_sas(card.to_sas(), card.test_cases().select(card.features).with_columns(column))
