"""`runtime`'s deciders in this process, with the package's error and the batch's very digits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from stumprank import _core
from stumprank._base.errors import InputError
from stumprank._exports.python import description, runtime
from stumprank._exports.reasons import Reasons
from stumprank._spec.card import Content
from stumprank._spec.model import Spec


class _Live(runtime.Decider):
    error = InputError
    exp = np.exp

    def __init__(self, model: Mapping[str, Any]) -> None:
        super().__init__(model)
        self._compiled = _core.records.Shortcuts(self.shortcuts).locate

    def locate(self, record: runtime.Record, notes: list[str]) -> list[int]:
        if type(record) is dict:
            return self._compiled(record, notes, self.work_out)
        return super().locate(record, notes)


class _TableSum(_Live, runtime.TableSum): ...


class _TreeSum(_Live, runtime.TreeSum): ...


class _Card(_Live, runtime.Card): ...


class _Dense(_Live):
    """A function of the values themselves, which only the core computes."""

    def __init__(self, model: dict[str, Any], spec: Spec) -> None:
        super().__init__(model)
        self.scorer = spec.scorer

    def score(self, record: runtime.Record, notes: list[str]) -> float:
        self.locate(record, notes)
        columns = [
            pl.Series(a.name, [a.read(record)], pl.String if a.type == "text" else pl.Float64)
            for a in self.axes
        ]
        return float(self.scorer.score(columns, 1)[0])


def of_model(spec: Spec) -> runtime.Decider:
    model = description.of_model(spec)
    if "terms" in model:
        return _TableSum(model)
    return _TreeSum(model) if "trees" in model else _Dense(model, spec)


def of_card(spec: Spec, card: Content, reasons: Reasons) -> runtime.Decider:
    return _Card(description.of_card(spec, card, reasons))
