//! The coarse net: children of chosen atoms, atoms on a few features, and dense atoms.
//!
//! Centres are rows with large residuals. The odds below matter little within a factor of two; what
//! matters is that the pool is diverse.

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rand_distr::StandardNormal;

use super::view::View;
use crate::dictionary::fused::BLOCK;
use crate::dictionary::{Atom, Axis, Family};
use crate::runtime::Random;

/// A new dense atom has at most this many features on average.
const DENSE: usize = 64;
/// With more features than this, the first atoms favour those that show an effect alone.
const WIDE: usize = 32;

pub struct Proposer<'a> {
    view: &'a View<'a>,
    parents: &'a [Atom],
    /// By the size of the residual.
    rows: WeightedIndex<f32>,
    /// The first row that `rows` covers.
    first_row: usize,
    /// Each feature's share in the model so far.
    importance: Vec<f32>,
    features: WeightedIndex<f32>,
}

fn weighted(weights: impl Iterator<Item = f32>) -> WeightedIndex<f32> {
    let weights = weights.map(|weight| if weight.is_finite() { weight + 1e-30 } else { 1.0 });
    WeightedIndex::new(weights).expect("the weights are positive and finite")
}

fn normal(random: &mut Random) -> f32 {
    random.sample(StandardNormal)
}

/// How far the residual's dependence on one feature, in eight bins, passes what noise would show.
fn evidence(view: &View, feature: usize) -> f32 {
    let mut bins = [(1e-9, 0.0); 8];
    for (b, block) in view.blocks.iter().enumerate() {
        let rows = view.weights_of(b).iter().zip(view.pulls_of(b));
        for (z, (weight, pull)) in block.z.col_as_slice(feature).iter().zip(rows) {
            let (total, sum) = &mut bins[((2.0 * z + 4.0) as usize).min(7)];
            (*total, *sum) = (*total + weight, *sum + pull);
        }
    }
    let explained: f32 = bins.iter().map(|(total, sum)| sum * sum / total).sum();
    (explained / view.variance() as f32 - 24.0).max(0.0).sqrt()
}

impl<'a> Proposer<'a> {
    pub fn new(
        view: &'a View,
        parents: &'a [Atom],
        strengths: &[f32],
        random: &mut Random,
    ) -> Self {
        let width = view.blocks[0].z.ncols();
        let screened = parents.is_empty() && width > WIDE;
        let mut importance: Vec<f32> =
            (0..width).map(|k| 1e-9 + if screened { evidence(view, k) } else { 0.0 }).collect();
        for (atom, strength) in parents.iter().zip(strengths) {
            let total = atom.axes.iter().map(|axis| axis.scale.powi(2)).sum::<f32>() + 1e-12;
            for axis in &atom.axes {
                importance[axis.feature as usize] += strength * axis.scale.powi(2) / total;
            }
        }
        let total: f32 = importance.iter().sum();
        importance.iter_mut().for_each(|share| *share /= total);
        let span = view.pulls.len().min(64 * BLOCK);
        let first_row = random.random_range(0..=view.pulls.len() - span);
        Self {
            view,
            parents,
            rows: weighted(view.pulls[first_row..][..span].iter().map(|pull| pull * pull)),
            first_row,
            features: weighted(importance.iter().map(|share| share + 1.0 / width as f32)),
            importance,
        }
    }

    pub fn draw(&self, random: &mut Random) -> Atom {
        let row = self.first_row + random.sample(&self.rows);
        let at = |feature: usize| self.view.blocks[row / BLOCK].z[(row % BLOCK, feature)];

        if random.random_bool(0.6) && !self.parents.is_empty() {
            return self.child(random, &at);
        }
        let family = if random.random() { Family::Bump } else { Family::Tanh };
        let mut atom = Atom { family, axes: Vec::new() };
        if random.random_bool(0.6) {
            for _ in 0..random.random_range(1..=3) {
                self.add_axis(&mut atom, -1.2..4.5, random, &at);
            }
            return atom;
        }
        let size = random.random_range(-1.0..1.2f32).exp();
        let width = self.importance.len();
        for (feature, share) in self.importance.iter().enumerate() {
            let odds = share * (8 * width).min(DENSE) as f32;
            if random.random::<f32>() < odds {
                let direction = if family == Family::Tanh { normal(random) } else { 1.0 };
                let scale = share.sqrt() * size * direction;
                atom.axes.push(Axis { feature: feature as u32, scale, centre: at(feature) });
            }
        }
        atom
    }

    /// Gives the atom a new axis, or redraws one that it has. The scale is drawn blindly, or
    /// borrowed from a recent atom, which knows how fine the detail left in the residual is.
    fn add_axis(
        &self,
        atom: &mut Atom,
        log_scales: std::ops::Range<f32>,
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
        let sign = if atom.family == Family::Tanh && random.random() { -1.0 } else { 1.0 };
        let scale = sign * size;
        atom.axes.retain(|axis| axis.feature as usize != feature);
        atom.axes.push(Axis { feature: feature as u32, scale, centre: at(feature) });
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
        let faint =
            0.05 * atom.axes.iter().fold(0.0, |most, axis| axis.scale.abs().max(most)).min(1.0);
        atom.axes.retain(|axis| axis.scale.abs() >= faint);
        if random.random_bool(0.6) {
            self.add_axis(&mut atom, -1.0..3.0, random, at);
        }
        atom
    }
}
