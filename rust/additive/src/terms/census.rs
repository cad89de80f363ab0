//! How the training rows fall into slots.

use std::sync::Arc;

use stumprank_data::binning::Shape;
use stumprank_data::cross::Cross;
use stumprank_data::loss::Loss;
use stumprank_data::{Error, Monitor, Result};

use crate::passes::{Request, Source};

#[derive(Debug, Clone)]
pub struct TermCensus {
    /// A cross has no intervals.
    pub shape: Shape,
    pub cross: Option<Arc<Cross>>,
    pub counts: Vec<f64>,
    pub weights: Vec<f64>,
    /// Σ weight · outcome. For signs and grades, that is the weight of labels above zero.
    pub outcomes: Vec<f64>,
    /// The same without weights.
    pub events: Vec<f64>,
}

impl TermCensus {
    /// None for a main effect.
    pub fn crossed_features(&self) -> impl Iterator<Item = usize> {
        self.cross.iter().flat_map(|cross| cross.axes()).map(|axis| axis.feature)
    }
}

#[derive(Debug, Clone)]
pub struct Census {
    pub features: Vec<Arc<TermCensus>>,
    pub rows: f64,
    pub weight: f64,
    pub outcome: f64,
    /// Zero for rows without queries.
    pub queries: usize,
    pub has_weights: bool,
}

impl Census {
    /// Unless the fit `ranks`, the labels must be ones that the loss takes.
    pub fn take(
        source: &dyn Source,
        shapes: &[Shape],
        loss: Loss,
        ranks: bool,
        monitor: &Monitor,
    ) -> Result<Self> {
        let counted = source.answer(&Request::census(loss, false, &[]), monitor)?;
        if !ranks {
            loss.targets().check(counted.wrong_label.as_slice())?;
        }
        if shapes.is_empty()
            || counted.by_slot.len() != shapes.iter().map(|shape| shape.slots()).sum()
        {
            return Err(Error::Input("there are no rows to fit".into()));
        }
        let (has_weights, queries) = (counted.has_weights, counted.queries);
        let weighed =
            has_weights.then(|| source.answer(&Request::census(loss, true, &[]), monitor));
        let weighed = weighed.transpose()?.map(|sums| sums.by_slot);
        let terms = shapes.iter().map(|&shape| (shape, None));
        let features = split(terms, &counted.by_slot, weighed.as_deref());

        let first = &features[0];
        let [rows, weight, outcome] =
            [&first.counts, &first.weights, &first.outcomes].map(|sums| sums.iter().sum::<f64>());
        if !(weight.is_finite() && weight.recip().is_finite()) {
            return Err(Error::Input(format!("the weights sum to {weight:e}; rescale them")));
        }
        Ok(Self { features, rows, weight, outcome, queries, has_weights })
    }

    /// The same count for the cells of `crosses`.
    pub fn of_crosses(
        &self,
        crosses: &[Arc<Cross>],
        source: &dyn Source,
        loss: Loss,
        monitor: &Monitor,
    ) -> Result<Vec<Arc<TermCensus>>> {
        if crosses.is_empty() {
            return Ok(Vec::new());
        }
        let count = |weighted| source.answer(&Request::census(loss, weighted, crosses), monitor);
        let weighed = self.has_weights.then(|| count(true)).transpose()?.map(|sums| sums.by_slot);
        let term = |cross: &Arc<Cross>| {
            (Shape { intervals: 0, levels: cross.slots() - 2 }, Some(Arc::clone(cross)))
        };
        Ok(split(crosses.iter().map(term), &count(false)?.by_slot, weighed.as_deref()))
    }
}

fn split(
    terms: impl Iterator<Item = (Shape, Option<Arc<Cross>>)>,
    counted: &[[f64; 2]],
    weighed: Option<&[[f64; 2]]>,
) -> Vec<Arc<TermCensus>> {
    let (weighed, mut end) = (weighed.unwrap_or(counted), 0);
    let term = |(shape, cross): (Shape, _)| {
        end += shape.slots();
        let part = |sums: &[[f64; 2]], k: usize| -> Vec<f64> {
            sums[end - shape.slots()..end].iter().map(|sum| sum[k]).collect()
        };
        let (weights, outcomes) = (part(weighed, 0), part(weighed, 1));
        Arc::new(TermCensus {
            shape,
            cross,
            counts: part(counted, 0),
            weights,
            outcomes,
            events: part(counted, 1),
        })
    };
    terms.map(term).collect()
}
