"""The manual's code runs, and its links lead somewhere."""

import re
import textwrap
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.data import ROOT

each_page = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def run_blocks(page):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in FENCE.finditer(text):
        if block[2] == "python":
            # Blank lines in front give a traceback the page's own line numbers.
            source = "\n" * text.count("\n", 0, block.start(3)) + textwrap.dedent(block[3])
            exec(compile(source, str(page), "exec"), namespace)


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        url = urlsplit(link)
        target = page.parent / unquote(url.path) if url.path else page
        # The site's build checks the headings that it makes from docstrings.
        fragment = "" if url.fragment.startswith("stumprank.") else url.fragment
        if not url.scheme and not (
            target.exists() and (not fragment or fragment in anchors(target))
        ):
            yield link


@each_page
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_blocks(page)


@each_page
def test_relative_links(page):
    assert list(broken_links(page)) == []


def test_faults_in_a_page_are_found(tmp_path):
    page = tmp_path / "page.md"
    links = "[a](page.md#a-title) [b](#absent) [c](absent.md)"
    page.write_text(
        f"# A title\n{links}\n```python\nx = 0\n```\n  ```python\n  1 / x\n  ```\n",
        encoding="utf-8",
    )
    assert list(broken_links(page)) == ["#absent", "absent.md"]
    with pytest.raises(ZeroDivisionError):
        run_blocks(page)
