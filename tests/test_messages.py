import ast
import pickle
from pathlib import Path

import click
import pytest

import stumprank as sr
from stumprank._base.messages import Argument, argument, renaming, within
from stumprank._cli.commands import stumprank
from stumprank._cli.messages import as_option, say


def options(command):
    if isinstance(command, click.Group):
        return {flag for name in command.commands for flag in options(command.commands[name])}
    return {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}


def test_every_argument_that_a_message_names_has_its_option():
    sources = (path.read_text("utf-8") for path in Path(sr.__file__).parent.rglob("*.py"))
    names = {
        node.args[0].value
        for source in sources
        if "argument(" in source
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "argument"
        if isinstance(node.args[0], ast.Constant)
    }
    assert len(names) > 10
    assert {as_option(Argument(name)) for name in names} <= options(stumprank)


@pytest.mark.parametrize(
    ("message", "in_python", "in_a_shell"),
    [
        (argument("skip_rows"), "skip_rows=", "--skip-rows"),
        (argument("skip_footer", 0), "skip_footer=0", "--skip-footer=0"),
        (argument("separator", " "), "separator=' '", "--separator=' '"),
        (argument("header", False), "header=False", "--no-header"),
        (argument("types", {"a b": "text"}), "types={'a b': 'text'}", "--type 'a b=text'"),
    ],
)
def test_each_front_spells_an_argument_its_own_way(capsys, message, in_python, in_a_shell):
    error = pickle.loads(pickle.dumps(sr.InputError("the cell 'a keep=1' needs " + message + ".")))
    say("error", str(error))
    assert str(error) == f"the cell 'a keep=1' needs {in_python}."
    assert capsys.readouterr().err == f"error: the cell 'a keep=1' needs {in_a_shell}.\n"


def test_a_caller_renames_arguments_and_leaves_the_data_alone():
    with pytest.raises(sr.InputError) as caught, renaming(positive="bad"), within("a file"):
        raise sr.InputError(argument("positive", "positive=1") + " is no label")
    assert str(caught.value) == "in a file: bad='positive=1' is no label"
