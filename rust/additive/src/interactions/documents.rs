//! A table for documents that recur in many queries. Two finely valued features of a document
//! itself, such as its price and its sales, tell which one it is. Their cells then get a value
//! each, as labels do, which a smooth grid cannot give them.

use rayon::prelude::*;
use stumprank_data::Result;

use super::judge::{Judge, Verdict};
use super::screen::{Screen, among};
use crate::newton::goal::Goal;
use crate::terms::gaussian::Gaussian;
use crate::terms::grouping::Grouping;
use crate::tuned::grids::MOST_AT_ONCE;
use crate::tuned::sparse::{BLOCK, FACTORS, MOST_OCCUPIED};

/// Offers `judge` the table of the two features that best tell documents apart, if any do.
pub fn select(judge: &mut Judge<'_, '_>, goal: Goal, screen: &Screen<'_>) -> Result<()> {
    let mut features = screen.with_free_intervals(4 * BLOCK);
    features.truncate(MOST_AT_ONCE);
    let weigh = |[a, b]: [usize; 2]| {
        let pair = [a.min(b), a.max(b)];
        let (width, counts) = screen.fine_counts(pair);
        occupancy(&counts, width).filter(|&share| share <= MOST_OCCUPIED).map(|share| (share, pair))
    };
    let weighed: Vec<_> = among(&features).into_par_iter().filter_map(weigh).collect();
    let best = weighed.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
    let table = best.map(|(_, pair)| screen.sparse(&pair));
    let Some(table) = table.filter(|table| table.slots() > 1) else { return Ok(()) };

    let mut trial = judge.trial();
    let place = trial.0[0].layout.blocks.len();
    for variance in FACTORS {
        trial.0.par_iter_mut().try_for_each(|solver| {
            let prior = Gaussian { variance, basis: table.basis.clone() };
            let earlier = solver.layout.blocks.get(place).map(|block| block.range.clone());
            let values = match &earlier {
                Some(range) => solver.at.point[range.clone()].to_vec(),
                None => vec![0.0; table.slots() + 1],
            };
            let term = (screen.census(&table), Grouping::by_slot(table.slots(), prior), values);
            solver.replace_crosses(|block| Some(&block.range) != earlier.as_ref(), vec![term])
        })?;
        trial.solve(goal)?;
        if judge.offer(&trial)? == Verdict::Hopeless {
            break;
        }
    }
    Ok(())
}

/// The cells that have rows, over those that would if the two features were independent within
/// each block of cells. `None` if one feature all but repeats the other.
fn occupancy(counts: &[f64], width: usize) -> Option<f64> {
    let (height, mut expected) = (counts.len() / width, 0.0);
    for lines in counts.chunks(BLOCK * width) {
        for first in (0..width).step_by(BLOCK) {
            let block = || lines.chunks(width).map(|line| &line[first..width.min(first + BLOCK)]);
            let mut across = [0.0; BLOCK];
            block().for_each(|line| across.iter_mut().zip(line).for_each(|(sum, n)| *sum += n));
            let total = across.iter().sum::<f64>().max(1.0);
            for down in block().map(|line| line.iter().sum::<f64>()) {
                expected += across.iter().map(|n| 1.0 - (-n * down / total).exp()).sum::<f64>();
            }
        }
    }
    let used = counts.iter().filter(|&&count| count > 0.0).count();
    (used > 2 * (height + width)).then(|| used as f64 / expected)
}

#[cfg(test)]
mod tests {
    use super::*;
    use stumprank_data::random::uniform;

    fn occupancy_of(cell: impl Fn(u64) -> [f64; 2]) -> Option<f64> {
        let mut counts = vec![0.0; 200 * 200];
        for [a, b] in (0..30_000).map(cell) {
            counts[(a * 200.0) as usize * 200 + (b * 200.0) as usize] += 1.0;
        }
        occupancy(&counts, 200)
    }

    #[test]
    fn only_recurring_documents_leave_cells_empty() {
        let mixed = |own: f64| {
            occupancy_of(|row| {
                [0.0, own].map(|k| (1.0 - k) * uniform(0, row) + k * uniform(1, row))
            })
        };
        // The blocks' own margins spread the rows a little more evenly than chance.
        assert!((1.0..1.1).contains(&mixed(1.0).unwrap()), "{:?}", mixed(1.0));
        assert!(mixed(0.2).unwrap() > MOST_OCCUPIED);
        assert_eq!(mixed(0.0), None);
        let documents = occupancy_of(|row| [0, 1].map(|seed| uniform(seed, row % 3000)));
        assert!(documents.unwrap() < MOST_OCCUPIED / 2.0);
    }
}
