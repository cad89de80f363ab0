//! Several columns of slots as one, with a slot for each combination of their bands.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::binning::BYTE_SLOTS;
use crate::random::bits;
use crate::slots::{Slot, Slots};
use crate::translate::translated;
use crate::with_slots;

/// A slot has a bit for each of a cross's boxes.
pub const MOST_BOXES: usize = u8::BITS as usize;

/// A box: some features, each with whether each of its slots is inside.
pub type Conditions = Vec<(usize, Vec<bool>)>;

/// A feature whose slots are gathered into fewer bands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub feature: usize,
    pub band_of_slot: Vec<u32>,
    pub bands: usize,
}

/// Cells are numbered with the last axis running fastest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cross {
    axes: Vec<Axis>,
    /// If sparse, the cells that have a slot, in ascending order. All others share a last one.
    listed: Option<Vec<u64>>,
    /// Whether bands are sets of boxes, and a row's slot is the set that all of its bands hold.
    holds_boxes: bool,
    id: u64,
    #[serde(skip)]
    slot_of_cell: OnceLock<HashMap<u64, u32>>,
}

impl Cross {
    pub fn new(axes: Vec<Axis>, listed: Option<Vec<u64>>) -> Self {
        let of_axis = |axis: &Axis| {
            let start = bits(axis.feature as u64, axis.bands as u64);
            axis.band_of_slot.iter().fold(start, |hash, &band| bits(hash, band.into()))
        };
        let id = axes.iter().map(of_axis).chain(listed.iter().flatten().copied()).fold(0, bits);
        Self { axes, listed, holds_boxes: false, id, slot_of_cell: OnceLock::new() }
    }

    /// Up to [`MOST_BOXES`] as one column. Bit `b` of a row's slot says that it is in box `b`.
    pub fn of_boxes(boxes: &[Conditions]) -> Self {
        let (bands, mut sets) = (1 << boxes.len(), BTreeMap::new());
        for (bit, conditions) in boxes.iter().enumerate() {
            for (feature, inside) in conditions {
                let own =
                    sets.entry(*feature).or_insert_with(|| vec![bands as u32 - 1; inside.len()]);
                own.iter_mut().zip(inside).for_each(|(set, is)| *set &= !(u32::from(!is) << bit));
            }
        }
        let axes =
            sets.into_iter().map(|(feature, band_of_slot)| Axis { feature, band_of_slot, bands });
        let table = Self::new(axes.collect(), None);
        Self { holds_boxes: true, id: !table.id, ..table }
    }

    pub fn holds_boxes(&self) -> bool {
        self.holds_boxes
    }

    /// None for a table.
    pub fn boxes(&self) -> Vec<Conditions> {
        let conditions = |bit: u32| {
            let is_inside = move |set: &u32| set >> bit & 1 == 1;
            let own = self.axes.iter().filter(|axis| !axis.band_of_slot.iter().all(is_inside));
            own.map(|axis| (axis.feature, axis.band_of_slot.iter().map(is_inside).collect()))
                .collect()
        };
        (0..if self.holds_boxes { self.slots().ilog2() } else { 0 }).map(conditions).collect()
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn listed(&self) -> Option<&[u64]> {
        self.listed.as_deref()
    }

    /// A hash of its definition, under which its column can be kept.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn slots(&self) -> usize {
        if self.holds_boxes {
            return self.axes[0].bands;
        }
        let every = || self.axes.iter().map(|axis| axis.bands).product();
        self.listed.as_ref().map_or_else(every, |listed| listed.len() + 1)
    }

    /// One row's slot, given its slot in each feature.
    pub fn slot_of(&self, slot_in: impl Fn(usize) -> usize) -> usize {
        if self.holds_boxes {
            let sets = self.axes.iter().map(|axis| axis.band_of_slot[slot_in(axis.feature)]);
            return sets.fold(u32::MAX, |all, set| all & set) as usize;
        }
        let step = |cell: u64, axis: &Axis| {
            cell * axis.bands as u64 + u64::from(axis.band_of_slot[slot_in(axis.feature)])
        };
        self.slot_of_cell(self.axes.iter().fold(0, step)) as usize
    }

    /// Each row's cell, whether or not it is listed.
    pub fn cells<'a>(&self, column: impl Fn(usize) -> &'a Slots) -> Vec<u64> {
        let mut cells = vec![0; column(self.axes[0].feature).len()];
        for axis in &self.axes {
            with_slots!(column(axis.feature), slots => for (cell, slot) in cells.iter_mut().zip(slots) {
                *cell = *cell * axis.bands as u64 + u64::from(axis.band_of_slot[slot.index()]);
            });
        }
        cells
    }

    pub fn encode<'a>(&self, column: impl Fn(usize) -> &'a Slots) -> Slots {
        if self.holds_boxes || (self.listed.is_none() && self.slots() <= BYTE_SLOTS) {
            let bands = |axis: &Axis| translated(column(axis.feature), &axis.band_of_slot);
            let mut cells = bands(&self.axes[0]);
            for axis in &self.axes[1..] {
                let (rows, stride) = (cells.iter_mut().zip(bands(axis)), axis.bands as u8);
                if self.holds_boxes {
                    rows.for_each(|(set, own)| *set &= own);
                } else {
                    rows.for_each(|(cell, band)| *cell = *cell * stride + band);
                }
            }
            return Slots::Bytes(cells);
        }
        if let ([a, b], None) = (&self.axes[..], &self.listed)
            && a.bands.max(b.bands) <= BYTE_SLOTS
        {
            let [first, second] =
                [a, b].map(|axis| translated(column(axis.feature), &axis.band_of_slot));
            let cell =
                |(row, band): (&u8, &u8)| u32::from(*row) * b.bands as u32 + u32::from(*band);
            return Slots::Wide(first.iter().zip(&second).map(cell).collect());
        }
        let slots = self.cells(column).into_iter().map(|cell| self.slot_of_cell(cell));
        if self.slots() <= BYTE_SLOTS {
            Slots::Bytes(slots.map(|slot| slot as u8).collect())
        } else {
            Slots::Wide(slots.collect())
        }
    }

    fn slot_of_cell(&self, cell: u64) -> u32 {
        let Some(listed) = &self.listed else { return cell as u32 };
        let slots = self.slot_of_cell.get_or_init(|| listed.iter().copied().zip(0..).collect());
        slots.get(&cell).map_or(listed.len() as u32, |&slot| slot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_has_a_bit_for_each_box_that_holds() {
        let column = |j: u64| Slots::Bytes((0..500).map(|row| (bits(j, row) % 9) as u8).collect());
        let columns = [column(1), column(2), column(3)];
        let condition =
            |feature: usize, cut: usize| (feature, (0..9).map(|at| at >= cut).collect());
        let boxes: Vec<Conditions> = (1..=MOST_BOXES)
            .map(|at| vec![condition(0, 9 - at), condition(1 + at % 2, at)])
            .collect();
        for boxes in [&boxes[..1], &boxes[..3], &boxes] {
            let cross = Cross::of_boxes(boxes);
            let encoded = cross.encode(|feature| &columns[feature]);
            assert_eq!(cross.boxes(), boxes);
            for row in 0..500 {
                let holds = |own: &Conditions| own.iter().all(|(at, is)| is[columns[*at].at(row)]);
                let naive = boxes.iter().rfold(0, |set, own| set << 1 | usize::from(holds(own)));
                assert_eq!(encoded.at(row), naive);
                assert_eq!(cross.slot_of(|feature| columns[feature].at(row)), naive);
            }
        }
    }

    #[test]
    fn columns_match_the_cell_of_each_row() {
        for (bands, listed) in [(16, None), (40, None), (40, Some(vec![0, 41, 77, 1599]))] {
            let column = |j: u64| Slots::Bytes((0..900).map(|row| bits(j, row) as u8).collect());
            let columns = [column(1), column(2)];
            let band_of_slot: Vec<u32> = (0..256).map(|slot| slot % bands as u32).collect();
            let axis = |feature| Axis { feature, band_of_slot: band_of_slot.clone(), bands };
            let cross = Cross::new(vec![axis(1), axis(0)], listed.clone());
            let encoded = cross.encode(|feature| &columns[feature]);
            for row in 0..900 {
                let cell = columns[1].at(row) % bands * bands + columns[0].at(row) % bands;
                let place =
                    |all: &Vec<u64>| all.iter().position(|&c| c == cell as u64).unwrap_or(4);
                let naive = listed.as_ref().map_or(cell, place);
                assert_eq!(encoded.at(row), naive);
                assert_eq!(cross.slot_of(|feature| columns[feature].at(row)), naive);
            }
        }
    }
}
