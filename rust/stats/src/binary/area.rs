//! Areas under the ROC curve, and its widest gap.

use super::ranking::{Group, Ranking};
use crate::top::share_within;
use crate::{Result, check};

impl Group {
    /// The share of this group that lies within the first `depth` of weight.
    #[inline]
    pub(super) fn share_within(&self, depth: f64) -> f64 {
        share_within(depth, self.above.both(), self.own.both())
    }
}

impl Ranking {
    pub fn auc(&self) -> f64 {
        // Counting lost pairs makes a perfect ranking exactly 1 under any weights.
        let [lost] = self.sum(f64::INFINITY, |group| {
            [group.own.positive * (group.above.negative + 0.5 * group.own.negative)]
        });
        (self.pairs() - lost).max(0.0) / self.pairs()
    }

    pub fn local_auc(&self, top: f64) -> Result<f64> {
        check::fraction("top", top)?;
        if top == 1.0 {
            return Ok(self.auc());
        }
        let depth = top * self.total.both();
        let [won] = self.sum(depth, |group| {
            [group.own.positive * self.outranked(group, group.share_within(depth))]
        });
        Ok((won / self.pairs()).clamp(0.0, 1.0))
    }

    /// The area under the ROC curve up to the false positive rate `max_fpr`.
    pub fn partial_auc(&self, max_fpr: f64) -> Result<f64> {
        check::fraction("max_fpr", max_fpr)?;
        let limit = max_fpr * self.total.negative;
        let [won] = self.sum(f64::INFINITY, |&Group { above, own, .. }| {
            let share = share_within(limit, above.negative, own.negative);
            [share * own.negative * (above.positive + 0.5 * share * own.positive)]
        });
        Ok((won / self.pairs()).min(max_fpr))
    }

    /// The widest gap, in either direction, between the two classes' distribution functions.
    pub fn ks(&self) -> f64 {
        let gaps = self.fold(f64::INFINITY, |widest: &mut f64, group| {
            let seen = group.above + group.own;
            let gap = seen.positive * self.total.negative - seen.negative * self.total.positive;
            *widest = widest.max(gap.abs());
        });
        (gaps.into_iter().fold(0.0, f64::max) / self.pairs()).min(1.0)
    }

    /// For each distinct score, from the highest down: the score, and the positive and the
    /// negative weight that has it.
    pub fn groups(&self) -> [Vec<f64>; 3] {
        let parts = self.fold(f64::INFINITY, |part: &mut Vec<[f64; 3]>, group| {
            let own = group.own.times(self.unit.recip());
            part.push([group.score, own.positive, own.negative]);
        });
        [0, 1, 2].map(|column| parts.iter().flatten().map(|group| group[column]).collect())
    }

    /// The weighted share of positive rows.
    pub fn positive_rate(&self) -> f64 {
        self.total.positive / self.total.both()
    }

    pub(super) fn pairs(&self) -> f64 {
        self.total.positive * self.total.negative
    }

    /// The negative weight that a positive row of `group` outranks from inside the top, of which
    /// the group has `share`. Tied rows count as perfectly mixed.
    #[inline]
    pub(super) fn outranked(&self, group: &Group, share: f64) -> f64 {
        share * (self.total.negative - group.above.negative - 0.5 * share * group.own.negative)
    }
}
