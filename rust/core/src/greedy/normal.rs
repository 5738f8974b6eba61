//! The normal equations of a member's terms and candidates, on the working sample.

use faer::Mat;
use faer::traits::RealField;

use super::view::View;
use crate::Result;
use crate::dictionary::Atom;
use crate::dictionary::fused::BLOCK;
use crate::linalg::add_gram;
use crate::runtime::simd::{Real, add_scaled, dot_with};
use crate::runtime::{Context, blocks};
use crate::vectorize;

/// The blocks summed in the Gram matrix's own precision before they join the total.
const RUN: usize = 32;

/// With design `D = [1, linear features, atoms]`: the lower triangle of `D' W D` over the first
/// `sketch` blocks, scaled to all of them, and `D' W r` over all.
pub fn normal_equations<T: Real + RealField>(
    context: &Context,
    view: &View,
    atoms: &[Atom],
    sketch: usize,
) -> Result<(Mat<f64>, Vec<f64>)> {
    let fixed = 1 + view.blocks[0].linear.ncols();
    let size = fixed + atoms.len();
    let run = |run: std::ops::Range<usize>| {
        let used = if run.start < sketch { size } else { 0 };
        let (mut gram, mut design) = (Mat::<T>::zeros(used, used), Mat::<T>::zeros(BLOCK, used));
        let (mut right, mut values) = (vec![0.0; size], [0f32; BLOCK]);
        for b in run {
            context.check()?;
            let (block, pulls) = (&view.blocks[b], view.pulls_of(b));
            let roots: Vec<f32> = view.weights_of(b).iter().map(|weight| weight.sqrt()).collect();
            let values = &mut values[..block.rows()];
            vectorize!(simd => for (j, right) in right.iter_mut().enumerate() {
            block.design(atoms).column(simd, j, values);
            *right += dot_with(simd, pulls, values);
                            if b < sketch {
                                for (to, (&g, &root)) in design.col_as_slice_mut(j).iter_mut().zip(values.iter().zip(&roots)) {
                                    *to = T::from(g) * T::from(root);
                                }
                            }
                        });
            if b < sketch {
                add_gram(gram.as_mut(), T::of(1.0), design.get(..block.rows(), ..));
            }
        }
        Ok((gram, right))
    };
    let weight = |blocks: usize| {
        view.weights.iter().take(blocks * BLOCK).map(|&w| f64::from(w)).sum::<f64>()
    };
    let factor = weight(view.blocks.len()) / weight(sketch).max(1e-30);
    let (mut gram, mut right) = (Mat::zeros(size, size), vec![0.0; size]);
    context.fold(
        blocks(0..view.blocks.len(), RUN),
        (1 << 22) / (size * size),
        run,
        |(part, correlations)| {
            right.iter_mut().zip(correlations).for_each(|(total, value)| *total += value);
            for j in 0..part.ncols() {
                let column =
                    gram.col_as_slice_mut(j)[j..].iter_mut().zip(&part.col_as_slice(j)[j..]);
                column.for_each(|(total, &value): (&mut f64, &T)| *total += factor * value.into());
            }
        },
    )?;
    Ok((gram, right))
}

/// `D' W D vector`, over all blocks.
pub fn normal_product(
    context: &Context,
    view: &View,
    atoms: &[Atom],
    vector: &[f64],
) -> Result<Vec<f64>> {
    let run = |run: std::ops::Range<usize>| {
        let mut sums = vec![0.0; vector.len()];
        for b in run {
            let weigh = |values: &mut [f32]| {
                values
                    .iter_mut()
                    .zip(view.weights_of(b))
                    .for_each(|(value, weight)| *value *= weight)
            };
            view.blocks[b].design(atoms).round_trip(vector, weigh, &mut sums);
        }
        Ok(sums)
    };
    let mut product = vec![0.0; vector.len()];
    context.fold(blocks(0..view.blocks.len(), RUN), 64, run, |sums| {
        add_scaled(&mut product, 1.0, &sums)
    })?;
    Ok(product)
}
