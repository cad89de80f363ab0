//! Areas under the ROC curve, and its widest gap.

use super::ranking::{Group, Ranking};
use crate::{Result, check};

impl Group {
    /// The share of this group that lies within the first `depth` of weight.
    #[inline]
    pub(super) fn share_within(&self, depth: f64) -> f64 {
        let room = depth - self.above.both();
        if room >= self.own.both() { 1.0 } else { room.max(0.0) / self.own.both() }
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
