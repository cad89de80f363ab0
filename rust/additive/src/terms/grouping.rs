//! A term as it is handed to the solver: its groups of slots, its constraint and its penalty.

use super::census::TermCensus;
use super::direction::Direction;
use super::penalty::Penalty;
use super::stumps::Stumps;

#[derive(Debug, Clone)]
pub struct Grouping {
    /// Which slots share a value. Interval groups are numbered first, in order. `None` follows
    /// the anchor, and is for slots without rows.
    pub group_of_slot: Vec<Option<usize>>,
    pub direction: Direction,
    pub penalty: Box<dyn Penalty>,
}

impl Grouping {
    /// A value for each of `slots`.
    pub fn by_slot(slots: usize, penalty: impl Penalty) -> Self {
        let group_of_slot = (0..slots).map(Some).collect();
        Self { group_of_slot, direction: Direction::Free, penalty: Box::new(penalty) }
    }

    /// Stumps, with a group for each interval and for each level that has rows.
    pub fn finest(census: &TermCensus, direction: Direction) -> Self {
        let mut groups = 0..;
        let has_value = |slot: usize| slot < census.shape.intervals || census.counts[slot] > 0.0;
        let slots = 0..census.shape.slots();
        let group_of_slot =
            slots.map(|slot| has_value(slot).then(|| groups.next()).flatten()).collect();
        Self { group_of_slot, direction, penalty: Box::new(Stumps::over(census.shape.intervals)) }
    }

    pub fn is_dropped(&self) -> bool {
        self.group_of_slot.iter().all(|&group| group == Some(0))
    }

    pub fn drop_term(&mut self) {
        self.group_of_slot.fill(Some(0));
        if self.penalty.kind::<Stumps>().is_none() {
            self.penalty = Box::new(Stumps::over(0));
        }
    }
}
