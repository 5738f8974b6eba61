//! A stored sum of the greedy estimator's atoms.
//!
//! Its value is `sum(coefficients * atom)`. With `t = scale * (z - centre)` in each of an atom's
//! features, family 0 is `exp(-sum(t^2))`, family 1 is `tanh(sum(t))`, and family 2 is
//! `prod(1 / (1 + exp(-t)))`.

use serde::{Deserialize, Serialize};

use super::array;
use crate::dictionary::{self, Atom, Axis, Family};
use crate::{Error, Result, ensure};

/// Atom `j` has the next `lengths[j]` features, scales and centres.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Atoms {
    #[serde(serialize_with = "array")]
    families: Vec<u8>,
    #[serde(serialize_with = "array")]
    lengths: Vec<u32>,
    #[serde(serialize_with = "array")]
    coefficients: Vec<f64>,
    #[serde(serialize_with = "array")]
    features: Vec<u32>,
    #[serde(serialize_with = "array")]
    scales: Vec<f32>,
    #[serde(serialize_with = "array")]
    centres: Vec<f32>,
}

fn number_of(family: Family) -> u8 {
    match family {
        Family::Bump => 0,
        Family::Tanh => 1,
        Family::Gate => 2,
    }
}

fn family_of(number: u8) -> Result<Family> {
    match number {
        0 => Ok(Family::Bump),
        1 => Ok(Family::Tanh),
        2 => Ok(Family::Gate),
        _ => Err(Error::Invalid(format!("an atom has the unknown family {number}"))),
    }
}

impl Atoms {
    pub fn store(atoms: &dictionary::Atoms) -> Self {
        let axes = || atoms.terms().flat_map(|(atom, _)| &atom.axes);
        Self {
            families: atoms.terms().map(|(atom, _)| number_of(atom.family)).collect(),
            lengths: atoms.terms().map(|(atom, _)| atom.axes.len() as u32).collect(),
            coefficients: atoms.terms().map(|(_, coefficient)| coefficient).collect(),
            features: axes().map(|axis| axis.feature).collect(),
            scales: axes().map(|axis| axis.scale).collect(),
            centres: axes().map(|axis| axis.centre).collect(),
        }
    }

    pub fn restore(self) -> Result<dictionary::Atoms> {
        let Self { families, lengths, coefficients, features, scales, centres } = self;
        let total: usize = lengths.iter().map(|&length| length as usize).sum();
        ensure!(
            [families.len(), lengths.len()] == [coefficients.len(); 2]
                && [features.len(), scales.len(), centres.len()] == [total; 3],
            "the arrays of the atoms do not fit together"
        );
        let mut axes =
            (0..total).map(|i| Axis { feature: features[i], scale: scales[i], centre: centres[i] });
        let atoms = families.into_iter().zip(lengths).map(|(number, length)| {
            let axes = axes.by_ref().take(length as usize).collect();
            Ok(Atom { family: family_of(number)?, axes })
        });
        Ok(dictionary::Atoms::new(atoms.collect::<Result<_>>()?, coefficients))
    }
}
