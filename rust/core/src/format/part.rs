//! A stored sum of parts.
//!
//! A part's value is that of its `terms` at the features `z` from its `encoder`. Linear terms are
//! `sum(slopes * z)`.

use serde::{Deserialize, Serialize};

use super::array;
use super::atoms::Atoms;
use super::encoder::Encoder;
use super::kernel::KernelSum;
use super::later::Forecast;
use super::local::LocalSums;
use super::series::Series;
use crate::{Result, model, terms};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sum {
    intercept: f64,
    parts: Vec<Part>,
    #[serde(default)]
    forecast: Option<Forecast>,
}

impl Sum {
    pub fn store(model::Sum { intercept, parts, forecast }: &model::Sum) -> Self {
        Self {
            intercept: *intercept,
            parts: parts.iter().map(Part::store).collect(),
            forecast: forecast.clone().map(Forecast::store),
        }
    }

    pub fn restore(self) -> Result<model::Sum> {
        let parts = self.parts.into_iter().map(Part::restore).collect::<Result<_>>()?;
        Ok(model::Sum {
            intercept: self.intercept,
            parts,
            forecast: self.forecast.map(Forecast::restore),
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    encoder: Encoder,
    terms: Terms,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Terms {
    Linear {
        #[serde(serialize_with = "array")]
        slopes: Vec<f64>,
    },
    Atoms(Atoms),
    Kernel(KernelSum),
    Local(LocalSums),
    Series(Series),
}

impl Part {
    fn store(model::Part { encoder, terms }: &model::Part) -> Self {
        let terms = match terms {
            model::Terms::Linear(linear) => Terms::Linear { slopes: linear.slopes.clone() },
            model::Terms::Atoms(atoms) => Terms::Atoms(Atoms::store(atoms)),
            model::Terms::Kernel(sum) => Terms::Kernel(KernelSum::store(sum)),
            model::Terms::Local(sums) => Terms::Local(LocalSums::store(sums)),
            model::Terms::Series(series) => Terms::Series(Series::store(series)),
        };
        Self { encoder: Encoder::store(encoder), terms }
    }

    fn restore(self) -> Result<model::Part> {
        let terms = match self.terms {
            Terms::Linear { slopes } => model::Terms::Linear(terms::Linear { slopes }),
            Terms::Atoms(atoms) => model::Terms::Atoms(atoms.restore()?),
            Terms::Kernel(sum) => model::Terms::Kernel(sum.restore()?),
            Terms::Local(sums) => model::Terms::Local(sums.restore()?),
            Terms::Series(series) => model::Terms::Series(series.restore()),
        };
        Ok(model::Part { encoder: self.encoder.restore(), terms })
    }
}
