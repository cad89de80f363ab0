"""The fields of runs and qrels, as text: from TREC's lines, or from a table with a header."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import polars as pl

from stumprank._base.errors import InputError
from stumprank.io._layout import folded
from stumprank.io._source import LocalFile

# Control characters mean that the file is not text; a byte-order mark is left by joining files.
BLANKS = "\v\f\xa0\ufeff"
CONTROL = r"[\x00-\x08\x0a-\x1f]"
# R and spreadsheets put quotes around text.
QUOTED = r'^"(.+)"$'

_BLOCK = 2**23
_TITLE_LINES = 5
_WORD = r'(?:"[^"]+")+(?:[ \t]|$)|[^ \t]+'
_NUMBER = r"[-+]?[\d.]*\d([eE][-+]?\d+)?"
_SPREADSHEET_ERROR = r"^#(N/A|DIV/0!|NAME\?|[A-Z]+!)([ \t]|$)"
# What a header may call each field, best first.
_NAMES = {
    "qid": ("(q|query|topic)(id|no)", "(q|query|topic|question|keywords?|searchterm)(text)?"),
    "docid": (
        "(d|doc|document|corpus|p|passage|product|item)(id|no)",
        "doc|document|product|item|sku|url|id",
    ),
    "relevance": ("rel|(relevance)?(rating|grade|label|judge?ment)|relevance(score)?", "score"),
    "score": ("score|sim|similarity",),
    "rank": ("rank|position",),
    "tag": ("tag|run(id|name|tag)?",),
}


class Form(NamedTuple):
    """A kind of file: the fields of TREC's line, and the one that a table must have beside ids."""

    fields: tuple[str, ...]
    value: str


RUN = Form(("qid", "Q0", "docid", "rank", "score", "tag"), "score")
QRELS = Form(("qid", "iteration", "docid", "relevance"), "relevance")


class _Header(NamedTuple):
    # First, so that a header that names every field sorts before one that does not.
    is_guess: bool
    line: int
    separator: str
    width: int
    places: dict[str, int]


def read_fields(file: LocalFile, encoding: str | None, form: Form) -> pl.DataFrame:
    """The form's fields, each `line`'s number, and whether it `runs_on` beyond them."""
    header = min(_headers(file, encoding, form), default=None)
    blocks = list(_table(file, encoding, header) if header else _lines(file, encoding, form))
    if not blocks:
        raise InputError("it has no lines of data")
    table = pl.concat(blocks)
    for name in ("qid", "docid"):
        for fault, pattern in {
            "nothing": "^$",
            "control characters": CONTROL,
            "a spreadsheet's error": _SPREADSHEET_ERROR,
        }.items():
            if len(lines := table["line"].filter(table[name].str.contains(pattern))):
                raise InputError(
                    f"line {lines[0]} has {fault} for its {name}; correct or remove it"
                )
    absent = (name for name in form.fields if name not in table.columns)
    return table.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)


def _headers(file: LocalFile, encoding: str | None, form: Form) -> Iterator[_Header]:
    """Those of the first lines that could name a table's columns."""
    lines = enumerate(next(file.blocks(encoding, 2**16), "").split("\n"), 1)
    filled = ((number, line) for number, line in lines if line.strip() and line[0] != "#")
    for number, line in islice(filled, _TITLE_LINES):
        mark = next((mark for mark in "\t,;|" if line.count(mark) > 1), " ")
        cells = line.split() if mark == " " else line.rstrip(f" {mark}").split(mark)
        cells = [cell.strip(' "') for cell in cells]
        if any(re.fullmatch(_NUMBER, cell) for cell in cells):
            continue
        names, places = [folded(cell).replace("-", "") for cell in cells], dict[str, int]()
        for field in [name for name in _NAMES if name in form.fields or name == "rank"]:
            for pattern in reversed(_NAMES[field]):
                found = [at for at, name in enumerate(names) if re.fullmatch(pattern, name)]
                places |= {field: found[0]} if len(found) == 1 else {}
        unnamed = [field for field in ("qid", "docid", form.value) if field not in places]
        spare = [at for at in range(len(names)) if at not in places.values()]
        # Of three columns that start with the query, the others can only be one thing. But a score
        # must be named, since a rank runs the other way.
        is_evident = re.fullmatch(r"(q|topic)\D*", "".join(names)) and "score" not in unnamed
        if not unnamed or (is_evident and len(names) == 3 and len(spare) == len(unnamed)):
            places |= dict(zip(unnamed, spare, strict=False))
            yield _Header(bool(unnamed), number, mark, len(names), places)


def _table(file: LocalFile, encoding: str | None, header: _Header) -> Iterator[pl.DataFrame]:
    lines, rows = [], []
    with file.text(encoding) as text:
        body = islice(text, header.line, None)
        reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True, strict=True)
        try:
            for row in filter(lambda row: "".join(row).strip(), reader):
                if len(row) >= header.width and not "".join(row[header.width :]).strip():
                    lines.append(header.line + reader.line_num)
                    rows.append([row[at] for at in header.places.values()])
                elif not row[0].startswith("#"):
                    raise csv.Error(f"it has {len(row)} fields where the header has {header.width}")
        except csv.Error as error:
            raise InputError(
                f"line {header.line + reader.line_num}: {error}; mend its quotes or separators"
            ) from None
    if rows:
        table = pl.DataFrame(rows, dict.fromkeys(header.places, pl.String), orient="row")
        cells = (_plain_blanks(column).str.strip_chars(" \t") for column in table)
        yield pl.DataFrame(list(cells)).with_columns(line=pl.Series(lines), runs_on=False)


def _plain_blanks(text: pl.Series) -> pl.Series:
    return text.str.replace_many(list(BLANKS), [" "] * len(BLANKS))


def _lines(file: LocalFile, encoding: str | None, form: Form) -> Iterator[pl.DataFrame]:
    start, text = 1, pl.col("text")
    for block in file.blocks(encoding, _BLOCK):
        lines = _plain_blanks(pl.Series("text", [block])).str.split("\n").explode()
        numbered = lines.str.strip_chars(" \t").to_frame().with_row_index("line", start)
        is_data = ~text.str.starts_with("#") | text.str.contains(_SPREADSHEET_ERROR)
        if (data := numbered.filter(text != "", is_data)).height:
            yield _fields(data, form)
        start += len(lines) - 1


def _fields(lines: pl.DataFrame, form: Form) -> pl.DataFrame:
    text, width = lines["text"], len(form.fields)
    tabs, has_quotes = text.str.count_matches("\t", literal=True), text.str.contains('"').any()
    # With a tab between every two fields, a space is part of an id.
    if not (by_tabs := tabs >= width - 1).all():
        fields = text.str.extract_all(_WORD) if has_quotes or tabs.max() else text.str.split(" ")
    if by_tabs.max():
        cells = text.str.split("\t")
        fields = cells if by_tabs.all() else cells.zip_with(by_tabs, fields)
    if has_quotes or text.filter(by_tabs).str.contains(" ", literal=True).any():
        fields = fields.list.eval(pl.element().str.strip_chars(" \t"))
    fields = fields.list.filter(pl.element() != "")
    counts = fields.list.len()

    def refuse(faulty: pl.Series, fault: str) -> None:
        if faulty.any():
            at = faulty.arg_true()[0]
            raise InputError(
                f"line {lines['line'][at]} has {fault.format(counts[at], 's' * (counts[at] > 1))}: "
                f"{text[at][:80]!r}. Each line must be '{' '.join(form.fields)}', with spaces or "
                "tabs between, and with tabs if ids hold spaces. Or give a table with the header "
                f"'query,docid,{form.value}'"
            )

    refuse(text.str.contains(CONTROL), "control characters")
    refuse(counts < width if form is RUN else counts != width, "{} field{}")
    table = pl.DataFrame({name: fields.list.get(at) for at, name in enumerate(form.fields)})
    if has_quotes:
        cell = pl.all()
        bare = cell.str.replace(QUOTED, "${1}").str.replace_all('""', '"', literal=True)
        table = table.select(pl.when(cell.str.contains(QUOTED)).then(bare).otherwise(cell))
    # Half of an id would push the other fields along: TREC's constant, or the score onto the tag.
    is_mixed, runs_on = (tabs > 0) & ~by_tabs, counts > width
    if (doubtful := is_mixed | runs_on).any():
        pushed = is_mixed & ~table[:, 1].is_in(["0", "Q0"])
        if form is RUN:
            pushed |= doubtful & table["tag"].str.contains(f"^{_NUMBER}$")
            pushed |= runs_on & fields.list.get(-2).str.contains(f"^{_NUMBER}$")
        refuse(pushed, "a space that may be part of an id")
    if form is RUN and by_tabs.any():
        table = table.with_columns(pl.col("tag").str.replace(" .*", ""))
    return table.with_columns(lines["line"], runs_on=runs_on)
