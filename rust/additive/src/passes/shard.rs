//! A block of binned rows, small enough to stay in the cache for the length of a pass.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};
use stumprank_data::binning::{Bins, check_columns};
use stumprank_data::cells::{Cells, Picks};
use stumprank_data::column::Frame;
use stumprank_data::cross::Cross;
use stumprank_data::histogram::GROUP;
use stumprank_data::holdout::{Holdout, Identities, Unit};
use stumprank_data::slots::{Slots, add_values};
use stumprank_data::{Error, Result};
use stumprank_stats::pairs::Queries;

use super::{Tables, lookups};

pub(super) const SHARD_ROWS: usize = 1 << 14;

/// Training rows as they arrive. A query must not continue in another batch.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub frame: &'a Frame<'a>,
    /// The loss's targets, or any grades for a ranker.
    pub labels: &'a [f64],
    pub weights: Option<&'a [f64]>,
    /// Added to each row's score.
    pub offsets: Option<&'a [f64]>,
    /// A hash of each row's validation group.
    pub groups: Option<&'a [u64]>,
    /// Query `q` is the rows from `queries[q]` to `queries[q + 1]`.
    pub queries: Option<&'a [usize]>,
}

impl<'a> Batch<'a> {
    pub fn new(frame: &'a Frame<'a>, labels: &'a [f64]) -> Self {
        Self { frame, labels, weights: None, offsets: None, groups: None, queries: None }
    }

    pub(super) fn check(&self, bins: &[Bins]) -> Result<()> {
        check_columns(bins, self.frame)?;
        let rows = self.frame.rows;
        let spans_rows = |starts: &[usize]| {
            starts.is_sorted() && starts.first().zip(starts.last()) == Some((&0, &rows))
        };
        let numbers = [Some(self.labels), self.weights, self.offsets];
        if numbers.iter().flatten().all(|numbers| numbers.len() == rows)
            && self.groups.is_none_or(|groups| groups.len() == rows)
            && self.queries.is_none_or(spans_rows)
        {
            Ok(())
        } else {
            Err(Error::Input("the batch's parts do not fit together".into()))
        }
    }

    /// Ranges of about equal length that cut no query. Their number is even, for two threads' sake.
    pub(super) fn split(&self) -> Vec<Range<usize>> {
        let rows = self.frame.rows;
        let count = if rows < SHARD_ROWS / 4 { 1 } else { rows.div_ceil(2 * SHARD_ROWS) * 2 };
        let boundary = |shard: usize| {
            let row = (rows as u128 * shard as u128 / count as u128) as usize;
            self.queries.map_or(row, |starts| starts[starts.partition_point(|&at| at < row)])
        };
        let ranges = (0..count).map(|shard| boundary(shard)..boundary(shard + 1));
        ranges.filter(|range| !range.is_empty()).collect()
    }
}

/// How a batch becomes shards.
pub struct Encoding {
    pub bins: Vec<Bins>,
    pub holdout: Holdout,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Shard {
    pub first_row: usize,
    /// In a thinned shard: each row's number among all rows.
    pub origins: Option<Vec<usize>>,
    pub columns: Arc<[Arc<Cells>]>,
    pub labels: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    offsets: Option<Vec<f64>>,
    pub units: Vec<Unit>,
    pub query_starts: Option<Vec<usize>>,
    #[serde(skip)]
    queries: OnceLock<Queries>,
    /// The columns of crosses by their ids, if memory is not limited.
    #[serde(skip)]
    pub crossed: Option<Mutex<BTreeMap<u64, Arc<Cells>>>>,
}

impl Shard {
    pub fn new(
        encoding: &Encoding,
        batch: &Batch<'_>,
        rows: Range<usize>,
        first_row: usize,
    ) -> Result<Self> {
        let columns: Arc<[Arc<Cells>]> = (encoding.bins.iter().zip(&batch.frame.columns))
            .map(|(bins, column)| Arc::new(Cells::new(Slots::encode(bins, column, rows.clone()))))
            .collect();
        let query_starts: Option<Vec<usize>> = batch.queries.map(|starts| {
            let from = starts.partition_point(|&at| at < rows.start);
            let inside = starts[from..].iter().take_while(|&&at| at <= rows.end);
            inside.map(|at| at - rows.start).collect()
        });
        let first_row = first_row + rows.start;
        let units = encoding.holdout.units(Identities {
            rows: rows.len(),
            first_row,
            columns: &columns.iter().map(Arc::as_ref).collect::<Vec<_>>(),
            groups: batch.groups.map(|groups| &groups[rows.clone()]),
            queries: query_starts.as_deref(),
        })?;
        let own = |values: &[f64]| values[rows.clone()].to_vec();
        Ok(Self {
            first_row,
            columns,
            labels: own(batch.labels),
            weights: batch.weights.map(own),
            offsets: batch.offsets.map(own),
            units,
            query_starts,
            ..Self::default()
        })
    }

    /// The rows whose units are within `share`. Those are whole queries.
    pub fn thinned(&self, share: f64) -> Self {
        let is_kept = |row: usize| self.units[row].is_within(share);
        let rows: Vec<usize> = (0..self.len()).filter(|&row| is_kept(row)).collect();
        let query_starts = self.query_starts.as_ref().map(|starts| {
            let kept = starts.windows(2).filter(|query| query[0] < query[1] && is_kept(query[0]));
            let mut own = vec![0];
            kept.for_each(|query| own.push(own[own.len() - 1] + query[1] - query[0]));
            own
        });
        let picks = Picks::new(&rows, self.len());
        let picked = |values: &[f64]| rows.iter().map(|&row| values[row]).collect();
        Self {
            origins: Some(rows.iter().map(|&row| self.origin(row)).collect()),
            columns: self.columns.iter().map(|cells| Arc::new(cells.take(&picks))).collect(),
            labels: picked(&self.labels),
            weights: self.weights.as_deref().map(picked),
            offsets: self.offsets.as_deref().map(picked),
            units: rows.iter().map(|&row| self.units[row]).collect(),
            query_starts,
            ..Self::default()
        }
    }

    /// The rows of thinned `parts` in turn.
    pub fn joining(parts: &[Self]) -> Self {
        fn chain<T: Copy>(own: &mut Option<Vec<T>>, more: &Option<Vec<T>>) {
            more.iter().for_each(|more| own.get_or_insert_default().extend(more));
        }
        let column = |at: usize| Cells::joining(parts.iter().map(|part| &*part.columns[at]));
        let width = parts.first().map_or(0, |part| part.columns.len());
        let columns = (0..width).map(column).map(Arc::new).collect();
        let mut joined = Self { columns, ..Self::default() };
        for part in parts {
            if let (Some(starts), before) = (&part.query_starts, joined.len()) {
                let own = joined.query_starts.get_or_insert_with(|| vec![0]);
                own.extend(starts[1..].iter().map(|end| before + end));
            }
            joined.labels.extend(&part.labels);
            joined.units.extend(&part.units);
            chain(&mut joined.origins, &part.origins);
            chain(&mut joined.weights, &part.weights);
            chain(&mut joined.offsets, &part.offsets);
        }
        joined
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// A row's number among all rows.
    pub fn origin(&self, row: usize) -> usize {
        self.origins.as_ref().map_or(self.first_row + row, |origins| origins[row])
    }

    /// The memory that it holds once in use.
    pub fn bytes(&self) -> usize {
        let vectors = [self.weights.is_some(), self.offsets.is_some(), self.origins.is_some()];
        let by_row = 12
            + 8 * vectors.into_iter().filter(|&present| present).count()
            + 16 * usize::from(self.query_starts.is_some());
        self.columns.iter().map(|slots| slots.bytes()).sum::<usize>() + self.len() * by_row
    }

    pub fn queries(&self) -> Option<(&Queries, &[usize])> {
        let starts = self.query_starts.as_deref()?;
        let prepare = || Queries::new(&self.labels, self.weights.as_deref(), starts);
        // Not `get_or_init`: a thread that waits inside it could take up a task that needs the cell.
        if self.queries.get().is_none() {
            let _ = self.queries.set(prepare());
        }
        self.queries.get().map(|queries| (queries, starts))
    }

    /// A column for each feature, and then for each cross.
    pub fn terms(&self, crosses: &[Arc<Cross>]) -> Arc<[Arc<Cells>]> {
        if crosses.is_empty() {
            return Arc::clone(&self.columns);
        }
        let crossed = |cross: &Arc<Cross>| {
            let encode = || Arc::new(Cells::new(cross.encode(|at| self.columns[at].slots())));
            let Some(kept) = &self.crossed else { return encode() };
            let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(kept.entry(cross.id()).or_insert_with(encode))
        };
        self.columns.iter().cloned().chain(crosses.iter().map(crossed)).collect()
    }

    /// Added in the order that a finished model uses, so the bits are the same.
    pub fn scores(&self, terms: &[Arc<Cells>], tables: &Tables, out: &mut [f64]) {
        out.fill(tables.intercept);
        for some in working(terms, tables).chunks(GROUP) {
            let columns: Vec<_> = some.iter().map(|(cells, _)| cells.transient_slots()).collect();
            add_values(columns.iter().zip(some).map(|(slots, term)| (&**slots, term.1)), out);
        }
        self.add_offsets(out);
    }

    /// The same but for rounding, at the cost of the stored cells alone. With `seven_digits`, that
    /// may be all that the tables' values keep.
    pub fn quick_scores(
        &self,
        terms: &[Arc<Cells>],
        tables: &Tables,
        seven_digits: bool,
        out: &mut [f64],
    ) {
        let terms = working(terms, tables);
        let listed = || terms.iter().filter_map(|(cells, table)| Some((cells.sparse()?, table)));
        out.fill(
            listed().fold(tables.intercept, |sum, (cells, table)| sum + table[cells.common()]),
        );
        for (cells, table) in listed() {
            let usual = table[cells.common()];
            cells
                .entries()
                .iter()
                .for_each(|entry| out[entry.row()] += table[entry.slot()] - usual);
        }
        let bytes = terms.iter().filter_map(|&(cells, table)| match cells {
            Cells::Dense(Slots::Bytes(slots)) => Some((slots.as_slice(), table)),
            _ => None,
        });
        let is_rounded = seven_digits && lookups::add_rounded(&bytes.collect::<Vec<_>>(), out);
        let rest = terms.iter().filter_map(|&(cells, table)| match cells {
            Cells::Dense(Slots::Bytes(_)) if is_rounded => None,
            Cells::Dense(slots) => Some((slots, table)),
            Cells::Sparse(_) => None,
        });
        add_values(rest, out);
        self.add_offsets(out);
    }

    fn add_offsets(&self, scores: &mut [f64]) {
        if let Some(offsets) = &self.offsets {
            scores.iter_mut().zip(offsets).for_each(|(score, offset)| *score += offset);
        }
    }
}

/// The terms whose tables are not all zero.
fn working<'a>(terms: &'a [Arc<Cells>], tables: &'a Tables) -> Vec<(&'a Cells, &'a [f64])> {
    let pairs = terms.iter().map(Arc::as_ref).zip(tables.values.iter().map(Vec::as_slice));
    pairs.filter(|(_, table)| table.iter().any(|&value| value != 0.0)).collect()
}
