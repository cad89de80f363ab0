"""What goes to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from stumprank._base.messages import Argument, Message

# The options that are not their arguments' names with dashes.
_OPTIONS = {
    "bad": "positive",
    "sample_weight": "weight",
    "types": "type",
    "null_values": "null-value",
}


def as_option(argument: Argument) -> str:
    """As it would be typed."""
    name, value = _OPTIONS.get(argument.name, argument.name).replace("_", "-"), argument.value
    if name == "header" and value is False:
        return "--no-header"
    if value is None or (name == "header" and value is True):
        return f"--{name}"
    if isinstance(value, dict):
        return " ".join(f"--{name} {f'{key}={each}'!r}" for key, each in value.items())
    return f"--{name}={value!r}"


def say(level: str, message: str) -> None:
    message = Message(message).respelled(as_option)
    line = " ".join(part.strip() for part in message.splitlines())
    click.echo(f"{level}: {line}", err=True)


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory; fit takes --memory-limit"
    if isinstance(error, ModuleNotFoundError) and "stumprank[" not in str(error):
        return f"{error}; install stumprank with its extras, stumprank[all]"
    # Polars appends its query plan.
    text = str(error)
    return text.partition("\n\n")[0] if "\n\n" in text else text


@contextmanager
def counting(doing: str) -> Iterator[Callable[[int], object]]:
    """A count of rows, shown in a terminal once the work has proved long."""
    if not sys.stderr.isatty():
        # It is slow to import.
        yield lambda rows: None
        return
    from tqdm import tqdm

    with tqdm(desc=doing, unit=" rows", unit_scale=True, delay=1, leave=False) as bar:
        yield bar.update
