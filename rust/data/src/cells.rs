//! A column of slots as passes keep it. One that is mostly one slot lists only its other rows, and
//! that slot's sums follow by subtraction.

use std::borrow::Cow;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::slots::Slots;

/// A list pays while it holds no more than this share of the rows.
const MOST_LISTED: f64 = 0.4;
/// The rows that are read to guess a column's commonest value.
pub const PROBED_ROWS: usize = 64;
const SLOT_BITS: u32 = u8::BITS;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Cells {
    Dense(Slots),
    Sparse(Sparse),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sparse {
    rows: usize,
    common: u8,
    entries: Vec<Entry>,
    #[serde(skip)]
    written_out: OnceLock<Slots>,
}

/// A row and its slot.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Entry(u32);

impl Entry {
    const MOST_ROWS: usize = 1 << (u32::BITS - SLOT_BITS);

    #[inline(always)]
    fn new(row: usize, slot: usize) -> Self {
        Self((row as u32) << SLOT_BITS | slot as u32)
    }

    #[inline(always)]
    pub fn row(self) -> usize {
        (self.0 >> SLOT_BITS) as usize
    }

    #[inline(always)]
    pub fn slot(self) -> usize {
        usize::from(self.0 as u8)
    }
}

/// Some of a shard's rows, to be taken from each of its columns.
pub struct Picks<'a> {
    rows: &'a [usize],
    among: usize,
    /// For each of the shard's rows: one more than its place among them, or zero.
    places: OnceLock<Vec<u32>>,
}

impl<'a> Picks<'a> {
    /// `rows` ascend, and lie below `among`.
    pub fn new(rows: &'a [usize], among: usize) -> Self {
        Self { rows, among, places: OnceLock::new() }
    }

    fn places(&self) -> &[u32] {
        self.places.get_or_init(|| {
            let mut places = vec![0; self.among];
            self.rows.iter().zip(1..).for_each(|(&row, place)| places[row] = place);
            places
        })
    }
}

impl Sparse {
    fn new(rows: usize, common: u8, entries: Vec<Entry>) -> Self {
        Self { rows, common, entries, written_out: OnceLock::new() }
    }

    fn of(slots: &[u8]) -> Option<Self> {
        let common = majority(probed_rows(slots.len()).map(|row| slots[row]))?;
        let count = |some: &[u8]| some.iter().map(|&slot| u16::from(slot != common)).sum::<u16>();
        let others: usize = slots.chunks(1 << 15).map(|some| usize::from(count(some))).sum();
        if !is_worth_listing(others, slots.len()) {
            return None;
        }
        let mut entries = Vec::with_capacity(others);
        for_each_unlike(slots, common, |row| entries.push(Entry::new(row, slots[row].into())));
        Some(Self::new(slots.len(), common, entries))
    }

    /// The slot of every row that is not listed.
    pub fn common(&self) -> usize {
        self.common.into()
    }

    /// In the order of their rows.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    fn write_out(&self) -> Slots {
        let mut slots = vec![self.common; self.rows];
        self.entries.iter().for_each(|entry| slots[entry.row()] = entry.slot() as u8);
        Slots::Bytes(slots)
    }

    fn take(&self, picks: &Picks<'_>) -> Self {
        let (places, mut kept) = (picks.places(), 0);
        let mut entries = vec![Entry::default(); self.entries.len()];
        // Each is written, and only those picked are kept: a branch would be a coin's toss.
        for entry in &self.entries {
            let place = places[entry.row()];
            entries[kept] = Entry::new(place.wrapping_sub(1) as usize, entry.slot());
            kept += usize::from(place > 0);
        }
        Self::new(picks.rows.len(), self.common, entries[..kept].to_vec())
    }
}

impl Cells {
    pub fn new(slots: Slots) -> Self {
        let Slots::Bytes(bytes) = &slots else { return Self::Dense(slots) };
        Sparse::of(bytes).map_or(Self::Dense(slots), Self::Sparse)
    }

    /// The rows of `parts` in turn. They are all of one feature.
    pub fn joining<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut joined = Slots::Bytes(Vec::new());
        parts.into_iter().for_each(|part| joined.append(&part.transient_slots()));
        Self::new(joined)
    }

    #[inline]
    pub fn sparse(&self) -> Option<&Sparse> {
        match self {
            Self::Dense(_) => None,
            Self::Sparse(sparse) => Some(sparse),
        }
    }

    /// A slot for every row. A sparse column writes them out on first use, and keeps them.
    #[inline]
    pub fn slots(&self) -> &Slots {
        match self {
            Self::Dense(slots) => slots,
            Self::Sparse(sparse) => sparse.written_out.get_or_init(|| sparse.write_out()),
        }
    }

    /// The same, for one use.
    pub fn transient_slots(&self) -> Cow<'_, Slots> {
        self.sparse().map_or_else(|| Cow::Borrowed(self.slots()), |own| Cow::Owned(own.write_out()))
    }

    #[inline]
    pub fn at(&self, row: usize) -> usize {
        self.slots().at(row)
    }

    pub fn len(&self) -> usize {
        self.sparse().map_or_else(|| self.slots().len(), |sparse| sparse.rows)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The cells that a kernel visits.
    pub fn stored(&self) -> usize {
        self.sparse().map_or_else(|| self.len(), |sparse| sparse.entries.len())
    }

    pub fn bytes(&self) -> usize {
        self.sparse().map_or_else(|| self.slots().bytes(), |sparse| size_of_val(sparse.entries()))
    }

    pub fn take(&self, picks: &Picks<'_>) -> Self {
        match self {
            Self::Dense(slots) => Self::Dense(slots.take(picks.rows)),
            Self::Sparse(sparse) => Self::Sparse(sparse.take(picks)),
        }
    }
}

fn is_worth_listing(others: usize, rows: usize) -> bool {
    rows <= Entry::MOST_ROWS && others as f64 <= MOST_LISTED * rows as f64
}

/// A few rows from all over a column, at steps that fall in with no period.
pub fn probed_rows(rows: usize) -> impl Iterator<Item = usize> + Clone {
    let step = (rows / PROBED_ROWS).max(1);
    (0..rows.min(PROBED_ROWS)).map(move |at| at * step + at * at % PROBED_ROWS * step / PROBED_ROWS)
}

/// The value that over half of them have, by the vote of Boyer and Moore.
pub fn majority<T: Copy + PartialEq>(values: impl Iterator<Item = T> + Clone) -> Option<T> {
    let (mut leader, mut lead) = (values.clone().next()?, 0);
    for value in values.clone() {
        leader = if lead == 0 { value } else { leader };
        lead += if value == leader { 1 } else { -1 };
    }
    let margin: i32 = values.map(|value| if value == leader { 1 } else { -1 }).sum();
    (margin > 0).then_some(leader)
}

/// Visits in order the place of each byte that is not `common`, testing 64 of them at a time.
#[inline(always)]
pub fn for_each_unlike(bytes: &[u8], common: u8, mut visit: impl FnMut(usize)) {
    const ONES: u64 = u64::MAX / 255;
    const LOW: u64 = 0x7f * ONES;
    // Multiplying by it brings the lowest bit of each byte into the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;

    let (blocks, rest) = bytes.as_chunks::<64>();
    for (at, block) in blocks.iter().enumerate() {
        let mut mask = 0;
        for (place, word) in block.as_chunks::<8>().0.iter().enumerate() {
            let unlike = u64::from_le_bytes(*word) ^ (u64::from(common) * ONES);
            let flags = ((((unlike & LOW) + LOW) | unlike) >> 7) & ONES;
            mask |= (flags.wrapping_mul(GATHER) >> 56) << (8 * place);
        }
        while mask != 0 {
            visit(64 * at + mask.trailing_zeros() as usize);
            mask &= mask - 1;
        }
    }
    (bytes.len() - rest.len()..bytes.len()).filter(|&at| bytes[at] != common).for_each(visit);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{bits, uniform};

    #[test]
    fn either_form_holds_the_slots_that_it_was_given() {
        for seed in 0..300 {
            let (rows, share) = (bits(seed, 0) as usize % 700, uniform(seed, 1).powi(3));
            let slot =
                |row: u64| if uniform(seed, 9 + row) < share { bits(row, seed) } else { seed };
            let slots: Vec<u8> = (0..rows as u64).map(|row| slot(row) as u8).collect();
            let cells = Cells::new(Slots::Bytes(slots.clone()));
            assert!(share > 0.2 || rows < 50 || cells.stored() < rows / 2);

            let picked: Vec<usize> = (0..rows).filter(|&r| uniform(7, r as u64) < 0.3).collect();
            let taken = cells.take(&Picks::new(&picked, rows));
            let joined = Cells::joining([&cells, &taken]);
            let naive = slots.iter().chain(picked.iter().map(|&row| &slots[row]));
            assert!((0..joined.len()).map(|row| joined.at(row) as u8).eq(naive.copied()));
        }
    }
}
