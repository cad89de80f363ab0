//! What the user asks of each feature.

use super::census::TermCensus;
use super::direction::Direction;
use super::gaussian::{Basis, Gaussian};
use super::grouping::Grouping;
use crate::tuned::scales::LABEL_VARIANCE;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Monotone {
    Given(Direction),
    /// In the direction that fits better.
    Auto,
    /// As `Auto`, unless the data contradict both directions.
    WhereSupported,
    /// With the turn that fits best.
    Peak,
    Valley,
}

impl Monotone {
    pub fn turns(self) -> bool {
        matches!(self, Self::Peak | Self::Valley)
    }

    /// The directions that it may take over so many intervals, if it takes one.
    pub fn choices(self, intervals: usize) -> Vec<Direction> {
        match self {
            Self::Given(direction) => vec![direction],
            Self::Auto | Self::WhereSupported => vec![Direction::Up, Direction::Down],
            Self::Peak => (0..intervals).map(Direction::Peak).collect(),
            Self::Valley => (0..intervals).map(Direction::Valley).collect(),
        }
    }
}

/// The value of missing rows, and of labels that have no slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    Fitted,
    /// Zero, which is the mean of the intervals or categories.
    Neutral,
    /// The highest that the feature has.
    Worst,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Stumps,
    /// Categories so many that each gets a shrunk value of its own, outside the radius.
    ManyLabels,
    /// One slope, outside the radius. It always stays, and is in no grid or rule.
    Linear,
}

#[derive(Debug, Clone, Copy)]
pub struct Treatment {
    pub monotone: Monotone,
    /// Whether its levels are categories, which may be grouped, and not special codes.
    pub categorical: bool,
    /// Whether its intervals are labels in their order, the first being that of unseen ones.
    pub ordered_labels: bool,
    /// Whether the user chose its bins, which then stay.
    pub fixed: bool,
    pub role: Role,
    pub max_levels: Option<usize>,
    /// Whether it stays whatever the evidence, and before others under `max_features`.
    pub keep: bool,
    pub missing: Missing,
    pub may_cross: bool,
    /// The fewest independent rows of a pair of labels that a table lists. At least one.
    pub min_label_rows: usize,
}

impl Treatment {
    /// Whether it needs no evidence.
    pub fn stays(&self) -> bool {
        self.keep || self.fixed
    }

    pub fn first_direction(&self) -> Direction {
        if let Monotone::Given(direction) = self.monotone { direction } else { Direction::Free }
    }

    /// A linear feature's is `Slope::grouping`, which needs more than the census.
    pub fn first_grouping(&self, census: &TermCensus) -> Grouping {
        match self.role {
            Role::ManyLabels => {
                let basis = Basis::Labels { trend: None };
                Grouping::by_slot(
                    census.shape.slots(),
                    Gaussian { variance: LABEL_VARIANCE, basis },
                )
            }
            Role::Stumps | Role::Linear => Grouping::finest(census, self.first_direction()),
        }
    }
}
