//! How much a model leans on each column.

use faer::Mat;
use rand::seq::SliceRandom;

use crate::Result;
use crate::dictionary::{Atom, Atoms, Axis};
use crate::model::{Model, Part, Terms};
use crate::runtime::{Context, random};
use crate::sample::Sample;
use crate::table::pick_rows;
use crate::terms::Expansion;

/// The fewest and the most pairs of rows.
const PAIRS: (usize, usize) = (32, 512);
/// Between those, the pairs cost about this many evaluations of a term on one feature.
const WORK: usize = 1 << 27;
/// The pairs come from this many rows.
const ROWS: usize = 1 << 15;

/// Rows evenly spread over `y`, each with the weight that undoes its chance. Half of that chance
/// goes by `y` squared, so that the few rows behind much of the variance are never missed.
fn draw(sample: &Sample, count: usize) -> Vec<(usize, f64)> {
    let mut rows: Vec<usize> = (0..sample.rows().min(ROWS)).collect();
    let y = sample.winsorised_y();
    rows.sort_by(|&a, &b| y[a].total_cmp(&y[b]));
    let boost = |i: usize| 1.0 + y[i].powi(2);
    let mut total = 0.0;
    let cumulate = |&i: &usize| {
        total += sample.weights[i] * boost(i);
        total
    };
    let ends: Vec<f64> = rows.iter().map(cumulate).collect();
    let pick = |j: usize| {
        let place = total * (j as f64 + 0.5) / count as f64;
        let row = rows[ends.partition_point(|&end| end < place).min(rows.len() - 1)];
        (row, 1.0 / boost(row))
    };
    (0..count).map(pick).collect()
}

/// A part's features on the rows and on their donors.
struct Swap<'a> {
    terms: &'a Terms,
    /// The column behind each feature.
    columns: Vec<usize>,
    own: Mat<f64>,
    donated: Mat<f64>,
    values: Vec<f64>,
}

fn values(terms: &dyn Expansion, z: &Mat<f64>) -> Result<Vec<f64>> {
    let mut values = vec![0.0; z.nrows()];
    terms.add_values(z, &mut values)?;
    Ok(values)
}

/// The atoms that use a column, on just their own features; and those features.
fn atoms_of(atoms: &Atoms, columns: &[usize], column: usize) -> (Atoms, Vec<usize>) {
    let uses = |atom: &Atom| atom.axes.iter().any(|axis| columns[axis.feature as usize] == column);
    let (mut kept, coefficients): (Vec<Atom>, Vec<f64>) =
        atoms.terms().filter(|term| uses(term.0)).map(|(atom, c)| (atom.clone(), c)).unzip();
    let (mut features, mut places) = (Vec::new(), vec![None; columns.len()]);
    for Axis { feature, .. } in kept.iter_mut().flat_map(|atom| &mut atom.axes) {
        *feature = *places[*feature as usize].get_or_insert_with(|| {
            features.push(*feature as usize);
            features.len() as u32 - 1
        });
    }
    (Atoms::new(kept, coefficients), features)
}

impl Swap<'_> {
    /// Some features, with those of `column` taken from the donors.
    fn features(&self, features: &[usize], column: Option<usize>) -> Mat<f64> {
        let mut z = Mat::zeros(self.own.nrows(), features.len());
        for (at, &k) in features.iter().enumerate() {
            let from = if Some(self.columns[k]) == column { &self.donated } else { &self.own };
            z.col_as_slice_mut(at).copy_from_slice(from.col_as_slice(k));
        }
        z
    }

    /// Adds the part's change when `column` is swapped. Only terms that use it are evaluated.
    fn add_change(&self, column: usize, out: &mut [f64]) -> Result<()> {
        if !self.columns.contains(&column) {
            return Ok(());
        }
        let all = 0..self.columns.len();
        let (after, before) = match self.terms {
            Terms::Linear(linear) => {
                let features: Vec<usize> = all.filter(|&k| self.columns[k] == column).collect();
                let sum = |z: &Mat<f64>| {
                    let row = |i| features.iter().map(|&k| linear.slopes[k] * z[(i, k)]).sum();
                    (0..z.nrows()).map(row).collect()
                };
                (sum(&self.donated), sum(&self.own))
            }
            Terms::Atoms(atoms) => {
                let (atoms, features) = atoms_of(atoms, &self.columns, column);
                let sum = |column| values(&atoms, &self.features(&features, column));
                (sum(Some(column))?, sum(None)?)
            }
            terms => {
                let z = self.features(&all.collect::<Vec<_>>(), Some(column));
                (values(terms.expansion(), &z)?, self.values.clone())
            }
        };
        out.iter_mut().zip(after.iter().zip(before)).for_each(|(out, (a, b))| *out += a - b);
        Ok(())
    }
}

/// The cost of swapping every column on one row, in the units of [`WORK`].
fn work(Part { encoder, terms }: &Part) -> usize {
    // An exponential costs about this many features, and a large sum reads only some of its terms.
    const CURVE: usize = 8;
    const MOST_READ: usize = 2048;
    let width = encoder.width();
    match terms {
        Terms::Linear(_) => width,
        Terms::Atoms(atoms) => {
            atoms.terms().map(|(atom, _)| 2 * atom.axes.len() * (atom.axes.len() + CURVE)).sum()
        }
        terms => terms.expansion().size().min(MOST_READ) * encoder.inputs.len() * (width + CURVE),
    }
}

/// Each column's share in the mean squared change of the predictions when its values are swapped
/// between rows: Jansen's (1999) estimate of the total effect, with importance sampling.
pub fn importances(context: &Context, sample: &Sample, model: &Model) -> Result<Vec<f64>> {
    let work: usize = model.sum.parts.iter().map(work).sum();
    let rows = draw(sample, (WORK / work.max(1)).clamp(PAIRS.0, PAIRS.1));
    let mut donors = rows.clone();
    donors.shuffle(&mut random(0, 0));
    let table = |rows: &[(usize, f64)]| {
        pick_rows(sample.x.as_ref(), &rows.iter().map(|row| row.0).collect::<Vec<_>>())
    };
    let (x, donated) = (table(&rows), table(&donors));
    let swaps = context.map(&model.sum.parts, |Part { encoder, terms }| {
        let own = encoder.encode(x.as_ref(), None);
        let donated = encoder.encode(donated.as_ref(), None);
        let values = values(terms.expansion(), &own)?;
        Ok(Swap { terms, columns: encoder.columns(), own, donated, values })
    })?;
    let base = |i| model.sum.intercept + swaps.iter().map(|swap| swap.values[i]).sum::<f64>();
    let base: Vec<f64> = (0..rows.len()).map(base).collect();
    let effects = context.map(0..sample.x.ncols(), |column| {
        let mut swapped = base.clone();
        swaps.iter().try_for_each(|swap| swap.add_change(column, &mut swapped))?;
        let square = |i: usize| {
            rows[i].1 * donors[i].1 * (model.truncate(swapped[i]) - model.truncate(base[i])).powi(2)
        };
        Ok((0..rows.len()).map(square).sum::<f64>())
    })?;
    let total = effects.iter().sum::<f64>().max(1e-300);
    Ok(effects.into_iter().map(|effect| effect / total).collect())
}
