"""Cards and documents as Chromium and LibreOffice put them on paper."""

import re
import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright

import stumprank as sr
from tests.support.data import read_set

# In points: A4, less a margin.
RIGHT_EDGE = 595 - 40


@pytest.fixture(scope="module")
def loans():
    return read_set("lending_club_2018").drop("id", "issue_d")


@pytest.fixture(scope="module")
def card(loans):
    return sr.fit_scorecard(loans, "loan_status", bad=1, max_lines=50, interactions="auto")


def printed(path):
    if path.suffix == ".html":
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(path.as_uri())
            page.pdf(path=path.with_suffix(".pdf"), format="A4")
    else:
        assert shutil.which("soffice"), "install Debian's libreoffice-writer and libreoffice-calc"
        profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
        convert = ["soffice", profile, "--headless", "--convert-to", "pdf", path.name]
        subprocess.run(convert, cwd=path.parent, check=True)
    return path.with_suffix(".pdf")


def text_of(pdf, *options):
    return subprocess.check_output(["pdftotext", *options, pdf, "-"], text=True)


@pytest.mark.parametrize("name", ["notebook.html", "report.html", "report.docx", "card.xlsx"])
def test_a_card_of_fifty_lines_prints_on_one_page(card, loans, tmp_path, name):
    path = tmp_path / name
    if name == "notebook.html":
        path.write_text(f"<!DOCTYPE html><meta charset=utf-8>{card._repr_html_()}", "utf-8")
    elif name == "card.xlsx":
        card.to_excel(path)
    else:
        sr.report(card, loans, "loan_status", path)
    (page,) = (
        each for each in text_of(printed(path)).split("\f") if "Whatever is not listed" in each
    )
    counts = card.table()["count"]
    assert card.lines > 40
    assert {str(card.intercept_points), *(f"{n:,}" for n in counts if n)} <= set(page.split())


def test_no_word_of_a_wide_document_passes_the_margin(card, loans, tmp_path):
    samples = {f"a sample with the rather long name {k}": loans[k::5] for k in range(5)}
    sr.report(card, samples, "loan_status", tmp_path / "wide.docx", challenger=card, gain=1, loss=4)
    boxes = text_of(printed(tmp_path / "wide.docx"), "-bbox")
    assert max(map(float, re.findall(r'xMax="([\d.]+)"', boxes))) < RIGHT_EDGE
