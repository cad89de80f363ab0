//! Standard errors of the AUC and the local AUC, from each row's influence on them.
//!
//! For the AUC this is DeLong, DeLong and Clarke-Pearson (1988), "Comparing the areas under two or
//! more correlated receiver operating characteristic curves".

use super::ranking::{Group, Mass, Ranking};
use crate::Result;
use crate::check::require;

/// How many independent cases of equal weight would be as informative as the sample.
#[derive(Debug, Clone, Copy)]
pub struct Cases {
    pub positives: f64,
    pub negatives: f64,
    pub all: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    pub stderr: f64,
    pub cases: Cases,
    /// The share of the positives that is inside the top.
    pub recall: f64,
}

/// A local AUC whose error is, to first order, the sum of `parts`, one for each row.
#[derive(Debug, Clone)]
pub struct Linearised {
    pub value: f64,
    pub parts: Vec<f64>,
    /// The share of the positives that is inside the top.
    pub recall: f64,
}

/// How far the local AUC moves for each unit of weight added to a row.
struct Influence<'a> {
    ranking: &'a Ranking,
    value: f64,
    top: f64,
    depth: f64,
    /// The positive weight inside the top.
    caught: f64,
    /// The value lost for each unit of weight that is pushed out across the cut.
    displaced: f64,
    /// One over each class's weight, with DeLong's n − 1 divisors when the top is everything.
    scale: Mass,
}

impl<'a> Influence<'a> {
    fn new(ranking: &'a Ranking, top: f64, cases: Cases) -> Result<Self> {
        let (value, total) = (ranking.local_auc(top)?, ranking.total);
        let Cases { positives, negatives, all } = cases;
        require(
            [positives, negatives].iter().all(|&rows| rows > 1.0 + 1e-9 && rows.is_finite()),
            "a standard error needs at least two rows of each class",
        )?;
        let mut influence = Self {
            ranking,
            value,
            top,
            depth: f64::INFINITY,
            caught: total.positive,
            displaced: 0.0,
            scale: Mass { positive: total.positive.recip(), negative: total.negative.recip() },
        };
        if top < 1.0 {
            influence.place_cut(all);
        } else {
            influence.scale.positive *= (positives / (positives - 1.0)).sqrt();
            influence.scale.negative *= (negatives / (negatives - 1.0)).sqrt();
        }
        Ok(influence)
    }

    /// The cut is itself estimated, so its term needs the positive rate in a window around it.
    fn place_cut(&mut self, rows: f64) {
        let total = self.ranking.total;
        let half_width = (self.top / rows).sqrt();
        let [start, depth, end] = [self.top - half_width, self.top, self.top + half_width]
            .map(|fraction| fraction.clamp(0.0, 1.0) * total.both());
        let [caught, false_alarms, near] = self.ranking.sum(end, |group| {
            let inside = group.own.times(group.share_within(depth));
            let near = group.share_within(end) - group.share_within(start);
            [inside.positive, inside.negative, near * group.own.positive]
        });
        let rate = if end > start { near / (end - start) } else { 0.0 };
        (self.depth, self.caught) = (depth, caught);
        self.displaced = rate * (1.0 - false_alarms / total.negative) / total.positive;
    }

    fn recall(&self) -> f64 {
        self.caught / self.ranking.total.positive
    }

    #[inline]
    fn of(&self, group: &Group) -> Mass {
        let total = self.ranking.total;
        let share = group.share_within(self.depth);
        let outranks = self.ranking.outranked(group, share) / total.negative;
        let tied = group.own.positive * share * (1.0 - 0.5 * share);
        let outranked = (group.above.positive.min(self.caught) + tied) / total.positive;
        let moved_cut = self.displaced * (share - self.top);
        Mass {
            positive: (outranks - self.value) * self.scale.positive - moved_cut,
            negative: (outranked - self.value) * self.scale.negative - moved_cut,
        }
    }
}

impl Ranking {
    /// The local AUC of independent rows with its standard error, which is DeLong's when `top` is 1.
    pub fn estimate(&self, top: f64) -> Result<Estimate> {
        let (total, squares) = (self.total, self.squares);
        let cases = Cases {
            positives: total.positive.powi(2) / squares.positive,
            negatives: total.negative.powi(2) / squares.negative,
            all: total.both().powi(2) / squares.both(),
        };
        let influence = Influence::new(self, top, cases)?;
        let [variance] = self.sum(f64::INFINITY, |group| {
            let effect = influence.of(group);
            [group.squares.each_times(effect).each_times(effect).both()]
        });
        let (value, recall) = (influence.value, influence.recall());
        Ok(Estimate { value, stderr: variance.sqrt(), cases, recall })
    }
}

/// Each row's part in the error of the local AUC, to be summed by whatever is independent.
pub fn linearise(
    positive: &[bool],
    scores: &[f64],
    weights: Option<&[f64]>,
    top: f64,
    cases: Cases,
) -> Result<Linearised> {
    let ranking = Ranking::numbered(positive, scores, weights)?;
    let influence = Influence::new(&ranking, top, cases)?;
    let parts = ranking.per_row(|group| influence.of(group));
    Ok(Linearised { value: influence.value, parts, recall: influence.recall() })
}
