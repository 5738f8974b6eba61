//! The stored distributions of the training columns.

use serde::{Deserialize, Serialize};

use super::array;
use crate::explain::{self, Marginal};
use crate::{Result, ensure};

/// The user's column `p` has the next `counts[p]` weights. Each comes with a number in `values` for
/// each of the core's columns whose entry in `sources` is `p`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Marginals {
    #[serde(serialize_with = "array")]
    sources: Vec<usize>,
    #[serde(serialize_with = "array")]
    counts: Vec<u32>,
    #[serde(serialize_with = "array")]
    values: Vec<f64>,
    #[serde(serialize_with = "array")]
    weights: Vec<f32>,
    weight: f64,
}

impl Marginals {
    pub fn store(explain::Marginals { each, weight }: explain::Marginals) -> Self {
        let mut sources = vec![0; each.iter().map(|each| each.columns.len()).sum()];
        for (source, marginal) in each.iter().enumerate() {
            marginal.columns.iter().for_each(|&column| sources[column] = source);
        }
        Self {
            sources,
            counts: each.iter().map(|each| each.weights.len() as u32).collect(),
            values: each.iter().flat_map(|each| each.values.clone()).collect(),
            weights: each.iter().flat_map(|each| each.weights.clone()).collect(),
            weight,
        }
    }

    pub fn restore(self) -> Result<explain::Marginals> {
        let Self { sources, counts, values, weights, weight } = self;
        let mut players = vec![Vec::new(); counts.len()];
        for (column, &source) in sources.iter().enumerate() {
            ensure!(source < players.len(), "a column has no distribution");
            players[source].push(column);
        }
        let (mut values, mut weights) = (values.into_iter(), weights.into_iter());
        let marginal = |(columns, count): (Vec<usize>, u32)| Marginal {
            values: values.by_ref().take(count as usize * columns.len()).collect(),
            weights: weights.by_ref().take(count as usize).collect(),
            columns,
        };
        let each = players.into_iter().zip(counts).map(marginal).collect();
        let marginals = explain::Marginals { each, weight };
        marginals.validate(sources.len())?;
        Ok(marginals)
    }
}
