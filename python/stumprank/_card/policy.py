"""What a modeller decides about a card, whatever the data say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._base.messages import within
from stumprank._card import bins, editing
from stumprank._card.grids import Transfer
from stumprank._card.kept import KeptPlan
from stumprank._data.feature import Feature
from stumprank._data.naming import by_column, column_list
from stumprank._data.training import Training
from stumprank._fit.additive.arguments import for_each_column
from stumprank._fit.additive.plan import Locks, Settings, Treatment
from stumprank._spec.card import Content
from stumprank._spec.terms import CROSS, Term

if TYPE_CHECKING:
    from stumprank._core.additive import Fit

_MISSING = ("fitted", "neutral", "worst")
# Beyond these log-odds a probability is 0 or 1, and nothing can be fitted around it.
_FARTHEST_LOCK = 700


@dataclass(frozen=True)
class Policy:
    NAMES: ClassVar = ("keep", "fixed_points", "missing_points")

    keep: Any = None
    fixed_points: Any = None
    missing_points: Any = None

    def by_name(self, training: Training) -> "Policy":
        """Checked, and with only the columns to which each argument applies."""
        for name in self.fixed_points if isinstance(self.fixed_points, Mapping) else ():
            if isinstance(name, str) and CROSS in name and name not in training.names:
                raise InputError(f"fixed_points cannot lock a cell of {name!r}; use with_points")
        locks = by_column("fixed_points", self.fixed_points, training)
        for name, own in locks.items():
            if not isinstance(own, Mapping | None):
                raise InputError(f"fixed_points[{name!r}] must map bins to points, not {own!r}")
        missing = for_each_column(
            checks.choice, "missing_points", self.missing_points, training, _MISSING
        )
        return Policy(
            column_list("keep", self.keep, training),
            {name: own for name, own in locks.items() if own},
            {name: way for name, way in missing.items() if way != "fitted"},
        )

    def applied(self, settings: Settings) -> Settings:
        """All but the locks, which need a card to name their bins."""
        names = [feature.name for feature in settings.features]
        kept = [name for name in names if name in self.keep or name in self.fixed_points]
        if settings.max_features is not None and len(kept) > settings.max_features:
            raise InputError(
                f"max_features={settings.max_features} contradicts keep and fixed_points, which "
                f"name {len(kept)} features: {kept}"
            )
        held = {*self.fixed_points, *self.missing_points}
        if held and not settings.fit_intercept:
            raise InputError("fixed_points and missing_points cannot go with fit_intercept=False")
        if self.fixed_points and settings.top is not None:
            raise InputError(
                "fixed_points contradicts top, which rescales all points after the fit"
            )
        self._check_interactions(settings.interactions, names)
        treatments = []
        for name, treatment in zip(names, settings.treatments, strict=True):
            if name in held and treatment.role == "labels":
                raise InputError(
                    f"column {name!r} has too many labels for fixed_points or missing_points; "
                    "group them with max_levels"
                )
            missing = self.missing_points.get(name, "fitted")
            # The solver may start a kept feature afresh. One with ties stays for its fixed bins.
            keep = name in kept and treatment.ties is None
            treatments.append(replace(treatment, keep=keep, missing=missing))
        return replace(settings, treatments=treatments)

    def check_ties(self, plan: KeptPlan) -> None:
        for name in self.missing_points.keys() & plan.ties:
            feature, tied = plan.own[name], {at for own in plan.ties[name] for at in own}
            if tied & {*bins.blanks(feature)}:
                raise InputError(
                    f"missing_points={self.missing_points[name]!r} contradicts the bin that the "
                    f"missing values of {name!r} are joined to; give that column 'fitted', or "
                    "part them with split_bin"
                )

    def _check_interactions(self, interactions: Any, names: list[str]) -> None:
        if isinstance(interactions, list):
            clashes = [names[at] for each in interactions for at in each]
        else:
            clashes = names if interactions and len(names) - len(self.missing_points) < 2 else []
        if name := next((name for name in clashes if name in self.missing_points), None):
            raise InputError(
                f"interactions contradicts missing_points={self.missing_points[name]!r} for "
                f"{name!r}, as a grid gives missing values points of their own; give "
                "missing_points only for the columns that take no part in one"
            )

    def transfers(
        self, settings: Settings, fit: "Fit", unlocked: Content, terms: Sequence[Term], slope: float
    ) -> list[Transfer]:
        """A lock is in printed points, of which the solver may hold a part in the feature's grids.

        `fit`, the `terms` of its model and the card `unlocked` are what `settings` gave.
        """
        found = []
        for feature, scores, census in zip(
            settings.features, fit["tables"], fit["census"], strict=False
        ):
            if feature.name in self.fixed_points:
                own = unlocked.characteristics[editing.find_feature(unlocked, feature.name)[0]]
                places, size = feature.slots_in(own.feature), len(own.points)
                weights, sums = (np.bincount(places, census[1] * x, size) for x in (1, scores))
                solved = sums / (weights + 1e-300) * -(unlocked.scale.factor * slope)
                crossed = [t for t in terms if feature.name in t.names and len(t.axes) > 1]
                found += Transfer.between(
                    own.term, solved, [t for t in crossed if not t.is_rule], own.tied
                )
        return found

    def locked(
        self, settings: Settings, unlocked: Content, transfers: Sequence[Transfer], slope: float
    ) -> Settings:
        """`unlocked` is the card that `settings` gave. `slope` turns scores into log-odds."""
        treatments = [
            replace(treatment, locks=self._locks(feature, treatment, unlocked, transfers, slope))
            if feature.name in self.fixed_points
            else treatment
            for feature, treatment in zip(settings.features, settings.treatments, strict=True)
        ]
        return replace(settings, treatments=treatments)

    def _locks(
        self,
        feature: Feature,
        treatment: Treatment,
        unlocked: Content,
        transfers: Sequence[Transfer],
        slope: float,
    ) -> Locks:
        name, given = feature.name, self.fixed_points[feature.name]
        own = unlocked.characteristics[editing.find_feature(unlocked, name)[0]]
        points, held = np.array(own.points, dtype=np.float64), dict[int, int]()
        tied = bins.classes(len(points), own.tied)
        for text, value in given.items():
            with within("fixed_points"):
                at, whole = editing.checked_points(own.term, text, value)
            if abs(whole) > _FARTHEST_LOCK * unlocked.scale.factor:
                raise InputError(
                    f"fixed_points[{name!r}][{text!r}]={whole} leaves nothing to fit; a knock-out "
                    "of that size is an override, for with_points"
                )
            is_blank = at in bins.blanks(own.feature)
            if is_blank and (
                treatment.missing == "worst" or (treatment.missing == "neutral" and whole)
            ):
                raise InputError(
                    f"fixed_points[{name!r}][{text!r}]={whole} contradicts "
                    f"missing_points={treatment.missing!r}; give that column 'fitted'"
                )
            if held.setdefault(tied[at], whole) != whole:
                raise InputError(f"fixed_points[{name!r}] gives different points to joined bins")
            points[tied == tied[at]] = whole
        locked = np.flatnonzero(np.isin(tied, [*held])).tolist()
        places = feature.slots_in(own.feature)
        groups = tied[places]
        if treatment.categorical and treatment.monotone:
            # To the solver, unseen labels come first among ordered categories, and share that bin.
            groups = bins.classes(len(points), [{*each} - {0} for each in own.tied])[places]
            groups[0] = groups[1]
        groups = np.unique(groups, return_inverse=True)[1]
        conflict = (
            f"fixed_points[{name!r}]={dict(given)} contradicts monotone[{name!r}]="
            f"{treatment.monotone!r}: the other bins cannot keep that shape of risk, and their "
            "mean, around those points. Higher risk means fewer points"
        )
        points -= sum(
            np.array(each.table.table.scores) for each in transfers if each.table.name == name
        )
        values = points[places] / -(unlocked.scale.factor * slope)
        is_locked = np.isin(places, locked).tolist()
        return Locks(groups.tolist(), values.tolist(), is_locked, conflict, places, locked)
