"""The group of commands, and the one line that each mistake becomes."""

import errno
import os
import re
import sys
import warnings
from collections import UserDict
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import click
import polars as pl

from stumprank import __version__
from stumprank._base.errors import StumprankError
from stumprank._cli.messages import describe, say

_MISTAKES = (StumprankError, OSError, ImportError, MemoryError, pl.exceptions.PolarsError)
# A shell reports death by a signal as 128 plus the signal's number.
_PIPE_CLOSED = 141
# Each batch of a file would give the same warning, but for these.
_BATCH_FIGURES = r"\d+% of these rows|about \S+ (times|of) their size"
# Each command's module in this package, and its name there.
_HOMES = {
    "card": "card.card",
    "alternatives": "fairness.alternatives",
    "cutoffs": "cutoffs.cutoffs",
    "curve": "curve.curve",
    "demo": "demo.demo",
    "evaluate": "evaluate.evaluate",
    "export": "export.export",
    "fairness": "fairness.fairness",
    "fit": "fit.fit",
    "monitor": "monitor.monitor",
    "report": "report.report",
    "score": "score.score",
    "screen": "screen.screen",
}


class _Commands(UserDict[str, Any]):
    """A command is imported only if it is used, so that `score` starts quickly."""

    def __getitem__(self, name: str) -> Any:
        module, command = self.data[name].split(".")
        return getattr(import_module(f"{__name__}.{module}"), command)


@click.group(
    commands=_Commands(_HOMES),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="stumprank")
def stumprank() -> None:
    """From a data file to a model, scores and a report.

    \b
    Example:
      stumprank fit loans.csv --label defaulted --out model.json
      stumprank score model.json applicants.csv --keep id --out scores.csv
    """


def dispatch(arguments: Sequence[str]) -> int:
    """Run one command and give its exit status. A user's mistake becomes one line."""
    said = set[str]()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if (gist := re.sub(_BATCH_FIGURES, "", str(message))) not in said:
            said.add(gist)
            say("warning", getattr(message, "with_arguments", str(message)))

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show
            # Not `main`, which has its own ideas about Ctrl-C and closed pipes.
            with stumprank.make_context("stumprank", list(arguments or ["--help"])) as context:
                stumprank.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "stumprank"
        say("error", f"{error.format_message()} (see {command} --help)")
        return 2
    except BrokenPipeError:
        return _PIPE_CLOSED
    except _MISTAKES as error:
        # Windows reports a closed pipe so.
        is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL
        if os.name == "nt" and is_invalid and getattr(error, "filename", None) is None:
            return _PIPE_CLOSED
        say("error", describe(error))
        return 1
    return 0
