use super::*;
use crate::random::{bits, uniform};

const ROWS: usize = 700;
/// Intervals with a missing band, labels, and intervals with a trend.
const AXES: [Axis; 5] = [
    Axis { ordered: 63, bands: 64, trend: 0 },
    Axis { ordered: 0, bands: 5, trend: 0 },
    Axis { ordered: 9, bands: 9, trend: 0 },
    Axis { ordered: 12, bands: 12, trend: 1 },
    Axis { ordered: 2, bands: 2, trend: 0 },
];

fn columns(seed: u64) -> Vec<Vec<u8>> {
    let band = |at: usize, row| (bits(bits(seed, at as u64), row) % AXES[at].bands as u64) as u8;
    (0..AXES.len()).map(|at| (0..ROWS as u64).map(|row| band(at, row)).collect()).collect()
}

fn banded(columns: &[Vec<u8>]) -> Banded {
    Banded::new(AXES.to_vec(), &columns.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

fn holds(columns: &[Vec<u8>], faces: &[Face], row: usize) -> bool {
    faces.iter().all(|face| face.bands >> columns[face.axis][row] & 1 == 1)
}

fn noise(seed: u64) -> Vec<Derivatives> {
    (0..ROWS as u64).map(|row| [uniform(seed, row) - 0.4, 0.1 + uniform(!seed, row)]).collect()
}

#[test]
fn a_box_holds_the_rows_that_its_faces_do() {
    let columns = columns(0);
    let banded = banded(&columns);
    let search = Search::new(&banded, &noise(0), Charges { cushion: 1.0, label: 0.0 });
    for seed in 0..30 {
        let faces = [0, 2].map(|axis| Face { axis, bands: bits(seed, axis as u64) });
        let naive = Rows::of(&Vec::from_iter(0..ROWS), |&row| holds(&columns, &faces, row));
        assert_eq!(search.inside(&faces), naive);
    }
}

#[test]
fn the_new_face_is_the_best_of_all_cuts_that_the_trend_allows() {
    for seed in 0..20 {
        let (columns, derivatives) = (columns(seed), noise(seed));
        let banded = banded(&columns);
        let search = Search::new(&banded, &derivatives, Charges { cushion: 0.5, label: 0.0 });
        let first = Face { axis: 1, bands: 0b01101 };
        let total = |k: usize| derivatives.iter().map(|row| row[k]).sum::<f64>();
        let merit = |face: Face, sign: f64| {
            let inside = || (0..ROWS).filter(|&row| holds(&columns, &[first, face], row));
            let [g, h] = [0, 1].map(|k| inside().map(|row| derivatives[row][k]).sum::<f64>());
            let g = g - h * total(0) / total(1);
            if g * sign > 0.0 { 0.0 } else { g * g / (h * (1.0 - h / total(1)) + 0.5) }
        };
        for axis in [2, 3] {
            let (every, trend) = (AXES[axis].every(), f64::from(AXES[axis].trend));
            let sides = |cut| [((1_u64 << cut) - 1, -trend), (every >> cut << cut, trend)];
            let all = (1..AXES[axis].ordered).flat_map(sides);
            let naive =
                all.map(|(bands, sign)| merit(Face { axis, bands }, sign)).fold(0.0, f64::max);
            let found = search.extend(&[first], |at| at == axis).map_or(0.0, |found| found.merit);
            assert!((found - naive).abs() <= 1e-3 * naive, "{found} {naive}");
        }
    }
}

#[test]
fn a_climb_ends_in_a_planted_box_and_its_value_leaves_nothing() {
    let planted =
        [(1, 0b10011), (2, 0b1_1111_0000), (4, 0b10)].map(|(axis, bands)| Face { axis, bands });
    for seed in 0..20 {
        let columns = columns(seed);
        let banded = banded(&columns);
        let row = |row| [f64::from(holds(&columns, &planted, row)), 1.0];
        let mut search = Search::new(
            &banded,
            &(0..ROWS).map(row).collect::<Vec<_>>(),
            Charges { cushion: 1e-3, label: 0.0 },
        );
        // A climb is local: from the wrong side of a face it would end in the empty half.
        let wrong = Face { axis: 0, bands: AXES[0].some_face(0.5) };
        let start = search.measure(&[wrong, planted[seed as usize % 3]]);
        let mut found = search.climb(start, Limits { most_faces: 4, may_repeat: false }, 1.0);
        found.faces.sort_unstable();
        assert_eq!(found.faces, planted);

        search.shift(&search.inside(&planted), -found.gradient / found.curvature);
        assert!(search.extend(&planted[..1], |_| true).is_none_or(|rest| rest.merit < 1e-6));
    }
}
