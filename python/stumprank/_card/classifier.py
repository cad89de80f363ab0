"""The classifier behind a card. It keeps only what the data support, and obeys the modeller."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from stumprank._base import checks
from stumprank._base.errors import InputError
from stumprank._card import scaling
from stumprank._card.grids import Transfer
from stumprank._card.kept import Kept, KeptPlan
from stumprank._card.policy import Policy
from stumprank._card.settling import Fresh
from stumprank._data.intake.plan import Intake
from stumprank._data.naming import by_column, column_list
from stumprank._data.streaming import Survey
from stumprank._data.training import Training
from stumprank._fit.additive.classifier import AdditiveClassifier
from stumprank._fit.additive.plan import Plan
from stumprank._fit.additive.sources import Solver
from stumprank._model.model import Model
from stumprank._spec.card import Content, Scale

if TYPE_CHECKING:
    from stumprank._core.additive import Fit, Store

DEFAULTS = {"monotone": "where_supported", "max_levels": 8, "min_bin_share": 0.02}
_COARSEST_FACTOR = 10 / math.log(2)
_REASONS = {
    "constant": "its rows do not differ in any way that can earn points",
    "copy": "it is all but identical to {other!r}",
    "redundant": "it predicts the label, but adds nothing clear to the features on the card",
    "chance": "its evidence could be chance, among this many candidates",
}


class CardClassifier(AdditiveClassifier):
    scale: Scale
    policy: Policy
    # The fitted card, without its settings or its population.
    content: Content
    # That card, with what it kept to.
    fresh: Fresh
    # Whether the evidence kept no feature.
    found_nothing: bool

    # The user's arguments, without the card's defaults.
    given: Mapping[str, Any]
    # In a refit.
    kept: Kept | None = None
    # For the features that have locks and grids.
    transfers: Sequence[Transfer] = ()
    # The labels of each Enum, in order.
    orders: Mapping[str, list[str]]

    # Budgets below `max_lines`, and the cards of those that can be met.
    smaller_budgets: Sequence[int] = ()
    smaller: list[Content]

    _is_card = True

    @classmethod
    def of(cls, scale: Scale, bad: Any, arguments: Mapping[str, Any]) -> "CardClassifier":
        """Beside those of `fit_scorecard`, `arguments` may have the `only` of `Wishes`."""
        others = {**DEFAULTS, **arguments, "positive": bad}
        policy = Policy(**{name: others.pop(name) for name in Policy.NAMES if name in others})
        others = {name: each for name, each in others.items() if name not in ("only", "offset")}
        estimator = cls(**others)
        estimator.scale, estimator.policy, estimator.given = scale, policy, arguments
        return estimator

    def _naming_arguments(self) -> Mapping[str, Any]:
        return self.given

    def _plan(self, intake: Intake, survey: Survey, *others: Any) -> Plan:
        self._fill_in_defaults(survey.sample)
        plan = super()._plan(intake, survey, *others)
        self.policy = self.policy.by_name(survey.sample)
        enums = ((c.name, c.dtype) for c in survey.sample.columns if isinstance(c.dtype, pl.Enum))
        self.orders = {name: dtype.categories.to_list() for name, dtype in enums}
        if self.kept is not None:
            plan = self.kept.applied(plan, survey, checks.threads(self.n_jobs))
            self.policy.check_ties(plan)
        settings = self.policy.applied(plan.settings)
        # Under two points, a step may round to one. A coarse scale has no points to spare.
        step = 2 / max(self.scale.factor, _COARSEST_FACTOR)
        settings = replace(settings, max_lines=[*self.smaller_budgets, *settings.max_lines])
        return replace(plan, settings=replace(settings, selects=True, least_step=step))

    def _fill_in_defaults(self, sample: Training) -> None:
        """An argument that is given by column leaves the other columns their default."""
        unordered = {*column_list("categorical", self.given.get("categorical"), sample)}
        unordered |= {*by_column("groups", self.given.get("groups"), sample), *sample.codes}
        kinds = zip(sample.names, sample.types, strict=True)
        ordered = [name for name, kind in kinds if kind != "text" and name not in unordered]
        for argument, names in (("monotone", ordered), ("max_levels", sample.names)):
            if isinstance(own := self.given.get(argument), Mapping):
                usual = dict.fromkeys(names, DEFAULTS[argument])
                setattr(self, argument, usual | by_column(argument, own, sample))

    def _run(
        self, plan: Plan, solver: Solver, judge: "Store | None", sample: Training
    ) -> tuple["Fit", Model]:
        """A lock names a bin of the card as it is without locks, so that card is fitted first."""
        rows = solver, judge, sample
        fit, model = super()._run(plan, *rows)
        if self.policy.fixed_points:
            unlocked, link = self._content(plan, fit, model), model._about.link
            if link is None:
                raise InputError(f"points need log-odds, which cost={self.cost!r} does not give")
            terms = model._spec.terms or ()
            self.transfers = self.policy.transfers(plan.settings, fit, unlocked, terms, link.slope)
            settings = self.policy.locked(plan.settings, unlocked, self.transfers, link.slope)
            plan = replace(plan, settings=settings)
            fit, model = super()._run(plan, *rows)
        self.content = self._content(plan, fit, model)
        levelling = plan.levelling(sample, checks.threads(self.n_jobs))
        self.smaller = [
            self._content(plan, own, plan.model(own, levelling)) for own in fit["smaller"]
        ]
        self.fresh = Fresh(self.content, plan.treatments, plan.settings.min_bin_bads, levelling)
        self.found_nothing = len(fit["dropped"]) == len(plan.settings.features)
        return fit, model

    def _content(self, plan: Plan, fit: "Fit", model: Model) -> Content:
        treatments, locked = plan.treatments, plan.locked
        names = [*treatments]
        joint = (*self.kept.grids, *self.kept.rules) if self.kept else ()
        fixed = {name for name, own in treatments.items() if own.fixed}
        anchored = {name for name, held in zip(names, fit["held"], strict=True) if held}
        anchored |= {*self.policy.missing_points}
        # Without a free intercept, the radius bounds the tables as they are.
        is_free = plan.settings.fit_intercept
        demands = scaling.Demands(
            fixed={*fixed, *locked, *(term.name for term in joint)},
            kept={name for name, own in treatments.items() if own.keep},
            ordered=plan.ordered,
            locked=locked,
            tied=plan.ties if isinstance(plan, KeptPlan) else {},
            anchored=anchored,
            centred={n for n, own in treatments.items() if own.categorical and is_free} - anchored,
            orders=self.orders,
            transfers=self.transfers,
        )
        content = scaling.content_of(model._spec, self.positive, self.scale, demands)
        reasons = {
            names[at]: _REASONS[why].format(other=names[of]) for at, why, of in fit["dropped"]
        }
        dropped = {name: reasons.get(name, why) for name, why in (content.dropped or {}).items()}
        return content.described(dropped=dropped or None)
