//! The constraint on the order of a feature's intervals.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Free,
    Up,
    Down,
    /// Up to the interval at this place, and down after it.
    Peak(usize),
    Valley(usize),
}

impl Direction {
    /// Whether the values may jump so, from the interval at `place` to the next.
    pub fn allows(self, place: usize, jump: f64) -> bool {
        match self {
            Self::Free => true,
            Self::Up => jump >= 0.0,
            Self::Down => jump <= 0.0,
            Self::Peak(top) => jump == 0.0 || (jump > 0.0) == (place < top),
            Self::Valley(bottom) => Self::Peak(bottom).allows(place, -jump),
        }
    }
}
