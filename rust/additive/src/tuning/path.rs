//! The record of the models that a search compared.

use crate::newton::solver::Solver;

#[derive(Debug, Clone, Copy)]
pub struct PathPoint {
    pub radius: f64,
    pub smoothing: f64,
    pub steps: usize,
    pub training_risk: f64,
    pub validation_risk: Option<f64>,
}

impl PathPoint {
    pub(crate) fn of(solver: &Solver<'_>) -> Self {
        let size = solver.layout.size(&solver.at.point);
        let (smoothing, training_risk) = (solver.strength.ridge, solver.at.risk);
        Self {
            radius: size.plain_norm,
            smoothing,
            steps: size.steps,
            training_risk,
            validation_risk: None,
        }
    }
}
