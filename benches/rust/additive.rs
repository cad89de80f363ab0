use std::sync::Arc;

use criterion::{Criterion, criterion_group};
use rayon::prelude::*;
use stumprank_additive::passes::{Batch, Encoding, Request, Source, Store, Task};
use stumprank_additive::{
    Direction, Interactions, Limits, Missing, Monotone, Radius, Role, Settings, Treatment,
};
use stumprank_data::Monitor;
use stumprank_data::binning::edges::{EdgeFinder, EdgeRule};
use stumprank_data::binning::{Bins, Levels};
use stumprank_data::cells::Cells;
use stumprank_data::column::Frame;
use stumprank_data::cross::{Axis, Cross};
use stumprank_data::holdout::{Holdout, Identities, Matches};
use stumprank_data::loss::Loss;
use stumprank_data::random::uniform;
use stumprank_data::scoring::AdditiveScorer;
use stumprank_data::slots::Slots;

const ROWS: usize = 1_000_000;
const FEATURES: usize = 50;

fn find_bins(columns: &[Vec<f32>]) -> Vec<Bins> {
    let finder = EdgeFinder::new(ROWS, None);
    let rule = EdgeRule { max_intervals: Some(255), ..EdgeRule::default() };
    let bins = |column: &Vec<f32>| {
        let edges = finder.find(&column.as_slice(), &rule).map(|edges| edges.values);
        Bins::new(edges, Levels::Numbers(vec![]))
    };
    columns.par_iter().map(|column| bins(column).unwrap()).collect()
}

const BLOCK: usize = 1 << 14;

fn kernels(criterion: &mut Criterion) {
    let draws = |seed: u64| (0..ROWS as u64).map(move |row| uniform(seed, row) as f32);
    let columns: Vec<Vec<f32>> = (0..FEATURES as u64).map(|seed| draws(seed).collect()).collect();
    let label = |(row, noise): (usize, f32)| {
        let signal: f32 = columns[..20].iter().map(|column| column[row]).sum();
        if signal - 11.0 > (noise / (1.0 - noise)).ln() { 1.0 } else { -1.0 }
    };
    let labels: Vec<f64> = draws(999).enumerate().map(label).collect();
    let frame = Frame {
        columns: columns.iter().map(|column| column.as_slice().into()).collect(),
        rows: ROWS,
    };
    let (bins, monitor) = (find_bins(&columns), Monitor::default());
    let holdout = Holdout::Folds { seed: 0, matches: Matches::Copies { common: Vec::new() } };
    let encoding = Arc::new(Encoding { bins: bins.clone(), holdout });
    let binned = || {
        let mut store = Store::new(Arc::clone(&encoding), 0, None);
        store.append(&Batch::new(&frame, &labels), &monitor).unwrap();
        store
    };
    let treatment = Treatment {
        role: Role::Stumps,
        monotone: Monotone::Given(Direction::Free),
        categorical: false,
        ordered_labels: false,
        fixed: false,
        max_levels: None,
        keep: false,
        missing: Missing::Fitted,
        may_cross: true,
        min_label_rows: 1,
    };
    let settings = Settings {
        interval_means: Default::default(),
        interactions: Interactions::None,
        loss: Loss::named("logit", 0.0).unwrap(),
        pair_weight: None,
        radius: Radius::Given(12.0),
        smoothing: None,
        fit_intercept: true,
        top: None,
        limits: Limits::default(),
        features: bins.iter().map(|bins| (bins.shape(), treatment)).collect(),
        ties: Vec::new(),
        seed: 0,
    };
    let store = binned();
    let fit = || stumprank_additive::fit(&store, None, &settings, &monitor).unwrap();
    let tables = fit().tables;
    let scorer =
        AdditiveScorer::new(bins.clone(), Vec::new(), tables.values.clone(), tables.intercept)
            .unwrap();
    let census = Request::census(settings.loss, false, &[]);
    let pass = Request {
        task: Task::Derivatives { sample_share: 0.032, seed: 0 },
        tables,
        ..census.clone()
    };

    let block = |start: usize| {
        let encode = |(bins, column)| Slots::encode(bins, column, start..ROWS.min(start + BLOCK));
        bins.iter().zip(&frame.columns).map(encode).map(Cells::new).collect()
    };
    let blocks: Vec<Vec<Cells>> = (0..ROWS).step_by(BLOCK).map(block).collect();
    let units = |block: &Vec<Cells>| {
        let (rows, columns) = (block[0].len(), &block.iter().collect::<Vec<_>>());
        let of = Identities { rows, first_row: 0, columns, groups: None, queries: None };
        encoding.holdout.units(of).unwrap()[0].fold()
    };
    let axis = |feature| Axis {
        feature,
        band_of_slot: (0..256).map(|slot| slot / 16).collect(),
        bands: 16,
    };
    let crosses: Vec<Cross> =
        (0..20).map(|at| Cross::new(vec![axis(2 * at), axis(2 * at + 1)], None)).collect();
    let cells = |block: &Vec<Cells>| {
        crosses.iter().map(|cross| cross.encode(|at| block[at].slots()).at(0)).max()
    };

    let mut group = criterion.benchmark_group("additive, 1M × 50 float32");
    group.sample_size(10);
    // The floor for any kernel that reads the frame.
    let read = |column: &Vec<f32>| column.iter().fold(0, |bits, value| bits ^ value.to_bits());
    group.bench_function("reading the frame", |bencher| {
        bencher.iter(|| columns.par_iter().map(read).max())
    });
    group.bench_function("finding edges", |bencher| bencher.iter(|| find_bins(&columns)));
    group.bench_function("binning", |bencher| bencher.iter(binned));
    group.bench_function("a histogram", |bencher| bencher.iter(|| store.answer(&census, &monitor)));
    group.bench_function("a whole pass", |bencher| bencher.iter(|| store.answer(&pass, &monitor)));
    group.bench_function("fingerprints and folds", |bencher| {
        bencher.iter(|| blocks.par_iter().map(units).max())
    });
    group.bench_function("twenty grids' cells", |bencher| {
        bencher.iter(|| blocks.par_iter().map(cells).max())
    });
    let paired = Settings { interactions: Interactions::Supported(Some(20)), ..settings.clone() };
    group.bench_function("a fit that screens pairs", |bencher| {
        bencher.iter(|| stumprank_additive::fit(&store, None, &paired, &monitor).unwrap())
    });
    group.bench_function("a fit on binned rows", |bencher| bencher.iter(fit));
    let mut scores = vec![0.0; ROWS];
    group.bench_function("scoring", |bencher| bencher.iter(|| scorer.score(&frame, &mut scores)));
}

criterion_group!(benches, kernels);
