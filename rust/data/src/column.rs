//! What the core needs from a column, whatever stores it.

mod listed;

use std::ops::Range;

pub use listed::{List, Listed, Order};

/// Consecutive values of a numeric column. A missing value is NaN.
#[derive(Debug, Clone, Copy)]
pub enum Run<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

impl Run<'_> {
    pub fn len(self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }
}

pub trait Numbers: Sync {
    /// Visits `rows` in order, as runs with their positions inside `rows`.
    fn runs(&self, rows: Range<usize>, visit: &mut dyn FnMut(Range<usize>, Run<'_>));

    /// The values at ascending `rows`.
    fn gather(&self, rows: &[usize]) -> Vec<f64>;

    /// If it keeps only the rows that differ from its usual value.
    fn listed(&self) -> Option<Listed<'_>> {
        None
    }

    /// Each value of its `rows` rows at least once, in any order.
    fn occurring(&self, rows: usize) -> Vec<f64> {
        let Some(listed) = self.listed() else {
            let mut values = vec![0.0; rows];
            self.read(0..rows, &mut values);
            return values;
        };
        let mut values = listed.all_values();
        values.extend((values.len() < rows).then_some(listed.usual));
        values
    }

    fn read(&self, rows: Range<usize>, out: &mut [f64]) {
        self.runs(rows, &mut |place, run| match run {
            Run::F32(values) => {
                out[place].iter_mut().zip(values).for_each(|(out, &value)| *out = value.into());
            }
            Run::F64(values) => out[place].copy_from_slice(values),
        });
    }
}

pub trait Texts: Sync {
    /// Writes `code(text)` for each of `rows`. Equal texts may share one call.
    fn map(&self, rows: Range<usize>, code: &dyn Fn(Option<&str>) -> u32, out: &mut [u32]);
}

pub enum Column<'a> {
    Numbers(Box<dyn Numbers + Send + 'a>),
    Texts(Box<dyn Texts + Send + 'a>),
}

/// Columns of one length.
pub struct Frame<'a> {
    pub columns: Vec<Column<'a>>,
    pub rows: usize,
}

/// Converts each value, with vector instructions where the processor has them for its type.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn widen<T: Copy, F: Fn(T) -> f64>(values: &[T], convert: F, out: &mut [f64]) {
    out.iter_mut().zip(values).for_each(|(out, &value)| *out = convert(value));
}

macro_rules! slice_as_numbers {
    ($float:ty, $run:ident) => {
        impl Numbers for &[$float] {
            fn runs(&self, rows: Range<usize>, visit: &mut dyn FnMut(Range<usize>, Run<'_>)) {
                visit(0..rows.len(), Run::$run(&self[rows]));
            }

            fn gather(&self, rows: &[usize]) -> Vec<f64> {
                rows.iter().map(|&row| f64::from(self[row])).collect()
            }
        }

        impl<'a> From<&'a [$float]> for Column<'a> {
            fn from(values: &'a [$float]) -> Self {
                Self::Numbers(Box::new(values))
            }
        }
    };
}

slice_as_numbers!(f32, F32);
slice_as_numbers!(f64, F64);
