//! What a column held in training, and whether a batch holds something else.

use stumprank_data::binning::Bins;
use stumprank_data::binning::edges::sample_rows;
use stumprank_data::cells::majority;
use stumprank_data::column::Column;
use stumprank_data::holdout::word_of;
use stumprank_data::random::bits;

use crate::coded::Coded;

/// A smaller batch may be one segment, or a few cases made by hand.
pub const FEWEST_ROWS: usize = 30;
/// A first look takes so few rows that it costs little beside scoring. A second confirms it.
const FIRST_LOOK: std::ops::RangeInclusive<usize> = 32..=128;
const ROWS_A_GLIMPSE: usize = 128;
const LENIENCE: f64 = 0.3;
const SECOND_LOOK: usize = 1024;
const FEWEST_ODD_ROWS: f64 = 8.0;
/// Shares of the batch, over those of training, that no drift explains.
const OUTSIDE: f64 = 0.1;
const FLOOD: f64 = 0.2;
const MISSING: f64 = 0.3;

/// Shares are of all rows. The numbers are of ordinary values: not missing, and no special code.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Usual {
    pub low: f64,
    pub high: f64,
    /// The first and the last decile of the sizes that are not zero.
    pub small: f64,
    pub large: f64,
    /// The share of the commonest ordinary value.
    pub commonest: f64,
    pub missing: f64,
    pub unseen: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// With the batch's usual size over training's.
    Units(f64),
    /// Each of the rest has its share of the batch.
    Outside(f64),
    Flood(f64),
    Missing(f64),
    Unseen(f64),
}

/// Some of a column's rows.
struct Look {
    rows: f64,
    ordinary: Vec<f64>,
    missing: f64,
    unseen: f64,
}

impl Look {
    fn new(bins: &Bins, column: &Column<'_>, rows: &[usize]) -> Self {
        let (shape, mut ordinary) = (bins.shape(), Vec::with_capacity(rows.len()));
        let (mut missing, mut unseen) = (0.0, 0.0);
        let mut count = |slot: u32| {
            missing += f64::from(slot as usize == shape.missing());
            unseen += f64::from(slot == 0 && shape.intervals == 0);
        };
        match column {
            Column::Texts(_) => rows.iter().for_each(|&row| {
                let mut slot = [0];
                bins.encode_wide(column, row..row + 1, &mut slot);
                count(slot[0]);
            }),
            Column::Numbers(numbers) => {
                numbers.gather(rows).into_iter().for_each(|x| match bins.level_of(x) {
                    None if shape.intervals > 0 => ordinary.extend(x.is_finite().then_some(x)),
                    slot => count(slot.unwrap_or(0)),
                })
            }
        }
        Self { rows: rows.len() as f64, ordinary, missing, unseen }
    }

    fn commonest(&self) -> f64 {
        let words = self.ordinary.iter().map(|&x| word_of(x));
        match majority(words.clone()) {
            Some(most) => words.filter(|&word| word == most).count() as f64,
            None => Coded::new(words).counts.into_iter().max().unwrap_or(0).into(),
        }
    }

    /// At least `commonest`, with no sort: equal values share a bucket.
    fn fullest_bucket(&self) -> f64 {
        let mut buckets = [0_u16; 256];
        let fill = |&x: &f64| {
            let bucket = &mut buckets[bits(0, (x + 0.0).to_bits()) as usize % 256];
            *bucket += 1;
            *bucket
        };
        self.ordinary.iter().map(fill).max().unwrap_or(0).into()
    }

    fn count(&self, holds: impl Fn(f64) -> bool) -> f64 {
        self.ordinary.iter().filter(|&&x| holds(x)).count() as f64
    }

    /// The first and last deciles of the sizes that are not zero, and their number.
    fn sizes(&self) -> ([f64; 2], f64) {
        let mut sizes: Vec<f64> =
            self.ordinary.iter().map(|x| x.abs()).filter(|&x| x > 0.0).collect();
        let count = sizes.len();
        let decile = |at: usize| match count {
            0 => 0.0,
            _ => *sizes.select_nth_unstable_by(count * at / 10, f64::total_cmp).1,
        };
        ([1, 9].map(decile), count as f64)
    }

    /// `strictness` scales the shares and rows that a fault needs.
    fn fault(&self, usual: &Usual, strictness: f64) -> Option<Fault> {
        let fewest = FEWEST_ODD_ROWS * strictness * strictness;
        let excess = |count: f64, before: f64, by: f64| {
            let share = count / self.rows;
            (count >= fewest && share > before + by * strictness).then_some(share)
        };
        // Counts come before sorts, so that a sound column needs none.
        let near = |x: f64| x.abs() <= 2.0 * usual.large && 2.0 * x.abs() >= usual.small;
        if usual.large > 0.0 && 2.0 * self.count(near) < self.count(|x| x != 0.0) {
            let ([small, large], count) = self.sizes();
            let is_apart = small > 2.0 * usual.large || 2.0 * large < usual.small;
            if is_apart && small < large && count >= 2.0 * fewest {
                return Some(Fault::Units((small / usual.small * (large / usual.large)).sqrt()));
            }
        }
        let outside = self.count(|x| x < usual.low || x > usual.high);
        // Among a few rows, some agree by chance.
        let floods = |count: f64| {
            excess(count, usual.commonest, FLOOD).filter(|_| count > FEWEST_ODD_ROWS / 2.0)
        };
        let may_flood = usual.commonest < FLOOD && floods(self.fullest_bucket()).is_some();
        // One value throughout is a scenario, as in "what if all incomes were 50,000".
        let varies = |&count: &f64| count < self.ordinary.len() as f64;
        let flood = may_flood.then(|| self.commonest()).filter(varies).and_then(floods);
        (excess(outside, 0.0, OUTSIDE).map(Fault::Outside))
            .or(flood.map(Fault::Flood))
            .or(excess(self.unseen, usual.unseen, FLOOD).map(Fault::Unseen))
            .or(excess(self.missing, usual.missing, MISSING).map(Fault::Missing))
    }
}

impl Usual {
    pub fn of(bins: &Bins, column: &Column<'_>, rows: usize) -> Self {
        let look = Look::new(bins, column, &sample_rows(rows, SECOND_LOOK));
        let ([small, large], _) = look.sizes();
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        if let Column::Numbers(numbers) = column {
            for x in numbers.occurring(rows) {
                if (x < low || x > high) && x.is_finite() && bins.level_of(x).is_none() {
                    (low, high) = (low.min(x), high.max(x));
                }
            }
        }
        let [low, high] = if low <= high { [low, high] } else { [0.0; 2] };
        let [commonest, missing, unseen] =
            [look.commonest(), look.missing, look.unseen].map(|count| count / look.rows);
        Self { low, high, small, large, commonest, missing, unseen }
    }

    pub fn fault(&self, bins: &Bins, column: &Column<'_>, looks: &Looks) -> Option<Fault> {
        Look::new(bins, column, &looks.first).fault(self, LENIENCE)?;
        Look::new(bins, column, &sample_rows(looks.rows, SECOND_LOOK)).fault(self, 1.0)
    }
}

/// The rows at which every column of a batch is looked at.
pub struct Looks {
    rows: usize,
    first: Vec<usize>,
}

impl Looks {
    pub fn new(rows: usize) -> Self {
        let size = (rows / ROWS_A_GLIMPSE).clamp(*FIRST_LOOK.start(), *FIRST_LOOK.end());
        Self { rows, first: sample_rows(rows, size) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use stumprank_data::binning::Levels;
    use stumprank_data::random::uniform;

    fn fault(change: impl Fn(u64, f64) -> f64) -> Option<Fault> {
        let bins = Bins::new(Some(vec![1.5]), Levels::Numbers(vec![vec![-9.0]])).unwrap();
        let draw = |seed| (0..5000).map(move |row| 1.0 + uniform(seed, row));
        let training: Vec<f64> = draw(0).collect();
        let batch: Vec<f64> = (0..).zip(draw(1)).map(|(row, x)| change(row, x)).collect();
        let usual = Usual::of(&bins, &training.as_slice().into(), 5000);
        usual.fault(&bins, &batch.as_slice().into(), &Looks::new(5000))
    }

    #[test]
    fn each_fault_is_told_from_the_others_and_from_none() {
        let half = |code: f64| fault(|row, x| if row % 2 == 0 { code } else { x });
        assert_eq!([fault(|_, x| x), fault(|_, _| 1.5), half(-9.0)], [None; 3]);
        assert!(
            matches!(fault(|_, x| x / 100.0), Some(Fault::Units(by)) if (by - 0.01).abs() < 1e-3)
        );
        assert!(matches!(half(-1.0), Some(Fault::Outside(_))));
        assert!(matches!(half(1.25), Some(Fault::Flood(_))));
        assert!(matches!(half(f64::NAN), Some(Fault::Missing(_))));
    }
}
