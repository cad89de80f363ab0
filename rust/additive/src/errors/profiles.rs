//! A few smooth functions of each strong feature. What features share, and how rows of one group
//! err together, are measured on those alone.

use nalgebra::DMatrix;
use stumprank_data::Result;
use stumprank_stats::math::{add_scaled, dot, sum_by};

use crate::newton::solver::Solver;
use crate::passes::{Piece, Task};
use crate::terms::layout::Block;
use crate::tuned::holdout::ROWS_TO_CHOOSE;

/// These bound the work, whatever the frame's size. No score depends on them.
const MOST_PROFILES: usize = 64;
const MOST_A_FEATURE: usize = 8;
const CORRELATION_ROWS: usize = 2048;

/// By feature: tables of its values but the anchor, centred and orthonormal under their curvatures.
pub struct Profiles(pub Vec<Vec<Vec<f64>>>);

impl Profiles {
    pub fn new(solver: &Solver<'_>) -> Self {
        let (features, spreads) =
            (solver.layout.features(), solver.layout.spreads(&solver.at.point));
        let mut strongest: Vec<usize> =
            (0..features.len()).filter(|&at| !features[at].grouping.is_dropped()).collect();
        strongest.sort_by(|&a, &b| spreads[b].total_cmp(&spreads[a]));
        strongest.truncate(MOST_PROFILES);
        let most = (MOST_PROFILES / strongest.len().max(1)).min(MOST_A_FEATURE);
        let mut profiles = vec![Vec::new(); features.len()];
        strongest.into_iter().for_each(|at| profiles[at] = of_feature(solver, &features[at], most));
        Self(profiles)
    }

    /// Between the profiles of different features, in their order. Those of one feature have zero.
    pub fn correlations(&self, solver: &Solver<'_>) -> DMatrix<f64> {
        let mut rows = rows_of(&solver.at.sample);
        rows = rows.iter().copied().step_by(rows.len().div_ceil(CORRELATION_ROWS).max(1)).collect();
        let roots: Vec<f64> =
            rows.iter().map(|(piece, row)| piece.curvatures[*row].sqrt()).collect();
        let mut columns: Vec<(usize, Vec<f64>)> = Vec::new();
        for (feature, profiles) in self.0.iter().enumerate().filter(|each| !each.1.is_empty()) {
            // Made orthonormal again on these rows, so that the whole is a matrix of correlations.
            let (places, mut own) =
                (places(solver, feature, &rows), vec![unit(roots.clone(), &[], None)]);
            for profile in profiles {
                let value =
                    |(place, root): (&usize, &f64)| root * profile.get(*place).unwrap_or(&0.0);
                own.push(unit(places.iter().zip(&roots).map(value).collect(), &own, None));
            }
            columns.extend(own.into_iter().skip(1).map(|column| (feature, column)));
        }
        let entry = |a: usize, b: usize| {
            if columns[a].0 < columns[b].0 { dot(&columns[a].1, &columns[b].1) } else { 0.0 }
        };
        let upper = DMatrix::from_fn(columns.len(), columns.len(), entry);
        upper.transpose() + upper
    }

    /// By feature: the variance of the gradient along its profiles, summed by independent unit,
    /// over their curvature. A feature that is constant within a group has more than one that varies.
    pub fn dispersions(&self, solver: &Solver<'_>) -> Result<Vec<Option<f64>>> {
        let tables = solver.layout.tables(&solver.at.point);
        let sample = solver.problem.sampled(ROWS_TO_CHOOSE).pass(Task::Rows, tables)?.sample;
        let mut rows = rows_of(&sample);
        rows.sort_by_key(|(piece, row)| piece.units[*row]);
        let units = rows.chunk_by(|a, b| a.0.units[a.1] == b.0.units[b.1]);
        let lengths: Vec<usize> = units.map(<[_]>::len).collect();
        let derivatives: Vec<[f64; 2]> = rows
            .iter()
            .map(|(piece, row)| [piece.gradients[*row], piece.curvatures[*row]])
            .collect();
        let of_feature = |(feature, profiles): (usize, &Vec<Vec<f64>>)| {
            profiles.first()?;
            let (places, mut squares, mut curvature) = (places(solver, feature, &rows), 0.0, 0.0);
            for profile in profiles {
                let mut rows = places.iter().zip(&derivatives);
                for &length in &lengths {
                    let mut sum = 0.0;
                    for (&place, [gradient, own]) in rows.by_ref().take(length) {
                        let value = profile.get(place).unwrap_or(&0.0);
                        sum += gradient * value;
                        curvature += own * value * value;
                    }
                    squares += sum * sum;
                }
            }
            Some(squares / curvature / solver.at.weight).filter(|dispersion| dispersion.is_normal())
        };
        Ok(self.0.iter().enumerate().map(of_feature).collect())
    }
}

fn rows_of(pieces: &[Piece]) -> Vec<(&Piece, usize)> {
    pieces
        .iter()
        .flat_map(|piece| (0..piece.curvatures.len()).map(move |row| (piece, row)))
        .collect()
}

/// Each row's parameter.
fn places(solver: &Solver<'_>, feature: usize, rows: &[(&Piece, usize)]) -> Vec<usize> {
    let parameters = &solver.layout.blocks[feature].parameter_of_slot;
    rows.iter().map(|(piece, row)| parameters[piece.columns[feature].at(*row)]).collect()
}

/// Its fitted shape, the rank of its intervals, its heaviest levels, and then powers of that rank.
fn of_feature(solver: &Solver<'_>, block: &Block, most: usize) -> Vec<Vec<f64>> {
    let (count, curvatures) = (block.anchor(), solver.newton_targets(block).0);
    let mut below = -0.5;
    let rank = |share: &f64| {
        below += share;
        below - share / 2.0
    };
    let mut ranks: Vec<f64> = block.shares.iter().map(rank).collect();
    ranks.resize(count, 0.0);
    let power = |power: i32| ranks.iter().map(|rank| rank.powi(power)).collect::<Vec<f64>>();
    let mut levels: Vec<usize> = (block.intervals()..count).collect();
    levels.sort_by(|&a, &b| curvatures[b].total_cmp(&curvatures[a]));
    let levels = levels.iter().map(|&level| (0..count).map(|at| f64::from(at == level)).collect());
    let fitted = solver.at.point[block.range.clone()][..count].to_vec();

    let mut found = vec![unit(vec![1.0; count], &[], Some(&curvatures))];
    for table in [fitted, power(1)].into_iter().chain(levels).chain((2..4).map(power)) {
        let table = unit(table, &found, Some(&curvatures));
        if table.iter().any(|&value| value != 0.0) {
            found.push(table);
        }
        if found.len() > most {
            break;
        }
    }
    found.split_off(1)
}

/// What is left of `vector` beside the orthonormal `earlier`, with a length of one; or zeros.
fn unit(mut vector: Vec<f64>, earlier: &[Vec<f64>], weights: Option<&[f64]>) -> Vec<f64> {
    let product = |a: &[f64], b: &[f64]| match weights {
        Some(weights) => sum_by(a.len(), |at| weights[at] * a[at] * b[at]),
        None => dot(a, b),
    };
    let before = product(&vector, &vector);
    for other in earlier {
        let along = product(&vector, other);
        add_scaled(&mut vector, -along, other);
    }
    let left = product(&vector, &vector);
    let scale = if left > 1e-12 * before { left.sqrt().recip() } else { 0.0 };
    vector.iter_mut().for_each(|value| *value *= scale);
    vector
}
