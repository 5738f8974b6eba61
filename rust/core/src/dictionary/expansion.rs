//! A fitted sum of atoms, evaluated in double precision.

use std::sync::OnceLock;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::atom::{UNROLL, for_family};
use super::fused::{self, load_flight};
use super::{Atom, Family};
use crate::runtime::simd::{Simd, SimdBase, SimdFloat, add_scaled, each};
use crate::terms::Expansion;
use crate::{Result, ensure, vectorize};

/// Up to this many rows, vectors run along the atoms: a tile of rows would be mostly padding.
const FEW_ROWS: usize = 16;
/// The atoms in a panel: a whole number of vectors at every level.
const PANEL: usize = 32;

/// `sum(coefficients[j] * atoms[j])`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Atoms {
    atoms: Vec<Atom>,
    coefficients: Vec<f64>,
    #[serde(skip)]
    panels: OnceLock<Vec<Panel>>,
}

/// Atoms of one family side by side, over the features that any of them uses.
#[derive(Clone, Debug)]
struct Panel {
    family: Family,
    coefficients: [f64; PANEL],
    /// A feature, and each atom's scale and `scale * centre` there.
    axes: Vec<(usize, [f64; PANEL], [f64; PANEL])>,
}

impl Panel {
    fn new(terms: &[(&Atom, f64)]) -> Self {
        let (family, mut coefficients) = (terms[0].0.family, [0.0; PANEL]);
        let mut axes = std::collections::BTreeMap::new();
        for (j, (atom, coefficient)) in terms.iter().enumerate() {
            coefficients[j] = *coefficient;
            for axis in &atom.axes {
                let (scales, shifts) =
                    axes.entry(axis.feature).or_insert(([0.0; PANEL], [-family.idle(); PANEL]));
                scales[j] = f64::from(axis.scale);
                shifts[j] = f64::from(axis.scale) * f64::from(axis.centre);
            }
        }
        let axes = axes.into_iter().map(|(k, (scales, shifts))| (k as usize, scales, shifts));
        Self { family, coefficients, axes: axes.collect() }
    }

    /// The panel's terms at one row, summed down to one vector.
    #[inline(always)]
    fn at<S: Simd>(&self, simd: S, family: Family, row: &[f64]) -> S::f64s {
        let mut sum = S::f64s::splat(simd, 0.0);
        for start in (0..PANEL).step_by(UNROLL * S::f64s::LEN) {
            let mut arguments = [S::f64s::splat(simd, family.start()); UNROLL];
            for (feature, scales, shifts) in &self.axes {
                let z = S::f64s::splat(simd, row[*feature]);
                let scales = load_flight(simd, scales, start);
                let shifts = load_flight(simd, shifts, start);
                let t = each!(i in scales => z.mul_sub(scales[i], shifts[i]));
                arguments = family.add_axis::<f64, S>(simd, arguments, t);
            }
            let coefficients = load_flight(simd, &self.coefficients, start);
            for (i, value) in family.value::<f64, S>(simd, arguments).into_iter().enumerate() {
                sum = value.mul_add(coefficients[i], sum);
            }
        }
        sum
    }
}

#[inline(always)]
fn sum_panels<S: Simd>(simd: S, panels: &[Panel], row: &[f64]) -> f64 {
    let mut sum = S::f64s::splat(simd, 0.0);
    for panel in panels {
        sum += for_family!(panel.family, family => panel.at(simd, family, row));
    }
    sum.reduce_sum()
}

impl Atoms {
    pub fn new(atoms: Vec<Atom>, coefficients: Vec<f64>) -> Self {
        Self { atoms, coefficients, panels: OnceLock::new() }
    }

    pub fn terms(&self) -> impl Iterator<Item = (&Atom, f64)> {
        self.atoms.iter().zip(self.coefficients.iter().copied())
    }

    /// Built on first use, outside any lock: a fork must not catch another thread holding one.
    fn panels(&self) -> &[Panel] {
        if let Some(panels) = self.panels.get() {
            return panels;
        }
        let mut terms: Vec<_> = self.terms().collect();
        // Atoms on the same features make narrow panels.
        terms.sort_by_cached_key(|(atom, _)| {
            let used = atom.axes.iter().fold(0u64, |used, axis| used | 1 << (axis.feature % 64));
            (atom.family as u8, used)
        });
        let families = terms.chunk_by(|a, b| a.0.family == b.0.family);
        let panels = families.flat_map(|terms| terms.chunks(PANEL)).map(Panel::new).collect();
        self.panels.get_or_init(|| panels)
    }
}

impl Expansion for Atoms {
    fn size(&self) -> usize {
        self.atoms.len()
    }

    fn add_values(&self, z: &Mat<f64>, values: &mut [f64]) -> Result<()> {
        if z.nrows() <= FEW_ROWS {
            for (i, value) in values.iter_mut().enumerate() {
                let row: Vec<f64> = z.row(i).iter().copied().collect();
                *value += vectorize!(simd => sum_panels(simd, self.panels(), &row));
            }
            return Ok(());
        }
        let z = fused::pad::<f64>(z);
        let mut sum = Mat::zeros(z.nrows(), 1);
        let sum = sum.col_as_slice_mut(0);
        vectorize!(simd => for (atom, coefficient) in self.terms() {
            fused::accumulate(simd, atom, coefficient, &z, sum);
        });
        add_scaled(values, 1.0, sum);
        Ok(())
    }

    fn add_gradient(&self, z: &Mat<f64>, gradient: &mut Mat<f64>) -> Result<()> {
        let z = fused::pad::<f64>(z);
        let (ones, mut chained) = (vec![1.0; z.nrows()], vec![0.0; z.nrows()]);
        let mut padded = Mat::zeros(z.nrows(), z.ncols());
        vectorize!(simd => for (atom, coefficient) in self.terms() {
            fused::evaluate(simd, atom, &z, &mut chained);
            fused::chain(simd, atom.family, &ones, &mut chained);
            for axis in &atom.axes {
                let out = padded.col_as_slice_mut(axis.feature as usize);
                fused::add_feature_slope(simd, (atom.family, axis), coefficient, &z, &chained, out);
            }
        });
        *gradient += padded.subrows(0, gradient.nrows());
        Ok(())
    }

    fn scale(&mut self, factor: f64) {
        self.coefficients.iter_mut().for_each(|coefficient| *coefficient *= factor);
        self.panels.take();
    }

    fn validate(&self, features: usize) -> Result<()> {
        let mut axes = self.atoms.iter().flat_map(|atom| &atom.axes);
        ensure!(
            axes.all(|axis| (axis.feature as usize) < features),
            "an atom uses an unknown feature"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dictionary::Axis;

    #[test]
    fn few_rows_and_many_match_the_formula() {
        let atom = |j: u32| Atom {
            family: Family::ALL[j as usize % 3],
            axes: (j / 3 % 3..4)
                .map(|feature| Axis { feature, scale: (j as f32).sin(), centre: (j as f32).cos() })
                .collect(),
        };
        let sum = Atoms::new((0..75).map(atom).collect(), (0..75).map(f64::from).collect());
        for rows in [1, FEW_ROWS, 100] {
            let z = Mat::from_fn(rows, 4, |i, k| ((i * 5 + k) as f64).sin());
            let mut values = vec![0.0; rows];
            sum.add_values(&z, &mut values).unwrap();
            for (i, value) in values.into_iter().enumerate() {
                let plain: f64 = sum.terms().map(|(g, c)| c * g.plain_value(|k| z[(i, k)])).sum();
                assert!((value - plain).abs() < 1e-11);
            }
        }
    }
}
