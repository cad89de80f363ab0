//! Each prior against its covariance written out, and dense algebra.

use nalgebra::{DMatrix, DVector};
use stumprank_data::binning::Shape;
use stumprank_data::random::uniform;

use super::*;
use crate::terms::census::TermCensus;

const DISPERSION: f64 = 0.05;
const VARIANCE: f64 = 0.7;

fn random(seed: u64, count: usize, least: f64) -> DVector<f64> {
    DVector::from_fn(count, |at, _| least + uniform(seed, at as u64))
}

/// An axis of equally heavy intervals and a missing bin as heavy, and its covariance.
fn axis(intervals: usize) -> (Arc<AxisBasis>, DMatrix<f64>) {
    let (shape, bands) = (Shape { intervals, levels: 0 }, intervals + 1);
    let weights = vec![1.0; bands];
    let census = TermCensus {
        shape,
        cross: None,
        counts: weights.clone(),
        weights,
        outcomes: Vec::new(),
        events: Vec::new(),
    };
    let centred = |covariance: DMatrix<f64>| {
        let size = covariance.nrows();
        let less_mean = DMatrix::identity(size, size).add_scalar(-1.0 / size as f64);
        &less_mean * covariance * &less_mean
    };
    let near = |a: usize, b: usize| {
        let distance = a.abs_diff(b) as f64 / (intervals - 1) as f64;
        0.5 * (-distance / 0.3).exp() / (1.0 - (-1.0 / 0.3_f64).exp())
    };
    let mut covariance = centred(DMatrix::from_fn(intervals, intervals, near));
    covariance.resize_mut(bands, bands, 0.0);
    covariance[(intervals, intervals)] = 0.5;
    (Arc::new(AxisBasis::new(0, &census, false, &vec![0.0; bands], 32)), centred(covariance))
}

/// Priors on 24 cells, with their covariances around the anchor.
fn priors() -> Vec<(Gaussian, DMatrix<f64>)> {
    let ((rows, down), (columns, across)) = (axis(5), axis(3));
    let (table, own) = (random(1, 24, -0.4), DMatrix::identity(24, 24) * VARIANCE);
    let outer = &table * table.transpose();
    let bases = [
        (
            Basis::Grid(Arc::new(GridBasis::new(vec![rows, columns]))),
            down.kronecker(&across) * VARIANCE,
        ),
        (Basis::Labels { trend: None }, own.clone()),
        (Basis::Labels { trend: Some(table.as_slice().into()) }, own + outer * TREND_VARIANCE),
    ];
    bases.map(|(basis, covariance)| (Gaussian { variance: VARIANCE, basis }, covariance)).into()
}

#[test]
fn improving_ends_at_the_dense_minimiser() {
    let (curvatures, targets) = (random(2, 24, 0.05), random(3, 24, -0.3));
    for (prior, mut covariance) in priors() {
        if matches!(prior.basis, Basis::Labels { .. }) {
            // The anchor is free.
            covariance.add_scalar_mut(1e6);
        }
        let system = &covariance * DMatrix::from_diagonal(&curvatures)
            + DMatrix::identity(24, 24) * DISPERSION;
        let best = system.lu().solve(&(covariance * &targets)).unwrap();
        let mut values = vec![0.0; 25];
        for _ in 0..12 {
            prior.improve(curvatures.as_slice(), targets.as_slice(), &mut values, DISPERSION);
        }
        assert!(best.norm() > 0.1);
        assert!((DVector::from_column_slice(&values[..24]) - best).norm() < 1e-5, "{prior:?}");
    }
}

#[test]
fn the_cost_and_the_gap_are_those_of_the_covariance() {
    let (multipliers, gradient) = (random(4, 24, -0.3), -random(5, 24, -0.3));
    for (prior, covariance) in priors() {
        let cells = &covariance * &multipliers;
        let values = [cells.as_slice(), &[0.0]].concat();
        let cost = DISPERSION * cells.dot(&multipliers) / 2.0;
        assert!((prior.cost(&values, DISPERSION) / cost - 1.0).abs() < 1e-7, "{prior:?}");

        let conjugate = gradient.dot(&(&covariance * &gradient)) / (2.0 * DISPERSION);
        let gap = prior.gap(&values, gradient.as_slice(), 0.0, DISPERSION);
        assert!((gap / (gradient.dot(&cells) + cost + conjugate) - 1.0).abs() < 1e-7, "{prior:?}");
        // The intercept's gradient may fall on any one cell.
        for (cell, drift) in (0..24).zip([0.2, -0.2].into_iter().cycle()) {
            let mut moved = gradient.clone();
            moved[cell] += drift;
            let bound = prior.gap(&values, gradient.as_slice(), drift.abs(), DISPERSION);
            assert!(
                prior.gap(&values, moved.as_slice(), 0.0, DISPERSION) <= bound + 1e-9,
                "{prior:?}"
            );
        }
    }
}

/// With equal curvatures the coefficients are independent, so the evidence is exact.
#[test]
fn the_evidence_is_the_marginal_likelihood_at_the_best_octave() {
    let (curvature, gradient) = (0.4, random(6, 24, -0.4) * 1.5);
    for (prior, covariance) in priors() {
        if matches!(prior.basis, Basis::Labels { trend: Some(_) }) {
            continue;
        }
        let dense = |variance: f64| {
            let spread = &covariance * (variance / VARIANCE / DISPERSION);
            let growth = (DMatrix::identity(24, 24) + &spread * curvature).lu();
            let fit = gradient.dot(&growth.solve(&(spread * &gradient)).unwrap()) / DISPERSION;
            (fit - growth.determinant().ln()) / 2.0
        };
        let found = prior.basis.evidence(&[curvature; 24], gradient.as_slice(), DISPERSION);
        assert!((found.nats - dense(found.variance)).abs() < 1e-6, "{prior:?}");
        assert!(found.nats >= dense(found.variance * 2.0).max(dense(found.variance / 2.0)));
    }
}
