//! One query's ranked list. With ties averaged, each measure is its exact mean over all the
//! orders of the tied rows.

use super::{Convention, Gain, Measure, Ties};

#[derive(Clone, Copy)]
struct Row {
    score: f64,
    grade: f64,
}

/// Buffers that are filled again for each query.
#[derive(Default)]
pub struct List {
    /// The retrieved rows, best first.
    rows: Vec<Row>,
    /// The grades above zero, retrieved or not, highest first.
    ideal: Vec<f64>,
}

/// Rows whose order is left to chance.
struct Stretch<'a> {
    start: usize,
    rows: &'a [Row],
    relevant: f64,
}

impl Stretch<'_> {
    /// The places that these rows take among the first `k`, from zero.
    fn places(&self, k: usize) -> std::ops::Range<usize> {
        self.start..k.min(self.start + self.rows.len())
    }

    fn len(&self) -> f64 {
        self.rows.len() as f64
    }
}

impl List {
    pub fn fill(&mut self, grades: &[f64], scores: &[f64]) {
        let rows = scores.iter().zip(grades).map(|(&s, &grade)| Row { score: s + 0.0, grade });
        self.rows.clear();
        self.rows.extend(rows.filter(|row| !row.score.is_nan()));
        self.rows.sort_by(|a, b| b.score.total_cmp(&a.score));
        self.ideal.clear();
        self.ideal.extend(grades.iter().filter(|&&grade| grade > 0.0));
        self.ideal.sort_unstable_by(|a, b| b.total_cmp(a));
    }

    /// Whether the order of tied rows could change a measure.
    pub fn has_mixed_ties(&self) -> bool {
        self.rows
            .windows(2)
            .any(|pair| pair[0].score == pair[1].score && pair[0].grade != pair[1].grade)
    }

    /// `None` if the query has nothing relevant. `k` is at least 1.
    pub fn measure(&self, measure: Measure, k: usize, rules: &Convention) -> Option<f64> {
        let relevant = self.ideal.partition_point(|&grade| rules.is_relevant(grade));
        let total = relevant as f64;
        Some(match measure {
            Measure::Retrieved => self.rows.len() as f64,
            Measure::Relevant => total,
            Measure::RelevantRetrieved => self.hits(k, rules).round(),
            Measure::Ndcg => return self.ndcg(k, rules),
            _ if relevant == 0 => return None,
            Measure::AveragePrecision => {
                let findable = if rules.caps_relevant { relevant.min(k) } else { relevant };
                self.summed_precision(k, rules) / findable as f64
            }
            Measure::ReciprocalRank => self.at_first_hit(k, rules, |rank| 1.0 / rank),
            Measure::Success => self.at_first_hit(k, rules, |_| 1.0),
            Measure::Precision => self.hits(k, rules) / k as f64,
            Measure::RPrecision => self.hits(relevant, rules) / total,
            Measure::Recall => self.hits(k, rules) / total,
        })
    }

    fn stretches(&self, k: usize, rules: &Convention) -> impl Iterator<Item = Stretch<'_>> {
        let averaged = rules.ties == Ties::Averaged;
        let tied = self.rows.chunk_by(move |a, b| averaged && a.score == b.score);
        tied.scan(0, move |next, rows| {
            let start = std::mem::replace(next, *next + rows.len());
            let relevant = || rows.iter().filter(|row| rules.is_relevant(row.grade)).count() as f64;
            (start < k).then(|| Stretch { start, rows, relevant: relevant() })
        })
    }

    fn ndcg(&self, k: usize, rules: &Convention) -> Option<f64> {
        // NDCG is a ratio, so all gains may shrink alike where 2^grade would overflow.
        let excess = (self.ideal.first()? - 512.0).max(0.0);
        let gain = |grade: f64| match rules.gain {
            _ if grade <= 0.0 => 0.0,
            Gain::Linear => grade / (1.0 + excess),
            Gain::Exponential if excess > 0.0 => (grade - self.ideal[0]).exp2(),
            Gain::Exponential if grade < 1.0 => (grade * std::f64::consts::LN_2).exp_m1(),
            Gain::Exponential => grade.exp2() - 1.0,
        };
        let discount = |place: usize| 1.0 / (place as f64 + 2.0).log2();
        let best = self.ideal.iter().take(k).enumerate();
        let best: f64 = best.map(|(place, &grade)| gain(grade) * discount(place)).sum();
        let found = self.stretches(k, rules).fold(0.0, |found, tied| {
            let mean = tied.rows.iter().map(|row| gain(row.grade)).sum::<f64>() / tied.len();
            if mean > 0.0 {
                found + mean * tied.places(k).map(discount).sum::<f64>()
            } else {
                found
            }
        });
        (best > 0.0).then(|| (found / best).min(1.0))
    }

    fn hits(&self, k: usize, rules: &Convention) -> f64 {
        let hits = |tied: Stretch| tied.relevant * tied.places(k).len() as f64 / tied.len();
        self.stretches(k, rules).map(hits).fold(0.0, |sum, hits| sum + hits)
    }

    /// The sum of the precisions at the relevant rows.
    fn summed_precision(&self, k: usize, rules: &Convention) -> f64 {
        let (mut found, mut sum) = (0.0, 0.0);
        for tied in self.stretches(k, rules).filter(|tied| tied.relevant > 0.0) {
            // Given a relevant row at one place, the chance of one at any other place.
            let others = (tied.relevant - 1.0) / (tied.len() - 1.0).max(1.0);
            for (earlier, place) in tied.places(k).enumerate() {
                let precision = (found + 1.0 + earlier as f64 * others) / (place + 1) as f64;
                sum += precision * tied.relevant / tied.len();
            }
            found += tied.relevant;
        }
        sum
    }

    /// The mean `value` of the first relevant row's rank; zero beyond `k`.
    fn at_first_hit(&self, k: usize, rules: &Convention, value: impl Fn(f64) -> f64) -> f64 {
        let Some(tied) = self.stretches(k, rules).find(|tied| tied.relevant > 0.0) else {
            return 0.0;
        };
        let (mut none_yet, mut mean) = (1.0, 0.0);
        for (earlier, place) in tied.places(k).enumerate() {
            let chance = tied.relevant / (tied.len() - earlier as f64);
            mean += none_yet * chance * value((place + 1) as f64);
            none_yet *= 1.0 - chance;
        }
        mean
    }
}
