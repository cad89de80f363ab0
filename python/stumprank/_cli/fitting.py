"""Which estimator `stumprank fit` runs, and where."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import click

import stumprank as sr
from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._cli.settings import OWN
from stumprank._cli.training import stored_names
from stumprank.io._batches import Request

# --model -> its estimator for each task
MODELS = {
    "additive": {
        "classify": "AdditiveClassifier",
        "rank": "AdditiveRanker",
        "regress": "AdditiveRegressor",
        "hazard": "AdditiveHazard",
    },
    "hazard": {"hazard": "AdditiveHazard"},
    "scorecard": {"classify": "AdditiveClassifier"},
    "boosting": {"classify": "BoostingClassifier", "rank": "BoostingRanker"},
    "mirror": {"classify": "MirrorAveragingClassifier"},
    "svm": {"rank": "SVMRanker"},
}
# The arguments that name a column, which is then no feature, and that column's type.
_ROLES = dict.fromkeys(("qid", "validation_group", "document"), "text") | dict.fromkeys(
    ("sample_weight", "counts", "offset", "position", "propensity", "impressions"), "number"
)
_AGES = ("period", "duration", "entry")
_ROLES |= dict.fromkeys(_AGES, "number")
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Fitting:
    kind: str
    task: str
    label: str
    drop: list[str]
    # Those of the estimator and of its `fit` together.
    arguments: dict[str, Any]

    @classmethod
    def of(cls, settings: dict[str, Any]) -> "Fitting":
        arguments = dict(settings)
        if "label" not in arguments:
            raise click.UsageError("Missing option '--label'.")
        kind = checks.choice("model", arguments.pop("model", "additive"), MODELS)
        ranks = arguments.pop("rank", False) or "qid" in arguments or kind == "svm"
        task = "rank" if ranks else "regress" if "loss" in arguments else "classify"
        if kind == "hazard" or not arguments.keys().isdisjoint(_AGES):
            if task != "classify" or "hazard" not in MODELS[kind]:
                raise click.UsageError(
                    "a hazard model is additive, and takes no --qid, --rank or --loss"
                )
            task = "hazard"
        if task not in MODELS[kind]:
            flags = "--qid and --rank" if ranks else "--loss"
            raise click.UsageError(f"--model {kind} cannot {task}; leave out {flags}")
        is_independent = arguments.pop("independent", False)
        if is_independent and arguments.setdefault("validation_group", False) is not False:
            raise click.UsageError("give --independent or --validation-group, not both")
        drop = list(map(str, arguments.pop("drop", [])))
        return cls(kind, task, arguments.pop("label"), drop, arguments)

    @property
    def roles(self) -> dict[str, str]:
        given = {role: self.arguments.get(role, False) for role in _ROLES}
        return {role: str(name) for role, name in given.items() if name is not False}

    def request(self) -> Request:
        own = [name for role, name in self.roles.items() if role != "validation_group"]
        types = {name: _ROLES[role] for role, name in self.roles.items()}
        if len(set(own)) < len(own) or self.label in types or {*self.drop} & {self.label, *types}:
            raise click.UsageError("--label, --drop and the like must name different columns")
        return Request(
            {self.label: "number" if self.task == "regress" else None, **types}, drop=self.drop
        )

    def _estimator(self) -> Any:
        return getattr(sr, MODELS[self.kind][self.task])

    def check(self) -> None:
        """Refuse unknown arguments. It imports scikit-learn, so quicker refusals go first."""
        allowed = [*_keywords(self._estimator(), 0), *_keywords(self._estimator().fit, 3)]
        if self.kind == "scorecard":
            allowed += _keywords(sr.fit_scorecard, 2)
        if unknown := [name for name in self.arguments if name not in allowed]:
            known = ", ".join(sorted({*allowed, *OWN.keys() - {"validation"}}))
            fitted = "a scorecard" if self.kind == "scorecard" else MODELS[self.kind][self.task]
            raise InputError(f"{fitted} has no setting {unknown[0]!r}; it has {known}")

    def _run(self, card: Callable[..., Any], fit: Callable[..., Any], **changes: Any) -> Any:
        arguments = self.arguments | changes
        if self.kind == "scorecard":
            return card(bad=arguments.pop("positive"), **arguments)
        own = {k: arguments.pop(k) for k in _keywords(self._estimator(), 0) if k in arguments}
        return fit(self._estimator()(**own), **arguments)

    def here(self, frame: Any) -> Any:
        return self._run(
            lambda **named: sr.fit_scorecard(frame, self.label, **named),
            lambda estimator, **named: estimator.fit(frame, self.label, **named),
        )

    def on_cluster(self, address: str, paths: Sequence[str], frame: Any) -> Any:
        """Fit the columns of `frame`, which the workers read from `paths` themselves."""
        distributed = import_module("distributed")
        stored = stored_names(paths[0], frame.collect_schema().names())
        label, roles = stored[self.label], {k: stored[name] for k, name in self.roles.items()}
        columns = [name for name in stored.values() if name not in (label, *roles.values())]
        files = [str(Path(path).absolute()) for path in paths]
        try:
            client = distributed.Client(address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
        with client:
            return self._run(
                lambda **named: sr.dask.fit_scorecard(files, label, **named),
                lambda estimator, **named: sr.dask.fit(estimator, files, label, **named),
                client=client,
                columns=columns,
                **roles,
            )


def _keywords(function: Any, skipped: int) -> list[str]:
    parameters = list(inspect.signature(function).parameters.values())[skipped:]
    return [each.name for each in parameters if each.kind != each.VAR_KEYWORD]
