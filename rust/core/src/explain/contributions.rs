//! Each row's prediction as a baseline plus a contribution from each player.

use faer::Mat;

use super::Marginals;
use super::background::Background;
use super::games::Game;
use super::owen::LANES;
use super::truncation::{Drawn, Truncation, bound_of, encoded};
use crate::linalg::mean_and_variance;
use crate::model::Model;
use crate::runtime::{Context, blocks, random};
use crate::table::Matrix;
use crate::{Result, ensure};

/// The rows in one parallel task.
const TASK: usize = 4 * LANES;
/// The drawn rows that centre the sampled games and start the walks of the truncation.
const DRAWN: usize = 128;

/// All that contributions need beyond the model itself, worked out once.
pub struct Explainer {
    /// The games of each part.
    games: Vec<Vec<Game>>,
    /// Each player's mean value in the sampled games, which would be zero but for the sampling.
    offsets: Vec<f64>,
    mean: f64,
    truncation: Option<Truncation>,
}

/// Makes a row of contributions sum to `total`. Each takes the gap in proportion to its size, so a
/// zero stays zero. Returns what none could take.
fn close(contributions: &mut Mat<f64>, row: usize, total: f64) -> f64 {
    let gap = total - contributions.row(row).sum();
    let size = contributions.row(row).norm_l1();
    if size == 0.0 {
        return gap;
    }
    contributions.row_mut(row).iter_mut().for_each(|value| *value += gap * (value.abs() / size));
    0.0
}

/// The players' values, by the kind of game.
struct Played {
    closed: Mat<f64>,
    sampled: Mat<f64>,
}

impl Explainer {
    pub fn new(context: &Context, model: &Model, marginals: &Marginals) -> Result<Self> {
        marginals.validate(model.columns.len())?;
        let background = Background::new(marginals);
        let x = background.draw(DRAWN, &mut random(0, 0));
        let values = model.sum.values(&x)?;
        let truncated: Vec<f64> = values.iter().map(|&value| model.truncate(value)).collect();
        let spread = mean_and_variance(&truncated, &[1.0; DRAWN]).1.sqrt().max(f64::MIN_POSITIVE);
        let games = context.map(model.sum.parts.iter().zip(1..), |(part, stream)| {
            Game::of(context, part, &background, spread, &mut random(0, stream))
        })?;
        let mean = model.sum.intercept + games.iter().flatten().map(Game::mean).sum::<f64>();
        let players = background.players();
        let mut this = Self { games, offsets: vec![0.0; players], mean, truncation: None };

        let played = context.map(blocks(0..DRAWN, TASK), |rows| {
            this.play(context, model, &encoded(model, &x.get(rows, ..).to_owned()), TASK)
        })?;
        for (k, offset) in this.offsets.iter_mut().enumerate() {
            *offset =
                played.iter().map(|each| each.sampled.col(k).sum()).sum::<f64>() / DRAWN as f64;
            this.mean += *offset;
        }
        if bound_of(model) != (f64::NEG_INFINITY, f64::INFINITY) {
            let shares: Vec<_> = played.iter().map(|played| this.shares(played)).collect();
            let shares = Mat::from_fn(DRAWN, players, |i, k| shares[i / TASK][(i % TASK, k)]);
            let drawn = Drawn { x: &x, values: &values, shares, spread };
            let truncation =
                Truncation::new(context, model, &background, drawn, this.mean, &mut random(1, 0));
            this.truncation = Some(truncation?);
        }
        Ok(this)
    }

    pub fn players(&self) -> usize {
        self.offsets.len()
    }

    /// `z` has each part's features of `rows` rows, which are whole vectors.
    fn play(
        &self,
        context: &Context,
        model: &Model,
        z: &[Mat<f64>],
        rows: usize,
    ) -> Result<Played> {
        let zeros = Mat::zeros(rows, self.players());
        let mut played = Played { closed: zeros.clone(), sampled: zeros };
        for ((part, z), games) in model.sum.parts.iter().zip(z).zip(&self.games) {
            for game in games {
                context.check()?;
                let is_sampled = matches!(game, Game::Walks(_));
                game.add(
                    context,
                    part,
                    z,
                    if is_sampled { &mut played.sampled } else { &mut played.closed },
                )?;
            }
        }
        Ok(played)
    }

    fn shares(&self, Played { closed, sampled }: &Played) -> Mat<f64> {
        let share = |i, k| closed[(i, k)] + (sampled[(i, k)] - self.offsets[k]);
        Mat::from_fn(closed.nrows(), closed.ncols(), share)
    }

    /// Replaces the shares of rows after the last date. A forecast is a weighted sum of the model at
    /// earlier dates, and so are its Shapley values. The drift is the clock's.
    fn forecast(
        &self,
        context: &Context,
        model: &Model,
        x: &Mat<f64>,
        shares: &mut Mat<f64>,
    ) -> Result<()> {
        let Some((forecast, later)) = model.sum.later(x) else { return Ok(()) };
        let (mut z, drift) = (encoded(model, x), forecast.drift(x).values);
        for &i in &later {
            shares.row_mut(i).fill(0.0);
            shares[(i, forecast.column)] = drift[i];
        }
        let (references, weights) = forecast.weighted(x);
        for (reference, weights) in references.into_iter().zip(weights) {
            for (part, z) in model.sum.parts.iter().zip(&mut z) {
                part.encoder.set_back(z, forecast.column, reference);
            }
            let own = self.shares(&self.play(context, model, &z, x.nrows())?);
            for &i in &later {
                let pairs = shares.row_mut(i).iter_mut().zip(own.row(i).iter());
                pairs.for_each(|(share, own)| *share += weights.values[i] * own);
            }
        }
        Ok(())
    }

    fn block(&self, context: &Context, model: &Model, x: &Mat<f64>, out: &mut [f64]) -> Result<()> {
        let rows = x.nrows().next_multiple_of(LANES);
        let padded = Mat::from_fn(rows, x.ncols(), |i, k| x[(i.min(x.nrows() - 1), k)]);
        let z = encoded(model, &padded);
        let mut shares = self.shares(&self.play(context, model, &z, rows)?);
        self.forecast(context, model, &padded, &mut shares)?;
        let (values, mut mean) = (model.sum.values(x)?, self.mean);
        if let Some(truncation) = &self.truncation {
            for (i, value) in values.iter().enumerate() {
                close(&mut shares, i, value - mean);
            }
            (shares, mean) = (truncation.apply(context, model, &z, &shares)?, truncation.mean());
        }
        for (i, out) in out.chunks_mut(self.players() + 1).enumerate() {
            let rest = close(&mut shares, i, model.truncate(values[i]) - mean);
            let (baseline, out) = out.split_last_mut().expect("a row has its baseline");
            *baseline = model.units.restore(mean + rest);
            for (out, share) in out.iter_mut().zip(shares.row(i).iter()) {
                *out = share * model.units.scale;
            }
        }
        Ok(())
    }

    /// Writes each player's contribution, and then the baseline, for each row. `model` is the one
    /// that this was made for.
    pub fn contributions(
        &self,
        context: &Context,
        model: &Model,
        x: Matrix,
        out: &mut [f64],
    ) -> Result<()> {
        ensure!(
            model.sum.parts.len() == self.games.len(),
            "the explainer belongs to another model"
        );
        let tasks = blocks(0..x.shape().0, TASK).zip(out.chunks_mut(TASK * (self.players() + 1)));
        let run = |(rows, out)| {
            self.block(context, model, &x.read(rows, &model.columns, model.missing)?, out)
        };
        context.map(tasks, run).map(drop)
    }
}
