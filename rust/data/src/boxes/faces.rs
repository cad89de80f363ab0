//! The sets of bands that a box may take on one axis, and the best of them.

use super::MOST_BANDS;

type Sums = [f32; 2];

/// The first bands are in order. The others stand alone: labels, special codes or missing values.
#[derive(Debug, Clone, Copy)]
pub struct Axis {
    pub ordered: usize,
    pub bands: usize,
    /// 1 if scores may only rise along the ordered bands, −1 if they may only fall, and otherwise 0.
    pub trend: i8,
}

/// Holds in the bands whose bits are set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Face {
    pub axis: usize,
    pub bands: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Merit {
    /// The curvature of all rows.
    pub total: f32,
    pub cushion: f32,
    /// What each label of a set costs beyond the first, since a free choice of them fits noise.
    pub label_cost: f32,
    /// The sign that the box's value must have, or 0.
    pub sign: i8,
}

impl Merit {
    fn centred(self, curvature: f32) -> f32 {
        (curvature * (1.0 - curvature * self.total.recip())).max(0.0)
    }

    #[inline(always)]
    fn of(self, [gradient, curvature]: Sums) -> f32 {
        let merit = gradient * gradient / (self.centred(curvature) + self.cushion);
        if gradient * f32::from(self.sign) > 0.0 { 0.0 } else { merit }
    }
}

impl Axis {
    pub fn every(&self) -> u64 {
        first(self.bands)
    }

    /// The ordered bands below a cut, or else one band, for a `draw` from 0 to 1.
    pub fn some_face(&self, draw: f64) -> u64 {
        match self.ordered {
            0 | 1 => 1 << (draw * draw * self.bands as f64) as usize,
            ordered => first(1 + (draw * (ordered - 1) as f64) as usize),
        }
    }

    /// The labels on the shorter side of a face, beyond the first.
    pub(super) fn further_labels(&self, bands: u64, reached: u64) -> u32 {
        let shorter = (reached & bands).count_ones().min((reached & !bands).count_ones());
        if self.ordered > 1 { 0 } else { shorter.saturating_sub(1) }
    }

    /// The sign that the trend forces on the value of a box with this face, or 0.
    pub fn sign_of(&self, bands: u64) -> i8 {
        let holds = |band: usize| (bands >> band & 1) as i8;
        self.trend * (holds(self.ordered.saturating_sub(1)) - holds(0))
    }

    /// The face with the most merit, and its sums, unless that holds all of the rows or none.
    pub(super) fn best_face(&self, sums: &[Sums], merit: Merit) -> Option<Best> {
        let reached = sums.iter().rfold(0, |bits, sum| bits << 1 | u64::from(sum[1] > 0.0));
        let mut best = Best { merit: 0.0, bands: 0, sums: [0.0; 2], reached };
        let (inside, apart) = sums.split_at(self.ordered);
        let (total, loose) = (sum_of(sums), self.every() & !first(self.ordered));
        if self.ordered > 1 {
            self.best_cut(inside, (0, [0.0; 2]), merit, &mut best);
            if reached & loose != 0 {
                self.best_cut(inside, (loose, sum_of(apart)), merit, &mut best);
                best.offer(merit, loose, sum_of(apart));
                best.offer(merit, first(self.ordered), sum_of(inside));
            }
        } else {
            // The best set of labels is a run at one end of their order by value.
            let mut order: Vec<usize> =
                (0..sums.len()).filter(|at| reached >> at & 1 == 1).collect();
            let value = |at: &usize| sums[*at][0] / (sums[*at][1] + merit.cushion);
            order.sort_unstable_by(|a, b| value(a).total_cmp(&value(b)));
            let (mut bands, mut run) = (0, [0.0; 2]);
            for (before, &at) in order.iter().enumerate().take(order.len().saturating_sub(1)) {
                (bands, run) = (bands | 1 << at, plus(run, sums[at]));
                let cost = merit.label_cost * before.min(order.len() - before - 2) as f32;
                best.offer_at(cost, merit, bands, run);
                best.offer_at(cost, merit, self.every() & !bands, minus(total, run));
            }
        }
        for (band, &sum) in sums.iter().enumerate().skip(self.ordered) {
            best.offer(merit, 1 << band, sum);
            best.offer(merit, self.every() & !(1 << band), minus(total, sum));
        }
        (best.merit > 0.0).then_some(best)
    }

    /// Among the runs from either end of the ordered bands, each `with` some others.
    fn best_cut(&self, sums: &[Sums], with: (u64, Sums), merit: Merit, best: &mut Best) {
        let (mut below, mut total) = ([[0.0; MOST_BANDS]; 2], [0.0; 2]);
        for (band, &sum) in sums.iter().enumerate() {
            total = plus(total, sum);
            [below[0][band], below[1][band]] = total;
        }
        for is_upper in [false, true] {
            let own = if is_upper { self.trend } else { -self.trend };
            if own * merit.sign < 0 {
                continue;
            }
            let merit = Merit { sign: (merit.sign + own).signum(), ..merit };
            let (start, by) = if is_upper { (plus(total, with.1), -1.0) } else { (with.1, 1.0) };
            let run = |cut: usize| [0, 1].map(|k| start[k] + by * below[k][cut]);
            let mut merits = [0.0; MOST_BANDS];
            (0..sums.len() - 1).zip(&mut merits).for_each(|(cut, out)| *out = merit.of(run(cut)));
            for (cut, &own) in merits[..sums.len() - 1].iter().enumerate() {
                if own > best.merit {
                    let bands = first(cut + 1) ^ if is_upper { first(self.ordered) } else { 0 };
                    best.offer(merit, bands | with.0, run(cut));
                }
            }
        }
    }
}

pub(super) struct Best {
    pub merit: f32,
    pub bands: u64,
    pub sums: Sums,
    /// The bands that have rows.
    reached: u64,
}

impl Best {
    #[inline(always)]
    fn offer(&mut self, merit: Merit, bands: u64, sums: Sums) {
        self.offer_at(0.0, merit, bands, sums);
    }

    #[inline(always)]
    fn offer_at(&mut self, cost: f32, merit: Merit, bands: u64, sums: Sums) {
        let merit = merit.of(sums) - cost;
        if merit > self.merit && self.reached & bands != 0 && self.reached & !bands != 0 {
            *self = Self { merit, bands, sums, reached: self.reached };
        }
    }
}

fn first(count: usize) -> u64 {
    ((1_u128 << count) - 1) as u64
}

fn plus(a: Sums, b: Sums) -> Sums {
    [a[0] + b[0], a[1] + b[1]]
}

fn minus(a: Sums, b: Sums) -> Sums {
    [a[0] - b[0], a[1] - b[1]]
}

fn sum_of(sums: &[Sums]) -> Sums {
    sums.iter().copied().fold([0.0; 2], plus)
}
