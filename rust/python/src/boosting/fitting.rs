//! The arguments and the result of a boosting fit.

use std::borrow::Cow;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use stumprank_boosting::regions::Family;
use stumprank_boosting::trees::{GrownTree, Growth};
use stumprank_boosting::tuned::CORNER_WIDTH;
use stumprank_boosting::{Census, Fit, Problem, Risk, Settings, Step};
use stumprank_data::loss::Loss;
use stumprank_data::{Error, Result};

use super::records::{AxisRecord, RegionRecord, StumpRecord, TreeRecord, convert};

/// `stumprank._fit.boosting.settings.BoostingSettings`.
#[derive(FromPyObject)]
pub struct Arguments {
    algorithm: String,
    base: String,
    cost: String,
    by_ndcg: bool,
    n_rounds: usize,
    learning_rate: f64,
    early_stopping: bool,
    radius: Option<f64>,
    max_leaves: usize,
    pub min_leaf_rows: usize,
    pub leaf_ridge: f64,
    row_share: f64,
    column_share: f64,
    seed: u64,
}

/// `stumprank._fit.boosting.rows.BoostedRows`.
#[derive(FromPyObject)]
pub struct Targets<'py> {
    pub values: PyReadonlyArray1<'py, f64>,
    pub weights: Option<PyReadonlyArray1<'py, f64>>,
    pub offsets: Option<Vec<usize>>,
    pub starts: Option<PyReadonlyArray1<'py, f64>>,
    pub folds: Option<(PyReadonlyArray1<'py, u8>, u8)>,
    pub first_given: Option<usize>,
}

#[derive(IntoPyObject)]
enum Rules {
    Stumps {
        stumps: Vec<StumpRecord>,
        #[pyo3(into_py_with = flat_arrays)]
        census: Census,
    },
    Trees {
        trees: Vec<TreeRecord>,
        gains: Vec<Vec<f64>>,
    },
    Regions {
        regions: Vec<RegionRecord>,
        axes: Vec<AxisRecord>,
    },
}

/// With every threshold kept, lists of Python floats would cost more than the fit.
fn flat_arrays<'py>(census: Cow<'_, Census>, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
    let arrays = census.iter().map(|slots| PyArray1::from_slice(py, slots.as_flattened()));
    arrays.collect::<Vec<_>>().into_bound_py_any(py)
}

#[derive(IntoPyObject)]
pub struct Outcome {
    intercept: f64,
    rules: Rules,
    terms: Vec<(usize, usize, f64)>,
    history: Vec<[f64; 4]>,
    validation: Vec<f64>,
    radius: Option<f64>,
    gap: Option<f64>,
}

impl Outcome {
    fn new<Rule>(fit: Fit<Rule>, export: impl FnOnce(Vec<Rule>) -> Rules) -> Self {
        let Fit { intercept, rules, terms, history, validation, radius, gap } = fit;
        let terms = terms.iter().map(|term| (term.round, term.rule, term.weight)).collect();
        let history = history.iter().map(|it| [it.error, it.weight, it.l1_norm, it.risk]).collect();
        Self { intercept, rules: export(rules), terms, history, validation, radius, gap }
    }
}

impl Arguments {
    pub fn settings(&self) -> Result<Settings> {
        let pairs = if self.by_ndcg { Risk::NdcgPairs } else { Risk::Pairs };
        let (risk, step) = match self.algorithm.as_str() {
            "logitboost" => (Risk::Rows, Step::Newton),
            "adaboost" | "marginboost" => (Risk::Rows, Step::Search),
            "marginboost_l1" => (Risk::Rows, Step::Ball(self.radius)),
            "newton" => (pairs, Step::Newton),
            "rankboost" => (pairs, Step::Bound),
            other => return Err(Error::Input(format!("there is no algorithm '{other}'"))),
        };
        let mut loss = Loss::named(&self.cost, 0.0)?;
        loss.smooth_corner(CORNER_WIDTH);
        let Self { n_rounds: rounds, learning_rate, early_stopping, .. } = *self;
        Ok(Settings { risk, loss, step, rounds, learning_rate, early_stopping })
    }

    pub fn solve(&self, problem: &Problem<'_>, monotone: &[f64]) -> Result<Outcome> {
        let Self { max_leaves, row_share, column_share, seed, .. } = *self;
        let family = match self.base.as_str() {
            "stump" => {
                let (fit, census) = problem.stumps(monotone)?;
                return Ok(Outcome::new(fit, |all| Rules::Stumps { stumps: convert(all), census }));
            }
            "tree" => {
                let growth = Growth { max_leaves, row_share, column_share, monotone, seed };
                return Ok(Outcome::new(problem.trees(growth)?, |all| {
                    let parts =
                        all.into_iter().map(|GrownTree { tree, gains }| (tree.into(), gains));
                    let (trees, gains) = parts.unzip::<TreeRecord, _, _, _>();
                    Rules::Trees { trees, gains }
                }));
            }
            "hyperplane" => Family::Hyperplanes,
            "box" => Family::Boxes,
            "ball" => Family::Balls,
            other => return Err(Error::Input(format!("there is no base class '{other}'"))),
        };
        let (fit, axes) = problem.regions(family, seed)?;
        Ok(Outcome::new(fit, |all| Rules::Regions { regions: convert(all), axes: convert(axes) }))
    }
}
