//! The Hessian as the curvature sample gives it, applied one term at a time.
//!
//! The state is `shifts`: how far a step moves each sampled row's score. What a move adds to all
//! rows is kept as one number, so a sparse term costs only its listed rows. With queries a row
//! counts only by how far it moves against its query's mean, since a query that moves as a whole
//! keeps its order. The queries' means are then like one more term, which has a turn now and then.

mod kernels;

use rayon::prelude::*;
use stumprank_data::binning::BYTE_SLOTS;
use stumprank_data::cells::{Cells, Sparse};
use stumprank_data::slots::{Slot, Slots};
use stumprank_stats::math::{add_scaled, dot, sum_by};

use crate::passes::{Piece, Query};
use crate::terms::layout::Layout;
use kernels::Lanes;

/// From this many rows, handing half of a dense term's work to another thread pays.
const SHARED_ROWS: usize = 16_000;

/// The queries' means have a turn once moves have visited this many cells a row.
const CELLS_A_CENTRING: usize = 4;

pub struct Coupling<'a> {
    layout: &'a Layout,
    pieces: &'a [Piece],
    /// One over the risk's total weight.
    scale: f64,
    rows: usize,
    has_queries: bool,
    /// By term: the slot that is found by subtraction, if any.
    commons: Vec<Option<usize>>,
    /// Each parameter's curvature in the sample.
    diagonal: Vec<f64>,
}

/// Moves the shifts and reads them. The latest move waits, so that one loop can do it together
/// with the next reading.
pub struct Cursor<'c> {
    coupling: &'c Coupling<'c>,
    waiting: Option<usize>,
    /// The cells moved since the queries were centred.
    uncentred: usize,
    /// The waiting term's change, in at least [`BYTE_SLOTS`] values.
    by_slot: Vec<f64>,
    totals: Vec<f64>,
    lanes: Box<Lanes>,
}

/// A term as the kernels read it.
#[derive(Clone, Copy)]
struct Term {
    at: usize,
    common: Option<usize>,
}

enum Form<'p> {
    Listed(&'p Sparse),
    Bytes(&'p [u8]),
    Wide(&'p [u32]),
}

impl Term {
    /// A list is of use only if it leaves out the same slot as the term's other pieces.
    #[inline]
    fn form(self, piece: &Piece) -> Form<'_> {
        match &*piece.columns[self.at] {
            Cells::Sparse(sparse) if Some(sparse.common()) == self.common => Form::Listed(sparse),
            cells => match cells.slots() {
                Slots::Bytes(slots) => Form::Bytes(slots),
                Slots::Wide(slots) => Form::Wide(slots),
            },
        }
    }
}

impl<'a> Coupling<'a> {
    /// `diagonal` has each parameter's curvature in the sample, if a pass has already summed it.
    pub fn new(
        layout: &'a Layout,
        pieces: &'a [Piece],
        scale: f64,
        diagonal: Option<&[f64]>,
    ) -> Self {
        let common = |term: usize| {
            pieces.iter().find_map(|piece| piece.columns[term].sparse()).map(Sparse::common)
        };
        let mut coupling = Self {
            layout,
            pieces,
            scale,
            rows: rows(pieces),
            has_queries: pieces.iter().any(|piece| piece.queries.is_some()),
            commons: (0..layout.blocks.len()).map(common).collect(),
            diagonal: Vec::new(),
        };
        coupling.diagonal = diagonal.map_or_else(|| coupling.measure_diagonal(), <[f64]>::to_vec);
        coupling
    }

    /// The length of `shifts`: a value for each row, then what all rows have besides, and then
    /// Σ curvature · shift. All are linear in the step.
    pub fn width(&self) -> usize {
        self.rows + 2
    }

    pub fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    /// The cells that a visit to `term` reads.
    pub fn cells(&self, term: usize) -> usize {
        self.pieces.iter().map(|piece| piece.columns[term].stored()).sum()
    }

    pub fn cursor(&self) -> Cursor<'_> {
        let (by_slot, lanes) = (vec![0.0; BYTE_SLOTS], Box::new(Lanes::new()));
        Cursor { coupling: self, waiting: None, uncentred: 0, by_slot, totals: Vec::new(), lanes }
    }

    /// The step times the Hessian times the step.
    pub fn energy(&self, mut shifts: &[f64]) -> f64 {
        let of_all = shifts[self.rows];
        let of_piece = |piece: &Piece| {
            let own = shifts.split_off(..piece.curvatures.len()).unwrap_or_default();
            sum_by(own.len(), |row| piece.curvatures[row] * (own[row] + of_all).powi(2))
        };
        self.pieces.iter().map(of_piece).sum::<f64>() * self.scale
    }

    /// The Hessian times `step`.
    pub fn times(&self, step: &[f64]) -> Vec<f64> {
        let (mut shifts, mut product) = (vec![0.0; self.width()], vec![0.0; step.len()]);
        let mut cursor = self.cursor();
        for (term, (_, change)) in self.layout.parts(step).enumerate() {
            cursor.push(&mut shifts, term, change);
        }
        cursor.flush(&mut shifts);
        for (term, block) in self.layout.blocks.iter().enumerate() {
            cursor.response(&mut shifts, term, &mut product[block.range.clone()]);
        }
        product
    }

    fn term(&self, at: usize) -> Term {
        Term { at, common: self.commons[at] }
    }

    fn measure_diagonal(&self) -> Vec<f64> {
        let total: f64 = self.pieces.iter().flat_map(|piece| &piece.curvatures).sum();
        let mut diagonal = vec![0.0; self.layout.masses.len()];
        let mut rest = diagonal.as_mut_slice();
        let parts = self.layout.blocks.iter().filter_map(|b| rest.split_off_mut(..b.range.len()));
        parts.collect::<Vec<_>>().into_par_iter().enumerate().for_each_init(
            || (self.cursor(), vec![1.0; self.rows]),
            |(cursor, ones), (term, out)| {
                cursor.sum(ones, term, out);
                self.fill_in_common(term, total * self.scale, out);
                out.iter_mut().for_each(|curvature| *curvature = curvature.max(0.0));
            },
        );
        diagonal
    }

    /// Gives the common slot's parameter what the others leave of `total`.
    fn fill_in_common(&self, term: usize, total: f64, sums: &mut [f64]) {
        if let Some(slot) = self.commons[term] {
            let own = self.layout.blocks[term].parameter_of_slot[slot];
            sums[own] = 0.0;
            sums[own] = total - sums.iter().sum::<f64>();
        }
    }
}

impl Cursor<'_> {
    /// Adds `change` to a term's parameters. The shifts are whole only after a `flush`.
    pub fn push(&mut self, shifts: &mut [f64], term: usize, change: &[f64]) {
        self.apply_waiting(shifts);
        let (coupling, block) = (self.coupling, &self.coupling.layout.blocks[term]);
        let parameters = &block.parameter_of_slot;
        let of_all = change[parameters[coupling.commons[term].unwrap_or(0)]];
        shifts[coupling.rows] += of_all;
        shifts[coupling.rows + 1] += dot(change, &coupling.diagonal[block.range.clone()]);
        if change.iter().any(|&each| each != of_all) {
            self.by_slot.resize(self.by_slot.len().max(parameters.len()), 0.0);
            let slots = self.by_slot.iter_mut().zip(parameters);
            slots.for_each(|(own, &at)| *own = change[at] - of_all);
            self.waiting = Some(term);
            self.uncentred += if coupling.has_queries { coupling.cells(term) } else { 0 };
        }
    }

    pub fn flush(&mut self, shifts: &mut [f64]) {
        self.apply_waiting(shifts);
        if self.coupling.has_queries {
            split(self.coupling.pieces, shifts).for_each(|(piece, shifts)| centre(piece, shifts));
            shifts[self.coupling.rows..].fill(0.0);
            self.uncentred = 0;
        }
    }

    fn apply_waiting(&mut self, shifts: &mut [f64]) {
        if let Some(term) = self.waiting.take() {
            for (piece, shifts) in split(self.coupling.pieces, shifts) {
                apply(piece, (self.coupling.term(term), &self.by_slot), shifts);
            }
        }
    }

    /// Writes the Hessian times the step, for one term's parameters.
    pub fn response(&mut self, shifts: &mut [f64], term: usize, out: &mut [f64]) {
        let coupling = self.coupling;
        if self.uncentred > CELLS_A_CENTRING * coupling.rows {
            self.flush(shifts);
        }
        let (shifts, shared) = shifts.split_at_mut(coupling.rows);
        self.sum(shifts, term, out);
        add_scaled(out, shared[0], &coupling.diagonal[coupling.layout.blocks[term].range.clone()]);
        coupling.fill_in_common(term, shared[1], out);
    }

    /// Σ curvature · shift by parameter, which for the common slot's means nothing.
    fn sum(&mut self, shifts: &mut [f64], term: usize, out: &mut [f64]) {
        let coupling = self.coupling;
        let parameters = &coupling.layout.blocks[term].parameter_of_slot;
        let moved = self.waiting.take().map(|term| (coupling.term(term), self.by_slot.as_slice()));
        self.totals.clear();
        self.totals.resize(parameters.len(), 0.0);
        let (totals, lanes) = (&mut self.totals, &mut self.lanes);
        respond(coupling.pieces, moved, shifts, coupling.term(term), totals, lanes);
        out.fill(0.0);
        parameters.iter().zip(&*totals).for_each(|(&at, total)| out[at] += total * coupling.scale);
    }
}

/// A term, and the change in each of its slots.
type Move<'m> = (Term, &'m [f64]);

fn rows(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.curvatures.len()).sum()
}

fn split<'s>(
    pieces: &'s [Piece],
    mut shifts: &'s mut [f64],
) -> impl Iterator<Item = (&'s Piece, &'s mut [f64])> {
    pieces
        .iter()
        .filter_map(move |piece| Some((piece, shifts.split_off_mut(..piece.curvatures.len())?)))
}

/// Applies `moved`, then adds Σ curvature · shift in each of a term's slots to `totals`.
fn respond(
    pieces: &[Piece],
    moved: Option<Move<'_>>,
    shifts: &mut [f64],
    term: Term,
    totals: &mut [f64],
    lanes: &mut Lanes,
) {
    // Each half needs totals of its own, which many labels make dear.
    let is_long = shifts.len() >= SHARED_ROWS.max(16 * totals.len());
    if is_long && pieces.len() >= 2 && term.common.is_none() {
        let (left, right) = pieces.split_at(pieces.len() / 2);
        let (own, others) = shifts.split_at_mut(rows(left));
        let mut more = vec![0.0; totals.len()];
        rayon::join(
            || respond(left, moved, own, term, totals, lanes),
            || respond(right, moved, others, term, &mut more, &mut Lanes::new()),
        );
        return add_scaled(totals, 1.0, &more);
    }
    for (piece, shifts) in split(pieces, shifts) {
        let (column, curvatures) = (term.form(piece), &piece.curvatures);
        if let (Some((other, by_slot)), Form::Bytes(own)) = (moved, &column)
            && let (Form::Bytes(other), Some(by)) = (other.form(piece), by_slot.first_chunk())
        {
            lanes.move_and_sum(other, by, own, curvatures, shifts);
            continue;
        }
        moved.inspect(|&moved| apply(piece, moved, shifts));
        match column {
            Form::Listed(own) => lanes.sum_listed(own.entries(), curvatures, shifts),
            Form::Bytes(own) => lanes.sum(own, curvatures, shifts),
            Form::Wide(own) => (own.iter().zip(curvatures).zip(&*shifts))
                .for_each(|((slot, curvature), shift)| totals[slot.index()] += curvature * shift),
        }
    }
    lanes.empty_into(totals);
}

fn apply(piece: &Piece, (term, by_slot): Move<'_>, shifts: &mut [f64]) {
    let Some(by_byte) = by_slot.first_chunk::<BYTE_SLOTS>() else { return };
    match term.form(piece) {
        Form::Listed(own) => {
            own.entries().iter().for_each(|e| shifts[e.row()] += by_byte[e.slot()])
        }
        Form::Bytes(own) => {
            shifts.iter_mut().zip(own).for_each(|(s, at)| *s += by_byte[at.index()])
        }
        Form::Wide(own) => shifts.iter_mut().zip(own).for_each(|(s, at)| *s += by_slot[at.index()]),
    }
}

fn centre(piece: &Piece, shifts: &mut [f64]) {
    for Query { rows, curvature } in piece.queries.as_deref().unwrap_or_default() {
        let shifts = &mut shifts[rows.clone()];
        let mean = dot(&piece.curvatures[rows.clone()], shifts) / curvature;
        shifts.iter_mut().for_each(|shift| *shift -= mean);
    }
}

#[cfg(test)]
mod tests;
