//! One axis of a grid: a feature's slots in bands, and functions of the band with their variances.

use std::ops::Range;

use nalgebra::DMatrix;
use stumprank_data::cross::Axis;

use super::census::TermCensus;
use super::kronecker::Factor;
use crate::tuned::grids::CORRELATION_LENGTH;

#[derive(Debug)]
pub struct AxisBasis {
    pub axis: Axis,
    /// The first bands are runs of intervals.
    pub ordered: usize,
    /// The bands that hold categories. Any others hold one special code, or the missing values, or
    /// the slots that no row reached.
    pub labels: Range<usize>,
    /// Each function's prior variance. The functions are orthonormal under the bands' weights.
    pub variances: Vec<f64>,
    /// The bands' prior covariance, as far as the functions hold it.
    covariance: DMatrix<f64>,
    /// From coefficients to bands; and from bands to inner products, to those with the functions'
    /// squares, and to coefficients.
    pub expand: Factor,
    pub project: Factor,
    pub project_squares: Factor,
    pub analyse: Factor,
}

impl AxisBasis {
    /// About `most` bands. Intervals are cut at equal steps of a measure that is half their weight
    /// and half the variation of the main `effect`. Along them the prior is Ornstein–Uhlenbeck, and
    /// other bands are independent. It keeps a function for every two of `most`, since rougher
    /// ones have too little variance to matter.
    pub fn new(
        feature: usize,
        census: &TermCensus,
        categorical: bool,
        effect: &[f64],
        most: usize,
    ) -> Self {
        let (shape, weights) = (census.shape, &census.weights);
        let reached = |slots: Range<usize>| slots.filter(|&slot| weights[slot] > 0.0);
        let categories = if categorical { shape.first_level()..shape.missing() } else { 0..0 };
        let mut labels: Vec<usize> = reached(categories.clone()).collect();
        labels.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        // With many categories, the unseen ones go with the rarest.
        let is_pooled = labels.len() > most;
        if is_pooled {
            labels.push(0);
        }
        let apart = reached(shape.intervals.max(is_pooled.into())..shape.slots())
            .filter(|slot| !categories.contains(slot));
        let apart: Vec<usize> = apart.collect();
        let room = most.saturating_sub(apart.len()).max(4);

        let mut band_of_slot = vec![usize::MAX; shape.slots()];
        let places = cut(&weights[..shape.intervals], effect, room, &mut band_of_slot);
        let (ordered, label_bands) = (places.len(), labels.len().min(room));
        // The rarest categories share the last of their bands.
        labels.iter().enumerate().for_each(|(rank, &slot)| band_of_slot[slot] = rank.min(room - 1));
        apart
            .iter()
            .zip(ordered + label_bands..)
            .for_each(|(&slot, band)| band_of_slot[slot] = band);
        let unreached = ordered + label_bands + apart.len();
        let bands = unreached + usize::from(band_of_slot.contains(&usize::MAX));
        let band_of_slot = band_of_slot.iter().map(|&band| band.min(unreached) as u32).collect();
        let axis = Axis { feature, band_of_slot, bands };

        let shares = shares(&axis, weights);
        let sill = 0.5 / (1.0 - (-1.0 / CORRELATION_LENGTH).exp());
        let near =
            |a: usize, b: usize| sill * (-(places[a] - places[b]).abs() / CORRELATION_LENGTH).exp();
        let along = centred(&DMatrix::from_fn(ordered, ordered, near), &shares[..ordered]);
        let mut covariance = DMatrix::from_diagonal_element(bands, bands, 0.5);
        covariance.view_mut((0, 0), (ordered, ordered)).copy_from(&along);
        Self::of(axis, ordered, 0..label_bands, &centred(&covariance, &shares), &shares, most / 2)
    }

    /// The same prior on wider bands, each of which takes the mean of its slots.
    pub fn rebanded(&self, new_of_slot: &[usize], census: &TermCensus) -> Self {
        // The bands keep their kinds' order: intervals or categories first.
        let old = &self.axis.band_of_slot;
        let mut distinct: Vec<usize> = new_of_slot.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let number = |new: &usize| distinct.partition_point(|each| each < new) as u32;
        let band_of_slot: Vec<u32> = new_of_slot.iter().map(number).collect();
        let axis = Axis { feature: self.axis.feature, band_of_slot, bands: distinct.len() };

        let (shares, total) = (shares(&axis, &census.weights), census.weights.iter().sum::<f64>());
        let mut mean = DMatrix::<f64>::zeros(axis.bands, self.axis.bands);
        for ((&new, &old), weight) in axis.band_of_slot.iter().zip(old).zip(&census.weights) {
            if *weight > 0.0 {
                mean[(new as usize, old as usize)] += weight / total / shares[new as usize];
            }
        }
        let end = |before: usize| {
            let pairs =
                axis.band_of_slot.iter().zip(old).filter(|(_, old)| (**old as usize) < before);
            pairs.map(|(&new, _)| new as usize + 1).max().unwrap_or(0)
        };
        let (ordered, labels) = (end(self.ordered), 0..end(self.labels.end));
        Self::of(
            axis,
            ordered,
            labels,
            &(&mean * &self.covariance * mean.transpose()),
            &shares,
            self.variances.len(),
        )
    }

    /// The largest prior variance of a band.
    pub fn widest(&self) -> f64 {
        self.covariance.diagonal().max()
    }

    /// The Karhunen–Loève expansion of `covariance` under `shares`.
    fn of(
        axis: Axis,
        ordered: usize,
        labels: Range<usize>,
        covariance: &DMatrix<f64>,
        shares: &[f64],
        rank: usize,
    ) -> Self {
        let (bands, roots) =
            (axis.bands, shares.iter().map(|share| share.sqrt()).collect::<Vec<_>>());
        let weighted =
            DMatrix::from_fn(bands, bands, |a, b| roots[a] * covariance[(a, b)] * roots[b]);
        let eigen = weighted.symmetric_eigen();
        let mut order: Vec<usize> = (0..bands).filter(|&k| eigen.eigenvalues[k] > 1e-9).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        order.truncate(rank);
        let variances: Vec<f64> = order.iter().map(|&k| eigen.eigenvalues[k]).collect();
        let at = |band: usize, k: usize| match roots[band] {
            0.0 => 0.0,
            root => eigen.eigenvectors[(band, order[k])] / root,
        };
        let rank = order.len();
        let scaled = DMatrix::from_fn(bands, rank, |band, k| at(band, k) * variances[k].sqrt());
        Self {
            ordered,
            labels,
            covariance: &scaled * scaled.transpose(),
            expand: Factor::new(rank, bands, |k, band| at(band, k)),
            project: Factor::new(bands, rank, at),
            project_squares: Factor::new(bands, rank, |band, k| at(band, k).powi(2)),
            analyse: Factor::new(bands, rank, |band, k| shares[band] * at(band, k)),
            variances,
            axis,
        }
    }
}

/// Writes each interval's band, and returns each band's place from 0 to 1.
fn cut(weights: &[f64], effect: &[f64], room: usize, band_of_slot: &mut [usize]) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    let gaps: Vec<f64> = weights.windows(2).map(|pair| pair[0] + pair[1] + 1e-9 * total).collect();
    let jumps: Vec<f64> =
        effect[..weights.len()].windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    let [all_gaps, all_jumps] = [&gaps, &jumps].map(|steps| steps.iter().sum::<f64>().max(1e-300));
    let by_jumps = if jumps.iter().any(|&jump| jump > 0.0) { 0.5 } else { 0.0 };

    // For each band: its weight, and that times its place.
    let (mut bands, mut place, mut last) = (Vec::<[f64; 2]>::new(), 0.0, usize::MAX);
    for (at, weight) in weights.iter().enumerate() {
        if at > 0 {
            place +=
                (1.0 - by_jumps) * gaps[at - 1] / all_gaps + by_jumps * jumps[at - 1] / all_jumps;
        }
        let step =
            if weights.len() <= room { at } else { ((place * room as f64) as usize).min(room - 1) };
        if std::mem::replace(&mut last, step) != step {
            bands.push([0.0; 2]);
        }
        band_of_slot[at] = bands.len() - 1;
        let (sums, weight) = (&mut bands[band_of_slot[at]], weight + 1e-300);
        *sums = [sums[0] + weight, sums[1] + weight * place];
    }
    bands.iter().map(|[weight, moment]| moment / weight).collect()
}

fn shares(axis: &Axis, weights: &[f64]) -> Vec<f64> {
    let (mut shares, total) = (vec![0.0; axis.bands], weights.iter().sum::<f64>());
    axis.band_of_slot
        .iter()
        .zip(weights)
        .for_each(|(&band, weight)| shares[band as usize] += weight / total);
    shares
}

/// The covariance of values from which their weighted mean is taken.
fn centred(covariance: &DMatrix<f64>, weights: &[f64]) -> DMatrix<f64> {
    let (size, total) = (weights.len(), weights.iter().sum::<f64>().max(1e-300));
    let mean =
        |of: &dyn Fn(usize) -> f64| (0..size).map(|at| weights[at] * of(at)).sum::<f64>() / total;
    let rows: Vec<f64> = (0..size).map(|a| mean(&|b| covariance[(a, b)])).collect();
    let all = mean(&|a| rows[a]);
    DMatrix::from_fn(size, size, |a, b| covariance[(a, b)] - rows[a] - rows[b] + all)
}
