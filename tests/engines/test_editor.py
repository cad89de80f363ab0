"""The editor in JupyterLab, in Chromium.

To keep the manual's picture, name a folder in STUMPRANK_SCREENSHOTS.
"""

import json
import os
import secrets
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import nbformat
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import stumprank as sr
from tests.engines.tools import free_port, serving
from tests.support.data import read_set

expect.set_options(timeout=60_000)
START = """import polars as pl, stumprank as sr
card, data = sr.load("first.json"), pl.read_parquet("data.parquet")
editor = sr.edit(card, data, {label!r}, validation=pl.read_parquet("later.parquet"))
editor"""
FINISH = """editor.card.save("edited.json")
open("code.py", "w", encoding="utf-8").write(editor.code)
print("all", "saved")"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The server's folder, and a function that gives a page's address."""
    home, port, token = tmp_path_factory.mktemp("lab"), free_port(), secrets.token_hex()
    options = {
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.port": port,
        "ServerApp.root_dir": home,
        "ServerApp.allow_root": True,
        "IdentityProvider.token": token,
        "LabApp.extension_manager": "readonly",
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser"]
    command += [f"--{name}={value}" for name, value in options.items()]
    env = {f"JUPYTER_{kind}_DIR": str(home / f".{kind}") for kind in ("CONFIG", "DATA", "RUNTIME")}
    env |= {"IPYTHONDIR": str(home / ".ipython"), "PYTHONPATH": os.pathsep.join(sys.path)}
    # It would ask a web site for news and for updates.
    (settings := home / ".CONFIG/labconfig").mkdir(parents=True)
    disabled = {"@jupyterlab/apputils-extension:announcements": True}
    (settings / "page_config.json").write_text(
        json.dumps({"disabledExtensions": disabled}), "utf-8"
    )
    with serving(command, port, env=env, log=home / "log"):
        yield home, lambda path: f"http://127.0.0.1:{port}/{path}?token={token}"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def editing(lab, browser, name, card, data, later, label):
    """The page and its editor. Afterwards the folder has the edited card, and the code."""
    home, address = lab
    (folder := home / name).mkdir()
    card.save(folder / "first.json")
    data.write_parquet(folder / "data.parquet")
    later.write_parquet(folder / "later.parquet")
    cells = list(map(nbformat.v4.new_code_cell, (START.format(label=label), FINISH)))
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), folder / "edit.ipynb")
    outside, errors = [], []
    with browser.new_context(viewport={"width": 1180, "height": 1000}) as context:
        is_local = (address("").partition("?")[0], "blob:", "data:")
        context.route(
            lambda url: not url.startswith(is_local),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(address(f"doc/workspaces/{name}/tree/{name}/edit.ipynb"))
        expect(page.get_by_role("button", name="| Idle")).to_be_visible()
        if page.locator("#filebrowser").is_visible():
            page.keyboard.press("Control+b")

        def run(cell):
            page.locator(".jp-Cell .cm-content").nth(cell).click()
            page.keyboard.press("Control+Enter")

        run(0)
        expect(editor := page.locator(".sr-editor")).to_be_visible()
        errors.clear()
        yield page, editor
        run(1)
        expect(page.get_by_text("all saved")).to_be_visible()
        # Kernels outlive a killed server.
        for session in context.request.get(address("api/sessions")).json():
            context.request.delete(address(f"api/sessions/{session['id']}"))
    assert not outside
    assert not errors


def saved(lab, name, card, data):
    """The edited card, which its code must make too."""
    names, folder = {"card": card, "data": data}, lab[0] / name
    exec((folder / "code.py").read_text("utf-8"), names)
    assert names["card"] == sr.load(folder / "edited.json") != card
    return sr.load(folder / "edited.json")


def button(editor, name):
    return editor.get_by_role("button", name=name, exact=True)


def opened(editor, name):
    button(editor, name).click()
    expect(editor.get_by_role("heading")).to_have_text(name)
    return editor.get_by_role("checkbox")


def said(editor, words):
    expect(editor.get_by_role("status")).to_contain_text(words)


def test_bins_are_joined_split_locked_and_undone(lab, browser, tmp_path):
    loans = read_set("lending_club_2018").sort("issue_d").drop("id", "issue_d", "dti_joint")
    data, later = loans.head(loans.height * 2 // 3), loans.tail(loans.height // 3)
    card = sr.fit_scorecard(data, "loan_status", bad=1)
    name = max(card.edges, key=lambda each: len(card.edges[each]))
    with editing(lab, browser, "club", card, data, later, "loan_status") as (_, editor):
        boxes = opened(editor, name)
        boxes.nth(1).check()
        boxes.nth(2).check()
        button(editor, "Join").click()
        said(editor, "Joined the bins")
        boxes.nth(0).check()
        edge = float(editor.get_by_label("Value to split at").input_value())
        button(editor, "Split at").click()
        said(editor, "Split the bin")
        boxes.nth(0).check()
        button(editor, "Lock at").click()
        expect(editor.get_by_text("locked", exact=True)).to_have_count(1)
        button(editor, "Drop").click()
        said(editor, f"dropping {name}")
        button(editor, "Undo").click()
        said(editor, "Undone")
    edited = saved(lab, "club", card, data)
    assert [edit["kind"] for edit in edited.edits] == ["merge_bins", "split_bin", "refit"]
    assert edited.edges[name] == [edge, card.edges[name][0], *card.edges[name][2:]]
    assert later.select(edited.to_expr())["points"].equals(edited.points(later))
    sr.report(edited, later, "loan_status", tmp_path / "report.html")
    assert "Joined the bins" in (tmp_path / "report.html").read_text("utf-8")


def test_it_works_by_keyboard_and_labels_stay_text(lab, browser):
    marked = {"car": "<img src=x onerror=alert(1)>", "other": "</td><b>'\"&amp;"}
    name = "<i>purpose</i>"
    data, later = (
        sr.datasets.make_loans(8000, seed=k)
        .with_columns(pl.col("purpose").cast(pl.String).replace(marked))
        .rename({"purpose": name})
        for k in (0, 1)
    )
    card = sr.fit_scorecard(data, "label", bad=1, groups={name: [[*marked.values()]]})
    with editing(lab, browser, "keys", card, data, later, "label") as (page, editor):

        def tab_to(control):
            for _ in range(60):
                page.keyboard.press("Tab")
                if control.evaluate("node => node === document.activeElement"):
                    return
            pytest.fail(f"the Tab key does not reach {control}")

        editor.get_by_role("navigation").get_by_role("button").first.focus()
        tab_to(button(editor, name))
        page.keyboard.press("Enter")
        expect(editor.get_by_role("heading")).to_have_text(name)
        tab_to(editor.get_by_role("checkbox", name=marked["car"]))
        page.keyboard.press("Space")
        tab_to(editor.get_by_label("Labels to split off"))
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("Enter")
        said(editor, "a bin of its own")
        expect(editor.get_by_role("checkbox").first).to_be_focused()
        expect(editor.locator("img, i")).to_have_count(0)
    assert [marked["car"]] in saved(lab, "keys", card, data).groups[name]


def test_the_manuals_picture(lab, browser):
    data, later = (sr.datasets.make_loans(20_000, seed=k) for k in (0, 1))
    card = sr.fit_scorecard(data, "label", bad=1, special=[-7, -9])
    with editing(lab, browser, "manual", card, data, later, "label") as (_, editor):
        boxes = opened(editor, "credit_utilization")
        boxes.nth(1).check()
        boxes.nth(2).check()
        button(editor, "Join").click()
        said(editor, "Joined the bins")
        boxes.nth(1).check()
        editor.get_by_text("Code", exact=True).click()
        expect(editor.locator("pre")).to_contain_text("card.merge_bins(data, 'label'")
        assert editor.locator(".bins").evaluate("node => node.scrollWidth <= node.clientWidth")
        if folder := os.environ.get("STUMPRANK_SCREENSHOTS"):
            editor.screenshot(path=Path(folder, "editor.png"))
