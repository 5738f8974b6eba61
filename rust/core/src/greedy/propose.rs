//! The coarse net: children of chosen atoms, atoms on a few features, and dense atoms.
//!
//! Centres are rows with large residuals. The odds below matter little within a factor of two; what
//! matters is that the pool is diverse.

use std::ops::Range;

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rand_distr::StandardNormal;

use super::draft::Draft;
use super::rows::RowBlock;
use super::trees::DEPTH;
use super::tuning::Tuning;
use super::view::View;
use crate::dictionary::fused::BLOCK;
use crate::dictionary::{Atom, Axis, Family};
use crate::runtime::Random;

/// A new dense atom has at most this many features on average.
const DENSE: usize = 64;
/// With more features than this, the first atoms favour those that show an effect alone.
const WIDE: usize = 32;
/// The blocks that centres are drawn from.
const CENTRE_BLOCKS: usize = 64;

/// An atom, and the output whose residual it was drawn for.
#[derive(Clone)]
pub struct Candidate {
    pub atom: Atom,
    pub output: usize,
}

pub struct Proposer<'a> {
    rows: &'a [RowBlock],
    view: &'a View,
    parents: &'a [Atom],
    tuning: &'a Tuning,
    /// By the size of the residual.
    centres: WeightedIndex<f32>,
    /// The first block that `centres` covers.
    first_block: usize,
    /// Each feature's share in the model so far.
    importance: Vec<f32>,
    /// Half by importance, and half evenly.
    pub features: WeightedIndex<f32>,
}

fn weighted(weights: impl Iterator<Item = f32>) -> WeightedIndex<f32> {
    let weights = weights.map(|weight| if weight.is_finite() { weight + 1e-30 } else { 1.0 });
    WeightedIndex::new(weights).expect("the weights are positive and finite")
}

fn normal(random: &mut Random) -> f32 {
    random.sample(StandardNormal)
}

/// How far the first output's residual depends on one feature, in eight bins, beyond what noise
/// would show.
fn evidence(rows: &[RowBlock], view: &View, feature: usize) -> f32 {
    let mut bins = [(1e-9, 0.0); 8];
    for (rows, block) in rows.iter().zip(&view.blocks) {
        let each = block.weights.iter().zip(block.residuals.col_as_slice(0));
        for (z, (weight, residual)) in rows.z.col_as_slice(feature).iter().zip(each) {
            let (total, sum) = &mut bins[((2.0 * z + 4.0) as usize).min(7)];
            (*total, *sum) = (*total + weight, *sum + residual);
        }
    }
    let explained: f32 = bins.iter().map(|(total, sum)| sum * sum / total).sum();
    (explained / view.dispersion as f32 - 24.0).max(0.0).sqrt()
}

/// Each feature's share in the atoms so far. `usable` tells which features have values.
pub fn importance(rows: &[RowBlock], view: &View, draft: &Draft, usable: &[bool]) -> Vec<f32> {
    let screened = draft.atoms.is_empty() && usable.len() > WIDE;
    let prior = |k: usize| 1e-9 + if screened { evidence(rows, view, k) } else { 0.0 };
    let mut importance: Vec<f32> =
        (0..usable.len()).map(|k| if usable[k] { prior(k) } else { 0.0 }).collect();
    for (j, atom) in draft.atoms.iter().enumerate() {
        let strength = draft.square(draft.fixed() + j).sqrt() as f32;
        let total = atom.axes.iter().map(|axis| axis.scale.powi(2)).sum::<f32>() + 1e-12;
        for axis in &atom.axes {
            importance[axis.feature as usize] += strength * axis.scale.powi(2) / total;
        }
    }
    let total = importance.iter().sum::<f32>().max(1e-30);
    importance.into_iter().map(|share| share / total).collect()
}

impl<'a> Proposer<'a> {
    pub fn new(
        rows: &'a [RowBlock],
        view: &'a View,
        parents: &'a [Atom],
        importance: Vec<f32>,
        tuning: &'a Tuning,
        random: &mut Random,
    ) -> Self {
        let span = rows.len().min(CENTRE_BLOCKS);
        let first_block = random.random_range(0..=rows.len() - span);
        let squares = view.blocks[first_block..][..span].iter().flat_map(|block| {
            block.residuals.row_iter().map(|row| row.iter().map(|r| r * r).sum::<f32>())
        });
        let even = 1.0 / importance.iter().filter(|&&share| share > 0.0).count() as f32;
        let odds = importance.iter().map(|&share| if share > 0.0 { share + even } else { 0.0 });
        let (centres, features) = (weighted(squares), weighted(odds));
        Self { rows, view, parents, tuning, centres, first_block, importance, features }
    }

    /// A row with a large residual, as a block and a place in it; and the output where it is largest.
    pub fn centre(&self, random: &mut Random) -> (usize, usize, usize) {
        let row = random.sample(&self.centres);
        let (block, place) = (self.first_block + row / BLOCK, row % BLOCK);
        let residuals = self.view.blocks[block].residuals.row(place);
        let size = |output: &usize| residuals[*output].abs();
        let output = (0..residuals.ncols()).max_by(|a, b| size(a).total_cmp(&size(b)));
        (block, place, output.unwrap_or(0))
    }

    pub fn draw(&self, random: &mut Random) -> Candidate {
        let (block, place, output) = self.centre(random);
        let at = |feature: usize| self.rows[block].z[(place, feature)];
        if random.random_bool(self.tuning.child_share) && !self.parents.is_empty() {
            return Candidate { atom: self.child(random, &at), output };
        }
        let family = if random.random() { Family::Bump } else { Family::Tanh };
        let mut atom = Atom { family, axes: Vec::new() };
        if random.random_bool(self.tuning.sparse_share) {
            for _ in 0..random.random_range(1..=3) {
                self.add_axis(&mut atom, -1.2..4.5, random, &at);
            }
            return Candidate { atom, output };
        }
        let size = random.random_range(-1.0..1.2f32).exp();
        let width = self.importance.len();
        for (feature, share) in self.importance.iter().enumerate() {
            let odds = share * (8 * width).min(DENSE) as f32;
            if random.random::<f32>() < odds {
                let direction = if family.is_monotone() { normal(random) } else { 1.0 };
                let scale = share.sqrt() * size * direction;
                atom.axes.push(Axis { feature: feature as u32, scale, centre: at(feature) });
            }
        }
        Candidate { atom, output }
    }

    /// Gives the atom a new axis, or redraws one that it has. The scale is drawn blindly, or
    /// borrowed from a recent atom, which knows how fine the detail left in the residual is.
    fn add_axis(
        &self,
        atom: &mut Atom,
        log_scales: Range<f32>,
        random: &mut Random,
        at: &impl Fn(usize) -> f32,
    ) {
        let mut feature = random.sample(&self.features);
        let mut size = random.random_range(log_scales).exp();
        if !self.parents.is_empty() && random.random_bool(0.4) {
            let donor =
                &self.parents[random.random_range(self.parents.len() / 2..self.parents.len())];
            let axis = donor.axes[random.random_range(0..donor.axes.len())];
            (feature, size) =
                (axis.feature as usize, axis.scale.abs() * (0.3 + 0.7 * normal(random)).exp());
        }
        let sign = if atom.family.is_monotone() && random.random() { -1.0 } else { 1.0 };
        atom.axes.retain(|axis| axis.feature as usize != feature);
        if !atom.family.sheds_axes() && atom.axes.len() > DEPTH {
            atom.axes.swap_remove(random.random_range(0..atom.axes.len()));
        }
        atom.axes.push(Axis { feature: feature as u32, scale: sign * size, centre: at(feature) });
    }

    /// A chosen atom, moved to the row or jittered, perhaps with a new axis.
    fn child(&self, random: &mut Random, at: &impl Fn(usize) -> f32) -> Atom {
        let count = self.parents.len();
        let first = if random.random() { count - count.div_ceil(3) } else { 0 };
        let mut atom = self.parents[random.random_range(first..count)].clone();
        let (zoom, stay) = ((0.2 + 0.35 * normal(random)).exp(), random.random_bool(0.4));
        for axis in &mut atom.axes {
            let jitter = 0.3 * normal(random) / axis.scale.abs().max(1.0);
            axis.centre = if stay { axis.centre + jitter } else { at(axis.feature as usize) };
            axis.scale *= zoom;
        }
        let faint = 0.05 * atom.steepest().min(1.0);
        atom.axes.retain(|axis| axis.scale.abs() >= faint);
        if random.random_bool(0.6) {
            self.add_axis(&mut atom, -1.0..3.0, random, at);
        }
        atom
    }
}
