//! The lines of a page.

use std::ops::Range;

use stumprank_data::binning::BYTE_SLOTS;

/// Some of the rungs of one feature's ladder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Condition {
    pub ladder: usize,
    rungs: [u64; BYTE_SLOTS / 64],
}

impl Condition {
    pub fn new(ladder: usize, rungs: Range<usize>) -> Self {
        rungs.fold(Self { ladder, rungs: Default::default() }, Self::toggled)
    }

    pub fn holds(&self, rung: usize) -> bool {
        self.rungs[rung / 64] >> (rung % 64) & 1 == 1
    }

    pub fn toggled(mut self, rung: usize) -> Self {
        self.rungs[rung / 64] ^= 1 << (rung % 64);
        self
    }

    pub fn by_rung(&self) -> [bool; BYTE_SLOTS] {
        std::array::from_fn(|rung| self.holds(rung))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// A step in a feature's table, from this rung up.
    Cut {
        ladder: usize,
        at: usize,
    },
    /// A rung that has a value of its own whenever its feature has a table.
    Level {
        ladder: usize,
        rung: usize,
    },
    Rule([Condition; 2]),
}

impl Form {
    /// The ladder in whose table it stands.
    pub fn table(&self) -> Option<usize> {
        match *self {
            Self::Cut { ladder, .. } | Self::Level { ladder, .. } => Some(ladder),
            Self::Rule(_) => None,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Line {
    pub form: Form,
    pub value: f64,
    /// The nats that the page would lose without it.
    pub worth: f64,
}

#[derive(Debug, Clone, Default)]
pub struct Page {
    pub intercept: f64,
    pub lines: Vec<Line>,
    /// With the first bin of each table.
    pub printed: usize,
}

impl Page {
    pub fn has_table(&self, ladder: usize) -> bool {
        self.lines.iter().any(|line| line.form.table() == Some(ladder))
    }

    /// In ascending order.
    pub fn cuts(&self, of: usize) -> Vec<usize> {
        let own = |line: &Line| match line.form {
            Form::Cut { ladder, at } if ladder == of => Some(at),
            _ => None,
        };
        let mut cuts: Vec<usize> = self.lines.iter().filter_map(own).collect();
        cuts.sort_unstable();
        cuts
    }
}
