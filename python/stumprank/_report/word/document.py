"""The parts of a page as headings, paragraphs, tables and pictures, all in named styles."""

import datetime as dt
import io
from collections.abc import Sequence
from typing import Any

from stumprank._base.extras import needing
from stumprank._display.sheet import Sheet, render
from stumprank._report import drawing
from stumprank._report.drawing.marks import legible
from stumprank._report.parts import Block, Figure, Page, summary_of
from stumprank._report.word import tables

with needing("document", "A Word document"):
    import docx
    from docx.oxml import OxmlElement, parse_xml
    from docx.oxml.ns import qn
    from docx.shared import Mm, Twips

_BLANK = "[To be completed by the author]"
_DPI = 200


def document(page: Page) -> bytes:
    writer = _Writer(page)
    titles = ["Summary", *(section.title for section in page.sections), "Methods"]
    titles[1:] = (f"{number}. {title}" for number, title in enumerate(titles[1:], 1))
    writer.say(page.title, "Title")
    source = [("Written by", f"stumprank {page.version}"), ("Checksum of the file", page.checksum)]
    writer.table(Sheet(["", ""], [*page.facts, *source], 2))
    writer.contents(titles)

    writer.chapter(titles, 0, on_new_page=True)
    writer.say(page.verdict, "Lead")
    if tiles := [[t.name, t.value, t.detail] for each in page.sections for t in each.tiles]:
        writer.table(Sheet(["Headline", "Value", ""], tiles, 3))
    writer.table(summary_of(page.findings))
    writer.say(page.remark, "Note")

    was_alone = False
    for at, section in enumerate(page.sections, 1):
        writer.chapter(titles, at, on_new_page=section.stands_alone or was_alone)
        writer.say(section.lead, "Lead" if section.blocks else "Normal")
        for block in section.blocks:
            writer.block(block, is_close=section.stands_alone)
        was_alone = section.stands_alone

    writer.chapter(titles, len(titles) - 1, on_new_page=False)
    for section in page.sections:
        if section.method:
            writer.say(section.title, "Heading 2")
            writer.say(section.method, "Normal")
    data = io.BytesIO()
    writer.file.save(data)
    return data.getvalue()


class _Writer:
    def __init__(self, page: Page) -> None:
        self.file = file = docx.Document()
        measures = {"width": tables.WIDTH, "padding": tables.PADDING, "sizes": tables.SIZES}
        file.styles.element[:] = parse_xml(render("styles.xml", __package__, **measures))
        about = file.core_properties
        about.title, about.author, about.comments = legible(page.title)[:255], "", ""
        about.created = about.modified = dt.datetime.now(dt.UTC)
        paper = file.sections[0]
        paper.page_width, paper.page_height = Mm(210), Mm(297)
        paper.left_margin = paper.right_margin = Twips((Mm(210).twips - tables.WIDTH) // 2)
        paper.top_margin, paper.bottom_margin, paper.footer_distance = Mm(18), Mm(20), Mm(10)
        footer = paper.footer.paragraphs[0]
        footer.add_run(f"Checksum {page.checksum}\t")
        _open_field(footer, "PAGE")
        _mark(footer, "end")
        # Appending to the body is slow, since each time it is searched for its end.
        self._end = file.add_paragraph()
        self._follows_table = False

    def say(self, text: str, style: str) -> Any:
        self._follows_table = False
        return self._end.insert_paragraph_before(legible(text), style)

    def table(self, grid: Sheet, *, is_close: bool = False) -> None:
        if self._follows_table:
            # Word would join the two.
            self.say("", "Note")
        self._end._p.addprevious(parse_xml(tables.table(grid, is_close=is_close)))
        self._follows_table = True

    def contents(self, titles: Sequence[str]) -> None:
        """A field. Pages are known only to the word processor, which adds them on an update."""
        self.say("Contents", "Contents Heading")
        for at, title in enumerate(titles):
            line = self.say("", "toc 1")
            if at == 0:
                _open_field(line, r'TOC \o "1-1" \h')
            line._p.append(link := OxmlElement("w:hyperlink", {qn("w:anchor"): f"_Toc{at}"}))
            link.append(line.add_run(title)._r)
        _mark(line, "end")

    def chapter(self, titles: Sequence[str], at: int, *, on_new_page: bool) -> None:
        heading, key = self.say(titles[at], "Heading 1"), {qn("w:id"): str(at)}
        heading.paragraph_format.page_break_before = on_new_page or None
        heading._p.append(OxmlElement("w:bookmarkStart", key | {qn("w:name"): f"_Toc{at}"}))
        heading._p.append(OxmlElement("w:bookmarkEnd", key))

    def block(self, block: Block, *, is_close: bool) -> None:
        if block.heading:
            self.say(block.heading, "Heading 2")
        if block.aside:
            self.say(block.aside, "Note").paragraph_format.keep_with_next = True
        for first in range(0, len(block.figures), 2):
            self._figures(block.figures[first : first + 2], block.heading)
        if block.grid:
            self.table(block.grid, is_close=is_close)
        if block.note:
            self.say(block.note, "Note")
        for wanted in block.blanks:
            line = self.say(f"{_BLANK} {wanted}", "Blank")
            line.paragraph_format.keep_with_next = wanted != block.blanks[-1]

    def _figures(self, figures: Sequence[Figure], heading: str) -> None:
        titles = [legible(figure.title) for figure in figures]
        if any(titles):
            self.say("", "Caption").add_run("\t".join(titles))
        line = self.say("", "Normal")
        width = Twips(int(tables.WIDTH * (0.495 if len(figures) > 1 else 0.6)))
        for figure, title in zip(figures, titles, strict=True):
            picture = line.add_run().add_picture(io.BytesIO(drawing.png(figure.chart, _DPI)), width)
            picture._inline.docPr.set("descr", title or legible(heading))
            picture._inline.attrib.update({"distL": "0", "distR": "0"})


def _open_field(paragraph: Any, code: str) -> None:
    _mark(paragraph, "begin")
    instruction = OxmlElement("w:instrText")
    instruction.text = code
    paragraph.add_run()._r.append(instruction)
    _mark(paragraph, "separate")


def _mark(paragraph: Any, kind: str) -> None:
    paragraph.add_run()._r.append(OxmlElement("w:fldChar", {qn("w:fldCharType"): kind}))
