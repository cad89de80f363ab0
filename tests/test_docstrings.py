"""Whatever is public explains its arguments, and has an example that runs."""

import doctest
import inspect
import re
from functools import reduce

import pytest

import stumprank as sr
from tests.compatibility import surface
from tests.support.data import ROOT


def resolve(name):
    return reduce(lambda owner, part: getattr(owner, part, None), name.split(".")[1:], sr)


def owner(name):
    return resolve(name.rpartition(".")[0])


PARAMETERS = {name: found for name, found in surface.current().items() if " " not in name}
FUNCTIONS_AND_CLASSES = [name for name in PARAMETERS if inspect.ismodule(owner(name))]
MEMBERS = [
    name
    for name in PARAMETERS
    if name not in FUNCTIONS_AND_CLASSES
    and (inspect.isroutine(resolve(name)) or isinstance(resolve(name), property))
]
# A method that several classes inherit is listed once.
TEXTS = {resolve(name).__doc__ or "": name for name in FUNCTIONS_AND_CLASSES + MEMBERS}


def unexplained(parameters, text):
    words = set(re.findall(r"\w+", text.partition("Examples:")[0]))
    return {each.partition("=")[0].lstrip("*") for each in parameters or ()} - words - {""}


def failures(text, name):
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    return doctest.DocTestRunner().run(example).failed


def test_every_function_and_class_has_an_example():
    assert [name for name in FUNCTIONS_AND_CLASSES if ">>> " not in resolve(name).__doc__] == []


def test_every_method_and_property_is_used_in_an_example():
    parser = doctest.DocTestParser()
    code = [each.source for text in TEXTS for each in parser.get_examples(text)]
    for page in ROOT.glob("docs/*.md"):
        code += re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    used = set(re.findall(r"\.(\w+)", "\n".join(code)))
    assert [name for name in MEMBERS if name.rpartition(".")[2] not in used] == []


def test_every_argument_is_explained():
    lacking = {}
    for name in FUNCTIONS_AND_CLASSES + MEMBERS:
        text = inspect.getdoc(resolve(name))
        assert text, name
        # A class may explain once what all its methods take.
        shared = owner(name).__doc__.partition("Examples:")[0] if name in MEMBERS else ""
        lacking[name] = unexplained(PARAMETERS[name], shared + text)
    assert {name: missed for name, missed in lacking.items() if missed} == {}


@pytest.mark.parametrize("name", sorted(name for text, name in TEXTS.items() if ">>> " in text))
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert failures(resolve(name).__doc__, name) == 0


def test_the_reference_shows_every_name():
    pages = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/api-*.md"))
    shown = re.findall(r"^::: (\S+)", pages, re.MULTILINE)
    modules = [f"stumprank.{name}" for name in sr._SUBMODULES]
    assert sorted(shown) == sorted(modules + [f"stumprank.{name}" for name in sr.__all__])


def test_faults_in_a_docstring_are_found():
    assert unexplained(["a", "*", "b=1"], "Uses `a`.\n\nExamples:\n    >>> b = 2") == {"b"}
    assert failures(">>> 1 + 1\n3", "wrong") == 1
