//! A table with any number of axes, the last running fastest.

pub struct Lattice<'a>(pub &'a [usize]);

impl Lattice<'_> {
    pub fn cells(&self) -> usize {
        self.0.iter().product()
    }

    pub fn stride(&self, axis: usize) -> usize {
        self.0[axis + 1..].iter().product()
    }

    /// Each cell's place along `axis`.
    pub fn places(&self, axis: usize) -> impl Iterator<Item = usize> + use<> {
        let (stride, length) = (self.stride(axis), self.0[axis]);
        (0..length)
            .flat_map(move |place| std::iter::repeat_n(place, stride))
            .cycle()
            .take(self.cells())
    }

    /// The first cell of each line that runs along `axis`.
    pub fn lines(&self, axis: usize) -> Vec<usize> {
        self.places(axis)
            .enumerate()
            .filter(|(_, place)| *place == 0)
            .map(|(cell, _)| cell)
            .collect()
    }

    /// Sums by place along `axis`.
    pub fn margin(&self, axis: usize, values: impl IntoIterator<Item = f64>) -> Vec<f64> {
        let mut sums = vec![0.0; self.0[axis]];
        self.places(axis).zip(values).for_each(|(place, value)| sums[place] += value);
        sums
    }

    /// `weights` with `added` more, spread as the product of their margins, so that no cell is empty.
    pub fn filled(&self, weights: &[f64], added: f64) -> Vec<f64> {
        let total = weights.iter().sum::<f64>().max(1e-300);
        let mut product = vec![added; weights.len()];
        for axis in 0..self.0.len() {
            let margin = self.margin(axis, weights.iter().copied());
            product
                .iter_mut()
                .zip(self.places(axis))
                .for_each(|(cell, at)| *cell *= margin[at] / total);
        }
        weights.iter().zip(product).map(|(weight, added)| weight + added + 1e-12 * total).collect()
    }
}
