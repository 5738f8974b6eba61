//! The stored model of one output.

use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::column::Column;
use super::part::Sum;
use crate::{Result, model};

mirror!(Link = model::Link: Identity, Log);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    columns: Vec<Column>,
    missing: bool,
    sum: Sum,
    units: Units,
    #[serde(default = "identity")]
    link: Link,
    bound: (f64, f64),
    calibration: Option<Calibration>,
}

fn identity() -> Link {
    Link::Identity
}

impl Model {
    pub fn store(model: &model::Model) -> Self {
        let model::Model { columns, missing, sum, units, link, bound, calibration } = model;
        Self {
            columns: columns.iter().map(Column::store).collect(),
            missing: *missing,
            sum: Sum::store(sum),
            units: Units { offset: units.offset, scale: units.scale },
            link: Link::store(*link),
            bound: *bound,
            calibration: calibration.as_ref().map(Calibration::store),
        }
    }

    /// The caller attaches any user's kernel, and then validates the model.
    pub fn restore(self) -> Result<model::Model> {
        let Self { columns, missing, sum, units, link, bound, calibration } = self;
        Ok(model::Model {
            columns: columns.into_iter().map(Column::restore).collect(),
            missing,
            sum: sum.restore()?,
            units: model::Units { offset: units.offset, scale: units.scale },
            link: link.restore(),
            bound,
            calibration: calibration.map(Calibration::restore).transpose()?,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Units {
    offset: f64,
    scale: f64,
}
