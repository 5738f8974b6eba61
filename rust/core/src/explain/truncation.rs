//! From the contributions to a sum, to those to the truncated sum.
//!
//! Walks go from drawn rows to the row explained, and credit each player with its change to the
//! truncated value. At first the sum is taken to be additive in its contributions, which makes a
//! step one addition, and changes nothing where no walk meets the bound. If much is truncated, some
//! of the walks are taken again through the model itself, and their difference is added.

use faer::Mat;

use super::background::Background;
use super::walks::{self, PILOT_PAIRS, PILOT_ROWS, TOLERANCE, Walk, Walker};
use crate::model::Model;
use crate::runtime::{Context, Random};
use crate::{Result, vectorize};

/// The additive walks err by at most about this share of what is cut off, over all players.
const ADDITIVE_ERROR: f64 = 0.3;

/// Rows drawn from the background.
pub struct Drawn<'a> {
    pub x: &'a Mat<f64>,
    /// The sum at each, and the contributions to it.
    pub values: &'a [f64],
    pub shares: Mat<f64>,
    /// Of the truncated values.
    pub spread: f64,
}

/// The walks through one part.
struct Route {
    walker: Walker,
    walks: Vec<Walk>,
}

pub struct Truncation {
    bound: (f64, f64),
    /// For each drawn row, its centred contributions and its order of the players.
    shares: Mat<f64>,
    orders: Vec<Vec<usize>>,
    /// The sum at each drawn row: as if it were additive in `shares`, and as it is.
    heights: Vec<f64>,
    values: Vec<f64>,
    /// For each part, or none if the additive walks suffice.
    routes: Vec<Route>,
    /// How many drawn rows are walked from through the model.
    pairs: usize,
    /// The share of drawn rows within the bound.
    inside: f64,
}

impl Truncation {
    /// `mean` is that of the sum.
    pub fn new(
        context: &Context,
        model: &Model,
        background: &Background,
        drawn: Drawn,
        mean: f64,
        random: &mut Random,
    ) -> Result<Self> {
        let (count, players) = drawn.shares.shape();
        let centres: Vec<f64> =
            drawn.shares.col_iter().map(|each| each.sum() / count as f64).collect();
        let shares = Mat::from_fn(count, players, |i, k| drawn.shares[(i, k)] - centres[k]);
        let inside = drawn.values.iter().filter(|&&value| model.truncate(value) == value);
        let mut this = Self {
            bound: bound_of(model),
            orders: walks::orders(count, players, random),
            heights: shares.row_iter().map(|shares| mean + shares.sum()).collect(),
            shares,
            values: drawn.values.to_vec(),
            routes: Vec::new(),
            pairs: 0,
            inside: inside.count() as f64 / count as f64,
        };
        let cut =
            drawn.values.iter().map(|&value| ((this.clip(value) - value) / drawn.spread).powi(2));
        if ADDITIVE_ERROR * (cut.sum::<f64>() / (count * players) as f64).sqrt() < 0.5 * TOLERANCE {
            return Ok(this);
        }
        // The pilot goes from the first drawn rows to the last.
        let last = count - PILOT_ROWS..count;
        let z = encoded(model, &drawn.x.get(last.clone(), ..).to_owned());
        let raw = drawn.shares.get(last, ..).to_owned();
        this.routes = context.map(model.sum.parts.iter().zip(&z), |(part, z)| {
            let walker = Walker::new(part, background, z, drawn.spread)?;
            Ok(Route { walks: walker.plan(part, drawn.x.as_ref(), &this.orders)?, walker })
        })?;
        let trials = context.map(0..PILOT_PAIRS, |pair| {
            let mut out = Mat::zeros(PILOT_ROWS, players);
            this.correct(model, &z, &raw, pair, 0.5, &mut out)?;
            Ok(out)
        })?;
        let size = trials.iter().map(|trial| trial.norm_l2() / drawn.spread).fold(0.0, f64::max);
        if size > TOLERANCE * ((PILOT_ROWS * players) as f64).sqrt() {
            this.pairs = walks::pairs_needed(&trials, false, drawn.spread).min(count);
        }
        this.routes.iter_mut().for_each(|route| route.walks.truncate(2 * this.pairs));
        Ok(this)
    }

    #[inline(always)]
    fn clip(&self, value: f64) -> f64 {
        value.max(self.bound.0).min(self.bound.1)
    }

    /// The mean of the truncated sum.
    pub fn mean(&self) -> f64 {
        self.heights.iter().map(|&height| self.clip(height)).sum::<f64>()
            / self.heights.len() as f64
    }

    /// Adds `share` of each player's change to `clip(sum) - kept * sum`. The sum starts at `height`,
    /// and `change` gives a player's changes to it as a column less a constant.
    fn credit<'a>(
        &self,
        (start, is_reversed, height): (usize, bool, f64),
        change: impl Fn(usize) -> (&'a [f64], f64),
        (share, kept): (f64, f64),
        out: &mut Mat<f64>,
    ) {
        let (order, mut heights) = (&self.orders[start], vec![height; out.nrows()]);
        vectorize!(_ => for at in 0..order.len() {
            let player = order[if is_reversed { order.len() - 1 - at } else { at }];
            let (column, constant) = change(player);
            let rows = out.col_as_slice_mut(player).iter_mut().zip(column);
            for ((out, value), height) in rows.zip(&mut heights) {
                let next = *height + (value - constant);
                *out += share * (self.clip(next) - self.clip(*height) - kept * (next - *height));
                *height = next;
            }
        });
    }

    fn additive(&self, raw: &Mat<f64>, start: usize, factors: (f64, f64), out: &mut Mat<f64>) {
        for is_reversed in [false, true] {
            let change = |player| (raw.col_as_slice(player), self.shares[(start, player)]);
            self.credit((start, is_reversed, self.heights[start]), change, factors, out);
        }
    }

    /// Adds `share` of two walks through the model, less the same when additive. Untruncated, the
    /// two agree on average, so their difference there serves as a control variate.
    fn correct(
        &self,
        model: &Model,
        z: &[Mat<f64>],
        raw: &Mat<f64>,
        start: usize,
        share: f64,
        out: &mut Mat<f64>,
    ) -> Result<()> {
        for is_reversed in [false, true] {
            let mut changes = Mat::zeros(raw.nrows(), raw.ncols());
            for ((part, z), Route { walker, walks }) in
                model.sum.parts.iter().zip(z).zip(&self.routes)
            {
                walker.take(
                    part,
                    &walks[2 * start + usize::from(is_reversed)],
                    z,
                    1.0,
                    &mut changes,
                )?;
            }
            let change = |player| (changes.col_as_slice(player), 0.0);
            self.credit(
                (start, is_reversed, self.values[start]),
                change,
                (share, self.inside),
                out,
            );
        }
        self.additive(raw, start, (-share, self.inside), out);
        Ok(())
    }

    /// `z` has each part's features of the rows, and `raw` the contributions to their sums.
    pub fn apply(
        &self,
        context: &Context,
        model: &Model,
        z: &[Mat<f64>],
        raw: &Mat<f64>,
    ) -> Result<Mat<f64>> {
        let (mut out, count) = (Mat::zeros(raw.nrows(), raw.ncols()), self.orders.len());
        (0..count).for_each(|start| self.additive(raw, start, (0.5 / count as f64, 0.0), &mut out));
        for start in 0..self.pairs {
            context.check()?;
            self.correct(model, z, raw, start, 0.5 / self.pairs as f64, &mut out)?;
        }
        Ok(out)
    }
}

/// The bound on the standardised sum.
pub fn bound_of(model: &Model) -> (f64, f64) {
    (model.truncate(f64::NEG_INFINITY), model.truncate(f64::INFINITY))
}

/// Each part's features.
pub fn encoded(model: &Model, x: &Mat<f64>) -> Vec<Mat<f64>> {
    model.sum.parts.iter().map(|part| part.encoder.encode(x.as_ref(), None)).collect()
}
