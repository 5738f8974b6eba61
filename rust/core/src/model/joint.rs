//! The predictions of several models at once, with the atoms that they share evaluated once.

use faer::Mat;

use super::{Model, Part, Sum, Terms};
use crate::dictionary::{Atom, fused};
use crate::encode::Encoder;
use crate::linalg::add_product;
use crate::runtime::{Context, blocks};
use crate::table::Matrix;
use crate::{Result, ensure, vectorize};

/// The atoms whose values on a block are held at once.
const PANEL: usize = 64;

/// Atoms that one or more models have.
struct Shared {
    encoder: Encoder,
    atoms: Vec<Atom>,
    /// Each model that has them, and the part that they are there.
    owners: Vec<(usize, usize)>,
    /// A row for each atom and a column for each owner.
    coefficients: Mat<f64>,
}

impl Shared {
    /// Adds each owner's sum to its column of `values`.
    fn add_values(&self, x: &Mat<f64>, values: &mut Mat<f64>) {
        let z = fused::pad::<f64>(&self.encoder.encode(x.as_ref(), None));
        let mut panel = Mat::zeros(z.nrows(), PANEL);
        let mut sums = Mat::zeros(x.nrows(), self.owners.len());
        for range in blocks(0..self.atoms.len(), PANEL) {
            vectorize!(simd => for (j, atom) in self.atoms[range.clone()].iter().enumerate() {
                fused::evaluate(simd, atom, &z, panel.col_as_slice_mut(j));
            });
            let atoms = panel.get(..x.nrows(), ..range.len());
            add_product(sums.as_mut(), 1.0, atoms, self.coefficients.get(range, ..));
        }
        for (&(model, _), sum) in self.owners.iter().zip(sums.col_iter()) {
            let mut own = values.col_mut(model);
            own += sum;
        }
    }
}

/// What the models of a fit have in common.
pub struct Joint {
    shared: Vec<Shared>,
    /// For each model that shares atoms, the rest of its sum.
    rests: Vec<Option<Sum>>,
}

fn stored(encoder: &Encoder) -> Vec<u8> {
    serde_json::to_vec(encoder).expect("an encoder is plain data")
}

impl Joint {
    pub fn new(models: &[&Model]) -> Result<Self> {
        let width = |model: &&Model| model.columns.len();
        ensure!(
            models.iter().map(width).min().is_some_and(|w| models.iter().all(|m| width(m) == w)),
            "the models do not have the same columns"
        );
        let mut shared: Vec<Shared> = Vec::new();
        // A forecast evaluates its model at other dates, so that model stays whole.
        for (k, model) in models.iter().enumerate().filter(|each| each.1.sum.forecast.is_none()) {
            for (place, Part { encoder, terms }) in model.sum.parts.iter().enumerate() {
                let Terms::Atoms(terms) = terms else { continue };
                let atoms = || terms.terms().map(|term| term.0);
                let is_same = |other: &Shared| {
                    atoms().eq(&other.atoms) && stored(encoder) == stored(&other.encoder)
                };
                let at = shared.iter().position(is_same).unwrap_or_else(|| {
                    let (encoder, atoms) = (encoder.clone(), Vec::from_iter(atoms().cloned()));
                    let coefficients = Mat::zeros(atoms.len(), 0);
                    shared.push(Shared { encoder, atoms, owners: Vec::new(), coefficients });
                    shared.len() - 1
                });
                let Shared { owners, coefficients, .. } = &mut shared[at];
                let own: Vec<f64> = terms.terms().map(|term| term.1).collect();
                owners.push((k, place));
                coefficients.resize_with(own.len(), owners.len(), |j, _| own[j]);
            }
        }
        shared.retain(|each| each.owners.len() > 1);
        let rest = |(k, model): (usize, &&Model)| {
            let owners = shared.iter().flat_map(|each| &each.owners);
            let places: Vec<usize> = owners.filter(|each| each.0 == k).map(|each| each.1).collect();
            (!places.is_empty()).then(|| {
                let (mut rest, mut counter) = (model.sum.clone(), 0..);
                rest.parts.retain(|_| counter.next().is_some_and(|at| !places.contains(&at)));
                rest
            })
        };
        Ok(Self { rests: models.iter().enumerate().map(rest).collect(), shared })
    }

    /// The terms of `models`, with each shared atom counted once.
    pub fn size(&self, models: &[&Model]) -> usize {
        let repeats = self.shared.iter().map(|each| each.atoms.len() * (each.owners.len() - 1));
        models.iter().map(|model| model.sum.size()).sum::<usize>() - repeats.sum::<usize>()
    }

    /// Writes each row's prediction by each of `models`, which are those that this was made for.
    pub fn predict(
        &self,
        context: &Context,
        models: &[&Model],
        x: Matrix,
        out: &mut [f64],
    ) -> Result<()> {
        models[0].fill(context, x, (out, models.len()), |block, out| {
            let mut values = Mat::zeros(block.nrows(), models.len());
            // Each model weighs its atoms in its own way after the last date.
            let is_shared = models.iter().all(|model| model.sum.later(block).is_none());
            for (k, (model, rest)) in models.iter().zip(&self.rests).enumerate() {
                let own =
                    rest.as_ref().filter(|_| is_shared).unwrap_or(&model.sum).values(block)?;
                values.col_as_slice_mut(k).copy_from_slice(&own);
            }
            if is_shared {
                self.shared.iter().for_each(|shared| shared.add_values(block, &mut values));
            }
            for (out, values) in out.chunks_mut(models.len()).zip(values.row_iter()) {
                for ((out, model), &value) in out.iter_mut().zip(models).zip(values.iter()) {
                    *out = model.clip(value);
                }
            }
            Ok(())
        })
    }
}
