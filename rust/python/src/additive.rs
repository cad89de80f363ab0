//! Stores of binned rows, and the additive solver on them.

use std::collections::BTreeMap;

use numpy::{IntoPyArray, PyArrayMethods, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use stumprank_additive::{
    Direction, Dropped, Fit, GivenAxis, GivenBands, Interactions, Limits, Locks, Missing, Monotone,
    PairWeight, Radius, Role, Rule, Settings, TermCensus, Treatment,
};
use stumprank_data::binning::{Bins, Shape};
use stumprank_data::loss::Loss;

use crate::runtime::to_python;
use crate::tables::PyFeatures;

/// `stumprank._fit.additive.plan.Settings`, whose values Python has checked.
#[derive(FromPyObject)]
struct PySettings {
    features: PyFeatures,
    treatments: Vec<PyTreatment>,
    interval_means: BTreeMap<usize, Vec<f64>>,
    loss: (String, f64),
    interactions: Option<PyInteractions>,
    pair_weight: Option<String>,
    radius: PyRadius,
    smoothing: Option<f64>,
    fit_intercept: bool,
    top: Option<f64>,
    min_bin_share: Option<f64>,
    min_bin_bads: Option<f64>,
    max_features: Option<usize>,
    max_lines: Vec<usize>,
    selects: bool,
    bands: Vec<Vec<GivenAxis>>,
    least_step: f64,
    seed: u64,
}

#[derive(FromPyObject)]
struct PyTreatment {
    monotone: Option<String>,
    categorical: bool,
    fixed: bool,
    role: String,
    max_levels: Option<usize>,
    keep: bool,
    min_label_rows: usize,
    missing: String,
    locks: Option<PyLocks>,
    ties: Option<Vec<usize>>,
}

#[derive(FromPyObject)]
struct PyLocks {
    groups: Vec<usize>,
    values: Vec<f64>,
    is_locked: Vec<bool>,
    conflict: String,
}

impl PyTreatment {
    fn convert(self, bins: &Bins) -> ((Shape, Treatment), Option<Locks>) {
        let Self { fixed, max_levels, keep, .. } = self;
        // Categories in order are intervals to the solver, the first being that of unseen labels.
        let (mut shape, is_ordered) = (bins.shape(), self.categorical && self.monotone.is_some());
        if is_ordered {
            shape = Shape { intervals: shape.missing(), levels: 0 };
        }
        let monotone = match self.monotone.as_deref() {
            None => Monotone::Given(Direction::Free),
            Some("increasing") => Monotone::Given(Direction::Up),
            Some("decreasing") => Monotone::Given(Direction::Down),
            Some("auto") => Monotone::Auto,
            Some("peak") => Monotone::Peak,
            Some("valley") => Monotone::Valley,
            Some(_) => Monotone::WhereSupported,
        };
        let role = match self.role.as_str() {
            "labels" => Role::ManyLabels,
            "linear" => Role::Linear,
            _ => Role::Stumps,
        };
        let missing = match self.missing.as_str() {
            "neutral" => Missing::Neutral,
            "worst" => Missing::Worst,
            _ => Missing::Fitted,
        };
        // A grid would give missing values a row of their own, and go flat where a slope goes on.
        let may_cross = missing == Missing::Fitted && role != Role::Linear;
        let categorical = self.categorical && !is_ordered;
        let treatment = Treatment {
            monotone,
            categorical,
            ordered_labels: is_ordered,
            fixed,
            role,
            max_levels,
            keep,
            missing,
            may_cross,
            min_label_rows: self.min_label_rows.max(1),
        };
        let locks = |PyLocks { groups, values, is_locked, conflict }| Locks {
            groups,
            values,
            is_locked,
            conflict,
        };
        ((shape, treatment), self.locks.map(locks))
    }
}

#[derive(FromPyObject)]
enum PyInteractions {
    Supported(usize),
    Auto(#[expect(dead_code, reason = "any text means it")] String),
    Given(Vec<Vec<usize>>),
}

#[derive(FromPyObject)]
enum PyRadius {
    Given(f64),
    Rule(String),
    Charged(Vec<(f64, f64)>),
}

impl PySettings {
    fn convert(self) -> PyResult<Settings> {
        let ties = self.treatments.iter().map(|treatment| treatment.ties.clone()).collect();
        let treatments = self.treatments.into_iter().zip(&self.features.0);
        let (features, locks) = treatments.map(|(treatment, bins)| treatment.convert(bins)).unzip();
        let limits = Limits {
            min_bin_share: self.min_bin_share,
            min_bin_events: self.min_bin_bads,
            max_features: self.max_features,
            max_lines: self.max_lines,
            selects: self.selects,
            least_step: self.least_step,
            locks,
            bands: GivenBands { grids: self.bands },
            edges: self.features.0.iter().map(|bins| bins.edges().to_vec()).collect(),
        };
        Ok(Settings {
            loss: Loss::named(&self.loss.0, self.loss.1).map_err(to_python)?,
            pair_weight: self.pair_weight.map(|name| match name.as_str() {
                "uniform" => PairWeight::Uniform,
                "ndcg" => PairWeight::Ndcg,
                _ => PairWeight::Auto,
            }),
            radius: match self.radius {
                PyRadius::Given(radius) => Radius::Given(radius),
                PyRadius::Rule(rule) if rule == "auto" => Radius::Validated,
                PyRadius::Rule(_) => Radius::Residual,
                PyRadius::Charged(charges) => Radius::Charged(charges),
            },
            smoothing: self.smoothing,
            fit_intercept: self.fit_intercept,
            top: self.top,
            limits,
            features,
            ties,
            interval_means: self.interval_means,
            interactions: match self.interactions {
                None => Interactions::None,
                Some(PyInteractions::Supported(most)) => Interactions::Supported(Some(most)),
                Some(PyInteractions::Auto(_)) => Interactions::Supported(None),
                Some(PyInteractions::Given(tuples)) => Interactions::Given(tuples),
            },
            seed: self.seed,
        })
    }
}

fn fit_to_dict(py: Python<'_>, fit: Fit) -> PyResult<Bound<'_, PyDict>> {
    let tally = |TermCensus { shape, counts, weights, outcomes, .. }: &TermCensus| {
        [&counts[..], weights, outcomes].concat().into_pyarray(py).reshape([3, shape.slots()])
    };
    let crosses = fit.tables.crosses.iter().map(|cross| {
        let axes = cross.axes().iter().map(|axis| (axis.feature, axis.band_of_slot.to_pyarray(py)));
        (axes.collect::<Vec<_>>(), cross.listed().map(|cells| cells.to_pyarray(py)))
    });
    let rule = |Rule { conditions, value, census }: &Rule| {
        let slots = |(feature, inside): &(usize, Vec<bool>)| {
            (*feature, inside.iter().map(|&is| u8::from(is)).collect::<Vec<u8>>())
        };
        let census = census.as_flattened().to_pyarray(py).reshape([3, 2])?;
        Ok((conditions.iter().map(slots).collect::<Vec<_>>(), *value, census))
    };
    let rules = fit.rules.iter().map(rule).collect::<PyResult<Vec<_>>>()?;
    let path = fit
        .path
        .iter()
        .map(|at| (at.radius, at.smoothing, at.steps, at.training_risk, at.validation_risk));
    let history = fit.history.iter().map(|at| (at.norm, at.steps, at.risk, at.gap, at.sweeps));
    let tables = fit.tables.values.into_iter().map(|table| table.into_pyarray(py));
    let groups = fit.groups.into_iter().map(|groups| groups.into_pyarray(py));
    let reason = |(feature, why): (usize, &Option<Dropped>)| {
        why.map(|why| match why {
            Dropped::Constant => (feature, "constant", feature),
            Dropped::CopyOf(other) => (feature, "copy", other),
            Dropped::Redundant => (feature, "redundant", feature),
            Dropped::Chance => (feature, "chance", feature),
        })
    };

    let dict = PyDict::new(py);
    dict.set_item(
        "dropped",
        fit.dropped.iter().enumerate().filter_map(reason).collect::<Vec<_>>(),
    )?;
    dict.set_item("held", fit.held)?;
    let errors = fit.errors.into_iter().map(|own| own.map(|own| own.into_pyarray(py)));
    dict.set_item("errors", errors.collect::<Vec<_>>())?;
    dict.set_item("intercept", fit.tables.intercept)?;
    dict.set_item("tables", tables.collect::<Vec<_>>())?;
    dict.set_item("groups", groups.collect::<Vec<_>>())?;
    dict.set_item(
        "census",
        fit.census.iter().map(|term| tally(term)).collect::<PyResult<Vec<_>>>()?,
    )?;
    dict.set_item("crosses", crosses.collect::<Vec<_>>())?;
    dict.set_item("rules", rules)?;
    let smaller = fit.smaller.into_iter().map(|fit| fit_to_dict(py, fit));
    dict.set_item("smaller", smaller.collect::<PyResult<Vec<_>>>()?)?;
    dict.set_item("scale", fit.scale)?;
    dict.set_item("relaxation", fit.relaxation)?;
    dict.set_item("radius", fit.radius)?;
    dict.set_item("smoothing", fit.smoothing)?;
    dict.set_item("gap", fit.gap)?;
    dict.set_item("tolerance", fit.tolerance)?;
    dict.set_item("reweighted", fit.reweighted)?;
    dict.set_item("link", fit.link.map(|link| (link.slope, link.shift, link.base_rate)))?;
    dict.set_item("top_cut", fit.top_cut)?;
    dict.set_item("path", path.collect::<Vec<_>>())?;
    dict.set_item("history", history.collect::<Vec<_>>())?;
    Ok(dict)
}

#[pyo3::pymodule(submodule)]
pub mod additive {
    use std::sync::Arc;

    use numpy::PyReadonlyArray1;
    use pyo3::prelude::*;
    use pyo3::types::{PyBytes, PyDict};
    use stumprank_additive::passes::{self, Batch, Encoding, Remote, Source};
    use stumprank_data::Error;

    use super::{PySettings, fit_to_dict};
    use crate::columns::PyFrame;
    use crate::holdout::{PyHoldout, slice};
    use crate::runtime::run_watched;
    use crate::tables::PyFeatures;

    /// `stumprank._fit.additive.plan.Rows`.
    #[derive(FromPyObject)]
    struct PyRows<'py> {
        columns: PyFrame,
        labels: PyReadonlyArray1<'py, f64>,
        weights: Option<PyReadonlyArray1<'py, f64>>,
        offsets: Option<PyReadonlyArray1<'py, f64>>,
        groups: Option<PyReadonlyArray1<'py, u64>>,
        queries: Option<Vec<usize>>,
    }

    #[pyclass]
    struct Store(passes::Store);

    #[pymethods]
    impl Store {
        #[new]
        fn new(
            features: PyFeatures,
            holdout: PyHoldout,
            first_row: usize,
            memory_limit: Option<usize>,
        ) -> Self {
            let encoding = Encoding { bins: features.0, holdout: holdout.into() };
            Self(passes::Store::new(Arc::new(encoding), first_row, memory_limit))
        }

        fn append(
            &mut self,
            py: Python<'_>,
            rows: PyRows<'_>,
            threads: Option<usize>,
        ) -> PyResult<()> {
            let batch = Batch {
                frame: &rows.columns.0,
                labels: rows.labels.as_slice()?,
                weights: slice(&rows.weights)?,
                offsets: slice(&rows.offsets)?,
                groups: slice(&rows.groups)?,
                queries: rows.queries.as_deref(),
            };
            run_watched(py, threads, None, |monitor| self.0.append(&batch, monitor))
        }

        /// Frees the rows, and their temporary file, without waiting for the garbage collector.
        fn clear(&mut self) {
            self.0.clear();
        }

        #[getter]
        fn spilled_bytes(&self) -> u64 {
            self.0.spilled_bytes()
        }
    }

    /// `source` is a store, or a function that takes a request to remote stores.
    #[pyfunction]
    fn fit<'py>(
        source: &Bound<'py, PyAny>,
        validation: Option<PyRef<'_, Store>>,
        settings: PySettings,
        threads: Option<usize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, settings, ask) = (source.py(), settings.convert()?, source.as_unbound());
        let remote = Remote(|request: &[u8]| {
            let answers =
                Python::attach(|py| ask.call1(py, (PyBytes::new(py, request),))?.extract(py));
            answers.map_err(|error: PyErr| Error::Callback(error.into()))
        });
        let store = source.extract::<PyRef<'_, Store>>().ok();
        let source: &dyn Source = store.as_ref().map_or(&remote, |store| &store.0);
        let validation = validation.as_ref().map(|store| &store.0 as &dyn Source);
        let fit = run_watched(py, threads, progress.as_ref(), |monitor| {
            stumprank_additive::fit(source, validation, &settings, monitor)
        });
        fit_to_dict(py, fit?)
    }

    #[pyfunction]
    fn answer(
        py: Python<'_>,
        stores: Vec<PyRef<'_, Store>>,
        request: &[u8],
        threads: Option<usize>,
    ) -> PyResult<Vec<u8>> {
        let stores: Vec<&passes::Store> = stores.iter().map(|store| &store.0).collect();
        run_watched(py, threads, None, |monitor| passes::answer_encoded(&stores, request, monitor))
    }
}
