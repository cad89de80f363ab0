//! The exact minimiser, over one feature's intervals, of
//! Σ (½·hᵦ·tᵦ² − yᵦ·tᵦ) + Σ (price·|Δ| + ½·spring·Δ²), where Δ are the jumps tᵦ₊₁ − tᵦ.
//!
//! This is the fused lasso of Tibshirani and others (2005) with a ridge on the jumps.
//!
//! An active-set method: with the jumps' places and signs fixed the problem is tridiagonal. From
//! the previous sweep's values it usually ends in one or two rounds of O(intervals).

use super::direction::Direction;

/// Dropping every wrong-signed jump at once is fast but can cycle. After this many rounds they
/// are dropped one at a time, which always descends.
const BOLD_ROUNDS: usize = 16;

/// A spring spreads a slope over neighbouring jumps, so the first rounds open every jump whose
/// excess over its price is this share of the steepest one's.
const BOLDNESS: f64 = 0.1;
/// A spring this weak is none, and the elimination is rescaled when it is this far from one.
const SLACK: f64 = 1e-60;
const LARGE: f64 = 1e100;

#[derive(Debug, Clone, Copy)]
pub struct JumpCost {
    pub price: f64,
    pub spring: f64,
}

/// A run of equal values.
#[derive(Debug, Clone, Copy, Default)]
struct Segment {
    end: usize,
    /// The sign and the current size of the jump that follows; zero after the last segment.
    sign: f64,
    jump: f64,
    curvature: f64,
    target: f64,
    value: f64,
    pivot: f64,
    /// The factor on the spring of the jump that follows.
    tension: f64,
}

/// Scratch space.
#[derive(Debug, Default)]
pub struct Chain {
    segments: Vec<Segment>,
    next: Vec<Segment>,
}

impl Chain {
    /// `values` holds the starting point, and then the result. Curvatures must be positive.
    pub fn solve(
        &mut self,
        curvatures: &[f64],
        targets: &[f64],
        cost: JumpCost,
        direction: Direction,
        values: &mut [f64],
    ) {
        self.solve_uneven(curvatures, targets, (cost, &[]), direction, values);
    }

    /// The same, with each jump's spring divided by its length. Any that lack one have one.
    pub fn solve_uneven(
        &mut self,
        curvatures: &[f64],
        targets: &[f64],
        (cost, lengths): (JumpCost, &[f64]),
        direction: Direction,
        values: &mut [f64],
    ) {
        self.segments.clear();
        for (at, pair) in values.windows(2).enumerate() {
            let jump = pair[1] - pair[0];
            if jump != 0.0 && direction.allows(at, jump) {
                self.segments.push(Segment {
                    end: at + 1,
                    sign: jump.signum(),
                    jump,
                    ..Segment::default()
                });
            }
        }
        self.segments.push(Segment { end: values.len(), ..Segment::default() });

        let rounding = 1e-14 * targets.iter().map(|target| target.abs()).sum::<f64>();
        let threshold = cost.price * (1.0 + 1e-10) + rounding;
        for round in 0..BOLD_ROUNDS + 4 * values.len() {
            self.total(curvatures, targets, lengths);
            self.solve_face(cost);
            while self.drop_wrong_signs(round < BOLD_ROUNDS) {
                self.solve_face(cost);
            }
            let boldness =
                if cost.spring > 0.0 && round < BOLD_ROUNDS / 2 { BOLDNESS } else { 1.0 };
            if !self.add_jumps(curvatures, targets, (threshold, boldness), direction, values) {
                break;
            }
        }
    }

    fn total(&mut self, curvatures: &[f64], targets: &[f64], lengths: &[f64]) {
        let mut start = 0;
        for segment in &mut self.segments {
            let terms = curvatures[start..segment.end].iter().zip(&targets[start..segment.end]);
            (segment.curvature, segment.target) =
                terms.fold((0.0, 0.0), |sum, (h, y)| (sum.0 + h, sum.1 + y));
            segment.tension = lengths.get(segment.end - 1).map_or(1.0, |length| length.recip());
            start = segment.end;
        }
    }

    /// Elimination in a form with no subtraction, so that a stiff spring loses no digits. The
    /// carried curvature and target share a denominator, so no step waits for a division.
    fn solve_face(&mut self, cost: JumpCost) {
        let (mut curvature, mut target, mut below, mut sign_before) = (0.0, 0.0, 1.0, 0.0);
        let softness = cost.spring.recip();
        for segment in &mut self.segments {
            let own = segment.target + cost.price * (segment.sign - sign_before);
            sign_before = segment.sign;
            if cost.spring < SLACK {
                (segment.value, segment.pivot) = (own / segment.curvature, 0.0);
                continue;
            }
            curvature += segment.curvature * softness * below;
            target += own * softness * below;
            let held = below * segment.sign.abs() * segment.tension;
            below = curvature + held;
            let inverse = below.recip();
            (segment.value, segment.pivot) = (target * inverse, held * inverse);
            if !(LARGE.recip()..LARGE).contains(&below) {
                (curvature, target, below) = (curvature * inverse, segment.value, 1.0);
            }
            (curvature, target) = (curvature * segment.tension, target * segment.tension);
        }
        let mut above = 0.0;
        for segment in self.segments.iter_mut().rev() {
            segment.value += segment.pivot * above;
            above = segment.value;
        }
    }

    /// Moves towards the face's minimiser and fuses the jumps that reach zero. False if none does.
    fn drop_wrong_signs(&mut self, all_at_once: bool) -> bool {
        let reach = |pair: &[Segment]| {
            let wanted = pair[1].value - pair[0].value;
            let wrong = wanted * pair[0].sign < 0.0;
            if wrong { pair[0].jump / (pair[0].jump - wanted) } else { f64::INFINITY }
        };
        let least = |least: f64, reach: f64| if reach < least { reach } else { least };
        let first = self.segments.windows(2).map(reach).fold(f64::INFINITY, least);
        if first.is_infinite() {
            for at in 1..self.segments.len() {
                self.segments[at - 1].jump = self.segments[at].value - self.segments[at - 1].value;
            }
            return false;
        }
        let step = if all_at_once { 1.0 } else { first.min(1.0) };
        let (mut kept, mut carried) = (0, (0.0, 0.0));
        for at in 0..self.segments.len() {
            let mut segment = self.segments[at];
            (segment.curvature, segment.target) =
                (segment.curvature + carried.0, segment.target + carried.1);
            carried = (0.0, 0.0);
            if let Some(pair) = self.segments.get(at..at + 2) {
                if reach(pair) <= step {
                    carried = (segment.curvature, segment.target);
                    continue;
                }
                segment.jump += step * (pair[1].value - pair[0].value - segment.jump);
            }
            self.segments[kept] = segment;
            kept += 1;
        }
        self.segments.truncate(kept);
        true
    }

    /// Writes the values out, and opens each segment's steepest jumps if they are worth their price.
    fn add_jumps(
        &mut self,
        curvatures: &[f64],
        targets: &[f64],
        (threshold, boldness): (f64, f64),
        direction: Direction,
        values: &mut [f64],
    ) -> bool {
        self.next.clear();
        let (mut start, mut force) = (0, 0.0);
        for segment in &self.segments {
            values[start..segment.end].fill(segment.value);
            let (mut steepest, before) = (threshold, force);
            for at in start..segment.end - 1 {
                force += curvatures[at] * segment.value - targets[at];
                steepest = if force.abs() > steepest && direction.allows(at, force) {
                    force.abs()
                } else {
                    steepest
                };
            }
            if steepest > threshold {
                let (least, mut force) =
                    (steepest - (1.0 - boldness) * (steepest - threshold), before);
                for at in start..segment.end - 1 {
                    force += curvatures[at] * segment.value - targets[at];
                    if force.abs() >= least && direction.allows(at, force) {
                        self.next.push(Segment {
                            end: at + 1,
                            sign: force.signum(),
                            ..Segment::default()
                        });
                        if boldness == 1.0 {
                            break;
                        }
                    }
                }
            }
            force += curvatures[segment.end - 1] * segment.value - targets[segment.end - 1];
            self.next.push(*segment);
            start = segment.end;
        }
        std::mem::swap(&mut self.segments, &mut self.next);
        self.segments.len() > self.next.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use stumprank_data::random::uniform;

    #[test]
    fn solutions_meet_the_optimality_conditions() {
        let mut chain = Chain::default();
        for seed in 0..3000_u64 {
            let draw = |index: u64| uniform(seed, index);
            let count = 1 + (draw(0).powi(2) * 255.0) as u64;
            let curvatures: Vec<f64> = (0..count).map(|b| 1e-6 + draw(10 + b).powi(4)).collect();
            let trend = |b: u64| (b as f64 / 20.0).sin() * curvatures[b as usize];
            let targets: Vec<f64> = (0..count).map(|b| trend(b) + draw(300 + b) - 0.5).collect();
            let spring = if seed % 2 == 0 { 0.0 } else { 10.0_f64.powf(6.0 * draw(1) - 3.0) };
            let cost = JumpCost { price: 3.0 * draw(2).powi(3), spring };
            let turn = (draw(3) * count as f64) as usize;
            let direction = [
                Direction::Free,
                Direction::Up,
                Direction::Down,
                Direction::Peak(turn),
                Direction::Valley(turn),
            ][seed as usize % 5];
            let mut values: Vec<f64> = (0..count).map(|b| (draw(600 + b) * 1.2).floor()).collect();
            let lengths: Vec<f64> = (1..count).map(|b| (3.0 * draw(900 + b) - 1.0).exp()).collect();
            chain.solve_uneven(&curvatures, &targets, (cost, &lengths), direction, &mut values);

            let mut force = 0.0;
            for at in 0..count as usize {
                force += curvatures[at] * values[at] - targets[at];
                let error = match values.get(at + 1).map(|next| next - values[at]) {
                    None => force.abs(),
                    Some(0.0) if direction.allows(at, force) => force.abs() - cost.price,
                    Some(0.0) => 0.0,
                    Some(jump) => {
                        assert!(direction.allows(at, jump));
                        (force - cost.price * jump.signum() - spring * jump / lengths[at]).abs()
                    }
                };
                assert!(error < 1e-8, "seed {seed}, interval {at}: {error}");
            }
        }
    }
}
