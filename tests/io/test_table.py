import datetime as dt
import gzip
import io
import os
import random
import re
import warnings

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stumprank as sr
from stumprank._base import limits
from stumprank.io._batches import Request, read_batches
from stumprank.io._options import Options
from tests.support.damage import damaged
from tests.support.data import data_path, read_set

LOANS = sr.datasets.make_loans(80).with_columns(pl.col("region").replace("north", "Île, nord"))
CLEAN = LOANS.write_csv()
POSTCODES = [f"10{number} A{chr(number)}" for number in range(65, 91)]
KINDS = {pl.Date: "date", pl.Boolean: "boolean", pl.String: "text"}
TYPES = {name: KINDS.get(dtype, "number") for name, dtype in LOANS.schema.items()}


def stream(data):
    return io.BytesIO(data.encode() if isinstance(data, str) else data)


def read(data, **options):
    return sr.io.read_table(stream(data), **options)


def batches(data, types, **options):
    return [
        features
        for features, _ in read_batches(
            stream(data), Options(**options), Request(types, others=False)
        )
    ]


def written(method, frame=LOANS, **options):
    getattr(frame, method)(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def amounts(spell, **options):
    column = pl.Series([spell(amount) for amount in LOANS["loan_amount"]])
    return LOANS.with_columns(loan_amount=column).write_csv(**options)


GERMAN = {"separator": ";", "decimal_comma": True}
SAVED = {
    "clean": lambda: CLEAN,
    "semicolons and decimal commas": lambda: LOANS.write_csv(**GERMAN),
    "quoted decimal commas": lambda: LOANS.write_csv(decimal_comma=True),
    "tabs": lambda: LOANS.write_csv(separator="\t"),
    "bars": lambda: LOANS.write_csv(separator="|"),
    "all quoted": lambda: LOANS.write_csv(quote_style="always"),
    "bom": lambda: CLEAN.encode("utf-8-sig"),
    "utf-16": lambda: LOANS.write_csv(separator="\t", line_terminator="\r\n").encode("utf-16"),
    "windows-1252": lambda: LOANS.write_csv(**GERMAN).encode("cp1252"),
    "decomposed accents": lambda: CLEAN.replace("Î", "I\u0302"),
    "carriage returns": lambda: CLEAN.replace("\n", "\r"),
    "mixed line ends": lambda: CLEAN.replace("\n", "\r\n", 30),
    "blank rows": lambda: CLEAN.replace("\n", "\n\n  \n,,,\n", 3) + "," * 15 + "\n",
    "title": lambda: "Loan book" + "," * 15 + "\n\nExported,today\n" + CLEAN,
    "titles over decimal commas": lambda: "Loans, 2024\nBy: a; b\n" + LOANS.write_csv(**GERMAN),
    "sep line": lambda: "sep=;\r\n" + LOANS.write_csv(separator=";", line_terminator="\r\n"),
    "padding": lambda: LOANS.write_csv(separator=";").replace(";", " ;  "),
    "trailing separator": lambda: CLEAN.replace("\n", ",\n"),
    "row numbers": lambda: LOANS.with_row_index("").write_csv(),
    "NA": lambda: LOANS.write_csv(null_value="NA"),
    "minus signs": lambda: CLEAN.replace(",-", ",−"),
    "brackets": lambda: re.sub(r",-([\d.]+)", r",(\1)", CLEAN),
    "dollars": lambda: amounts("${:,.2f}".format),
    "thousands commas": lambda: amounts("{:,}".format),
    "thousands points": lambda: amounts(lambda x: f"{x:,}".replace(",", "."), **GERMAN),
    "thousands spaces": lambda: amounts(lambda x: f"{x:,} €".replace(",", "\xa0"), **GERMAN),
    **{
        pattern: lambda pattern=pattern: LOANS.write_csv(date_format=pattern, separator=";")
        for pattern in ["%d/%m/%Y", "%-m/%-d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %-d, %Y"]
    },
    "gzip": lambda: gzip.compress(CLEAN.encode()),
    "json lines": lambda: written("write_ndjson"),
    "json array": lambda: written("write_json"),
    "parquet": lambda: written("write_parquet"),
    "gzipped parquet": lambda: gzip.compress(written("write_parquet")),
    "arrow file": lambda: written("write_ipc"),
    "arrow stream": lambda: written("write_ipc_stream"),
    "excel": lambda: written("write_excel"),
    "excel with notes and a title": lambda: workbook(
        [["Notes"]], [[], ["Loan book"], [], LOANS.columns, *LOANS.rows()]
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_loan_book_reads_as_the_clean_one(form):
    data = SAVED[form]()
    assert_frame_equal(read(data), LOANS, check_dtypes=False, check_exact=True)
    assert_frame_equal(pl.concat(batches(data, TYPES)), LOANS, check_dtypes=False, check_exact=True)


def test_the_three_taiwan_files_agree_with_the_published_table():
    known = read_set("taiwan_default")
    with pytest.raises(sr.InputError, match=r"two header rows.*skip_rows=1"):
        sr.io.read_table(data_path("files/taiwan_title_row.csv"))
    for name, skip in [("cr_line_ends", None), ("exponent_in_integers", None), ("title_row", 1)]:
        frame = sr.io.read_table(data_path(f"files/taiwan_{name}.csv"), skip_rows=skip)
        assert frame.height > 500
        assert frame.drop("ID").rows() == known.drop("ID", strict=False).head(frame.height).rows()


def test_na_is_missing_and_the_row_number_is_no_column():
    frame = sr.io.read_table(data_path("files/give_me_some_credit_unnamed_index.csv"))
    known = read_set("give_me_some_credit").head(frame.height)
    assert_frame_equal(frame, known, check_dtypes=False, check_column_order=False)
    assert frame["MonthlyIncome"].dtype == pl.Int64


def test_a_missing_header_is_named():
    path = data_path("files/adult_no_header.data")
    with pytest.raises(sr.InputError, match=r"no header.*header=False"):
        sr.io.read_table(path, header=None)
    frame = sr.io.read_table(path, header=False)
    assert frame.row(0)[:4] == (39, "State-gov", 77516, "Bachelors")
    assert set(frame["column_15"]) == {"<=50K", ">50K"}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["00123", "45678"], ["00123", "45678"]),
        (["1" * 20, "2"], ["1" * 20, "2"]),
        (["9007199254740993", "?"], [9007199254740993, None]),
        (["12.5", "Missing", "unknown"], [12.5, None, None]),
        (["yes", "unknown"], ["yes", "unknown"]),
        (["none", "unknown"], ["none", "unknown"]),
        (["1e+05", "-inf", "007.5"], [1e5, float("-inf"), 7.5]),
        (["NA", "EU", "None", ""], ["NA", "EU", "None", None]),
        (["TRUE", "false", "n/a"], [True, False, None]),
        (["36 months", "60 months"], ["36 months", "60 months"]),
        (POSTCODES, POSTCODES),
        (["12,34,567.5", "1'000"], [1234567.5, 1000]),
        (['5" pipe', "'a'"], ['5" pipe', "'a'"]),
        (["9:05 pm", "00:00:01.5"], [dt.time(21, 5), dt.time(0, 0, 1, 500_000)]),
        (["-1 days +23:00:00", "PT90M"], [dt.timedelta(hours=-1), dt.timedelta(minutes=90)]),
        (
            ["1/31/2024 1:05 PM", "2/1/2024"],
            [dt.datetime(2024, 1, 31, 13, 5), dt.datetime(2024, 2, 1)],
        ),
        (
            ["2024-01-31T12:00:00Z", "2024-01-31 08:30-03:30"],
            [dt.datetime(2024, 1, 31, 12, tzinfo=dt.UTC)] * 2,
        ),
    ],
)
def test_a_column_is_typed_by_its_values(cells, expected):
    text = "k;x\n" + "".join(f"a;{cell}\n" for cell in cells)
    assert read(text)["x"].to_list() == expected


NUMBERS = "".join(f"{row},{row}.5\n" for row in range(30))


@pytest.mark.parametrize(
    ("text", "cause", "options", "last"),
    [
        ("a;x\n1;1.234\n", "decimal=','", {"decimal": ","}, 1234),
        ("a;x\n1;1,234\n", "decimal='.'", {"decimal": "."}, 1234),
        ("a,x\n1,01/02/2024\n", "'%d/%m/%Y' or", {"date_format": "%d/%m/%Y"}, dt.date(2024, 2, 1)),
        (f"a,x\n{NUMBERS}1,#DIV/0!\n", "data row 31", {"null_values": ["#DIV/0!"]}, None),
        ("a,x\n" + NUMBERS.replace("\n", " kg\n"), "'0.5 kg'", {"types": {"x": "text"}}, "29.5 kg"),
        (f"a,x\n{NUMBERS}Total,450\n", "skip_footer=1", {"skip_footer": 1}, 29.5),
        ("2023,2024,x\n1,2,3\n", "header=True", {"header": True}, 3),
        ("a,b,x\n\0\0\0", "encoding=", None, None),
        (
            "a,x\n1,Љубљанаѓ\n".encode("cp1251") + b"2,\x81",
            "encoding=",
            {"encoding": "cp1251"},
            "Ѓ",
        ),
        (f"a,x\n{NUMBERS}1,2,3\n", "row 32 has 3 fields", None, None),
        (f"a,x\n{NUMBERS}1", "row 32 has 1 fields", None, None),
        ('a,x\n1,"open\n2,b\n3,c\n', "never closed", None, None),
        ("a,x\n1,2024-02-30\n2,2024-02-03\n", "'2024-02-30'", None, None),
        (" \n", "empty", None, None),
        (b"PAR1\x15 cut short", "as Parquet", None, None),
        (b"PK\x03\x04 cut short", "as a workbook", None, None),
        ('{"a": 1}\n{"a": ', "as JSON Lines", None, None),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_refusal_names_the_cause_and_its_way_out_works(text, cause, options, last):
    with pytest.raises(sr.InputError, match=re.escape(cause)):
        read(text)
    if options:
        assert read(text, **options)["x"][-1] == last


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("odd", ["a|b|c|d|e", "a;b;c;d", "a, b, c, d", "two\nlines", 'a "b"', "#1"])
def test_other_separators_inside_text(separator, odd):
    frame = pl.DataFrame({"note": [odd] * 20, "x": range(20)})
    assert read(frame.write_csv(separator=separator)).equals(frame)


def test_one_column():
    assert read("town\nBad Ems\nBonn\n")["town"].to_list() == ["Bad Ems", "Bonn"]
    assert read("x\n1.5\n2\n")["x"].to_list() == [1.5, 2]


def test_doubtful_categories_are_warned_of():
    with pytest.warns(UserWarning, match=r"'3\+' in data row 3.*is text"):
        assert read("k,x\na,1\na,2\na,3+\n")["x"].to_list() == ["1", "2", "3+"]
    with pytest.warns(UserWarning, match="both 'rent' and 'Rent'"):
        read("k,x\n" + "1,rent\n" * 5 + "1,Rent\n")


@pytest.mark.parametrize(
    ("pattern", "stated"),
    [("%d%b%y", False), ("%m/%d/%y", False), ("%d-%b-%y %H:%M", False), ("%d.%m.%y", True)],
)
def test_a_doubtful_century_is_the_users_to_give(pattern, stated):
    born = [dt.date(year, 3, 16) for year in range(1939, 2005)]
    due = [day.replace(day.year + 86) for day in born]
    text = (
        pl.DataFrame({"Born": born, "due": due})
        .cast(pl.Datetime)
        .write_csv(datetime_format=pattern)
    )
    options = {"date_format": pattern} if stated else {}
    with pytest.raises(sr.InputError, match=r"'Born' holds .*39.*first_year=\{'Born': 1930\}"):
        read(text, **options)
    with pytest.raises(sr.InputError, match=r"'due' holds .* its century"):
        read(text, first_year={"born": 1910}, **options)
    both = read(text, first_year={"born": 1910, "due": 2000}, **options).cast(pl.Date)
    assert both.rows() == list(zip(born, due, strict=True))
    assert read(text, first_year=1910, **options)["Born"].cast(pl.Date).to_list() == born


def test_only_two_digit_years_move():
    text = "k,x\na,31/01/2045\nb,31/01/28\nc,31/01/70\n"
    assert read(text)["x"].dt.year().to_list() == [2045, 2028, 1970]
    assert read(text, first_year=1920)["x"].dt.year().to_list() == [2045, 1928, 1970]
    with pytest.raises(sr.InputError, match=r"first_year must be .* from 1000"):
        read(text, first_year=30)
    with pytest.raises(sr.InputError, match="no column 'y'"):
        read(text, first_year={"y": 1920})


def test_a_pattern_for_four_digits_reads_no_year_from_two():
    def days(cells, pattern):
        text = "n,day\n" + "".join(f"1,{cell}\n" for cell in cells)
        return read(text, date_format=pattern, types={"day": "date"})["day"].to_list()

    assert days(["31/01/24"], "%d/%m/%Y") == [dt.date(2024, 1, 31)]
    assert days(["01/02/0001"], "%d/%m/%Y") == [dt.date(1, 2, 1)]
    for cells, pattern in [
        (["01/02/24"], "%d/%m/%Y"),
        (["31/01/2024", "31/01/24"], "%d/%m/%Y"),
        (["240131"], "%Y%m%d"),
        (["1012024"], "%d%m%Y"),
    ]:
        with pytest.raises(sr.InputError, match=f"holds '{cells[-1]}'"):
            days(cells, pattern)


def test_days_that_read_alike_settle_no_order(monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 4096)
    january = "n,day\n" + "1,01/01/2024\n" * 1000
    *_, last = batches(january + "2,02/13/2024\n", {"day": "date"})
    assert last["day"][-1] == dt.date(2024, 2, 13)
    with pytest.raises(sr.InputError, match="nothing shows which part is the day"):
        batches(january + "2,02/01/2024\n", {"day": "date"})


@pytest.mark.parametrize("cell", ["6.25", "2024-01-31"])
def test_a_long_file_whose_lines_end_in_carriage_returns(cell, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 4096)
    text = "n,x\n" + f"12,{cell}\n" * 1000
    assert_frame_equal(
        read(text.replace("\n", "\r")), pl.read_csv(text.encode(), try_parse_dates=True)
    )


@pytest.mark.parametrize("never", ["9999-12-31", "31.12.9999"])
def test_null_values_hold_in_stored_categories_and_dates(never):
    labels, days = ["a", "XX", None], [dt.date(2020, 1, 1), dt.date(9999, 12, 31), None]
    table = pl.DataFrame({"kind": labels, "day": days}).with_columns(
        pl.col("kind").cast(pl.Categorical),
        level=pl.col("kind").cast(pl.Enum(labels[:2])),
        moment=pl.col("day").cast(pl.Datetime("ms")),
        instant=pl.col("day").cast(pl.Datetime("us", "UTC")),
    )
    table.write_parquet(saved := io.BytesIO())
    assert_frame_equal(
        read(saved.getvalue(), null_values=["XX", never, "0000-01-01"]), table[[0, 2, 2]]
    )


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_workbooks_own_numbers_have_no_decimal_mark(options):
    book = openpyxl.Workbook()
    for row in [["rate", "sum"], [3.125, "1.200,50"], ["n/a", 2.125], [4.375, "1.250"], [1, "7,5"]]:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    found = read(saved.getvalue(), **options)
    assert found.rows() == [(3.125, 1200.5), (None, 2.125), (4.375, 1250), (1, 7.5)]


def test_a_json_number_among_texts_does_not_follow_their_decimal_comma():
    data = '{"rate": 3.125, "sum": "1.200,50"}\n{"rate": "n/a", "sum": "7,5"}\n'
    with pytest.raises(sr.InputError, match=r"'rate' holds '3\.125'.*decimals or thousands"):
        read(data)
    assert read(data.replace("3.125", "3.25")).rows() == [(3.25, 1200.5), (None, 7.5)]


def test_stated_types_find_their_columns_and_keep_codes():
    types = {"zip_code": "text", "is new": "boolean", "day": "date"}
    for data in [
        " ZIP Code ,IS_NEW,Day\n123,yes,20240131\n",
        workbook([["ZIP Code", "IS_NEW", "Day"], [123, 1, dt.datetime(2024, 1, 31)]]),
    ]:
        expected = {"zip_code": "123", "is new": True, "day": dt.date(2024, 1, 31)}
        assert read(data, types=types).rows(named=True) == [expected]
    with pytest.raises(sr.InputError, match="day numbers as dates"):
        read("k,day\na,45461\n", types={"day": "date"})
    with pytest.raises(sr.InputError, match="could be any of"):
        read("AGE,Age\n1,2\n", types={"age": "number"})


def test_a_workbook_keeps_every_digit_beside_words():
    rows = [["k", "x"], ["a", 1 / 3], ["b", "?"], ["c", 1e-12]]
    assert read(workbook(rows))["x"].to_list() == [1 / 3, None, 1e-12]


TABLE = [["k", "x"], [1, 2]]


@pytest.mark.parametrize(
    "other", [[], [["Notes"], ["In euros"], ["Retail only"]], [["Made", "today", "by us"]]]
)
def test_the_one_sheet_that_holds_a_table_is_read(other):
    assert read(workbook(other, TABLE)).rows() == read(workbook(TABLE, other)).rows() == [(1, 2)]


@pytest.mark.parametrize(
    "other", [[["Source", "bank"], ["Currency", "EUR"]], [["x"], *([k] for k in range(9))]]
)
def test_a_choice_between_sheets_is_the_users(other):
    book = workbook(other, [], TABLE)
    with pytest.raises(sr.InputError, match=r"'Sheet' \(\d+ rows\), 'Sheet2' \(2 rows\).*sheet="):
        read(book)
    assert read(book, sheet="Sheet2").rows() == [(1, 2)]
    with pytest.raises(sr.InputError, match="not one of its sheets"):
        read(book, sheet="Loans")


def test_a_chart_sheet_holds_no_table():
    book = openpyxl.Workbook()
    for row in TABLE:
        book.active.append(row)
    book.create_chartsheet("Chart", 0).add_chart(openpyxl.chart.BarChart())
    book.save(buffer := io.BytesIO())
    assert read(buffer.getvalue()).rows() == [(1, 2)]


@pytest.mark.parametrize("types", [None, {"x": "number"}])
@pytest.mark.parametrize("cells", [["12%", "13"], ["0.13", "12 %"], ["(12%)", "0", "1e1"]])
def test_a_column_is_not_read_on_two_scales(cells, types):
    frame = pl.DataFrame({"k": "a", "x": cells})
    for data in (frame.write_csv(), frame.write_ndjson(), workbook([frame.columns, *frame.rows()])):
        with pytest.raises(sr.InputError, match=r"column 'x' holds both .*%.* all with the sign"):
            read(data, types=types)


@pytest.mark.parametrize(("early", "late"), [("12%", "13"), ("13", "12%")])
def test_nor_are_its_batches(early, late, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 1024)
    text = "k,x\n" + "".join(f"a,{cell}\n" for cell in [early, *["0"] * 900, late])
    with pytest.raises(sr.InputError, match="holds both '12%' and '13'"):
        batches(text, {"x": "number"})


def test_the_other_columns_can_be_left_as_text():
    frame = pl.DataFrame({"x": [1], "id": [7], "day": ["01/02/2024"], "tags": [["a"]]})
    for data in (frame.drop("tags").write_csv(), written("write_parquet", frame)):
        ((found, _),) = read_batches(stream(data), Options(), Request({"x": None}, rest="text"))
        assert found.row(0)[:3] == (1, "7", "01/02/2024")


def test_an_optional_column_is_read_if_it_is_there():
    request = Request({"x": None}, others=False, optional={"loan_id": "text", "weight": None})
    ((frame, _),) = read_batches(stream("Loan ID,x,y\n7,1,2\n"), Options(), request)
    assert frame.rows(named=True) == [{"loan_id": "7", "x": 1}]


def test_what_comes_late_in_a_long_file(monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 4096)
    text = (
        "x;day;city\n1;31/01/2024;Rome\n" + "1;01/02/2024;Rome\n" * 3000 + "2,5;01/02/2024;Köln\n"
    )
    parts = batches(text.encode("cp1252"), {"x": "number", "day": "date", "city": "text"})
    assert len(parts) > 5
    assert sum(map(len, parts)) == 3002
    assert parts[-1].row(-1) == read(text).row(-1) == (2.5, dt.date(2024, 2, 1), "Köln")
    with pytest.raises(sr.InputError, match="'02/13/2024' in data row 3003"):
        batches(text + "1;02/13/2024;Rome\n", {"day": "date"})


def test_names_and_paths_are_never_patterns(tmp_path):
    frame = pl.DataFrame({"^a.*$": [1], "*": [2.5], "ab": ["x"]})
    for method in ("write_csv", "write_parquet", "write_ndjson", "write_ipc"):
        path = tmp_path / f"[{method}] {'*' * (os.name == 'posix')}"
        path.write_bytes(written(method, frame))
        assert sr.io.read_table(path).rows(named=True) == frame.rows(named=True)


def test_parquet_keeps_its_types():
    frame = pl.DataFrame(
        {"code": ["007", " 8"], "e": pl.Series(["a", "b"], dtype=pl.Enum(["a", "b"]))}
    )
    for each in (frame, frame.with_columns(wide=pl.lit(2**100, pl.Int128))):
        assert_frame_equal(read(written("write_parquet", each)), each)


@pytest.mark.parametrize("separator", ",;\t")
def test_a_wide_table(separator):
    frame = pl.DataFrame({f"x{column}": [column + 0.5, 2.0] for column in range(1100)})
    assert read(frame.write_csv(separator=separator, decimal_comma=separator == ";")).equals(frame)


def test_limits_are_named():
    with pytest.raises(sr.InputError, match="the limit is 100,000"):
        read(",".join(f"c{column}" for column in range(100_001)) + "\n")
    with pytest.raises(sr.InputError, match="limit of 4,194,304 bytes"):
        read("a" * 5_000_000)
    with pytest.raises(sr.InputError, match="DepthLimit"):
        read('{"a":' + "[" * 100_000 + "]" * 100_000 + "}")


@pytest.mark.parametrize("form", ["csv", "ndjson", "excel", "parquet", "ipc"])
def test_damaged_files_give_a_table_or_our_error(form):
    rng, data, refused = random.Random(0), written(f"write_{form}", LOANS.head(6)), 0
    for _ in range(30):
        try:
            with warnings.catch_warnings(action="ignore"):
                assert read(damaged(data, rng)).height <= 10
        except sr.InputError:
            refused += 1
    assert refused > 5
