//! A random walk among boxes: each step gives up the oldest face for the best new one.

use stumprank_data::boxes::{Axis, Face, Found, Limits, Search};
use stumprank_data::random::uniform;

const MOST_FACES: usize = 3;

pub struct Walk<'b> {
    pub search: Search<'b>,
    axes: &'b [Axis],
    seed: u64,
    draws: u64,
    /// What the next step keeps, and the axis that the last one left.
    faces: Vec<Face>,
    left: Option<usize>,
}

impl<'b> Walk<'b> {
    pub fn new(search: Search<'b>, axes: &'b [Axis], seed: u64) -> Self {
        Self { search, axes, seed, draws: 0, faces: Vec::new(), left: None }
    }

    /// As often beside a box that was `tried` as from a random face. The first axes are likelier.
    pub fn restart(&mut self, tried: &[Vec<Face>]) {
        let is_beside = !tried.is_empty() && self.draw() < 0.5;
        self.faces = if is_beside {
            let mut faces = tried[self.one_of(tried.len())].clone();
            let turn = self.one_of(faces.len());
            faces.rotate_left(turn);
            faces.truncate(MOST_FACES - 1);
            faces
        } else {
            let axis = (self.draw().powi(2) * self.axes.len() as f64) as usize;
            vec![Face { axis, bands: self.axes[axis].some_face(self.draw()) }]
        };
        // Of a face's two sides, the smaller shows the same contrasts for less work.
        if if is_beside { self.draw() < 0.5 } else { self.search.share(&self.faces) > 0.5 } {
            self.faces[0].bands ^= self.axes[self.faces[0].axis].every();
        }
        self.left = None;
    }

    /// The box after two steps, of which the first has only found its way.
    pub fn stride(&mut self) -> Option<Found> {
        self.step().and_then(|_| self.step())
    }

    /// The best box that climbs reach from this one. Once main effects are fitted, a box also shows
    /// in the opposite corner of any two of its faces, so every corner is tried.
    pub fn summit(&self, found: Found, least_gain: f64) -> Found {
        let corner = |flips: usize| {
            let face = |at: usize| {
                let Face { axis, bands } = found.faces[at];
                Face {
                    axis,
                    bands: if flips >> at & 1 == 1 {
                        bands ^ self.axes[axis].every()
                    } else {
                        bands
                    },
                }
            };
            self.search
                .extend(&[face(0), face(1)], |axis| axis != face(0).axis && axis != face(1).axis)
        };
        let better = (1..4).filter_map(corner).filter(|own| own.merit > found.merit + least_gain);
        let start = better.max_by(|a, b| a.merit.total_cmp(&b.merit)).unwrap_or(found);
        self.search.climb(start, Limits { most_faces: MOST_FACES, may_repeat: false }, least_gain)
    }

    /// It does not go back to the axis that it has just left.
    fn step(&mut self) -> Option<Found> {
        let is_open =
            |axis| Some(axis) != self.left && self.faces.iter().all(|face| face.axis != axis);
        let Some(found) = self.search.extend(&self.faces, is_open) else {
            // With no third feature to take, the two take turns.
            self.left = None;
            return (self.faces.len() > 1).then(|| self.faces.remove(0)).and_then(|_| self.step());
        };
        self.faces.clone_from(&found.faces);
        self.left = (self.faces.len() == MOST_FACES).then(|| self.faces.remove(0).axis);
        Some(found)
    }

    fn draw(&mut self) -> f64 {
        self.draws += 1;
        uniform(self.seed, self.draws)
    }

    fn one_of(&mut self, count: usize) -> usize {
        (self.draw() * count as f64) as usize
    }
}
