"""The arguments that mean the same in every metric, explained once."""

import inspect
import textwrap
from collections.abc import Callable
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])

_SHARED = {
    "y": "Each row's label, as a Series, an array or a list.",
    "score": "Each row's score. Higher means more positive, or more relevant.",
    "a": "The first score. A positive difference means that its statistic is the larger.",
    "b": "The second score, for the same rows.",
    "qid": "Each row's query id. A query's rows need not be together.",
    "top": "The fraction of the total weight, from the highest score down, that counts.",
    "k": "How many ranks count; None for all.",
    "weight": "Each row's weight, zero or more. With queries, all rows of one carry its weight.",
    "weight_kind": '"sampling" if a row is one observation that stands for more or less of the '
    'population; "frequency" if it stands for that many observations.',
    "positive": "The class that high scores point to. Two classes need it unless they are 0/1, "
    "-1/+1 or booleans.",
    "level": "The confidence level of intervals.",
    "scale": '"logit" for an interval that respects the statistic\'s range; "wald" for the value '
    "plus or minus a multiple of the standard error, cut off at that range.",
    "convention": 'Whose gains, ties and empty queries to follow: "default", "trec_eval", '
    '"lightgbm" or "sklearn".',
    "docid": 'Each row\'s document id, by which "trec_eval" orders tied scores and a summed '
    "log's rows are joined.",
    "relevance_level": "The lowest grade that is relevant; by default, any above zero. NDCG uses "
    "the grades themselves.",
    "label_gain": "What the grades 0, 1, 2 and so on gain in NDCG, such as [0, 1, 10] for no "
    "click, a click and a purchase.",
    "propensity": "For a click log, in which `qid` is a visit: each row's chance of being seen. A "
    "click then counts one over that chance.",
    "min_propensity": "Smaller propensities are raised to this, trading some bias for less noise.",
    "impressions": "For a log summed by query, document and position: the times that each row was "
    "shown. `y` is then its number of clicks, and `docid` is needed.",
    "counts": "How many independent cases each row stands for, as in a grouped table. The result "
    "is that of the rows repeated so many times.",
    "validation_group": "Each row's group, such as its loan, its customer or the search that a "
    "visit repeats. Rows that share one are one source of evidence in intervals and tests.",
    "measures": 'Names such as "ndcg@10", "map", "mrr", "precision@5" and "recall@100", or '
    'trec_eval\'s, such as "ndcg_cut_10", "recip_rank" and "P_5".',
}


def documented(function: Function) -> Function:
    """Complete a docstring's `Args:` section with the shared arguments that it lacks."""
    text, heading, examples = (inspect.getdoc(function) or "").partition("\n\nExamples:")
    lines = [text] if "\nArgs:" in text else [text, "", "Args:"]
    for name in inspect.signature(function).parameters:
        if name in _SHARED and f"\n    {name}:" not in text:
            entry = f"{name}: {_SHARED[name]}"
            lines += textwrap.wrap(entry, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
    function.__doc__ = "\n".join(lines) + heading + examples
    return function
