//! The normal equations of some of a member's terms, on the working sample.

use std::ops::Range;

use faer::traits::RealField;
use faer::{Mat, MatRef};

use super::rows::RowBlock;
use super::view::View;
use crate::dictionary::fused::BLOCK;
use crate::dictionary::{Atom, Design};
use crate::linalg::add_outer;
use crate::runtime::simd::{Real, Simd, add_scaled, dot_with};
use crate::runtime::{Context, blocks};
use crate::{Result, vectorize};

/// The blocks in one task, which sums them in the Gram matrix's own precision.
const RUN: usize = 16;
/// The most values in the tasks' Gram matrices that are held at once.
const HELD_VALUES: usize = 1 << 22;

/// The design `D = [1, linear features, atoms]` and the weights `W` of a view. A vector holds the
/// terms of each output in turn.
#[derive(Clone, Copy)]
pub struct Normal<'a> {
    pub context: &'a Context<'a>,
    pub rows: &'a [RowBlock],
    pub view: &'a View,
    /// The linear features before this one are left out.
    pub first_slope: usize,
    pub atoms: &'a [Atom],
}

impl Normal<'_> {
    fn design(&self, block: usize) -> Design<'_> {
        let RowBlock { z, linear } = &self.rows[block];
        Design { linear, first_slope: self.first_slope, z, atoms: self.atoms }
    }

    pub fn size(&self) -> usize {
        self.design(0).size()
    }

    fn outputs(&self) -> usize {
        self.view.blocks[0].residuals.ncols()
    }

    /// Adds a block's share to `right`, and writes its rows of `sqrt(W) D` to the columns that
    /// `scaled` has.
    #[inline(always)]
    fn read<T: Real, S: Simd>(&self, simd: S, b: usize, right: &mut [f64], scaled: &mut Mat<T>) {
        let (design, view) = (self.design(b), &self.view.blocks[b]);
        let roots: Vec<f32> = view.weights.iter().map(|weight| weight.sqrt()).collect();
        let mut room = [0.0; BLOCK];
        for j in 0..design.size() {
            let values = design.column(simd, j, &mut room);
            for output in 0..view.residuals.ncols() {
                let residuals = view.residuals.col_as_slice(output);
                right[output * design.size() + j] += dot_with(simd, residuals, values);
            }
            if j < scaled.ncols() {
                let each = scaled.col_as_slice_mut(j).iter_mut().zip(values.iter().zip(&roots));
                each.for_each(|(to, (&value, &root))| *to = T::from(value) * T::from(root));
            }
        }
    }

    /// The lower triangle of `D' W D` over the first `gram_blocks` blocks, scaled to all of them;
    /// and `D' W r` over all. With no such blocks the matrix is empty.
    pub fn equations<T: Real + RealField>(
        &self,
        gram_blocks: usize,
    ) -> Result<(Mat<f64>, Vec<f64>)> {
        let size = if gram_blocks > 0 { self.size() } else { 0 };
        let run = |run: Range<usize>| {
            let used = if run.start < gram_blocks { size } else { 0 };
            let (mut gram, mut scaled) = (Mat::<T>::zeros(used, used), Mat::zeros(BLOCK, used));
            let mut right = vec![0.0; self.size() * self.outputs()];
            for b in run {
                self.context.check()?;
                vectorize!(simd => self.read(simd, b, &mut right, &mut scaled));
                if b < gram_blocks {
                    let rows = scaled.get(..self.rows[b].rows(), ..).transpose();
                    add_outer(self.context, gram.as_mut(), T::of(1.0), rows)?;
                }
            }
            Ok((gram, right))
        };
        let weights = self.view.blocks[..gram_blocks].iter().flat_map(|block| &block.weights);
        let factor = self.view.curvature / weights.map(|&w| f64::from(w)).sum::<f64>().max(1e-30);
        let mut gram = Mat::zeros(size, size);
        let mut right = vec![0.0; self.size() * self.outputs()];
        let merge = |(part, correlations): (Mat<T>, Vec<f64>)| {
            add_scaled(&mut right, 1.0, &correlations);
            for j in 0..part.ncols() {
                let each = gram.col_as_slice_mut(j)[j..].iter_mut().zip(&part.col_as_slice(j)[j..]);
                each.for_each(|(total, &value): (&mut f64, &T)| *total += factor * value.into());
            }
        };
        let at_once = HELD_VALUES / (size * size).max(1);
        self.context.fold(blocks(0..self.rows.len(), RUN), at_once, run, merge)?;
        Ok((gram, right))
    }

    /// `D' W D vector`, over all blocks.
    pub fn product(&self, vector: &[f64]) -> Result<Vec<f64>> {
        let vectors = MatRef::from_column_major_slice(vector, self.size(), self.outputs());
        let run = |run: Range<usize>| {
            let mut sums = vec![0.0; vector.len()];
            for b in run {
                let weigh = |mut values: Mat<f32>| {
                    for k in 0..values.ncols() {
                        let each = values.col_as_slice_mut(k).iter_mut();
                        each.zip(&self.view.blocks[b].weights).for_each(|(value, w)| *value *= w);
                    }
                    values
                };
                self.design(b).round_trip(vectors, weigh, &mut sums);
            }
            Ok(sums)
        };
        let mut product = vec![0.0; vector.len()];
        let merge = |sums: Vec<f64>| add_scaled(&mut product, 1.0, &sums);
        self.context.fold(blocks(0..self.rows.len(), RUN), 64, run, merge)?;
        Ok(product)
    }
}
