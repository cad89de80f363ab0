"""Reading the labelled rows on which a model is judged."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any

import click
import polars as pl

from stumprank._base.errors import InputError
from stumprank._cli import hazards
from stumprank._cli.inputs import Command, Reader, is_card, label_type, labels_of, number_or_text
from stumprank._data.intake.record import Record
from stumprank._data.intake.sampling import record_of
from stumprank._model.hazard.model import HazardModel
from stumprank.io._batches import Request

# The exit status when a check needs attention.
ALARM = 3

_GROUP = "validation_group"
# Each argument's type of column, its meaning, and that of doing without.
_SAMPLING = {
    "weight": ("number", "The column of sampling weights", "Use no weights."),
    "counts": ("number", "The cases that each row stands for", "Count each row once."),
    _GROUP: ("text", "Joins rows into one case, as a loan's id does", "The rows are independent."),
}


def labelled_request(
    paths: Sequence[str], models: Sequence[Any], label: str | None, more: Request
) -> Request:
    """The models' features, the columns of `more`, and the label as it was in training."""
    if label is not None and isinstance(models[0], HazardModel):
        return hazards.labelled_request(models[0], label, more)
    if any(isinstance(each, HazardModel) for each in models):
        raise InputError("a hazard model is judged on its own, with no reference or challenger")
    classes = labels_of(models[0])
    kind = label_type(classes[0]) if classes else None
    kind = "number" if models[0]._spec.about.regression else kind
    request = Request({**more.types, **({} if label is None else {label: kind})}, others=False)
    for model in models:
        request = request.with_model(model)
    record = _record(models[0])
    wanted = _inherited(models[0], record).items()
    request = replace(request, optional={k: kind for k, kind in wanted if k not in request.types})
    # Any other column may be the id of a panel. Several files need not agree on such columns.
    is_settled = record.grouping in ("given", "id", "unsought") or record.has_queries
    return replace(request, others=len(paths) == 1 and not is_settled, rest="text")


def _record(model: Any) -> Record:
    settings = model._content.settings if is_card(model) else None
    return record_of(model._spec.about.training, settings) or Record()


def _inherited(model: Any, record: Record) -> dict[str, str | None]:
    """The columns that the model has a use for, if a file has them."""
    content = model._content if is_card(model) else None
    # An override may have taken a feature's last points, which its baseline still needs.
    kinds: dict[Any, str | None] = {
        each.feature.name: "datetime" if each.feature.type == "instant" else each.feature.type
        for each in (content.characteristics if content else ())
        if each.locked
    }
    kinds |= dict.fromkeys(record.group_columns, "text")
    kinds |= dict.fromkeys((record.sample_weight, record.counts), "number")
    return {name: kind for name, kind in kinds.items() if name is not None}


def sampling_options(command: Command) -> Command:
    """Give a command one argument `sampling`: its `weight`, `counts` and `validation_group`."""

    @wraps(command)
    def with_sampling(**arguments: Any) -> None:
        sampling = {}
        for name in _SAMPLING:
            column, is_refused = arguments.pop(name), arguments.pop(f"no_{name}")
            if column is not None and is_refused:
                flag = name.replace("_", "-")
                raise click.UsageError(f"give either --{flag} or --no-{flag}")
            sampling[name] = False if is_refused else column
        command(sampling=sampling, **arguments)

    for name, (_, meaning, without) in reversed(_SAMPLING.items()):
        flag, text = name.replace("_", "-"), f"{meaning}; by default the fit's."
        with_sampling = click.option(f"--no-{flag}", is_flag=True, help=without)(with_sampling)
        with_sampling = click.option(f"--{flag}", metavar="COL", help=text)(with_sampling)
    return with_sampling


def sampling_types(sampling: Mapping[str, Any]) -> dict[str, str | None]:
    """For a `Request`, the columns that `sampling` names."""
    return {column: _SAMPLING[name][0] for name, column in sampling.items() if column}


def stake_options(command: Command) -> Command:
    """`gain` and `loss`, each a number or a column's name."""
    for name, meaning in (("loss", "bad costs"), ("gain", "good earns")):
        text = f"What an accepted {meaning}."
        option = click.option(f"--{name}", metavar="AMOUNT|COL", type=number_or_text, help=text)
        command = option(command)
    return command


def stake_types(*amounts: Any) -> dict[str, str | None]:
    return {each: "number" for each in amounts if isinstance(each, str)}


def read_labelled(
    reader: Reader, paths: Sequence[str], models: Sequence[Any], label: str | None, more: Request
) -> pl.DataFrame:
    frame = reader.frame(paths, labelled_request(paths, models, label, more))
    is_hazard = isinstance(models[0], HazardModel)
    if label is not None and not is_hazard and (classes := labels_of(models[0])):
        found = frame[label].alias("").drop_nulls().unique(maintain_order=True).head(3)
        if strangers := [value for value in found if value not in classes]:
            raise InputError(
                f"column {label!r} holds {strangers[0]!r}, but the model's labels are "
                f"{classes[0]!r} and {classes[1]!r}"
            )
    return frame


def read_reference(
    reader: Reader, paths: Sequence[str], model: Any, sampling: Mapping[str, Any]
) -> pl.DataFrame | None:
    if not paths:
        return None
    request = labelled_request(
        paths, [model], None, Request(sampling_types({**sampling, _GROUP: None}))
    )
    if sampling[_GROUP] and sampling[_GROUP] not in request.types:
        request = replace(request, optional={**request.optional, sampling[_GROUP]: "text"})
    return reader.frame(paths, request)


def cutoff_in(model: Any, text: str) -> float | str:
    """A grade's name if the card has one so named, and otherwise a number."""
    if is_card(model) and text in [grade.name for grade in model._content.grades]:
        return text
    return number_or_text(text)
