//! One member of the average: a model that grows by rounds on the rows outside its fold.

use super::polish::{Schedule, polish};
use super::rows::RowBlock;
use super::search::candidates;
use super::select::{Intake, Ridges, select};
use super::view::{Draft, View};
use crate::Result;
use crate::dictionary::fused::BLOCK;
use crate::linalg::Cholesky;
use crate::linear::LinearFit;
use crate::passes::Loss;
use crate::runtime::simd::dot;
use crate::runtime::{Context, Random};

/// One over the prior variance of an atom's coefficient, for `y` of variance one.
const SHRINKAGE: f64 = 16.0;
/// A round's orthogonal step refits this many of the latest atoms.
const REFITTED_ATOMS: usize = 400;
/// A polish reads the rows this many times, or fewer if they are very many.
const EPOCHS: usize = 6;
const LEAST_STEPS: usize = 30;
/// The polish's greatest step when nothing is explained yet, in natural units.
const RATE: f64 = 0.07;
/// Once its rate has fallen to this share, polishing has nothing left to give.
const LEAST_CAUTION: f64 = 0.003;
/// The penalty on narrow atoms, in noise variances.
const SMOOTHING: f64 = 0.5;

#[derive(Clone)]
pub struct Member {
    pub draft: Draft,
    /// The fold that it holds out.
    pub fold: Option<u8>,
    pub loss: Loss,
    /// On the rows of the last round.
    pub predictions: Vec<f32>,
    /// The training risk after each atom of the last round.
    pub step_risks: Vec<f64>,
    /// The training risk after the last round.
    pub risk: f64,
    /// The prior variance of each slope.
    slope_variances: Vec<f64>,
    /// Falls each time that a polish does harm.
    caution: f64,
    random: Random,
}

impl Member {
    pub fn new(start: &LinearFit, fold: Option<u8>, loss: Loss, random: Random) -> Self {
        let coefficients = [&[start.intercept][..], &start.slopes].concat();
        Self {
            draft: Draft { atoms: Vec::new(), coefficients },
            fold,
            loss,
            predictions: Vec::new(),
            step_risks: Vec::new(),
            risk: start.risk,
            slope_variances: vec![start.risk / start.ridge; start.slopes.len()],
            caution: 1.0,
            random,
        }
    }

    fn view<'a>(&self, context: &Context, blocks: &'a [RowBlock]) -> Result<View<'a>> {
        Ok(View::new(blocks, self.fold, self.loss, self.draft.predict(context, blocks)?))
    }

    /// The view, reusing the last round's predictions.
    fn resume<'a>(&mut self, context: &Context, blocks: &'a [RowBlock]) -> Result<View<'a>> {
        let mut predictions = std::mem::take(&mut self.predictions);
        let known = predictions.len().div_ceil(BLOCK).min(blocks.len());
        predictions.truncate(known * BLOCK);
        predictions.extend(self.draft.predict(context, &blocks[known..])?);
        Ok(View::new(blocks, self.fold, self.loss, predictions))
    }

    /// Each ridge is the noise variance over the coefficient's prior variance.
    fn ridges(&self, view: &View) -> Ridges {
        // A linear part with more slopes than rows fits them exactly, whatever the noise.
        let noise = if self.draft.atoms.is_empty() {
            self.risk.max(view.variance())
        } else {
            view.variance()
        };
        let slopes = self.slope_variances.iter().map(|variance| noise / variance);
        Ridges { fixed: [1e-9].into_iter().chain(slopes).collect(), atom: noise * SHRINKAGE }
    }

    /// Re-estimates the slopes' priors: idle ones shrink as the atoms take over.
    fn update_priors(&mut self) {
        let slopes = self.draft.slopes();
        let mut squares: Vec<f64> = slopes.iter().map(|slope| slope * slope).collect();
        squares.sort_unstable_by(f64::total_cmp);
        let typical = squares.get(squares.len() / 2).copied().unwrap_or(0.0);
        self.slope_variances = slopes.iter().map(|slope| typical + slope * slope + 1e-12).collect();
    }

    /// Polishes the atoms, and undoes that if it did harm.
    fn polish<'a>(
        &mut self,
        context: &Context,
        before: View<'a>,
        effort: usize,
    ) -> Result<View<'a>> {
        if self.draft.atoms.is_empty() || self.caution < LEAST_CAUTION {
            return Ok(before);
        }
        let (ridge, blocks) = (self.ridges(&before).atom, before.blocks.len());
        let objective = |draft: &Draft, view: &View| {
            view.squares + ridge * dot(draft.atom_coefficients(), draft.atom_coefficients())
        };
        // The more features there are, the better the best of them fits the noise.
        let choices = (before.blocks[0].z.ncols() as f64 / 12.0).clamp(1.0, 8.0);
        let schedule = Schedule {
            steps: effort * (LEAST_STEPS + (EPOCHS * blocks).min(1500 + 2 * blocks)),
            // A closer fit is more easily disturbed.
            rate: (self.caution * RATE * before.variance().powf(0.25)) as f32,
            ridge: ridge as f32,
            smoothing: (SMOOTHING * choices * before.variance()) as f32,
            loss: self.loss,
        };
        let unpolished = self.draft.clone();
        polish(context, &mut self.draft, &before, schedule, &mut self.random)?;
        let after = self.view(context, before.blocks)?;
        if objective(&self.draft, &after) < objective(&unpolished, &before) {
            self.caution = (self.caution * 1.2).min(1.0);
            return Ok(after);
        }
        self.draft = unpolished;
        self.caution *= 0.4;
        Ok(before)
    }

    /// One round: adds up to `batch` atoms that each lower the risk by more than `least_gain`.
    pub fn grow(
        &mut self,
        context: &Context,
        blocks: &[RowBlock],
        batch: usize,
        least_gain: f64,
    ) -> Result<()> {
        let view = self.resume(context, blocks)?;
        let ridges = self.ridges(&view);
        let pool = match batch {
            0 => Vec::new(),
            _ => candidates(context, &self.draft, &view, batch, ridges.atom, &mut self.random)?,
        };
        let intake = Intake { pool: &pool, most: batch, least_gain };
        // Older atoms sit out the orthogonal step, whose cost is quadratic; the polish refits them.
        let (resting, fixed) =
            (self.draft.atoms.len().saturating_sub(REFITTED_ATOMS), self.draft.fixed());
        let atoms: Vec<_> = self.draft.atoms.drain(..resting).collect();
        let coefficients: Vec<_> = self.draft.coefficients.drain(fixed..fixed + resting).collect();
        self.step_risks = select(context, &mut self.draft, &view, &ridges, intake)?.1;
        self.draft.atoms.splice(..0, atoms);
        self.draft.coefficients.splice(fixed..fixed, coefficients);
        let view = self.polish(context, self.view(context, blocks)?, 1)?;
        if batch > 0 {
            self.update_priors();
        }
        (self.risk, self.predictions) = (view.variance(), view.predictions);
        Ok(())
    }

    /// Takes its fold back, and polishes on `blocks`.
    pub fn reclaim(&mut self, context: &Context, blocks: &[RowBlock], effort: usize) -> Result<()> {
        self.fold = None;
        let view = self.resume(context, blocks)?;
        self.predictions = self.polish(context, view, effort)?.predictions;
        Ok(())
    }

    /// Refits all coefficients on `blocks`. Returns the factor of the normal matrix there.
    pub fn solve(&mut self, context: &Context, blocks: &[RowBlock]) -> Result<(Cholesky, Ridges)> {
        let view = self.resume(context, blocks)?;
        let (ridges, intake) = (self.ridges(&view), Intake { pool: &[], most: 0, least_gain: 0.0 });
        Ok((select(context, &mut self.draft, &view, &ridges, intake)?.0, ridges))
    }
}
