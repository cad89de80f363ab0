"""`stumprank card`: reading a scorecard, and making a changed one."""

import click

from stumprank._cli.commands.card import editing, refitting, showing, sizing

_COMMANDS = [
    *(showing.show, showing.table, showing.tests, showing.reasons, showing.explain, showing.diff),
    *(editing.override, editing.calibrate, editing.grade, editing.word),
    *(refitting.refit, refitting.merge, refitting.split, refitting.rejects),
    sizing.lines,
]


@click.group(commands=_COMMANDS, invoke_without_command=True)
@click.pass_context
def card(context: click.Context) -> None:
    """Read, test and change a scorecard. Each change writes a new file.

    \b
    Example:
      stumprank card show card.json
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())
