"""Reading a file that a model is to score."""

import datetime as dt
import io
import warnings

import polars as pl
import pytest

import stumprank as sr
from stumprank._cli import run


def fitted(*labels):
    train = pl.DataFrame({"home": labels * 60}).with_row_index("row")
    label = (train["home"] == labels[0]) ^ (train["row"] % 11 == 0)
    return sr.AdditiveClassifier(radius=9).fit(train.select("home"), label).model_


def warnings_of(model, homes):
    text = pl.DataFrame({"n": 1, "home": homes}).write_csv()
    with warnings.catch_warnings(record=True, action="always") as said:
        scores = model.predict_score(sr.io.read_table(io.BytesIO(text.encode()), model=model))
    with warnings.catch_warnings(action="ignore"):
        assert scores.equals(model.predict_score(pl.DataFrame({"home": homes})))
    return [str(each.message) for each in said]


def test_a_label_in_another_case_or_padding_is_known():
    assert warnings_of(fitted("Rent", "own"), ["RENT", " rent ", "Own\t"]) == []


def test_a_stray_label_is_named_once():
    (message,) = warnings_of(fitted("Rent", "own"), ["RENT", "Rent.", "NA"] + ["own"] * 20)
    assert "such as 'Rent.'; they score as unseen. List 'NA' in null_values=" in message


@pytest.mark.parametrize(("new", "rows"), [(9, 20), (7, 30), (19, 100), (21, 100), (900, 1000)])
def test_unseen_labels_get_one_warning_from_the_reader_or_from_scoring(new, rows):
    (message,) = warnings_of(fitted("Rent", "own"), ["boat"] * new + ["own"] * (rows - new))
    assert "they score as unseen" in message


def test_a_rare_label_is_no_news_where_training_had_some():
    train = pl.DataFrame({"home": ["own", "rent"] * 60 + ["boat", "tent"], "y": [0, 1] * 61})
    model = sr.AdditiveClassifier(radius=9).fit(train, "y").model_
    assert warnings_of(model, ["own", "boat", "van"]) == []


def test_a_third_spelling_of_two_categories_is_unseen():
    (message,) = warnings_of(fitted("aa", "AA", "b"), ["aa", "Aa", "B"])
    assert "such as 'Aa' (it knows" in message


def test_a_code_of_zeros_that_a_spreadsheet_cut_is_known():
    with pytest.warns(sr.DataWarning, match="'0' is taken to be '00'"):
        found = sr.io.read_table(io.BytesIO(b"n,home\n1,0\n2,7\n"), model=fitted("00", "07"))
    assert found["home"].to_list() == ["00", "07"]


def test_a_model_remembers_the_century(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    born = [dt.date(1939 + row % 60, 3, 16) for row in range(600)]
    book = pl.DataFrame({"born": born, "bad": [day.year < 1960 for day in born]})
    book.write_csv("book.csv", date_format="%d%b%y")
    fit = ["fit", "book.csv", "--label", "bad", "--out", "m"]
    assert run(fit) == 1
    assert "pass --first-year 'born=1930' for" in capsys.readouterr().err
    assert run([*fit, "--first-year", "born=1930"]) == 0
    assert sr.io.read_table("book.csv", model=sr.load("m")).equals(book)
    assert run(["score", "m", "book.csv", "--first-year", "1930"]) == 0
