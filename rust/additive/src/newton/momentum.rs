//! Sweeps in a random order, with Nesterov's momentum.
//!
//! Among many correlated terms, sweeps in one order only hand the same error round the circle. A new
//! order each time breaks that up, but leaves no fixed map for Anderson's method to extrapolate.
//! Momentum needs none. It may carry a value past a kink or a constraint, which the next sweep
//! mends, and it starts afresh whenever the objective has risen.

use stumprank_data::random::bits;

#[derive(Default)]
pub struct Momentum {
    /// The last sweep's result, and its objective.
    last: Option<(Vec<f64>, f64)>,
    /// The sweeps since it started afresh.
    run: f64,
}

impl Momentum {
    /// Moves a sweep's result on to where the next should start.
    pub fn carry_on(&mut self, state: &mut [f64], objective: f64) {
        let (last, before) = self.last.get_or_insert_with(|| (state.to_vec(), objective));
        self.run = if objective > std::mem::replace(before, objective) { 0.0 } else { self.run };
        let share = self.run / (self.run + 3.0);
        for (value, last) in state.iter_mut().zip(last) {
            *value += share * (*value - std::mem::replace(last, *value));
        }
        self.run += 1.0;
    }
}

pub fn shuffle(terms: &mut [usize], seed: u64) {
    for at in 1..terms.len() {
        terms.swap(at, (bits(seed, at as u64) % (at as u64 + 1)) as usize);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use stumprank_data::random::uniform;

    /// What is left after 60 sweeps of a quadratic in 60 variables that all correlate at 0.99.
    fn share_left(is_accelerated: bool) -> f64 {
        let objective = |x: &[f64]| {
            0.99 * x.iter().sum::<f64>().powi(2) + 0.01 * x.iter().map(|x| x * x).sum::<f64>()
        };
        let mut x: Vec<f64> = (0..60)
            .map(|at| uniform(1, at / 2) * [1.0, -1.0][at as usize % 2] + (at as f64 - 29.5) / 30.0)
            .collect();
        let (start, mut order, mut momentum) =
            (objective(&x), Vec::from_iter(0..60), Momentum::default());
        let mut left = start;
        for sweep in 0..60 {
            if is_accelerated {
                shuffle(&mut order, sweep);
            }
            order.iter().for_each(|&at| x[at] = -0.99 * (x.iter().sum::<f64>() - x[at]));
            left = objective(&x);
            if is_accelerated {
                momentum.carry_on(&mut x, left);
            }
        }
        left / start
    }

    #[test]
    fn it_gets_far_down_a_valley_in_which_plain_sweeps_creep() {
        assert!(share_left(false) > 0.1);
        assert!(share_left(true) < 0.01);
    }
}
