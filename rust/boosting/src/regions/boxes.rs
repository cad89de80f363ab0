//! Searching boxes: climbs on banded axes from several starts, and then exact places for the faces.

use rayon::prelude::*;
use stumprank_data::Result;
use stumprank_data::boxes::{Axis, Banded, Charges, Face, Limits, MOST_BANDS, Search};

use super::sample::Sample;
use super::{Bound, contained};
use crate::tuned::{BOX_AXES, BOX_STARTS, MAX_FACES, NO_GAIN};

/// One axis of the sample.
struct Ranked {
    axis: usize,
    /// The rows with their coordinates, ascending.
    order: Vec<(f64, usize)>,
    bands: Vec<u8>,
    /// The least coordinate in each band.
    floors: Vec<f64>,
}

pub(super) fn search(sample: &Sample) -> Result<Vec<Bound>> {
    let ranked: Vec<Ranked> =
        sample.some_axes(BOX_AXES).into_par_iter().map(|axis| Ranked::new(sample, axis)).collect();
    let ranked: Vec<Ranked> = ranked.into_iter().filter(|own| own.floors.len() > 1).collect();
    if ranked.is_empty() {
        return Ok(Vec::new());
    }
    let kind = |own: &Ranked| Axis { ordered: own.floors.len(), bands: own.floors.len(), trend: 0 };
    let columns: Vec<&[u8]> = ranked.iter().map(|own| &own.bands[..]).collect();
    let banded = Banded::new(ranked.iter().map(kind).collect(), &columns);
    let (derivatives, cushion) = sample.least_squares();
    let search = Search::new(&banded, &derivatives, Charges { cushion, label: 0.0 });

    let from_start = |start: usize| {
        sample.monitor.check()?;
        let axis = (sample.uniform(start, 0) * ranked.len() as f64) as usize;
        let face = Face {
            axis,
            bands: banded.axes()[axis].some_face(0.25 + 0.5 * sample.uniform(start, 1)),
        };
        // The first two start on the two sides of the best single face, which have equal merit.
        let Some(mut first) =
            search.extend(if start < 2 { &[] } else { std::slice::from_ref(&face) }, |_| true)
        else {
            return Ok((f64::NEG_INFINITY, Vec::new()));
        };
        if start == 1 {
            first.faces[0].bands ^= banded.axes()[first.faces[0].axis].every();
        }
        let found = search.climb(first, Limits { most_faces: MAX_FACES, may_repeat: true }, 0.0);
        // A row that two faces both leave out is found by neither, unless they start a band wider.
        let [tight, wide] = [0, 1].map(|more| placed(sample, &ranked, &found.faces, more));
        Ok(if wide.0 > tight.0 { wide } else { tight })
    };
    let found: Vec<_> = (0..BOX_STARTS).into_par_iter().map(from_start).collect::<Result<_>>()?;
    let best = found.into_iter().reduce(|a, b| if b.0 > a.0 { b } else { a });
    Ok(best.map_or_else(Vec::new, |best| best.1))
}

/// The faces as bounds, each moved in turn to where the round's own criterion gains most, or left
/// out if it adds nothing; and that gain.
fn placed(sample: &Sample, ranked: &[Ranked], faces: &[Face], more: usize) -> (f64, Vec<Bound>) {
    let mut sides: Vec<_> = faces
        .iter()
        .map(|face| (&ranked[face.axis], ranked[face.axis].bound(face.bands, more)))
        .collect();
    let mut gain = f64::NEG_INFINITY;
    for _ in 0..2 * sides.len() {
        let (own, mut bound) = sides.remove(0);
        let others: Vec<Bound> = sides.iter().map(|side| side.1.clone()).collect();
        let inside = contained(&others, &sample.points, 0..sample.rows.len());
        let rows = own.order.iter().copied().filter(|row| inside[row.1]);
        (gain, bound.limit) = match bound.point[0] > 0.0 {
            true => sample.best_limit(rows),
            false => sample.best_limit(rows.rev().map(|(measure, row)| (-measure, row))),
        };
        let without = sample.gain(sample.sums_where(&inside));
        if others.is_empty() || gain > without * (1.0 + NO_GAIN) {
            sides.push((own, bound));
        } else {
            gain = without;
        }
    }
    (gain, sides.into_iter().map(|side| side.1).collect())
}

impl Ranked {
    /// Bands have about as many rows each, and equal coordinates share one.
    fn new(sample: &Sample, axis: usize) -> Self {
        let order =
            sample.order(&Bound { round: false, axes: vec![axis], point: vec![1.0], limit: 0.0 });
        let (mut bands, mut floors, mut rank, mut last) =
            (vec![0; order.len()], Vec::new(), 0, None);
        for ties in order.chunk_by(|a, b| a.0 == b.0) {
            let step = (2 * rank + ties.len()) * MOST_BANDS / (2 * order.len());
            if last.replace(step) != Some(step) {
                floors.push(ties[0].0);
            }
            ties.iter().for_each(|row| bands[row.1] = floors.len() as u8 - 1);
            rank += ties.len();
        }
        Self { axis, order, bands, floors }
    }

    /// `bands` are a run from one end, to which it adds `more`, at most one.
    fn bound(&self, bands: u64, more: usize) -> Bound {
        let (sign, limit) = match bands & 1 {
            1 => (
                1.0,
                self.floors.get(bands.trailing_ones() as usize + more).map_or(f64::MAX, |at| *at),
            ),
            _ => (-1.0, (-self.floors[bands.trailing_zeros() as usize - more]).next_up()),
        };
        Bound { round: false, axes: vec![self.axis], point: vec![sign], limit }
    }
}
