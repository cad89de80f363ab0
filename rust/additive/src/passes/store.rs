//! This machine's shards: in memory up to a limit, and beyond it in a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use stumprank_data::{Monitor, Result};

use super::answer::answer;
use super::shard::{Batch, Encoding, SHARD_ROWS, Shard};
use super::{Request, Source, Sums, Tables};

/// Shards are binned this many at a time, which bounds the memory held beyond the limit.
const WAVE: usize = 64;
/// Each thinned copy may take this part of the memory that is left, since a fit makes a few.
const THINNED_COPIES: usize = 4;

/// Thinning makes a copy, which is not worth it for more than this share of the rows.
pub const LARGEST_THINNED_SHARE: f64 = 0.7;
/// A small copy is made from a larger one, which the fit is likely to want too, up to this share.
const LARGEST_STEPPING_STONE: f64 = 0.3;
/// Each coarser problem has this many times fewer rows. As a power of two it divides exactly, so
/// each copy can be made from the next larger one.
pub const THINNING: f64 = 8.0;

enum Place {
    Memory(Box<Shard>),
    Disk(Range<u64>),
}

pub struct Store {
    encoding: Arc<Encoding>,
    /// Each with its number of rows.
    shards: Vec<(usize, Place)>,
    first_row: usize,
    rows: usize,
    memory_left: Option<usize>,
    /// It has no name, so the system removes it however the process ends.
    spill: Option<Mutex<File>>,
    /// Copies of some of the rows, by their share, each made on first use.
    thinned: Mutex<Vec<(f64, Arc<Store>)>>,
}

/// The per-row facts that ranking all rows needs.
#[derive(Default)]
pub struct RowData {
    pub labels: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    pub folds: Vec<u8>,
}

impl Store {
    /// `first_row` numbers this store's rows apart from those of others in the same fit.
    pub fn new(encoding: Arc<Encoding>, first_row: usize, memory_limit: Option<usize>) -> Self {
        Self {
            encoding,
            shards: Vec::new(),
            first_row,
            rows: 0,
            memory_left: memory_limit,
            spill: None,
            thinned: Mutex::default(),
        }
    }

    pub fn append(&mut self, batch: &Batch<'_>, monitor: &Monitor) -> Result<()> {
        batch.check(&self.encoding.bins)?;
        let first_row = self.first_row + self.rows;
        for wave in batch.split().chunks(WAVE) {
            let bin = |rows: &Range<usize>| {
                monitor.check()?;
                Shard::new(&self.encoding, batch, rows.clone(), first_row)
            };
            for shard in wave.par_iter().map(bin).collect::<Result<Vec<_>>>()? {
                self.keep(shard)?;
            }
        }
        Ok(())
    }

    /// Frees the rows and their temporary file.
    pub fn clear(&mut self) {
        *self = Self::new(Arc::clone(&self.encoding), self.first_row, self.memory_left);
    }

    pub fn spilled_bytes(&self) -> u64 {
        let on_disk = |(_, place): &(_, Place)| match place {
            Place::Disk(bytes) => bytes.end - bytes.start,
            Place::Memory(_) => 0,
        };
        self.shards.iter().map(on_disk).sum()
    }

    pub fn scores(&self, tables: &Tables, monitor: &Monitor) -> Result<Vec<f64>> {
        let mut scores = vec![0.0; self.rows];
        let mut rest = scores.as_mut_slice();
        let parts = self.shards.iter().filter_map(|(rows, _)| rest.split_off_mut(..*rows));
        let parts: Vec<_> = parts.collect();
        self.shards.par_iter().zip(parts).try_for_each(|((_, place), out)| {
            monitor.check()?;
            self.with_shard(place, |shard| shard.scores(&shard.terms(&tables.crosses), tables, out))
        })?;
        Ok(scores)
    }

    pub fn row_data(&self) -> Result<RowData> {
        let mut data = RowData::default();
        for (_, place) in &self.shards {
            self.with_shard(place, |shard| {
                data.labels.extend(&shard.labels);
                data.folds.extend(shard.units.iter().map(|unit| unit.fold()));
                if let Some(weights) = &shard.weights {
                    data.weights.get_or_insert_default().extend(weights);
                }
            })?;
        }
        Ok(data)
    }

    /// About `share` of the units, in shards of the usual size.
    fn thinned(&self, share: f64, monitor: &Monitor) -> Result<Arc<Self>> {
        // The lock is not held during the work: a thread that waits in it could take up a task
        // that needs the lock.
        let made = || self.thinned.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, store)) = made().iter().find(|(own, _)| *own == share) {
            return Ok(Arc::clone(store));
        }
        let count =
            (share * self.rows as f64 / (2 * SHARD_ROWS) as f64).ceil().max(1.0) as usize * 2;
        let larger = (THINNING * share <= LARGEST_STEPPING_STONE)
            .then(|| self.thinned(THINNING * share, monitor))
            .transpose()?;
        let from = larger.as_deref().unwrap_or(self);
        let runs: Vec<_> = from.shards.chunks(from.shards.len().div_ceil(count).max(1)).collect();
        let thin = |run: &&[(usize, Place)]| {
            let part = |(_, place): &(usize, Place)| {
                monitor.check()?;
                from.with_shard(place, |shard| shard.thinned(share))
            };
            Ok(Shard::joining(&run.iter().map(part).collect::<Result<Vec<_>>>()?))
        };
        let room = self.memory_left.map(|left| left / THINNED_COPIES);
        let mut store = Self::new(Arc::clone(&self.encoding), self.first_row, room);
        for wave in runs.chunks(WAVE) {
            for shard in wave.par_iter().map(thin).collect::<Result<Vec<_>>>()? {
                store.keep(shard)?;
            }
        }
        let store = Arc::new(store);
        made().push((share, Arc::clone(&store)));
        Ok(store)
    }

    fn keep(&mut self, mut shard: Shard) -> Result<()> {
        let (rows, bytes) = (shard.len(), shard.bytes());
        if rows == 0 {
            return Ok(());
        }
        self.rows += rows;
        let place = if self.memory_left.is_none_or(|left| left >= bytes) {
            self.memory_left = self.memory_left.map(|left| left - bytes);
            shard.crossed = self.memory_left.is_none().then(Mutex::default);
            Place::Memory(Box::new(shard))
        } else {
            let file = match &mut self.spill {
                Some(file) => file,
                None => self.spill.insert(Mutex::new(tempfile::tempfile()?)),
            };
            let file = file.get_mut().unwrap_or_else(PoisonError::into_inner);
            let bytes = postcard::to_stdvec(&shard).map_err(io::Error::other)?;
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(&bytes)?;
            Place::Disk(start..start + bytes.len() as u64)
        };
        self.shards.push((rows, place));
        Ok(())
    }

    fn with_shard<T>(&self, place: &Place, work: impl FnOnce(&Shard) -> T) -> Result<T> {
        let range = match place {
            Place::Memory(shard) => return Ok(work(shard)),
            Place::Disk(range) => range,
        };
        let mut bytes = vec![0; (range.end - range.start) as usize];
        if let Some(file) = &self.spill {
            let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(range.start))?;
            file.read_exact(&mut bytes)?;
        }
        Ok(work(&postcard::from_bytes(&bytes).map_err(io::Error::other)?))
    }

    /// Halving fixes the order of every addition, whichever threads take the halves.
    fn reduce(
        &self,
        shards: &[(usize, Place)],
        work: &(impl Fn(&Shard) -> Sums + Sync),
        monitor: &Monitor,
    ) -> Result<Sums> {
        monitor.check()?;
        match shards {
            [] => Ok(Sums::default()),
            [(_, place)] => self.with_shard(place, work),
            _ => {
                let (left, right) = shards.split_at(shards.len() / 2);
                let half = |shards| self.reduce(shards, work, monitor);
                let (left, right) = rayon::join(|| half(left), || half(right));
                Ok(left?.merge(right?))
            }
        }
    }
}

impl Source for Store {
    fn answer(&self, request: &Request<'_>, monitor: &Monitor) -> Result<Sums> {
        let bins = &self.encoding.bins;
        let slot_counts: Vec<usize> = bins.iter().map(|bins| bins.shape().slots()).collect();
        let thinned = (request.row_share < 1.0).then(|| self.thinned(request.row_share, monitor));
        let thinned = thinned.transpose()?;
        let store = thinned.as_deref().unwrap_or(self);
        store.reduce(&store.shards, &|shard| answer(shard, &slot_counts, request), monitor)
    }

    fn store(&self) -> Result<&Store> {
        Ok(self)
    }
}
