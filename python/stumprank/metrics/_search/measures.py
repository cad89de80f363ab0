"""The names of retrieval measures, and the conventions under which they are computed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from stumprank._base.checks import choice, number
from stumprank._base.errors import InputError
from stumprank._data.gains import LabelGain, gains_of, grades_worth, read_label_gain
from stumprank._data.vectors import Floats
from stumprank.metrics._search.clicks import KINDS

Convention = Literal["default", "trec_eval", "lightgbm", "sklearn"]
Names = str | Sequence[str]

_TREC_STEMS = {"ndcg_cut": "ndcg", "map_cut": "map", "recip_rank": "mrr", "p": "precision"}
_NEEDS_DEPTH = {"ndcg_cut", "map_cut", "p", "precision", "recall", "success"}
_MAY_HAVE_DEPTH = {"ndcg", "map", "mrr", "recip_rank"}
_COUNTS = {"num_ret", "num_rel", "num_rel_ret"}


@dataclass(frozen=True)
class Measures:
    """What to compute for each query, and by whose rules."""

    # The core's name and the depth of each measure, under the caller's name for it.
    named: dict[str, tuple[str, int | None]]
    convention: str
    relevance_level: float | None
    label_gain: LabelGain | None

    @classmethod
    def of(
        cls, names: Any, convention: str, relevance_level: float | None, label_gain: Any = None
    ) -> "Measures":
        choice("convention", convention, ("default", "trec_eval", "lightgbm", "sklearn"))
        if relevance_level is not None:
            relevance_level = number("relevance_level", relevance_level, 0)
        listed = [names] if isinstance(names, str) or not np.iterable(names) else list(names)
        parsed = [_parse(name) for name in listed]
        if not parsed:
            raise InputError("name at least one measure, such as 'ndcg@10'")
        named = dict(zip(listed, parsed, strict=True))
        return cls(named, convention, relevance_level, read_label_gain(label_gain))

    def is_count(self, name: str) -> bool:
        return self.named[name][0] in _COUNTS

    def uses_gains(self, name: str) -> bool:
        return self.named[name][0] == "ndcg"

    def for_ndcg(self, grades: Floats) -> Floats:
        """The grades to which the convention gives the gains of `label_gain`."""
        if self.label_gain is None:
            return grades
        gains = gains_of(grades.clip(min=0), self.label_gain)
        return gains if self.convention in ("trec_eval", "sklearn") else grades_worth(gains)

    def require_sums(self) -> None:
        """Fail unless weighting each click by its propensity corrects these measures."""
        read_label_gain(self.label_gain, for_clicks=True)
        if self.convention != "default":
            raise InputError(
                f"convention={self.convention!r} has no propensities; leave convention out"
            )
        for name, (kind, _) in self.named.items():
            if kind not in KINDS:
                raise InputError(
                    f"propensities cannot correct {name!r}, which is no sum over the clicked "
                    "rows; choose from ndcg, ndcg@k, precision@k and recall@k"
                )


def _parse(name: object) -> tuple[str, int | None]:
    found = isinstance(name, str) and re.fullmatch(
        r"([a-z_]+?)(?:[@_.]([1-9][0-9]{0,9}))?", name.lower()
    )
    if found:
        stem, depth = found.groups()
        whole = _COUNTS | {"rprec"}
        if stem in _MAY_HAVE_DEPTH | (_NEEDS_DEPTH if depth else whole):
            return _TREC_STEMS.get(stem, stem), int(depth) if depth else None
    raise InputError(
        f"there is no measure {name!r}; choose from ndcg, map and mrr, each with or without @k, "
        "precision@k, recall@k and success@k, or trec_eval's ndcg_cut_k, map_cut_k, recip_rank, "
        "P_k, recall_k, success_k, Rprec, num_ret, num_rel and num_rel_ret, with k at least 1"
    )
