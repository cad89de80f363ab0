//! What a solve is to reach, and how closely.

use super::problem::Problem;
use crate::terms::penalty::Strength;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Goal {
    Radius { radius: f64, ridge: f64 },
    Penalty(Strength),
}

impl Goal {
    /// The same goal for a problem on part of the rows, where the same evidence is a larger share
    /// of the mean risk.
    pub fn for_part(self, problem: &Problem<'_>) -> Self {
        let share = problem.training_share();
        match self {
            Self::Penalty(Strength { l1, ridge }) => {
                Self::Penalty(Strength { l1: l1 / share.sqrt(), ridge: ridge / share })
            }
            radius => radius,
        }
    }

    pub fn ridge(self) -> f64 {
        match self {
            Self::Radius { ridge, .. } | Self::Penalty(Strength { ridge, .. }) => ridge,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// One step of a few sweeps, where the objective is smooth; otherwise rough.
    Short,
    /// Enough to compare models: the gap is a fraction of the penalty. The hinge stays smoothed.
    Rough,
    Final,
}
