//! Sets of columns on which the rows of one case may agree, as a loan's months do on its terms.
//!
//! Rows that agree on an *anchor* of a few fine columns are linked. Most links are chance. Those
//! that also agree on many other rare values are siblings, and what they all agree on is a key. The
//! links are weighed as in Fellegi and Sunter's record linkage, by a likelihood ratio.

use rayon::prelude::*;
use stumprank_data::random::bits;
use stumprank_data::slots::Slot;
use stumprank_data::with_slots;

use crate::coded::Coded;

/// Agreement is a bit for each column, so only this many of the finest are compared.
type Mask = u128;
const MOST_COLUMNS: usize = Mask::BITS as usize;
const FEWEST_LINKS: usize = 16;
const MOST_LINKS: usize = 512;
const SINGLE_ANCHORS: usize = 16;
const JOINT_ANCHORS: u64 = 12;
/// A row may match about this many others on an anchor, or siblings would drown in its links.
const CROWD: f64 = 8.0;
const MOST_CROWDED: f64 = 400.0;
/// The prior chance that a column is constant within a case.
const CONSTANT: f64 = 0.3;
/// A key's columns agree in this share of its links.
const STEADY: f64 = 0.97;

#[derive(Debug, Clone)]
pub struct Key {
    pub columns: Vec<usize>,
    /// The one column that it was found by, if that alone nearly always gives the others.
    pub id: Option<usize>,
    /// About how many rows have a sibling before them.
    pub repeats: f64,
    /// The mean product of the siblings' standardised outcomes.
    pub likeness: f64,
}

struct Search<'a> {
    /// Finest first, each with its place among all columns.
    columns: Vec<(usize, &'a Coded)>,
    collisions: Vec<f64>,
    /// By column and code: the log of the likelihood ratio, over that of a disagreement.
    surprises: Vec<Vec<f32>>,
    outcomes: &'a [f64],
}

/// `outcomes` are standardised, or all zero. No two rows may agree on everything.
pub fn propose(columns: &[Coded], outcomes: &[f64]) -> Vec<Key> {
    let rows = outcomes.len();
    let repeats =
        |coded: &Coded| (2..=rows.saturating_sub(FEWEST_LINKS)).contains(&coded.distinct());
    let mut usable: Vec<_> = (columns.iter().enumerate())
        .filter(|(_, coded)| repeats(coded))
        .map(|each| (each.1.collision(), each))
        .collect();
    usable.sort_by(|a, b| a.0.total_cmp(&b.0));
    usable.truncate(MOST_COLUMNS);
    let (collisions, columns): (Vec<_>, Vec<_>) = usable.into_iter().unzip();
    let surprises = |(_, coded): &(usize, &Coded)| {
        let odds = (CONSTANT / (1.0 - CONSTANT) * rows as f64) as f32;
        coded.counts.iter().map(|&count| (odds / count.max(1) as f32).ln_1p()).collect()
    };
    let surprises = columns.par_iter().map(surprises).collect();
    let search = Search { columns, collisions, surprises, outcomes };
    search.anchors().par_iter().flat_map_iter(|anchor| search.keys(anchor)).collect()
}

impl Search<'_> {
    fn anchors(&self) -> Vec<Vec<usize>> {
        let rows = self.outcomes.len() as f64;
        let is_fine = |&at: &usize| self.collisions[at] * rows <= MOST_CROWDED;
        let singles = (0..self.columns.len()).filter(is_fine).take(SINGLE_ANCHORS);
        let joint = |draw: u64| {
            // Fine columns come early more often, so that an anchor needs few to be constant.
            let turn = |at: usize| (bits(draw, at as u64) >> 11) as f64 / -self.collisions[at].ln();
            let mut order: Vec<usize> = (0..self.columns.len()).collect();
            order.sort_by(|&a, &b| turn(a).total_cmp(&turn(b)));
            let mut crowd = rows;
            let is_needed = |&at: &usize| {
                let is_crowded = crowd > CROWD;
                crowd *= self.collisions[at];
                is_crowded
            };
            let mut anchor: Vec<usize> = order.into_iter().take_while(is_needed).collect();
            anchor.sort_unstable();
            anchor
        };
        let mut anchors: Vec<_> =
            singles.map(|at| vec![at]).chain((0..JOINT_ANCHORS).map(joint)).collect();
        anchors.retain(|anchor| !anchor.is_empty());
        anchors.sort();
        anchors.dedup();
        anchors
    }

    fn keys(&self, anchor: &[usize]) -> Vec<Key> {
        let links = match anchor {
            &[at] => self.columns[at].1.links(),
            _ => Coded::joint(anchor.iter().map(|&at| self.columns[at].1), self.outcomes.len())
                .links(),
        };
        let stride = links.len().div_ceil(MOST_LINKS).max(1);
        let mut weighed = self.weigh(&links.iter().step_by(stride).copied().collect::<Vec<_>>());
        weighed.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut keys: Vec<(Mask, Key)> = Vec::new();
        let sizes = std::iter::successors(Some(weighed.len()), |size| Some(size / 3));
        for size in sizes.take_while(|&size| size >= FEWEST_LINKS) {
            let is_steady = |&at: &usize| {
                let mut disagreeing = weighed[..size].iter().filter(|link| link.1 >> at & 1 == 0);
                disagreeing.nth(size - (STEADY * size as f64).ceil() as usize).is_none()
            };
            let steady: Vec<usize> = (0..self.columns.len()).filter(is_steady).collect();
            let mask = steady.iter().fold(0, |mask, at| mask | 1 << at);
            let id =
                (anchor.len() == 1 && size == weighed.len()).then(|| self.columns[anchor[0]].0);
            let siblings = || weighed.iter().filter(|link| id.is_some() || link.1 & mask == mask);
            let count = siblings().count();
            if count >= FEWEST_LINKS && keys.iter().all(|key| key.0 != mask) {
                let columns = steady.iter().map(|&at| self.columns[at].0).collect();
                let likeness = siblings().map(|link| link.2).sum::<f64>() / count as f64;
                keys.push((mask, Key { columns, id, repeats: (count * stride) as f64, likeness }));
            }
        }
        keys.into_iter().map(|key| key.1).collect()
    }

    /// How surprising each link's agreements are, which they are, and the product of its outcomes.
    fn weigh(&self, links: &[[usize; 2]]) -> Vec<(f32, Mask, f64)> {
        let start = |&[a, b]: &[usize; 2]| (0.0, 0, self.outcomes[a] * self.outcomes[b]);
        let mut weighed: Vec<_> = links.iter().map(start).collect();
        for (at, ((_, coded), surprises)) in self.columns.iter().zip(&self.surprises).enumerate() {
            let bit: [Mask; 2] = [0, 1 << at];
            with_slots!(coded.slots(), codes => for (link, &[a, b]) in weighed.iter_mut().zip(links) {
                // With no branch, since agreement is a coin's toss.
                let agrees = codes[a] == codes[b];
                link.0 += surprises[codes[a].index()] * [0.0, 1.0][usize::from(agrees)];
                link.1 |= bit[usize::from(agrees)];
            });
        }
        weighed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of twelve columns with 40 values each, the first `constant` stay as they are for a case.
    fn panel(cases: u32, constant: u64) -> Vec<Coded> {
        let value = |j, row: u32| bits(j, if j < constant { row % cases } else { row }.into()) % 40;
        (0..12).map(|j| Coded::new((0..6000).map(|row| value(j, row)))).collect()
    }

    #[test]
    fn the_constant_columns_of_a_panel_are_proposed() {
        let has_all = |key: &Key| key.columns.len() == 7 && key.columns.iter().all(|&at| at < 7);
        let keys = propose(&panel(1000, 7), &[0.0; 6000]);
        assert!(keys.iter().any(|key| has_all(key) && key.repeats > 2000.0));
    }

    #[test]
    fn independent_rows_agree_on_little_but_the_anchor() {
        let keys = propose(&panel(1000, 0), &[0.0; 6000]);
        assert!(!keys.is_empty() && keys.iter().all(|key| key.columns.len() <= 3));
    }
}
