//! One shard's answer to a request.

use std::sync::Arc;

use stumprank_data::cells::Cells;
use stumprank_data::histogram::Derivatives;
use stumprank_data::holdout::{Sketch, Unit};
use stumprank_data::loss::Targets;
use stumprank_stats::cost::Cost;
use stumprank_stats::math::{dot, sum_by};
use stumprank_stats::pairs::{PairSums, Queries};
use stumprank_stats::retrieval::query_ndcg;

use super::shard::Shard;
use super::{Request, Sums, Tables, Task, sample, tally};

const NDCG_CUTOFF: usize = 10;

/// `slot_counts` has each feature's number of slots.
pub(super) fn answer(shard: &Shard, slot_counts: &[usize], request: &Request<'_>) -> Sums {
    let mut sums = Sums {
        has_weights: shard.weights.is_some(),
        queries: shard.query_starts.as_ref().map_or(0, |starts| starts.len() - 1),
        ..Sums::default()
    };
    let (targets, crosses) = (request.loss.targets(), &request.tables.crosses);
    let terms = shard.terms(crosses);
    let mut first_tallied = 0;
    let values = match request.task {
        Task::Census { weighted } => {
            sums.wrong_label = shard.labels.iter().copied().find(|&label| !targets.allows(label));
            first_tallied = if crosses.is_empty() { 0 } else { slot_counts.len() };
            census(shard, targets, weighted)
        }
        Task::Derivatives { sample_share, seed } => {
            let derivatives = derivatives(shard, &terms, request, &mut sums);
            sums.sample.extend(sample::draw(shard, &terms, &derivatives, sample_share, seed));
            derivatives
        }
        Task::Risk => {
            let rows = derivatives(shard, &terms, request, &mut sums);
            let total = |term: fn(Derivatives) -> f64| sum_by(rows.len(), |row| term(rows[row]));
            let powers = [total(|[g, _]| g * g), total(|[g, _]| (g * g) * (g * g))];
            return Sums {
                totals: [total(|row| row[0]), total(|row| row[1]), powers[0], powers[1]],
                ..sums
            };
        }
        Task::Rows => {
            let derivatives = derivatives(shard, &terms, request, &mut sums);
            return Sums { sample: vec![sample::whole(shard, &terms, &derivatives, true)], ..sums };
        }
        Task::RandomSigns { seed } => {
            let signed = |(unit, [gradient, _]): (&Unit, Derivatives)| {
                let draw = unit.draw(seed);
                [1, 2].map(|bit| if draw & bit == 0 { gradient } else { -gradient })
            };
            let derivatives = derivatives(shard, &terms, request, &mut sums);
            shard.units.iter().zip(derivatives).map(signed).collect()
        }
        Task::Ndcg => return Sums { held_out: held_out_ndcg(shard, request), ..sums },
    };

    let packs = match request.task {
        Task::Census { weighted } => !weighted && targets == Targets::Signs,
        // With a sampled Hessian the curvature sums are only a safeguard.
        Task::Derivatives { sample_share, .. } => sample_share < 1.0,
        _ => false,
    };
    let tally = if packs { tally::packed } else { tally::exactly };
    let counts = slot_counts.iter().copied().chain(crosses.iter().map(|cross| cross.slots()));
    let columns: Vec<_> = terms.iter().map(Arc::as_ref).zip(counts).skip(first_tallied).collect();
    sums.by_slot = tally(&columns, &values);
    sums
}

fn census(shard: &Shard, targets: Targets, weighted: bool) -> Vec<Derivatives> {
    let weights = shard.weights.as_ref().filter(|_| weighted);
    let row = |(at, &label): (usize, &f64)| {
        let weight = weights.map_or(1.0, |weights| weights[at]);
        [weight, weight * targets.outcome(label)]
    };
    shard.labels.iter().enumerate().map(row).collect()
}

fn scores(shard: &Shard, tables: &Tables) -> Vec<f64> {
    let mut scores = vec![0.0; shard.len()];
    shard.scores(&shard.terms(&tables.crosses), tables, &mut scores);
    scores
}

/// Each row's derivatives, which are zero in the held-out fold. The risks go into `sums`.
fn derivatives(
    shard: &Shard,
    terms: &[Arc<Cells>],
    request: &Request<'_>,
    sums: &mut Sums,
) -> Vec<Derivatives> {
    let mut derivatives = vec![[0.0; 2]; shard.len()];
    if let Some(given) = request.derivatives {
        derivatives.copy_from_slice(&given[shard.first_row..][..shard.len()]);
    } else {
        let mut scores = vec![0.0; shard.len()];
        shard.quick_scores(terms, &request.tables, request.may_round, &mut scores);
        match shard.queries().zip(request.loss.pair_cost()) {
            Some((queries, cost)) => {
                of_queries(shard, queries, cost, request, &scores, &mut derivatives, sums);
            }
            None => of_rows(shard, request, scores, &mut derivatives, sums),
        }
    }
    sums.noise = Sketch::of(&shard.units, derivatives.iter().map(|pair| pair[0]));
    derivatives
}

fn of_rows(
    shard: &Shard,
    request: &Request<'_>,
    mut scores: Vec<f64>,
    derivatives: &mut [Derivatives],
    sums: &mut Sums,
) {
    let mut weights = shard.weights.clone().unwrap_or_else(|| vec![1.0; shard.len()]);
    if let Some(emphasis) = request.emphasis {
        weights
            .iter_mut()
            .enumerate()
            .for_each(|(row, weight)| *weight *= emphasis[shard.origin(row)]);
    }
    let held_out = request.held_out.map(|held_out| {
        let take = |(weight, unit): (&mut f64, &Unit)| {
            let taken = if unit.fold() == held_out { *weight } else { 0.0 };
            *weight -= taken;
            taken
        };
        weights.iter_mut().zip(&shard.units).map(take).collect::<Vec<f64>>()
    });
    let total = |weights: &[f64]| sum_by(weights.len(), |row| weights[row]);
    let (loss, weight) = (request.loss, total(&weights));
    let slack = loss.slack(&shard.labels, &weights, &scores);
    loss.evaluate(&shard.labels, &weights, &mut scores, derivatives);
    let losses = scores;
    sums.training = PairSums { risk: dot(&losses, &weights), slack, weight };
    sums.outcome = loss.targets().total_outcome(&shard.labels, &weights, weight);
    if let Some(weights) = held_out {
        sums.held_out =
            PairSums { risk: dot(&losses, &weights), slack: 0.0, weight: total(&weights) };
    }
}

fn of_queries(
    shard: &Shard,
    (queries, starts): (&Queries, &[usize]),
    cost: Cost,
    request: &Request<'_>,
    own_scores: &[f64],
    derivatives: &mut [Derivatives],
    sums: &mut Sums,
) {
    let ranking = request.ndcg_ranking.as_ref().map(|tables| scores(shard, tables));
    let mut evaluate = |held_out: bool| {
        let include = |query: usize| {
            (Some(shard.units[starts[query]].fold()) == request.held_out) == held_out
        };
        queries.evaluate(cost, own_scores, ranking.as_deref(), include, derivatives)
    };
    if request.held_out.is_some() {
        sums.held_out = evaluate(true);
    }
    sums.training = evaluate(false);
}

fn held_out_ndcg(shard: &Shard, request: &Request<'_>) -> PairSums {
    let (scores, mut total) = (scores(shard, &request.tables), PairSums::default());
    for query in shard.query_starts.as_deref().unwrap_or_default().windows(2) {
        let rows = query[0]..query[1];
        if Some(shard.units[rows.start].fold()) == request.held_out
            && let Some(ndcg) = query_ndcg(&shard.labels[rows.clone()], &scores[rows], NDCG_CUTOFF)
        {
            total += PairSums { risk: ndcg, slack: 0.0, weight: 1.0 };
        }
    }
    total
}
