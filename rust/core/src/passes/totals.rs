//! The weighted totals of `y` and of its predictions, under a log link.

use serde::{Deserialize, Serialize};

use super::Additive;
use crate::Result;
use crate::dictionary::Atoms;
use crate::encode::Encoder;
use crate::model::{Link, Part, Sum, Terms, Units};
use crate::table::Block;
use crate::terms::{Expansion, Linear};

/// Both totals are in units of `exp(units.offset)`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Totals {
    intercept: f64,
    linear: Vec<(Encoder, Vec<f64>)>,
    atoms: Vec<(Encoder, Atoms)>,
    units: Units,
}

impl Totals {
    /// `sum` comes from the greedy solver.
    pub fn new(sum: &Sum, units: Units) -> Self {
        let (mut linear, mut atoms) = (Vec::new(), Vec::new());
        for Part { encoder, terms } in sum.parts.iter().cloned() {
            match terms {
                Terms::Linear(terms) => linear.push((encoder, terms.slopes)),
                Terms::Atoms(terms) => atoms.push((encoder, terms)),
                _ => unreachable!("only the greedy solver fits a loss with a link"),
            }
        }
        Self { intercept: sum.intercept, linear, atoms, units }
    }
}

impl Additive for Totals {
    fn size(&self) -> usize {
        2
    }

    fn add(&self, block: &Block, _: Option<&[u8]>, sums: &mut [f64]) -> Result<()> {
        let (x, mut values) = (block.x.as_ref(), vec![self.intercept; block.rows()]);
        for (encoder, slopes) in &self.linear {
            Linear { slopes: slopes.clone() }.add_values(&encoder.encode(x, None), &mut values)?;
        }
        for (encoder, atoms) in &self.atoms {
            atoms.add_values(&encoder.encode(x, None), &mut values)?;
        }
        let unit = self.units.offset.exp();
        for ((y, value), weight) in block.y.iter().zip(values).zip(&block.weights) {
            sums[0] += weight * (y / unit);
            sums[1] += weight * Link::Log.invert(value);
        }
        Ok(())
    }
}
