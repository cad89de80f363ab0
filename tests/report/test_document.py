"""The Word document is read back, and compared with the page."""

import json
import sys

import docx
import polars as pl
import pytest

import stumprank as sr
from tests.support import awkward
from tests.support.pages import TEST, TRAIN, Page


def written(folder, subject, frame, **arguments):
    checks = sr.report(subject, frame, "label", folder / "card.docx", **arguments)
    return docx.Document(folder / "card.docx"), checks


def cells(document):
    return [[[c.text for c in row.cells] for row in table.rows] for table in document.tables]


@pytest.fixture(scope="module")
def both(card, tmp_path_factory):
    folder, edited = tmp_path_factory.mktemp("both"), card.calibrate(bad_rate=0.05)
    arguments = {"by": "region", "group": "region", "cutoff": 560, "gain": 1, "loss": 9}
    samples = {"old": TRAIN, "new": TEST}
    document, checks = written(folder, edited, samples, **arguments)
    assert checks.equals(sr.report(edited, samples, "label", folder / "card.html", **arguments))
    edited.save(folder / "card.json")
    return document, Page(folder / "card.html"), json.loads((folder / "card.json").read_bytes())


def test_it_has_every_table_and_chart_of_the_page(both):
    document, page, _ = both
    tables = cells(document)
    for table in page.tables:
        worded = [[c for c, heading in zip(row, table[0], strict=True) if heading] for row in table]
        if table[0][0] == "Check":
            assert all(row in tables[2] for row in worded)
        else:
            assert worded in tables
    assert len(document.inline_shapes) == page.source.count("<svg")


def test_it_has_real_headings_marked_blanks_and_the_checksum(both):
    document, _, saved = both
    styled = [(each.style.name, each.text) for each in document.paragraphs]
    chapters = [text for style, text in styled if style == "Heading 1"]
    assert chapters == [text for style, text in styled if style == "toc 1"]
    assert {"Purpose and scope", "Data and exclusions", "Fairness", "Limits"} <= {
        text.partition(". ")[2] for text in chapters
    }
    assert ("Heading 2", "Columns left out") in styled
    assert sum(text.startswith("[To be completed") for _, text in styled) >= 8
    assert saved["sha256"] in document.sections[0].footer.paragraphs[0].text
    assert document.core_properties.author == ""


def test_text_stays_text_and_no_table_passes_the_margins(tmp_path):
    rows = awkward.edge_rows(awkward.EVERY)
    rows = rows.with_columns(label=pl.int_range(pl.len()) % 2)
    card = sr.Scorecard.from_model(awkward.additive_model(), pdo=2000)
    samples = {f"{k}\x00</w:t>{'long' * 30}": rows for k in range(2)}
    document, _ = written(tmp_path, card, samples, by="kind", title="<w:p>\x1b")
    assert document.paragraphs[0].text == r"<w:p>\x1b"
    assert any(row[0] == "<script>alert(1)</script>" for each in cells(document) for row in each)
    paper = document.sections[0]
    room = paper.page_width - paper.left_margin - paper.right_margin
    assert max(sum(column.width for column in each.columns) for each in document.tables) <= room


def test_refusals_name_the_way_out(card, tmp_path, monkeypatch):
    with pytest.raises(sr.InputError, match=r"\.html or \.docx"):
        sr.report(card, TEST, "label", tmp_path / "card.pdf")
    monkeypatch.setitem(sys.modules, "docx", None)
    monkeypatch.delitem(sys.modules, "stumprank._report.word.document", raising=False)
    with pytest.raises(ModuleNotFoundError, match=r"stumprank\[document\]"):
        written(tmp_path, card, TEST.head(300))
    assert not list(tmp_path.iterdir())
