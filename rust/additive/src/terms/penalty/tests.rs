//! What the solver relies on in every kind of penalty. A new kind needs a line in `kinds`.

use nalgebra::{DMatrix, DVector};
use stumprank_data::random::uniform;
use stumprank_stats::math::sum_by;

use super::*;
use crate::terms::gaussian::{Basis, Gaussian};
use crate::terms::held::Held;
use crate::terms::multiple::Multiple;
use crate::terms::stumps::Stumps;

const VALUES: usize = 7;
const SHARES: [f64; 5] = [0.6, 0.1, 0.05, 0.2, 0.05];
const STRENGTH: Strength = Strength { l1: 0.05, ridge: 0.02 };
const DISPERSION: f64 = 0.1;

fn random(seed: u64, least: f64) -> Vec<f64> {
    (0..VALUES as u64).map(|at| least + uniform(seed, at)).collect()
}

fn form(shares: &'static [f64], direction: Direction) -> Form<'static> {
    Form { shares, direction, dispersion: DISPERSION }
}

fn kinds() -> Vec<(Box<dyn Penalty>, Form<'static>)> {
    let uneven = Stumps { price: 0.7, by_rows: 0.7, ..Stumps::over(SHARES.len()) };
    let mut held = Held::new(VALUES);
    held.order(0, 1, 1.0);
    held.order(2, 1, -1.0);
    (1..VALUES).for_each(|at| held.spring(&[(at - 1, -1.0), (at, 1.0)], 2.0));
    let labels = Gaussian { variance: 0.3, basis: Basis::Labels { trend: None } };
    let plain = form(&[], Direction::Free);
    vec![
        (Box::new(Stumps::over(SHARES.len())), form(&SHARES, Direction::Free)),
        (Box::new(uneven), form(&SHARES, Direction::Free)),
        (Box::new(uneven), form(&SHARES, Direction::Peak(2))),
        (Box::new(Stumps::over(0)), plain),
        (Box::new(labels), plain),
        (Box::new(Multiple { table: random(9, -0.5).into(), variance: 2.0 }), plain),
        (Box::new(held), plain),
    ]
}

fn problem<'a>(form: Form<'a>, curvatures: &'a [f64], targets: &'a [f64]) -> BlockProblem<'a> {
    BlockProblem { form, curvatures, targets, strength: STRENGTH, other_constant: None }
}

fn minimiser(penalty: &dyn Penalty, problem: &BlockProblem<'_>) -> Vec<f64> {
    let mut values = vec![0.0; VALUES + 1];
    for _ in 0..20 {
        penalty.minimise(problem, &mut values, &mut Scratch::default());
    }
    values
}

/// The minimisers of other problems are allowed points, and so is the way towards them.
#[test]
fn the_gap_is_zero_at_the_minimiser_and_bounds_the_excess_elsewhere() {
    for (seed, (penalty, form)) in (0..70).zip(kinds().into_iter().cycle()) {
        let (curvatures, targets) = (random(seed, 0.05), random(seed + 100, -0.5));
        let objective = |t: &[f64]| {
            sum_by(VALUES, |at| t[at] * (curvatures[at] * t[at] / 2.0 - targets[at]))
                + penalty.size(form, t).cost(STRENGTH)
        };
        let gradient = |t: &[f64]| -> Vec<f64> {
            (0..VALUES).map(|at| curvatures[at] * t[at] - targets[at]).collect()
        };
        let dual = |t: &[f64]| {
            penalty
                .dual(&Tangent { form, gradient: &gradient(t), drift: 0.0, strength: STRENGTH }, t)
        };
        let best = minimiser(&*penalty, &problem(form, &curvatures, &targets));
        let at_best = dual(&best);
        assert!(at_best.gap_inside + at_best.gap_outside < 1e-7, "{penalty:?}");
        assert!(at_best.steepest <= STRENGTH.l1 + 1e-7, "{penalty:?}");

        let other = minimiser(&*penalty, &problem(form, &curvatures, &random(seed + 200, -0.5)));
        for share in [1e-3, 0.3, 1.0] {
            let mut point: Vec<f64> =
                best.iter().zip(&other).map(|(a, b)| (1.0 - share) * a + share * b).collect();
            // The gap is for a point whose free anchor is at its best.
            if penalty.kind::<Multiple>().is_none() {
                let shift = gradient(&point).iter().sum::<f64>() / curvatures.iter().sum::<f64>();
                point.iter_mut().for_each(|value| *value -= shift);
            }
            let (excess, dual) = (objective(&point) - objective(&best), dual(&point));
            assert!(excess >= -1e-9, "{penalty:?}");
            assert!(excess <= dual.gap_inside + dual.gap_outside + 1e-9, "{penalty:?}");
        }
    }
}

#[test]
fn a_point_that_breaks_a_constraint_costs_infinity() {
    let falling = [3.0, 2.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    let is_allowed = |(penalty, form): &(Box<dyn Penalty>, Form<'_>)| {
        penalty.size(*form, &falling).cost(STRENGTH).is_finite()
    };
    let kinds = kinds();
    assert_eq!([1, 2, 6].map(|at| is_allowed(&kinds[at])), [true, false, false]);
}

#[test]
fn widths_survive_being_set() {
    for (mut penalty, _) in kinds() {
        let halves: Vec<f64> = penalty.widths().iter().map(|width| width / 2.0).collect();
        penalty.set_widths(&halves);
        assert!(penalty.widths().iter().zip(halves).all(|(a, b)| (a / b - 1.0).abs() < 1e-12));
    }
}

/// The prior's precision is read from the penalty's own value, so the two must agree.
#[test]
fn marginals_are_those_of_the_penalty_written_out() {
    let uneven = Stumps { by_rows: 0.7, ..Stumps::over(SHARES.len()) };
    let labels = Gaussian { variance: 1.0, basis: Basis::Labels { trend: None } };
    let cases: [(Box<dyn Penalty>, _, _); 2] = [
        (Box::new(uneven), form(&SHARES, Direction::Free), 1),
        (Box::new(labels), form(&[], Direction::Free), 0),
    ];
    for (mut penalty, form, flat) in cases {
        let (curvatures, targets, octaves) = (random(1, 0.05), random(2, -0.5), [-2.0, 3.0]);
        let found =
            penalty.marginals(&problem(form, &curvatures, &targets), &[0.0; VALUES + 1], &octaves);
        let dense = octaves.map(|octave| {
            penalty.set_octave(form.shares, octave);
            let cost = |a: usize, b: usize, sign: f64| {
                let mut values = [0.0; VALUES + 1];
                values[a] += 1.0;
                values[b] += sign;
                penalty.size(form, &values).cost(Strength { l1: 0.0, ..STRENGTH })
            };
            let prior =
                DMatrix::from_fn(VALUES, VALUES, |a, b| (cost(a, b, 1.0) - cost(a, b, -1.0)) / 2.0);
            let posterior =
                (&prior + DMatrix::from_diagonal(&DVector::from_vec(curvatures.clone()))).lu();
            let targets = DVector::from_vec(targets.clone());
            let fit = targets.dot(&posterior.solve(&targets).unwrap()) / DISPERSION;
            // The prior's own determinant goes with its rank.
            (fit - posterior.determinant().ln() - (VALUES - flat) as f64 * octave * 2.0_f64.ln())
                / 2.0
        });
        assert!(
            (found[1].nats(1.0) - found[0].nats(1.0) - (dense[1] - dense[0])).abs() < 1e-9,
            "{penalty:?}"
        );
    }
}
