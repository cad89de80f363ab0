"""The sign, in an additive fit, of near copies that intake did not find."""

import numpy as np

from stumprank._base.errors import warn
from stumprank._base.messages import argument
from stumprank._spec.model import Spec

# Held-out rows that have near copies in training ask for ever weaker penalties, by this many steps.
_FAR_RELAXED = 4
# A table that remembers single cases climbs and falls this many times its own range.
_JAGGED = 18


def warn_of_near_copies(spec: Spec, relaxation: int) -> None:
    if relaxation >= _FAR_RELAXED and _jaggedness(spec) > _JAGGED:
        warn(
            "the chosen radius is far beyond what this many separate cases would support, so the "
            "model may have learnt single cases by heart. If a customer, a loan or a query has "
            "several rows, pass its id as " + argument("validation_group")
        )


def _jaggedness(spec: Spec) -> float:
    main = (term for term in spec.terms or () if len(term.axes) == 1)
    shapes = [np.array(term.table.scores[: term.axes[0].intervals or 1]) for term in main]
    return float(sum(np.abs(np.diff(s)).sum() for s in shapes) / (sum(map(np.ptp, shapes)) or 1))
