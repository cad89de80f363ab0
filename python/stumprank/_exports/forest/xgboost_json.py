"""XGBoost's two JSON forms: the model that it loads, and the dump that search engines load."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from stumprank._base import checks
from stumprank._base.atomic import PathLike, replacing
from stumprank._base.errors import InputError
from stumprank._exports.forest.ensemble import Branching, coded, compact, ensemble
from stumprank._exports.forest.thresholds import Expander
from stumprank._exports.program import Program

# XGBoost divides by covers to explain a prediction.
_LEAST_COVER = 1e-6
_NO_PARENT = 2**31 - 1
# By link: an objective that applies it, and the base score that stands for a sum of zero.
_OBJECTIVES = {
    "identity": ("reg:squarederror", "0"),
    "log": ("count:poisson", "1"),
    "logit": ("reg:logistic", "0.5"),
}


def to_xgboost_json(program: Program, path: PathLike, form: str) -> None:
    checks.choice("format", form, ("model", "classifier", "score", "dump"))
    program.refuse("an offset", "a slope")
    features = program.features
    for own, needed in zip(features, coded(program), strict=True):
        if len(needed.levels) > len(own.levels):
            raise InputError(
                f"to_xgboost_json() takes column {own.name!r} as its position in groups, but an "
                "interaction parts those groups; use another export, or fix its groups= and refit"
            )
    expander = Expander(
        features,
        np.float32,
        # The plug-ins that load a dump know only thresholds.
        lists_groups=form != "dump" and bool(program.trees),
        missing_last=form == "dump",
    )
    trees, names = ensemble(program, expander), [feature.name for feature in features]
    if form == "dump":
        document: Any = dump(trees, names)
    elif form == "classifier":
        document = _model(_linked(trees, _odds_link(program)), names, "binary:logistic", "0.5")
    elif (link := program.mean_link) and form == "model":
        trees = _linked(trees, (link.slope, link.shift))
        if link.floor is not None and sum(min(tree.values) for tree in trees) < link.floor:
            raise InputError(
                f"XGBoost cannot hold predictions at {link.floor:g} or above, as this model does; "
                "use another export, or format='score' and apply that floor yourself"
            )
        document = _model(trees, names, *_OBJECTIVES[link.kind])
    else:
        # The plug-ins, some of which would misread missing values, refuse this objective.
        is_ranker = program.spec.about.labels is None and not (program.is_card or link)
        document = _model(trees, names, *_OBJECTIVES["identity"], is_ranker=is_ranker)
    with replacing(path) as stream:
        stream.write(compact(document).encode())


def _odds_link(program: Program) -> tuple[float, float]:
    link = program.link
    if link is None or link.linear or link.flip_rate or link.base_rate or program.mean_link:
        raise InputError(
            "format='classifier' needs scores that are log-odds, which those of a ranker, a "
            "regressor, the hinge cost, top=, label_smoothing or a blend are not; "
            "use format='model'"
        )
    return -link.slope if program.is_card else link.slope, link.shift


def _linked(trees: Sequence[Branching], line: tuple[float, float]) -> list[Branching]:
    return [trees[0].mapped(*line), *(tree.mapped(line[0], 0) for tree in trees[1:])]


def dump(trees: Sequence[Branching], names: Sequence[str]) -> list[dict[str, Any]]:
    return [_dump(tree, names) for tree in trees]


def _dump(tree: Branching, names: Sequence[str]) -> dict[str, Any]:
    written: list[dict[str, Any]] = []
    for place, node in enumerate(tree.nodes):
        entry: dict[str, Any] = {"nodeid": place}
        parent: dict[str, Any] = written[node.parent] if place else {"depth": -1, "children": []}
        if node.leaf is not None:
            entry["leaf"] = float(tree.values[node.leaf])
        else:
            entry |= {
                "depth": parent["depth"] + 1,
                "split": names[node.feature],
                "split_condition": node.threshold,
                "yes": node.left,
                "no": node.right,
                "missing": node.left if node.missing_left else node.right,
                "children": [],
            }
        parent["children"].append(entry)
        written.append(entry)
    return written[0]


def _model(
    trees: Sequence[Branching],
    names: Sequence[str],
    objective: str,
    base: str,
    *,
    is_ranker: bool = False,
) -> dict[str, Any]:
    # XGBoost refuses data with such names, and then a model that has any.
    nameable = all(name.isprintable() and not set(name) & set("[]<") for name in names)
    listed = {node.feature for tree in trees for node in tree.nodes if node.groups}
    kinds = ["c" if at in listed else "float" for at in range(len(names))]
    booster = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": list(range(len(trees) + 1)),
        "tree_info": [0] * len(trees),
        "trees": [{"id": at, **_arrays(tree, len(names))} for at, tree in enumerate(trees)],
    }
    # XGBClassifier would take any other model's predictions for probabilities. This stops it.
    estimator = compact({"_estimator_type": "ranker" if is_ranker else "regressor"})
    attributes = {} if objective == "binary:logistic" else {"scikit_learn": estimator}
    learner = {
        "attributes": attributes,
        "feature_names": names if nameable else [],
        "feature_types": kinds if listed or nameable else [],
        "gradient_booster": {"name": "gbtree", "model": booster},
        "learner_model_param": {
            "base_score": base,
            "boost_from_average": "0",
            "num_class": "0",
            "num_feature": str(len(names)),
            "num_target": "1",
        },
        "objective": {
            "name": objective,
            "reg_loss_param": {"scale_pos_weight": "1"},
            "poisson_regression_param": {"max_delta_step": "0.7"},
        },
    }
    return {"learner": learner, "version": [2, 0, 0]}


def _arrays(tree: Branching, features: int) -> dict[str, Any]:
    nodes = tree.nodes
    values = [0.0 if node.leaf is None else float(tree.values[node.leaf]) for node in nodes]
    listing = {place: node.groups for place, node in enumerate(nodes) if node.groups}
    sizes = [len(groups) for groups in listing.values()]
    return {
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(features),
            "num_nodes": str(len(nodes)),
            "size_leaf_vector": "1",
        },
        "left_children": [node.left for node in nodes],
        "right_children": [node.right for node in nodes],
        "parents": [_NO_PARENT, *(node.parent for node in nodes[1:])],
        "split_indices": [node.feature for node in nodes],
        "split_conditions": [
            node.threshold if node.leaf is None else value
            for node, value in zip(nodes, values, strict=True)
        ],
        "split_type": [int(bool(node.groups)) for node in nodes],
        "default_left": [int(node.missing_left) for node in nodes],
        "base_weights": values,
        "loss_changes": [0.0] * len(nodes),
        "sum_hessian": _covers(tree),
        "categories": [group for groups in listing.values() for group in groups],
        "categories_nodes": list(listing),
        "categories_segments": list(accumulate(sizes, initial=0))[:-1],
        "categories_sizes": sizes,
    }


def _covers(tree: Branching) -> list[float]:
    """The training weight at each node. The copies of a leaf share its weight equally."""
    copies = Counter(node.leaf for node in tree.nodes)
    covers = [0.0] * len(tree.nodes)
    for place, node in reversed(list(enumerate(tree.nodes))):
        if node.leaf is None:
            covers[place] = covers[node.left] + covers[node.right]
        else:
            covers[place] = max(tree.covers[node.leaf] / copies[node.leaf], _LEAST_COVER)
    return covers
