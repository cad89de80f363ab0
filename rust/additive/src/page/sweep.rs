//! Least squares whose columns come and go, by the sweep operator.

/// The normal equations, with the targets as a last row and column.
#[derive(Clone)]
pub struct Sweep {
    size: usize,
    entries: Vec<f64>,
    is_in: Vec<bool>,
}

impl Sweep {
    /// For the objective ½·βᵀ·gram·β − targetsᵀ·β. Row `i` of `gram` ends at its diagonal.
    pub fn new(gram: &[Vec<f64>], targets: &[f64]) -> Self {
        let size = targets.len() + 1;
        let mut entries = vec![0.0; size * size];
        for (i, row) in gram.iter().map(Vec::as_slice).chain([targets]).enumerate() {
            for (j, &entry) in row.iter().enumerate() {
                (entries[i * size + j], entries[j * size + i]) = (entry, entry);
            }
        }
        Self { size, entries, is_in: vec![false; size - 1] }
    }

    pub fn is_in(&self, column: usize) -> bool {
        self.is_in[column]
    }

    /// The coefficient of a column that is in.
    pub fn value(&self, column: usize) -> f64 {
        self.at(column, self.size - 1)
    }

    /// What the columns that are in take off the objective.
    pub fn gain(&self) -> f64 {
        -self.at(self.size - 1, self.size - 1) / 2.0
    }

    /// Takes a column in or out, and refits the others.
    pub fn toggle(&mut self, column: usize) {
        let size = self.size;
        let own = self.entries[column * size..][..size].to_vec();
        let (pivot, sign) = (own[column], if self.is_in[column] { -1.0 } else { 1.0 });
        for (row, entry) in self.entries.chunks_exact_mut(size).zip(&own) {
            let factor = entry / pivot;
            row.iter_mut().zip(&own).for_each(|(entry, by)| *entry -= factor * by);
            row[column] = sign * factor;
        }
        let row = &mut self.entries[column * size..][..size];
        row.iter_mut().zip(&own).for_each(|(entry, old)| *entry = sign * old / pivot);
        row[column] = -pivot.recip();
        self.is_in[column] ^= true;
    }

    /// What these columns are worth together, whether all are in or all are out. If they are out,
    /// also the coefficient that the last would have.
    pub fn worth(&self, columns: &[usize]) -> (f64, f64) {
        if let &[column] = columns {
            let (target, pivot) = (self.value(column), self.at(column, column));
            return (target * target / pivot.abs() / 2.0, target / pivot);
        }
        let width = columns.len() + 1;
        let row = |&i: &usize| columns.iter().map(move |&j| self.at(i, j)).chain([self.value(i)]);
        let mut rows: Vec<f64> = columns.iter().flat_map(row).collect();
        let (mut worth, mut last) = (0.0, 0.0);
        for k in 0..columns.len() {
            let (own, below) = rows[k * width..].split_at_mut(width);
            last = own[width - 1] / own[k];
            worth += (last * own[width - 1]).abs() / 2.0;
            for row in below.chunks_exact_mut(width) {
                let factor = row[k] / own[k];
                row.iter_mut().zip(&*own).for_each(|(entry, by)| *entry -= factor * by);
            }
        }
        (worth, last)
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        self.entries[row * self.size + column]
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use stumprank_data::random::uniform;

    use super::*;

    #[test]
    fn matches_solving_each_subset_afresh() {
        let design = DMatrix::from_fn(30, 6, |row, at| uniform(at as u64, row as u64));
        let gram = design.tr_mul(&design);
        let targets = DVector::from_fn(6, |at, _| uniform(9, at as u64));
        let solved = |columns: &[usize]| {
            let own = targets.select_rows(columns);
            let factor = gram.select_rows(columns).select_columns(columns).cholesky().unwrap();
            let values = factor.solve(&own);
            (values.dot(&own) / 2.0, values[columns.len() - 1])
        };
        let rows: Vec<Vec<f64>> = (0..6).map(|i| (0..=i).map(|j| gram[(i, j)]).collect()).collect();
        let mut sweep = Sweep::new(&rows, targets.as_slice());
        [0, 3, 1, 5, 3, 2].into_iter().for_each(|column| sweep.toggle(column));

        let (gain, value) = solved(&[0, 1, 2, 5]);
        let (more, last) = solved(&[0, 1, 2, 5, 4, 3]);
        let pairs = [
            (sweep.gain(), gain),
            (sweep.value(5), value),
            (sweep.worth(&[4, 3]).0, more - gain),
            (sweep.worth(&[4, 3]).1, last),
            (sweep.worth(&[1, 5]).0, gain - solved(&[0, 2]).0),
            (sweep.worth(&[2]).0, gain - solved(&[0, 1, 5]).0),
        ];
        assert!(pairs.iter().all(|(fast, naive)| (fast - naive).abs() < 1e-10), "{pairs:?}");
    }
}
