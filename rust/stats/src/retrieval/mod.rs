//! Measures of ranked lists, for each query.

mod list;

use std::str::FromStr;

use rayon::prelude::*;

use crate::check::{self, require};
use crate::{Error, Result};
use list::List;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Ndcg,
    AveragePrecision,
    ReciprocalRank,
    Precision,
    RPrecision,
    Recall,
    Success,
    Retrieved,
    Relevant,
    RelevantRetrieved,
}

impl FromStr for Measure {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name {
            "ndcg" => Self::Ndcg,
            "map" => Self::AveragePrecision,
            "mrr" => Self::ReciprocalRank,
            "precision" => Self::Precision,
            "rprec" => Self::RPrecision,
            "recall" => Self::Recall,
            "success" => Self::Success,
            "num_ret" => Self::Retrieved,
            "num_rel" => Self::Relevant,
            "num_rel_ret" => Self::RelevantRetrieved,
            _ => return Err(Error(format!("there is no measure {name:?}"))),
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Gain {
    Exponential,
    Linear,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ties {
    Averaged,
    InputOrder,
    /// Their order is set by document ids, which the caller does not have.
    Refused,
}

/// The choices on which evaluation tools differ.
#[derive(Debug, Clone, Copy)]
pub struct Convention {
    gain: Gain,
    ties: Ties,
    /// The value for a query with nothing relevant; NaN leaves it out.
    empty: f64,
    /// Whether average precision at k divides by at most k.
    caps_relevant: bool,
    /// The lowest relevant grade. NDCG uses every grade above zero regardless.
    level: f64,
}

impl Convention {
    pub const DEFAULT: Self = Self {
        gain: Gain::Exponential,
        ties: Ties::Averaged,
        empty: f64::NAN,
        caps_relevant: false,
        level: 0.0,
    };

    /// `by_docid` says that each query's rows come in descending order of document id.
    pub fn named(name: &str, level: Option<f64>, by_docid: bool) -> Result<Self> {
        let default = Self { level: level.unwrap_or(0.0), ..Self::DEFAULT };
        let linear = Self { gain: Gain::Linear, empty: 0.0, ..default };
        match name {
            "default" => Ok(default),
            "sklearn" => Ok(linear),
            "trec_eval" if by_docid => Ok(Self { ties: Ties::InputOrder, ..linear }),
            "trec_eval" => Ok(Self { ties: Ties::Refused, ..linear }),
            "lightgbm" => {
                Ok(Self { ties: Ties::InputOrder, empty: 1.0, caps_relevant: true, ..default })
            }
            _ => Err(Error(format!("there is no convention {name:?}"))),
        }
    }

    fn is_relevant(&self, grade: f64) -> bool {
        grade > 0.0 && grade >= self.level
    }
}

/// NDCG at `k` of one query, with gain 2^grade − 1 and tied scores averaged; `None` if nothing is
/// relevant. Grades below zero count as zero.
pub fn query_ndcg(grades: &[f64], scores: &[f64], k: usize) -> Option<f64> {
    let mut list = List::default();
    list.fill(grades, scores);
    list.measure(Measure::Ndcg, k, &Convention::DEFAULT)
}

/// Each measure at its depth, query after query. Query `q` is rows `offsets[q]..offsets[q + 1]`.
/// A NaN score marks a judged document that was not retrieved.
pub fn evaluate(
    grades: &[f64],
    scores: &[f64],
    offsets: &[usize],
    measures: &[(Measure, usize)],
    convention: &Convention,
) -> Result<Vec<f64>> {
    check::lengths(grades.len(), scores, None)?;
    let covers = offsets.first() == Some(&0) && offsets.last() == Some(&grades.len());
    require(covers && offsets.is_sorted(), "the query offsets do not cover the rows")?;
    require(!measures.is_empty(), "name at least one measure")?;
    require(measures.iter().all(|&(_, k)| k > 0), "k must be at least 1")?;

    let mut values = vec![0.0; (offsets.len() - 1) * measures.len()];
    let queries = values.par_chunks_mut(measures.len()).zip(offsets.par_windows(2));
    queries.try_for_each_init(List::default, |list, (values, ends)| {
        list.fill(&grades[ends[0]..ends[1]], &scores[ends[0]..ends[1]]);
        require(
            !(convention.ties == Ties::Refused && list.has_mixed_ties()),
            "some scores are tied, and trec_eval orders ties by document id; pass docid=, or \
             average the ties with convention='sklearn'",
        )?;
        for (value, &(measure, k)) in values.iter_mut().zip(measures) {
            *value = list.measure(measure, k, convention).unwrap_or(convention.empty);
        }
        Ok(())
    })?;
    Ok(values)
}
