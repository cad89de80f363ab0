"""Models and feature lists for the learning-to-rank modules of Solr and OpenSearch."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from stumprank._base import checks
from stumprank._base.atomic import PathLike, replacing
from stumprank._base.errors import InputError
from stumprank._data.feature import Feature
from stumprank._exports import labels
from stumprank._exports.forest.ensemble import Branching, axes_of, compact, ensemble, searchable
from stumprank._exports.forest.painless import ENGINE_SCORE, FOLD, NUMBER
from stumprank._exports.forest.thresholds import Expander, marks
from stumprank._exports.forest.xgboost_json import dump
from stumprank._exports.program import Program

Json = dict[str, Any]

_SOLR = "org.apache.solr.ltr"
# Solr adds this to each threshold.
_SLACK = np.float32(1e-6)
# How far from an edge, relative to it, Solr may be left to cut.
_MOST_DRIFT = 1e-5
# ZooKeeper's default limit on a store, less the few fields that Solr adds to each entry.
_STORE_BYTES = 1_048_575
_STORE_MARGIN = 0.98
# The default of http.max_content_length.
_REQUEST_BYTES = 100 * 2**20
# Solr compiles a feature's patterns for each search, so more labels are listed in each case.
_LETTERS_IN_PATTERNS = 2_000

# Some plug-ins take an absent feature for 0, so the scripts give the stand-in for missing.
_NUMBER_SCRIPT = (
    f"{NUMBER} def v = doc[params.field]; if (v.size() == 0) return params.sign > 0 ? "
    "Float.MAX_VALUE : 0; return Math.max(0, params.sign * number(v));"
)
_TEXT_SCRIPT = (
    "def v = doc[params.field]; if (v.size() == 0) return Float.MAX_VALUE; "
    "return params.codes.getOrDefault(v.value, params.unseen);"
)
_LENIENT_SCRIPT = (
    f"{FOLD} def v = doc[params.field]; if (v.size() == 0) return Float.MAX_VALUE; "
    "String key = fold(v.value); if (params.as_spelt.contains(key)) key = v.value; "
    "return params.codes.getOrDefault(key, params.unseen);"
)


def features_path(path: PathLike) -> Path:
    return Path(path).with_suffix(".features.json")


def trees_path(path: PathLike) -> Path:
    """Of the model that Solr reads from its own disk, if it is too large for the store."""
    return Path(path).with_suffix(".trees.json")


def to_solr(
    program: Program, path: PathLike, name: str, min_score: float | None, max_length: int | None
) -> None:
    most = _STORE_BYTES if max_length is None else checks.integer("max_length", max_length, 1)
    features, used = _inputs(program, name)
    # Tables part missing values at no cost. Trees would copy subtrees, so they use Solr's branch.
    expander = Expander(features, np.float32, missing_last=not program.trees)
    trees = ensemble(program, expander, min_score)
    roots = [_solr_root(tree, features, branches=bool(program.trees)) for tree in trees]
    params: Json = {"isNullSameAsZero": False} if program.trees else {}
    model = {
        "class": f"{_SOLR}.model.MultipleAdditiveTreesModel",
        "name": name,
        "store": name,
        "features": [{"name": features[at].name} for at in used],
        "params": params | {"trees": [{"weight": "1", "root": root} for root in roots]},
    }
    listed = [_solr_feature(features[at], name) for at in used]
    if (size := len(compact(listed).encode())) > _STORE_MARGIN * most:
        raise InputError(
            f"the feature list has {size:,} bytes, and SolrCloud's ZooKeeper keeps {most:,}; fit "
            "with a lower max_levels, or pass your own limit as max_length="
        )
    beside: dict[Path, Any] = {features_path(path): listed}
    if len(compact(model).encode()) > _STORE_MARGIN * most:
        beside[trees_path(path)] = model
        wrapper = {"class": f"{_SOLR}.model.DefaultWrapperModel", "name": name, "store": name}
        model = wrapper | {"params": {"resource": trees_path(path).name}}
    _write(path, model, beside)


def to_opensearch(program: Program, path: PathLike, name: str, min_score: float | None) -> None:
    features, used = _inputs(program, name)
    if any(features[at].name == ENGINE_SCORE for at in used):
        raise InputError(
            f"the plug-in's features cannot read the engine's {ENGINE_SCORE}; use to_painless(), "
            "or rename the column, fit again, and give that feature the query that made the score"
        )
    trees = ensemble(program, Expander(features, np.float32, missing_last=True), min_score)
    definition = compact(dump(trees, [feature.name for feature in features]))
    model = {"name": name, "model": {"type": "model/xgboost+json", "definition": definition}}
    if (size := len(compact(model).encode())) > _REQUEST_BYTES:
        raise InputError(
            f"the model has {size:,} bytes, and the engine takes {_REQUEST_BYTES:,} in a request; "
            "fit with a lower n_rounds or max_leaves"
        )
    axes, listed = axes_of(program), []
    for at in used:
        is_signed = any(mark <= 0 for axis in axes.get(at, ()) for mark in marks(axis))
        listed += _plugin_features(features[at], f"stumprank_{at}" if is_signed else None)
    _write(path, {"model": model}, {features_path(path): {"featureset": {"features": listed}}})


def _inputs(program: Program, name: Any) -> tuple[list[Feature], list[int]]:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
        raise InputError(
            f"name goes into addresses and queries, so use letters, digits, '_', '.' and '-', "
            f"not {name!r}"
        )
    program.refuse("an offset", "a slope")
    # Neither engine takes an empty list.
    return searchable(program), program.used or [0]


def _write(path: PathLike, model: Json, beside: dict[Path, Any]) -> None:
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"{path} is no file, so the feature list cannot be written beside it")
    with ExitStack() as files:
        for own, document in {Path(path): model, **beside}.items():
            files.enter_context(replacing(own)).write(compact(document).encode())


def _solr_root(tree: Branching, features: Sequence[Feature], *, branches: bool) -> Json:
    written: list[Json] = [{} for _ in tree.nodes]
    for entry, node in zip(written, tree.nodes, strict=True):
        if node.leaf is not None:
            entry["value"] = str(np.float32(tree.values[node.leaf]))
            continue
        feature = features[node.feature]
        entry |= {"feature": feature.name, "threshold": _solr_threshold(node.threshold, feature)}
        if branches:
            entry["missing"] = "left" if node.missing_left else "right"
        entry |= {"left": written[node.left], "right": written[node.right]}
    return written[0]


def _solr_threshold(threshold: float, feature: Feature) -> str:
    """The t at which Solr's `x <= t + slack`, in float32, comes closest to `x < threshold`."""
    if threshold == np.finfo(np.float32).max:
        # Only NaN fails this test.
        return "Infinity"
    down, up = np.float32(-np.inf), np.float32(np.inf)
    last_left = np.nextafter(np.float32(threshold), down)
    given = np.nextafter(last_left - _SLACK, up)
    while given + _SLACK > last_left:
        given = np.nextafter(given, down)
    is_zero = abs(threshold) < np.finfo(np.float32).tiny
    if not is_zero and last_left - (given + _SLACK) > _MOST_DRIFT * abs(threshold):
        raise InputError(
            f"Solr adds 1e-6 to every threshold, which loses the edge {threshold:.3g} of column "
            f"{feature.name!r}; scale the column up, or take its logarithm, and refit"
        )
    return str(given)


def _solr_feature(feature: Feature, store: str) -> Json:
    if feature.name == ENGINE_SCORE:
        kind, params = "OriginalScoreFeature", {}
    elif feature.type == "text":
        kind, params = "SolrFeature", {"q": _solr_group_query(feature)}
    else:
        kind, params = "FieldValueFeature", {"field": feature.name}
    return {
        "store": store,
        "name": feature.name,
        "class": f"{_SOLR}.feature.{kind}",
        "params": params | {"defaultValue": "NaN"},
    }


def _solr_group_query(feature: Feature) -> str:
    """A query whose score is the position of a label's group, or their count for any other label.

    A clause for each binary digit keeps any number of groups under Solr's limit on clauses.
    """
    field, count = _escaped(feature.name), len(feature.levels)
    respelt = set(labels.respelt(feature))
    patterned = respelt if sum(map(len, respelt)) <= _LETTERS_IN_PATTERNS else set()

    def among(levels: Sequence[Sequence[Any]]) -> str:
        own = [label for level in levels for label in level]
        # In a filter, Solr makes one clause of any number of unquoted terms.
        terms = [
            _escaped(text)
            for label in own
            if label not in patterned
            for text in (labels.spellings(label) if label in respelt else [label])
        ]
        if matched := [label for label in own if label in patterned]:
            terms.append(f"/{labels.pattern(matched, _escaped_letter)}/")
        return f"filter({field}:({' OR '.join(terms)}))"

    clauses = [f"{field}:[* TO *]^=0"]
    if count:
        clauses.append(f"({field}:[* TO *] -{among(feature.levels)})^={count}")
    for digit in (1 << place for place in range(max(count - 1, 0).bit_length())):
        levels = [level for code, level in enumerate(feature.levels) if code & digit]
        clauses.append(f"{among(levels)}^={digit}")
    return "{!lucene q.op=OR}" + " ".join(clauses)


def _escaped(text: str) -> str:
    """One term of a Solr query. Words in capitals could be operators."""
    return re.sub(r"\W|^[A-Z]", r"\\\g<0>", text) or '""'


def _escaped_letter(letter: str) -> str:
    return re.sub(r"\W", r"\\\g<0>", letter)


def _plugin_features(feature: Feature, stem: str | None) -> list[Json]:
    """A query cannot score below zero. With `stem`, the value is the difference of two that can."""

    def scripted(name: str, source: str, **params: Any) -> Json:
        script = {"source": source, "params": {"field": feature.name, **params}}
        template = {"script_score": {"query": {"match_all": {}}, "script": script}}
        if "{{" in compact(template):
            raise InputError(
                f"the plug-in would read the '{{{{' in column {feature.name!r} or its labels as a "
                "template; replace it, or use to_painless()"
            )
        return {"name": name, "template_language": "mustache", "template": template}

    if feature.type == "text":
        codes = {label: code for code, level in enumerate(feature.levels) for label in level}
        source, params = _TEXT_SCRIPT, dict[str, Any](unseen=len(feature.levels))
        if feature.lenient:
            keys = labels.keys(feature, map(str, codes), labels.as_unicode)
            codes = {key: codes[label] for label, own in keys.of_label.items() for key in own}
            source, params["as_spelt"] = _LENIENT_SCRIPT, keys.as_spelt
        return [scripted(feature.name, source, codes=codes, **params)]
    if stem is None:
        return [scripted(feature.name, _NUMBER_SCRIPT, sign=1)]
    difference = {"template_language": "derived_expression", "template": f"{stem}_up - {stem}_down"}
    return [
        scripted(f"{stem}_up", _NUMBER_SCRIPT, sign=1),
        scripted(f"{stem}_down", _NUMBER_SCRIPT, sign=-1),
        {"name": feature.name, **difference},
    ]
