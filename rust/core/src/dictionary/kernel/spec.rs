//! A kernel as its user states it, in the units of X.

use std::sync::Arc;

use serde::Deserialize;

use super::{Family, Kernel, UserKernel};
use crate::encode::{Encoder, Input, Transform};
use crate::{Result, ensure};

#[derive(Clone, Debug, Deserialize)]
pub struct Spec {
    pub family: Family,
    /// One for all columns, or one for each. `None` leaves them to the data.
    pub widths: Option<Vec<f64>>,
    /// The range of each coordinate of u, or one range for all.
    pub bounds: Option<Vec<(f64, f64)>>,
    #[serde(skip)]
    pub user: Option<Arc<dyn UserKernel>>,
}

/// How fast an input's features move with its column, on average; `None` if that has no meaning.
fn stretch(transform: &Transform) -> Option<f64> {
    match transform {
        Transform::Identity => Some(1.0),
        Transform::Circle { period } => Some(std::f64::consts::TAU / period),
        Transform::Spline(spline) if spline.knots.len() >= 6 => {
            // Two segments at each end are margins.
            let end = spline.knots.len() - 3;
            let rise: f64 = spline.cubics[6..3 * end].iter().sum();
            Some(rise / (spline.knots[end] - spline.knots[2]) * spline.unit)
        }
        Transform::Spline(_) | Transform::Cycle(_) | Transform::Missing | Transform::Levels(_) => {
            None
        }
    }
}

/// The column and the stretch of each feature.
fn stretches(encoder: &Encoder) -> impl Iterator<Item = (usize, Option<f64>)> {
    encoder.inputs.iter().flat_map(|Input { column, transform }| {
        std::iter::repeat_n((*column, stretch(transform)), transform.width())
    })
}

impl Spec {
    pub fn new(family: Family) -> Self {
        Self { family, widths: None, bounds: None, user: None }
    }

    /// Whether the data must choose the widths.
    pub fn is_open(&self) -> bool {
        self.family.has_width() && self.widths.is_none()
    }

    /// The kernel on an encoder's features. Widths that are not stated, or have no units, are one.
    pub fn on(&self, encoder: &Encoder, columns: usize) -> Result<Kernel> {
        let mut scales = vec![1.0; encoder.width()];
        if let Some(widths) = &self.widths {
            let count = widths.len();
            ensure!(
                count == 1 || count == columns,
                "the kernel has {count} widths, but X has {columns} columns"
            );
            for (scale, (column, stretch)) in scales.iter_mut().zip(stretches(encoder)) {
                *scale = stretch.map_or(1.0, |stretch| 1.0 / (widths[column % count] * stretch));
                ensure!(scale.is_finite(), "the kernel's width is too small to compute with");
            }
        }
        Ok(Kernel { family: self.family, scales, user: self.user.clone() })
    }
}

impl Kernel {
    /// The width along each column in its own units; NaN where there is none.
    pub fn widths(&self, encoder: &Encoder, columns: usize) -> Vec<f64> {
        let mut widths = vec![f64::NAN; columns];
        for (scale, (column, stretch)) in self.scales.iter().zip(stretches(encoder)) {
            if let Some(stretch) = stretch.filter(|_| self.family.has_width()) {
                widths[column] = widths[column].min(1.0 / (scale * stretch));
            }
        }
        widths
    }
}
