//! The game of any part, by sampling (Strumbelj and Kononenko, 2014).
//!
//! A walk goes from a drawn row to the row explained, one player at a time, and credits each with
//! the change that it makes. Each order is also walked in reverse, which is exact for terms in two
//! columns. Every row takes the same walks, so its result does not depend on its batch.

use faer::{Mat, MatRef};
use rand::seq::SliceRandom;

use super::background::Background;
use super::radial::Radial;
use crate::Result;
use crate::linalg::mean_and_variance;
use crate::model::Part;
use crate::runtime::{Context, Random};

/// The root mean square error aimed at, over the standard deviation of the predictions.
pub const TOLERANCE: f64 = 0.017;
/// The pairs of walks that measure that error, and the rows that they are tried on.
pub const PILOT_PAIRS: usize = 6;
pub const PILOT_ROWS: usize = 32;
const MOST_PAIRS: usize = 256;

/// A player, and its features.
pub struct Step {
    pub player: usize,
    pub features: Vec<usize>,
}

pub struct Walk {
    /// The features of the drawn row, and the part's value there.
    pub start: Vec<f64>,
    pub value: f64,
    pub steps: Vec<Step>,
}

/// Takes walks through one part.
pub struct Walker {
    /// Of each player.
    features: Vec<Vec<usize>>,
    /// A faster way to the same values, if the part has one.
    radial: Option<Radial>,
}

/// The part's value after each step of a walk, a column each.
fn heights(part: &Part, walk: &Walk, z: &Mat<f64>) -> Result<Mat<f64>> {
    let mut mixed = Mat::from_fn(z.nrows(), z.ncols(), |_, k| walk.start[k]);
    let mut heights = Mat::zeros(z.nrows(), walk.steps.len());
    for (at, step) in walk.steps.iter().enumerate() {
        for &k in &step.features {
            mixed.col_as_slice_mut(k).copy_from_slice(z.col_as_slice(k));
        }
        part.terms.expansion().add_values(&mixed, heights.col_as_slice_mut(at))?;
    }
    Ok(heights)
}

/// `count` random orders of the players.
pub fn orders(count: usize, players: usize, random: &mut Random) -> Vec<Vec<usize>> {
    let order = |_| {
        let mut order: Vec<usize> = (0..players).collect();
        order.shuffle(random);
        order
    };
    (0..count).map(order).collect()
}

impl Walker {
    /// `z` has the features of some drawn rows, and `spread` is the predictions' standard deviation.
    pub fn new(part: &Part, background: &Background, z: &Mat<f64>, spread: f64) -> Result<Self> {
        let mut features = vec![Vec::new(); background.players()];
        for (feature, player) in background.owners(&part.encoder).into_iter().enumerate() {
            features[player].push(feature);
        }
        Ok(Self { features, radial: Radial::new(part, z, spread)? })
    }

    /// From each row of `x`, a walk in its order and one in the reverse.
    pub fn plan(&self, part: &Part, x: MatRef<f64>, orders: &[Vec<usize>]) -> Result<Vec<Walk>> {
        let z = part.encoder.encode(x, None);
        let mut values = vec![0.0; z.nrows()];
        part.terms.expansion().add_values(&z, &mut values)?;
        let mut walks = Vec::new();
        for ((start, value), order) in z.row_iter().zip(values).zip(orders) {
            let used = order.iter().filter(|&&player| !self.features[player].is_empty());
            let steps =
                used.map(|&player| Step { player, features: self.features[player].clone() });
            for steps in [steps.clone().collect(), steps.rev().collect()] {
                walks.push(Walk { start: start.iter().copied().collect(), value, steps });
            }
        }
        Ok(walks)
    }

    /// Adds `share` of each player's change along a walk to its column of `out`.
    pub fn take(
        &self,
        part: &Part,
        walk: &Walk,
        z: &Mat<f64>,
        share: f64,
        out: &mut Mat<f64>,
    ) -> Result<()> {
        let heights = match &self.radial {
            Some(radial) => radial.heights(walk, z),
            None => heights(part, walk, z)?,
        };
        let mut before = vec![walk.value; z.nrows()];
        for (at, step) in walk.steps.iter().enumerate() {
            let rows = out.col_as_slice_mut(step.player).iter_mut().zip(&mut before);
            for (i, (out, before)) in rows.enumerate() {
                // A step that changes no feature earns nothing, whatever the rounding.
                if step.features.iter().any(|&k| z[(i, k)] != walk.start[k]) {
                    *out += share * (heights[(i, at)] - *before);
                    *before = heights[(i, at)];
                }
            }
        }
        Ok(())
    }
}

/// The pairs of walks whose mean is within the tolerance, from the results of single pairs.
/// `is_centred` says that an error common to all rows will be removed.
pub fn pairs_needed(trials: &[Mat<f64>], is_centred: bool, spread: f64) -> usize {
    let mut variances = Vec::new();
    for (a, b) in trials.iter().zip(trials.iter().cycle().skip(1)) {
        for gaps in (a - b).col_iter() {
            let gaps: Vec<f64> = gaps.iter().map(|gap| gap / spread).collect();
            let (mean, variance) = mean_and_variance(&gaps, &[1.0; PILOT_ROWS]);
            variances.push(0.5 * (variance + if is_centred { 0.0 } else { mean * mean }));
        }
    }
    let variance = variances.iter().sum::<f64>() / variances.len() as f64;
    ((variance / TOLERANCE.powi(2)).ceil() as usize).clamp(1, MOST_PAIRS)
}

pub struct Walks {
    walker: Walker,
    walks: Vec<Walk>,
}

impl Walks {
    /// Takes as many walks as a trial on drawn rows shows to be needed.
    pub fn new(
        context: &Context,
        part: &Part,
        background: &Background,
        spread: f64,
        random: &mut Random,
    ) -> Result<Self> {
        let z = part.encoder.encode(background.draw(PILOT_ROWS, random).as_ref(), None);
        let (walker, players) = (Walker::new(part, background, &z, spread)?, background.players());
        let mut plan = |pairs| {
            walker.plan(
                part,
                background.draw(pairs, random).as_ref(),
                &orders(pairs, players, random),
            )
        };
        let trials = context.map(plan(PILOT_PAIRS)?.chunks(2), |pair| {
            let mut out = Mat::zeros(PILOT_ROWS, players);
            pair.iter().try_for_each(|walk| walker.take(part, walk, &z, 0.5, &mut out))?;
            Ok(out)
        })?;
        let walks = plan(pairs_needed(&trials, true, spread))?;
        Ok(Self { walker, walks })
    }

    /// The mean value at the walks' starts.
    pub fn mean(&self) -> f64 {
        self.walks.iter().map(|walk| walk.value).sum::<f64>() / self.walks.len() as f64
    }

    /// Adds each player's value to its column of `out`.
    pub fn add(
        &self,
        context: &Context,
        part: &Part,
        z: &Mat<f64>,
        out: &mut Mat<f64>,
    ) -> Result<()> {
        self.walks.iter().try_for_each(|walk| {
            context.check()?;
            self.walker.take(part, walk, z, 1.0 / self.walks.len() as f64, out)
        })
    }
}
