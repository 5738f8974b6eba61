//! The stored intervals after the last date.

use serde::{Deserialize, Serialize};

use super::calibration::Quantiles;
use crate::model;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Later {
    column: usize,
    after: f64,
    quantiles: Quantiles,
}

impl Later {
    pub fn store(model::Later { column, after, quantiles }: &model::Later) -> Self {
        Self { column: *column, after: *after, quantiles: Quantiles::store(quantiles) }
    }

    pub fn restore(self) -> model::Later {
        model::Later { column: self.column, after: self.after, quantiles: self.quantiles.restore() }
    }
}
