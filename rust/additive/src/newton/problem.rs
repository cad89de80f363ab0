//! The risk that a solver minimises, evaluated by passes.

use std::borrow::Cow;
use std::sync::Arc;

use stumprank_data::holdout::FOLDS;
use stumprank_data::loss::Loss;
use stumprank_data::{Monitor, Result, roots};
use stumprank_stats::pairs::{PairSums, Pairs};

use super::baseline::Baseline;
use crate::passes::{
    LARGEST_THINNED_SHARE, Piece, Request, RowData, Source, Sums, THINNING, Tables, Task,
};
use crate::terms::census::Census;
use crate::terms::layout::{Block, Layout};

/// Up to this many rows the sample is all of them, and the Hessian is exact.
const COMPLETE_SAMPLE_ROWS: f64 = 32_768.0;
const FEWEST_THINNED_ROWS: f64 = 10_000.0;
const SAMPLE_ROWS: f64 = 32_000.0;
/// The sampled Hessian's error grows with the stumps in use, or a term's labels, for each sampled row.
const SAMPLE_ROWS_A_STEP: f64 = 8.0;

/// The mean risk at a point, and its derivatives by parameter.
#[derive(Debug, Clone)]
pub struct Evaluation {
    pub point: Vec<f64>,
    pub risk: f64,
    /// How far a loss with a corner can lie above the tangent of the smoothed one.
    pub slack: f64,
    pub weight: f64,
    /// The training rows' mean outcome.
    pub mean: f64,
    pub held_out: PairSums,
    /// The standard deviation of a stump's gradient if the labels were noise.
    pub noise: f64,
    pub gradient: Vec<f64>,
    pub curvature: Vec<f64>,
    pub sample: Arc<[Piece]>,
    pub sample_is_complete: bool,
}

/// All rows as one list to rank, split into training and held-out pairs.
struct List {
    training: Pairs,
    held_out: Option<(Pairs, Vec<usize>)>,
}

#[derive(Clone)]
pub struct Problem<'a> {
    pub source: &'a dyn Source,
    pub census: &'a Census,
    pub monitor: &'a Monitor,
    pub loss: Loss,
    /// Whether the risk is over pairs.
    pub ranks: bool,
    pub ndcg_ranking: Option<Tables>,
    pub baseline: Baseline,
    /// Whether held-out rows choose the penalty.
    pub is_tuned: bool,
    /// The user's own held-out rows, which take the place of folds.
    pub validation: Option<&'a dyn Source>,
    held_out: Option<u8>,
    row_share: f64,
    passes: u64,
    emphasis: Option<Arc<[f64]>>,
    list: Option<Arc<List>>,
}

impl<'a> Problem<'a> {
    pub fn new(
        source: &'a dyn Source,
        census: &'a Census,
        monitor: &'a Monitor,
        loss: Loss,
        ranks: bool,
    ) -> Result<Self> {
        let mut problem = Self {
            source,
            census,
            monitor,
            loss,
            ranks,
            ndcg_ranking: None,
            baseline: Baseline::default(),
            is_tuned: false,
            validation: None,
            held_out: None,
            row_share: 1.0,
            passes: 0,
            emphasis: None,
            list: None,
        };
        let plain = if ranks { 0.0 } else { loss.best_constant(census.outcome / census.weight) };
        let (constant, sums) = if ranks {
            (0.0, problem.pass(Task::Risk, Tables::default())?)
        } else {
            problem.best_intercept(Tables { intercept: plain, ..Tables::default() })?
        };
        problem.baseline = Baseline::new(census.rows, constant, plain, &sums);
        Ok(problem)
    }

    /// The intercept with the least risk beside these tables, starting from their own, and the sums there.
    pub fn best_intercept(&mut self, tables: Tables) -> Result<(f64, Sums)> {
        let start = tables.intercept;
        let mut sums = self.pass(Task::Risk, tables.clone());
        let [first, curvature, squares, _] = sums.as_ref().map_or([0.0; 4], |sums| sums.totals);
        let gradient = |intercept: f64| {
            if intercept != start && sums.is_ok() {
                sums = self.pass(Task::Risk, Tables { intercept, ..tables.clone() });
            }
            sums.as_ref().map_or(0.0, |sums| sums.totals[0])
        };
        // The first step is at most one, however far an offset has taken the scores.
        let best =
            roots::from_guess(gradient, start, curvature.max(first.abs()), 1e-7 * squares.sqrt());
        Ok((best, sums?))
    }

    pub fn held_out(&self) -> Option<u8> {
        self.held_out
    }

    /// The problem on no more than about `most_rows` effective rows.
    pub fn sampled(&self, most_rows: f64) -> Self {
        let share = most_rows / self.baseline.effective_rows;
        let keeps_all = self.is_one_list() || share > LARGEST_THINNED_SHARE;
        Self { row_share: if keeps_all { 1.0 } else { share }, ..self.clone() }
    }

    /// The problem without one fold, unless the user's own rows are held out.
    pub fn holding_out(&self, fold: u8) -> Self {
        Self { held_out: self.validation.is_none().then_some(fold), list: None, ..self.clone() }
    }

    /// The problem whose held-out rows judge this one.
    pub fn judge(&self) -> Self {
        let Some(source) = self.validation else { return self.clone() };
        Self {
            source,
            held_out: Some(0),
            row_share: 1.0,
            emphasis: None,
            list: None,
            ..self.clone()
        }
    }

    /// The share of all rows that the risk is taken over.
    pub fn training_share(&self) -> f64 {
        self.row_share * if self.held_out.is_some() { 1.0 - 1.0 / f64::from(FOLDS) } else { 1.0 }
    }

    /// The same problem on a few of the rows, if that is much cheaper.
    pub fn thinned(&self) -> Option<Self> {
        let row_share = self.row_share / THINNING;
        let enough = row_share * self.baseline.effective_rows >= FEWEST_THINNED_ROWS;
        (enough && !self.is_one_list()).then(|| Self { row_share, ..self.clone() })
    }

    fn is_one_list(&self) -> bool {
        self.ranks && self.census.queries == 0
    }

    pub fn emphasise(&mut self, emphasis: Arc<[f64]>) {
        (self.emphasis, self.list) = (Some(emphasis), None);
    }

    pub fn is_small(&self) -> bool {
        self.census.rows <= COMPLETE_SAMPLE_ROWS
    }

    pub fn evaluate(&mut self, layout: &Layout, point: Vec<f64>) -> Result<Evaluation> {
        let wanted = || {
            let dense = layout.blocks.iter().filter(|block| !block.penalty().is_sparse());
            let free = layout.size(&point).steps.max(dense.map(Block::anchor).max().unwrap_or(0));
            SAMPLE_ROWS.max(SAMPLE_ROWS_A_STEP * free as f64)
        };
        let rows = self.census.rows * self.row_share;
        let sample_share =
            if rows <= COMPLETE_SAMPLE_ROWS { 1.0 } else { (wanted() / rows).min(1.0) };
        // A fresh sample each time: a fixed one would repeat its worst error at every step.
        self.passes += 1;
        let task = Task::Derivatives { sample_share, seed: self.passes };
        let sums = self.pass(task, layout.tables(&point))?;
        let PairSums { risk, slack, weight } = sums.training;
        let scale = if weight > 0.0 { weight.recip() } else { 0.0 };
        let [gradient, curvature] = layout.fold(&sums.by_slot, scale);
        Ok(Evaluation {
            point,
            risk: risk * scale,
            slack: slack * scale,
            weight,
            mean: sums.outcome * scale,
            held_out: sums.held_out,
            noise: sums.noise.squares().sqrt() * scale,
            gradient,
            curvature,
            sample: sums.sample.into(),
            sample_is_complete: sample_share == 1.0,
        })
    }

    pub fn pass(&mut self, task: Task, tables: Tables) -> Result<Sums> {
        self.monitor.step()?;
        let list = if self.is_one_list() { Some(self.list()?) } else { None };
        let mut request = Request {
            task,
            tables,
            loss: self.loss,
            held_out: self.held_out,
            row_share: self.row_share,
            may_round: !self.is_small(),
            ndcg_ranking: self.ndcg_ranking.as_ref().map(Cow::Borrowed),
            emphasis: self.emphasis.as_deref(),
            derivatives: None,
        };
        let Some((list, cost)) = list.zip(self.loss.pair_cost()) else {
            return self.source.answer(&request, self.monitor);
        };

        // A row's derivatives depend on every other row's score, so the pass has two halves.
        let scores = self.source.store()?.scores(&request.tables, self.monitor)?;
        let mut derivatives = vec![[0.0; 2]; scores.len()];
        let held_out = list.held_out.as_ref().map_or_else(PairSums::default, |(pairs, rows)| {
            let scores: Vec<f64> = rows.iter().map(|&row| scores[row]).collect();
            pairs.evaluate(cost, &scores, &mut derivatives[..rows.len()])
        });
        let training = list.training.evaluate(cost, &scores, &mut derivatives);
        request.derivatives = Some(&derivatives);
        Ok(Sums { training, held_out, ..self.source.answer(&request, self.monitor)? })
    }

    fn list(&mut self) -> Result<Arc<List>> {
        if let Some(list) = &self.list {
            return Ok(Arc::clone(list));
        }
        let RowData { labels, mut weights, folds } = self.source.store()?.row_data()?;
        let ones = || vec![1.0; labels.len()];
        if let Some(emphasis) = &self.emphasis {
            let rows = weights.get_or_insert_with(ones).iter_mut().zip(emphasis.iter());
            rows.for_each(|(weight, by)| *weight *= by);
        }
        let held_out = self.held_out.map(|fold| {
            let weights = weights.get_or_insert_with(ones);
            let rows: Vec<usize> = (0..labels.len()).filter(|&row| folds[row] == fold).collect();
            let own_labels: Vec<f64> = rows.iter().map(|&row| labels[row]).collect();
            let own_weights: Vec<f64> =
                rows.iter().map(|&row| std::mem::take(&mut weights[row])).collect();
            (Pairs::new(&own_labels, Some(&own_weights)), rows)
        });
        let list = List { training: Pairs::new(&labels, weights.as_deref()), held_out };
        Ok(Arc::clone(self.list.insert(Arc::new(list))))
    }
}
