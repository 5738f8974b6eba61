//! A stored series.
//!
//! Its value is the sum of each coefficient times the product of each axis's function of the term's
//! order. The functions have mean square one from `low` to `high`.

use serde::{Deserialize, Serialize};

use super::array;
use crate::basis;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Series {
    axes: Vec<Axis>,
    /// Term after term, an order for each axis.
    #[serde(serialize_with = "array")]
    orders: Vec<u32>,
    #[serde(serialize_with = "array")]
    coefficients: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Axis {
    family: Family,
    low: f64,
    high: f64,
}

mirror!(Family = basis::Family: Legendre, Trig, Cosine);

impl Series {
    pub fn store(series: &basis::Series) -> Self {
        let axis =
            |&basis::Axis { family, low, high }| Axis { family: Family::store(family), low, high };
        Self {
            axes: series.axes.iter().map(axis).collect(),
            orders: series.orders.clone(),
            coefficients: series.coefficients.clone(),
        }
    }

    pub fn restore(self) -> basis::Series {
        let axis = |Axis { family, low, high }| basis::Axis { family: family.restore(), low, high };
        let axes = self.axes.into_iter().map(axis).collect();
        basis::Series::from_orders(axes, self.orders, self.coefficients)
    }
}
