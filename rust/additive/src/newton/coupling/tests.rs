use std::sync::Arc;

use stumprank_data::binning::Shape;
use stumprank_data::random::{bits, uniform};

use super::*;
use crate::terms::census::TermCensus;
use crate::terms::direction::Direction;
use crate::terms::grouping::Grouping;

const ROWS: usize = 120;
const SLOTS: [usize; 5] = [6, 6, 300, 6, 6];

/// Dense, sparse, wide, sparse with another common slot in each piece, and sparse in one only.
fn piece(number: u64, has_queries: bool) -> Piece {
    let column = |term: usize| {
        let (common, share) =
            [(0, 1.0), (2, 0.1), (0, 1.0), (number, 0.1), (1, 0.1 + number as f64)][term];
        let seed = 10 * number + term as u64;
        let slot = |row| {
            if uniform(seed, row) < share { bits(row, seed) % SLOTS[term] as u64 } else { common }
        };
        let slots = (0..ROWS as u64).map(slot);
        Arc::new(Cells::new(match SLOTS[term] {
            6 => Slots::Bytes(slots.map(|slot| slot as u8).collect()),
            _ => Slots::Wide(slots.map(|slot| slot as u32).collect()),
        }))
    };
    let curvatures: Vec<f64> = (0..ROWS as u64).map(|row| uniform(77 + number, row)).collect();
    let query =
        |at: usize| Query { rows: at..at + 10, curvature: curvatures[at..at + 10].iter().sum() };
    Piece {
        columns: (0..SLOTS.len()).map(column).collect(),
        queries: has_queries.then(|| (0..ROWS).step_by(10).map(query).collect()),
        curvatures,
        gradients: Vec::new(),
        units: Vec::new(),
    }
}

fn layout() -> Layout {
    let term = |slots: usize| {
        let (shape, ones) = (Shape { intervals: slots - 1, levels: 0 }, vec![1.0; slots]);
        let [counts, weights, outcomes, events] = [(); 4].map(|()| ones.clone());
        let census = TermCensus { shape, cross: None, counts, weights, outcomes, events };
        let grouping = Grouping::finest(&census, Direction::Free);
        (Arc::new(census), grouping)
    };
    Layout::new(SLOTS.map(term).into(), false, 1.0)
}

#[test]
fn the_product_is_that_of_the_hessian_written_out() {
    let layout = layout();
    let step: Vec<f64> = (0..layout.masses.len() as u64).map(|at| uniform(5, at) - 0.4).collect();
    for has_queries in [false, true] {
        let pieces = [0, 1].map(|number| piece(number, has_queries));
        let mut naive = vec![0.0; step.len()];
        for piece in &pieces {
            let parameters = |row: usize| {
                let terms = layout.blocks.iter().zip(piece.columns.iter());
                terms.map(move |(block, cells)| {
                    block.range.start + block.parameter_of_slot[cells.at(row)]
                })
            };
            let shifts: Vec<f64> =
                (0..ROWS).map(|row| parameters(row).map(|p| step[p]).sum()).collect();
            for row in 0..ROWS {
                let query = row / 10 * 10..row / 10 * 10 + 10;
                let weights = &piece.curvatures[query.clone()];
                let mean = dot(weights, &shifts[query]) / weights.iter().sum::<f64>();
                let shift = shifts[row] - if has_queries { mean } else { 0.0 };
                parameters(row).for_each(|p| naive[p] += 0.5 * piece.curvatures[row] * shift);
            }
        }
        let product = Coupling::new(&layout, &pieces, 0.5, None).times(&step);
        assert!(product.iter().zip(naive).all(|(fast, naive)| (fast - naive).abs() < 1e-10));
    }
}
