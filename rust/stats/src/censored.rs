//! The pairs behind Harrell's concordance index, under censoring and late entry.
//!
//! A row is at risk after its entry, up to and including its exit. An event is paired with every
//! row that is at risk at that time, but for those that have an event then too.

use crate::Result;
use crate::check::{self, require};
use crate::sort::{self, Keyed};

pub struct Lives<'a> {
    pub entries: &'a [f64],
    pub exits: &'a [f64],
    pub events: &'a [bool],
    pub weights: &'a [f64],
}

/// For each row, the weight of its partners in either role.
pub struct Partners {
    /// Where the event has the higher risk. A tie counts half.
    pub concordant: Vec<f64>,
    pub all: Vec<f64>,
}

/// What happens at one time, in this order.
const EVENT_LEAVES: u32 = 0;
const EVENT_IS_PAIRED: u32 = 1;
const CENSORED_LEAVES: u32 = 2;
const ENTERS: u32 = 3;

/// One sweep through time, in O(n log n).
pub fn partners(lives: &Lives<'_>, risks: &[f64]) -> Result<Partners> {
    let Lives { entries, exits, events, weights } = *lives;
    check::lengths(events.len(), risks, Some(weights))?;
    check::lengths(entries.len(), exits, Some(weights))?;
    let (ranks, levels) = dense_ranks(risks)?;

    let mut moments = Vec::with_capacity(3 * risks.len());
    for kind in [EVENT_LEAVES, EVENT_IS_PAIRED, CENSORED_LEAVES, ENTERS] {
        let takes_part = |&row: &usize| {
            entries[row] < exits[row]
                && (kind == ENTERS || events[row] != (kind == CENSORED_LEAVES))
        };
        moments.extend((0..risks.len()).filter(takes_part).map(|row| [kind, row as u32]));
    }
    let time =
        |&[kind, row]: &[u32; 2]| (if kind == ENTERS { entries } else { exits })[row as usize];
    let in_order = sort::by_value(&moments, |moment| -time(moment), |_, &moment| moment);

    let (mut at_risk, mut past_events) = (Tally::new(levels), Tally::new(levels));
    let mut found = Partners { concordant: vec![0.0; risks.len()], all: vec![0.0; risks.len()] };
    for Keyed { item: [kind, row], .. } in in_order {
        let (row, rank) = (row as usize, ranks[row as usize] as usize);
        if kind == EVENT_IS_PAIRED {
            found.concordant[row] += at_risk.total - at_risk.above(rank);
            found.all[row] += at_risk.total;
            past_events.add(rank, weights[row]);
        } else {
            // A row outlives the events that have passed when it leaves, less those at its entry.
            let sign = if kind == ENTERS { -1.0 } else { 1.0 };
            found.concordant[row] += sign * past_events.above(rank);
            found.all[row] += sign * past_events.total;
            at_risk.add(rank, -sign * weights[row]);
        }
    }
    Ok(found)
}

/// From 0 for the highest risk, and how many ranks there are.
fn dense_ranks(risks: &[f64]) -> Result<(Vec<u32>, usize)> {
    let sorted = sort::by_score(risks, |row| row as u32);
    require(!sort::has_nan(&sorted), check::NAN_SCORES)?;
    let (mut ranks, mut levels) = (vec![0; risks.len()], 0);
    for tied in sorted.chunk_by(|a, b| a.key == b.key) {
        tied.iter().for_each(|row| ranks[row.item as usize] = levels);
        levels += 1;
    }
    Ok((ranks, levels as usize))
}

/// Weights by rank, in a Fenwick tree.
struct Tally {
    tree: Vec<f64>,
    at: Vec<f64>,
    total: f64,
}

impl Tally {
    fn new(levels: usize) -> Self {
        Self { tree: vec![0.0; levels], at: vec![0.0; levels], total: 0.0 }
    }

    fn add(&mut self, rank: usize, weight: f64) {
        self.at[rank] += weight;
        self.total += weight;
        let mut node = rank;
        while node < self.tree.len() {
            self.tree[node] += weight;
            node |= node + 1;
        }
    }

    /// The weight of higher risks, and half that of equal ones.
    fn above(&self, rank: usize) -> f64 {
        let (mut sum, mut end) = (self.at[rank] / 2.0, rank);
        while end > 0 {
            sum += self.tree[end - 1];
            end &= end - 1;
        }
        sum
    }
}
