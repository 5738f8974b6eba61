//! Tensor bases and index sets.

use faer::Mat;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::terms::Expansion;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Series {}

impl Expansion for Series {
    fn size(&self) -> usize {
        match *self {}
    }
    fn add_values(&self, _: &Mat<f64>, _: usize, _: &mut [f64]) -> Result<()> {
        match *self {}
    }
    fn add_gradient(&self, _: &Mat<f64>, _: &mut Mat<f64>) -> Result<()> {
        match *self {}
    }
    fn scale(&mut self, _: f64) {
        match *self {}
    }
    fn validate(&self, _: usize) -> Result<()> {
        match *self {}
    }
}
