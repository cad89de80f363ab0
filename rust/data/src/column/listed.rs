//! A column of numbers that has one value in most rows, and lists the others.

use std::ops::Range;

use multiversion::multiversion;

use super::{Numbers, Run};
use crate::cells::{for_each_unlike, majority, probed_rows};
use crate::holdout::word_of;

const BUFFER: usize = 1024;
/// A list is made only if it holds no more than one row in this many.
const ROWS_AN_ENTRY: usize = 8;

#[derive(Clone, Copy)]
pub struct Listed<'a> {
    /// The value of every row that is not listed. A listed row may have it too.
    pub usual: f64,
    /// They ascend.
    pub rows: &'a [u32],
    /// One for each of `rows`.
    pub values: &'a dyn Numbers,
}

/// The parts of a [`Listed`].
#[derive(Debug, Default)]
pub struct List {
    pub usual: f64,
    pub rows: Vec<u32>,
    pub values: Vec<f64>,
}

/// Rows to take from many columns, in any order and as often as wanted.
pub struct Order {
    /// Row `r` goes to the places from `starts[r]` to `starts[r + 1]` of `places`.
    starts: Vec<u32>,
    places: Vec<u32>,
    has_repeats: bool,
}

impl Order {
    /// `rows` lie below `among`.
    pub fn new(rows: &[usize], among: usize) -> Self {
        let mut places: Vec<u32> = (0..rows.len() as u32).collect();
        places.sort_by_key(|&place| rows[place as usize]);
        let mut starts = vec![0; among + 1];
        rows.iter().for_each(|&row| starts[row + 1] += 1);
        let has_repeats = starts.iter().any(|&count| count > 1);
        (0..among).for_each(|row| starts[row + 1] += starts[row]);
        // So that a row that is not taken has a place to read.
        places.push(0);
        Self { starts, places, has_repeats }
    }
}

impl Listed<'_> {
    /// The entries whose rows are among `rows`.
    pub fn within(&self, rows: &Range<usize>) -> Range<usize> {
        let before = |end: usize| self.rows.partition_point(|&row| (row as usize) < end);
        before(rows.start)..before(rows.end)
    }

    pub fn all_values(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.rows.len()];
        self.values.read(0..values.len(), &mut values);
        values
    }

    pub fn take(&self, order: &Order) -> List {
        let span =
            |row: u32| order.starts[row as usize] as usize..order.starts[row as usize + 1] as usize;
        let (entries, mut pairs) = (self.rows.iter().zip(self.all_values()), Vec::new());
        if order.has_repeats {
            for (&row, value) in entries {
                pairs.extend(order.places[span(row)].iter().map(|&place| (place, value)));
            }
        } else {
            // Each is written, and only those taken are kept: a branch would be a coin's toss.
            pairs.resize(self.rows.len(), (0, 0.0));
            let mut kept = 0;
            for (&row, value) in entries {
                pairs[kept] = (order.places[span(row).start], value);
                kept += span(row).len();
            }
            pairs.truncate(kept);
        }
        pairs.sort_unstable_by_key(|pair| pair.0);
        let (rows, values) = pairs.into_iter().unzip();
        List { usual: self.usual, rows, values }
    }
}

impl Numbers for Listed<'_> {
    fn runs(&self, rows: Range<usize>, visit: &mut dyn FnMut(Range<usize>, Run<'_>)) {
        let entries = self.within(&rows);
        let mut values = vec![0.0; entries.len()];
        self.values.read(entries.clone(), &mut values);
        let mut entries = self.rows[entries].iter().zip(values).peekable();
        let mut buffer = [0.0; BUFFER];
        for start in rows.clone().step_by(BUFFER) {
            let out = &mut buffer[..BUFFER.min(rows.end - start)];
            out.fill(self.usual);
            let end = start + out.len();
            while let Some((&row, value)) = entries.next_if(|entry| (*entry.0 as usize) < end) {
                out[row as usize - start] = value;
            }
            visit(start - rows.start..end - rows.start, Run::F64(out));
        }
    }

    fn gather(&self, rows: &[usize]) -> Vec<f64> {
        let (mut entries, mut places, mut entry) = (Vec::new(), Vec::new(), 0);
        // Among a few rows, each is sought by halving.
        let is_far = self.rows.len() > 8 * rows.len();
        for (place, &row) in rows.iter().enumerate() {
            let (rest, is_before) = (&self.rows[entry..], |next: &u32| (*next as usize) < row);
            entry += if is_far {
                rest.partition_point(is_before)
            } else {
                rest.iter().take_while(|next| is_before(next)).count()
            };
            if self.rows.get(entry).is_some_and(|&next| next as usize == row) {
                entries.push(entry);
                places.push(place);
            }
        }
        let mut out = vec![self.usual; rows.len()];
        places
            .into_iter()
            .zip(self.values.gather(&entries))
            .for_each(|(at, value)| out[at] = value);
        out
    }

    fn listed(&self) -> Option<Listed<'_>> {
        Some(*self)
    }
}

impl List {
    /// `None` unless a few rows suggest, and all confirm, that the list is short.
    pub fn of(column: &dyn Numbers, rows: usize) -> Option<Self> {
        u32::try_from(rows).ok()?;
        let probed = column.gather(&probed_rows(rows).collect::<Vec<_>>());
        let word = majority(probed.iter().map(|&value| word_of(value)))?;
        if probed.iter().filter(|&&value| word_of(value) != word).count() * ROWS_AN_ENTRY
            > 2 * probed.len()
        {
            return None;
        }
        let mut list = Self { usual: f64::from_bits(word), ..Self::default() };
        for start in (0..rows).step_by(16 * BUFFER) {
            column.runs(start..rows.min(start + 16 * BUFFER), &mut |place, run| match run {
                Run::F32(values) => list.extend(start + place.start, values),
                Run::F64(values) => list.extend(start + place.start, values),
            });
            if list.rows.len() * ROWS_AN_ENTRY > rows {
                return None;
            }
        }
        list.rows.shrink_to_fit();
        list.values.shrink_to_fit();
        Some(list)
    }

    fn extend<T: Copy + Into<f64>>(&mut self, first_row: usize, values: &[T]) {
        let mut flags = [0; BUFFER];
        for (values, start) in values.chunks(BUFFER).zip((first_row..).step_by(BUFFER)) {
            flag_unusual(values, self.usual, &mut flags);
            for_each_unlike(&flags[..values.len()], 0, |at| {
                self.rows.push((start + at) as u32);
                self.values.push(values[at].into());
            });
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn flag_unusual<T: Copy + Into<f64>>(values: &[T], usual: f64, flags: &mut [u8]) {
    let pairs = flags.iter_mut().zip(values);
    if usual.is_nan() {
        pairs.for_each(|(flag, &value)| *flag = u8::from(!value.into().is_nan()));
    } else {
        pairs.for_each(|(flag, &value)| *flag = u8::from(value.into() != usual));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{bits, uniform};

    #[test]
    fn a_list_reads_as_the_column_that_it_was_made_from() {
        let words = |values: &[f64]| values.iter().map(|&x| word_of(x)).collect::<Vec<_>>();
        for (seed, usual) in (0..).zip([0.0, -999.0, f64::NAN]) {
            let other = |row| [f64::NAN, 0.0, uniform(2, row)][bits(3, row) as usize % 3];
            let value = |row| if uniform(seed, row) < 0.05 { other(row) } else { usual };
            let column: Vec<f64> = (0..20_000).map(value).collect();
            let list = List::of(&column.as_slice(), column.len()).unwrap();
            let listed = Listed { usual, rows: &list.rows, values: &list.values.as_slice() };

            let mut read = vec![0.0; 17_000];
            listed.read(1500..18_500, &mut read);
            assert_eq!(words(&read), words(&column[1500..18_500]));

            let row = |at| if seed == 0 { 19_000 - 2 * at } else { bits(4, at) % 20_000 };
            let mut rows: Vec<usize> = (0..9000).map(|at| row(at) as usize).collect();
            let naive = |rows: &[usize]| rows.iter().map(|&row| column[row]).collect::<Vec<_>>();
            let taken = listed.take(&Order::new(&rows, column.len()));
            Listed { usual, rows: &taken.rows, values: &taken.values.as_slice() }
                .read(0..9000, &mut read[..9000]);
            assert_eq!(words(&read[..9000]), words(&naive(&rows)));
            rows.sort_unstable();
            assert_eq!(words(&listed.gather(&rows)), words(&naive(&rows)));
        }
    }
}
