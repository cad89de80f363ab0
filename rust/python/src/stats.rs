#[pyo3::pymodule(submodule)]
pub mod stats {
    use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1 as Array};
    use pyo3::prelude::*;
    use stumprank_stats::binary::{self, Cases};
    use stumprank_stats::censored::{self, Lives};
    use stumprank_stats::concordance::{Concordance, Counts};
    use stumprank_stats::cost::Cost;
    use stumprank_stats::pairs::Pairs;
    use stumprank_stats::retrieval::{self, Convention};
    use stumprank_stats::{Result, top};

    use crate::runtime;

    type Floats<'py> = Bound<'py, PyArray1<f64>>;
    type Weights<'py> = Option<Array<'py, f64>>;

    fn optional<'a>(weights: &'a Weights<'_>) -> PyResult<Option<&'a [f64]>> {
        Ok(weights.as_ref().map(Array::as_slice).transpose()?)
    }

    fn in_order<T>(counts: Counts<T>) -> [T; 4] {
        [counts.discordant, counts.tied, counts.labels_differ, counts.scores_differ]
    }

    /// A sample with two classes, sorted once for any number of statistics.
    #[pyclass(frozen)]
    struct Ranking(binary::Ranking);

    #[pymethods]
    impl Ranking {
        #[new]
        fn new(
            py: Python<'_>,
            positive: Array<'_, bool>,
            scores: Array<'_, f64>,
            weights: Weights<'_>,
        ) -> PyResult<Self> {
            let (positive, scores) = (positive.as_slice()?, scores.as_slice()?);
            let weights = optional(&weights)?;
            runtime::run(py, None, || binary::Ranking::new(positive, scores, weights)).map(Self)
        }

        fn positive_rate(&self) -> f64 {
            self.0.positive_rate()
        }

        fn local_auc(&self, py: Python<'_>, top: f64) -> PyResult<f64> {
            runtime::run(py, None, || self.0.local_auc(top))
        }

        fn partial_auc(&self, py: Python<'_>, max_fpr: f64) -> PyResult<f64> {
            runtime::run(py, None, || self.0.partial_auc(max_fpr))
        }

        fn ks(&self, py: Python<'_>) -> PyResult<f64> {
            runtime::run(py, None, || Result::Ok(self.0.ks()))
        }

        fn groups<'py>(&self, py: Python<'py>) -> PyResult<[Floats<'py>; 3]> {
            let columns = runtime::run(py, None, || Result::Ok(self.0.groups()))?;
            Ok(columns.map(|column| column.into_pyarray(py)))
        }

        /// The value, its error, the effective positives and negatives, and the top's recall.
        fn estimate(&self, py: Python<'_>, top: f64) -> PyResult<[f64; 5]> {
            let found = runtime::run(py, None, || self.0.estimate(top))?;
            let Cases { positives, negatives, .. } = found.cases;
            Ok([found.value, found.stderr, positives, negatives, found.recall])
        }
    }

    /// The value, each row's part in its error, and the top's recall.
    #[pyfunction]
    fn linearise_auc<'py>(
        positive: Array<'py, bool>,
        scores: Array<'_, f64>,
        weights: Weights<'_>,
        top: f64,
        cases: [f64; 3],
    ) -> PyResult<(f64, Floats<'py>, f64)> {
        let (py, [positives, negatives, all]) = (positive.py(), cases);
        let (positive, scores, weights) =
            (positive.as_slice()?, scores.as_slice()?, optional(&weights)?);
        let found = runtime::run(py, None, || {
            binary::linearise(positive, scores, weights, top, Cases { positives, negatives, all })
        })?;
        Ok((found.value, found.parts.into_pyarray(py), found.recall))
    }

    #[pyfunction]
    fn top_shares<'py>(
        py: Python<'py>,
        scores: Array<'_, f64>,
        weights: Weights<'_>,
        tops: Vec<f64>,
    ) -> PyResult<Vec<Floats<'py>>> {
        let (scores, weights) = (scores.as_slice()?, optional(&weights)?);
        let shares = runtime::run(py, None, || top::shares(scores, weights, &tops))?;
        Ok(shares.into_iter().map(|each| each.into_pyarray(py)).collect())
    }

    fn with_concordance<T: Send>(
        labels: &Array<'_, f64>,
        scores: &Array<'_, f64>,
        weights: &Weights<'_>,
        count: impl FnOnce(&Concordance) -> Counts<T> + Send,
    ) -> PyResult<[T; 4]> {
        let py = labels.py();
        let (labels, scores, weights) =
            (labels.as_slice()?, scores.as_slice()?, optional(weights)?);
        runtime::run(py, None, || Concordance::new(labels, scores, weights).map(|c| count(&c)))
            .map(in_order)
    }

    #[pyfunction]
    fn pair_totals(
        labels: Array<'_, f64>,
        scores: Array<'_, f64>,
        weights: Weights<'_>,
    ) -> PyResult<[f64; 4]> {
        with_concordance(&labels, &scores, &weights, |sample| sample.totals())
    }

    #[pyfunction]
    fn pair_rows<'py>(
        labels: Array<'py, f64>,
        scores: Array<'_, f64>,
        weights: Weights<'_>,
    ) -> PyResult<[Floats<'py>; 4]> {
        let columns = with_concordance(&labels, &scores, &weights, |sample| sample.per_row())?;
        Ok(columns.map(|column| column.into_pyarray(labels.py())))
    }

    /// For each row, the weight of its concordant partners under censoring, and of all.
    #[pyfunction]
    fn censored_partners<'py>(
        entries: Array<'py, f64>,
        exits: Array<'_, f64>,
        events: Array<'_, bool>,
        weights: Array<'_, f64>,
        risks: Array<'_, f64>,
    ) -> PyResult<[Floats<'py>; 2]> {
        let (py, risks) = (entries.py(), risks.as_slice()?);
        let lives = Lives {
            entries: entries.as_slice()?,
            exits: exits.as_slice()?,
            events: events.as_slice()?,
            weights: weights.as_slice()?,
        };
        let found = runtime::run(py, None, || censored::partners(&lives, risks))?;
        Ok([found.concordant, found.all].map(|column| column.into_pyarray(py)))
    }

    /// φ and φ′ at each of `x`.
    #[pyfunction]
    fn cost_terms<'py>(cost: &str, x: Array<'py, f64>) -> PyResult<[Floats<'py>; 2]> {
        let cost: Cost = cost.parse().map_err(runtime::to_python)?;
        let terms = x.as_slice()?.iter().map(|&x| cost.exactly_at(x));
        let (values, slopes): (Vec<_>, Vec<_>) = terms.map(|at| (at.value, at.slope)).unzip();
        Ok([values, slopes].map(|column| column.into_pyarray(x.py())))
    }

    /// The caller checks that the vectors are finite and of one length.
    #[pyfunction]
    fn pair_risk(
        labels: Array<'_, f64>,
        scores: Array<'_, f64>,
        weights: Weights<'_>,
        cost: &str,
    ) -> PyResult<f64> {
        let py = labels.py();
        let (labels, scores, weights) =
            (labels.as_slice()?, scores.as_slice()?, optional(&weights)?);
        runtime::run(py, None, || {
            let derivatives = &mut vec![[0.0; 2]; scores.len()];
            let sums = Pairs::new(labels, weights).evaluate(cost.parse()?, scores, derivatives);
            Result::Ok(sums.risk / sums.weight)
        })
    }

    #[pyfunction]
    fn query_measures<'py>(
        grades: Array<'py, f64>,
        scores: Array<'_, f64>,
        offsets: Array<'_, usize>,
        measures: Vec<(String, Option<usize>)>,
        convention: &str,
        level: Option<f64>,
        by_docid: bool,
    ) -> PyResult<Floats<'py>> {
        let py = grades.py();
        let (grades, scores, offsets) =
            (grades.as_slice()?, scores.as_slice()?, offsets.as_slice()?);
        let values = runtime::run(py, None, || {
            let parsed =
                measures.iter().map(|(name, k)| Ok((name.parse()?, k.unwrap_or(usize::MAX))));
            let measures: Vec<_> = parsed.collect::<Result<_>>()?;
            let convention = Convention::named(convention, level, by_docid)?;
            retrieval::evaluate(grades, scores, offsets, &measures, &convention)
        })?;
        Ok(values.into_pyarray(py))
    }
}
