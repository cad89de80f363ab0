//! How many independent cases carry each label of a column.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use stumprank_data::column::Column;
use stumprank_data::holdout::word_of;
use stumprank_data::random::bits;

use crate::coded::Coded;

const FEW_COLUMNS: usize = 4;

/// What makes two rows one case.
#[derive(Clone, Copy)]
pub enum Cases<'a> {
    /// Nothing does.
    Rows,
    Ids(&'a [u64]),
    /// Agreeing in these columns.
    Copies(&'a [Column<'a>]),
}

/// By label, in the order in which they first occur.
#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    pub first_rows: Vec<usize>,
    pub rows: Vec<u32>,
    /// Whether it has enough cases.
    pub is_proven: Vec<bool>,
    /// Each distinct case of the other labels, after the label. More rows may yet prove those.
    pub witnesses: Vec<(u32, u64)>,
}

impl Cases<'_> {
    /// `rows` ascend.
    fn of(self, rows: &[usize]) -> Vec<u64> {
        let columns = match self {
            Self::Rows => return rows.iter().map(|&row| row as u64).collect(),
            Self::Ids(ids) => return rows.iter().map(|&row| ids[row]).collect(),
            Self::Copies(columns) => columns,
        };
        let mut hashes = vec![0; rows.len()];
        for column in columns {
            let words = words_at(column, rows).into_iter();
            hashes.iter_mut().zip(words).for_each(|(hash, word)| *hash = bits(*hash, word));
        }
        hashes
    }
}

/// Equal for equal values.
fn words_at(column: &Column<'_>, rows: &[usize]) -> Vec<u64> {
    match column {
        Column::Numbers(numbers) => numbers.gather(rows).into_iter().map(word_of).collect(),
        Column::Texts(texts) => {
            let hash = |text: Option<&str>| {
                text.map_or(0, |text| FixedState::default().hash_one(text) as u32)
            };
            let mut words = vec![0; rows.len()];
            let mut rest = words.as_mut_slice();
            for run in rows.chunk_by(|a, b| a + 1 == *b) {
                let out = rest.split_off_mut(..run.len()).expect("a word for each row");
                texts.map(run[0]..run[0] + run.len(), &hash, out);
            }
            words.into_iter().map(u64::from).collect()
        }
    }
}

/// If these are `all_rows`, no witness is of further use.
pub fn tally(column: &Coded, cases: Cases<'_>, least: usize, all_rows: bool) -> Tally {
    let counts = &column.counts;
    let mut tally = Tally { first_rows: column.firsts(), rows: counts.clone(), ..Tally::default() };
    if matches!(cases, Cases::Rows) {
        tally.is_proven = counts.iter().map(|&count| count as usize >= least).collect();
        return tally;
    }
    tally.is_proven = vec![false; counts.len()];
    let some = match cases {
        Cases::Copies(columns) if columns.len() > FEW_COLUMNS => {
            Some(Cases::Copies(&columns[..FEW_COLUMNS]))
        }
        _ => None,
    };
    // A label's first few rows nearly always prove it, and in a few columns, so most cells are
    // never hashed.
    let rounds =
        [(some, 2 * least, false), (Some(cases), 2 * least, true), (Some(cases), usize::MAX, true)];
    for (cases, most, is_whole) in rounds {
        let Some(cases) = cases else { continue };
        let fewest = if all_rows || !is_whole { least } else { 0 };
        let is_open = |label: usize| !tally.is_proven[label] && counts[label] as usize >= fewest;
        let wanted = (0..counts.len())
            .filter(|&at| is_open(at))
            .map(|at| most.min(counts[at] as usize))
            .sum();
        let mut taken = vec![0; counts.len()];
        let is_wanted = |&row: &usize| {
            let label = column.code(row);
            taken[label] += 1;
            is_open(label) && taken[label] <= most
        };
        let rows: Vec<usize> = (0..column.rows()).filter(is_wanted).take(wanted).collect();
        tally.witnesses =
            rows.iter().map(|&row| column.code(row) as u32).zip(cases.of(&rows)).collect();
        tally.witnesses.sort_unstable();
        tally.witnesses.dedup();
        for own in tally.witnesses.chunk_by(|a, b| a.0 == b.0) {
            tally.is_proven[own[0].0 as usize] = own.len() >= least;
        }
        tally.witnesses.retain(|witness| !tally.is_proven[witness.0 as usize]);
        if is_whole
            && tally.witnesses.iter().all(|witness| counts[witness.0 as usize] as usize <= most)
        {
            break;
        }
    }
    tally
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_label_is_proven_by_distinct_cases_however_its_rows_repeat() {
        let ids: Vec<u64> = (0..3000).map(|row| row / 12).collect();
        let column = Coded::new(ids.iter().map(|&id| bits(1, id) % 60));
        let amounts: Vec<f64> = ids.iter().map(|&id| id as f64).collect();
        let constant = vec![0.0; ids.len()];
        let columns =
            [&constant, &constant, &constant, &constant, &amounts].map(|c| c.as_slice().into());
        let cases_of = |label: u32| {
            let own = ids.iter().zip(column.codes()).filter(|each| each.1 == label);
            own.map(|each| each.0).collect::<BTreeSet<_>>().len()
        };
        let naive: Vec<usize> = (0..column.counts.len() as u32).map(cases_of).collect();
        for cases in [Cases::Ids(&ids), Cases::Copies(&columns), Cases::Copies(&columns[4..])] {
            assert_eq!(
                tally(&column, cases, 5, true).is_proven,
                tally(&column, cases, 5, false).is_proven
            );
            let found = tally(&column, cases, 5, false);
            assert_eq!(found.is_proven, naive.iter().map(|&n| n >= 5).collect::<Vec<_>>());
            assert_eq!(found.witnesses.len(), naive.iter().filter(|&&n| n < 5).sum());
        }
    }
}
