//! Intervals and quantiles of a new `y`, and the standard deviation of the function.

use super::{Calibration, Link, Model};
use crate::runtime::Context;
use crate::table::Matrix;
use crate::{Error, Result, ensure};

/// The level whose intervals measure the drift after the last date, and its normal quantile.
const DRIFT_LEVEL: (f64, f64) = (0.9, 1.645);

impl Model {
    fn calibrated(&self) -> Result<&Calibration> {
        let why = "this fit held no rows out, so it has no intervals or uncertainty";
        self.calibration.as_ref().ok_or_else(|| Error::Invalid(why.into()))
    }

    /// The `y` that lies `error` from a standardised value.
    fn end(&self, value: f64, error: f64) -> f64 {
        let is_zero = error == f64::NEG_INFINITY && self.link == Link::Log;
        if is_zero { 0.0 } else { self.clip(value + error) }
    }

    /// Writes the two ends of an interval for each row. It always holds the prediction.
    pub fn interval(
        &self,
        context: &Context,
        x: Matrix,
        level: f64,
        out: &mut [f64],
    ) -> Result<()> {
        ensure!(level > 0.0 && level < 1.0, "level must lie strictly between 0 and 1, not {level}");
        let calibration = self.calibrated()?;
        // The upper share must not round to one.
        let tail = (0.5 - 0.5 * level).max(f64::EPSILON);
        self.fill(context, x, (out, 2), |block, out| {
            let raw = self.sum.values(block)?;
            let values: Vec<f64> = raw.iter().map(|&value| self.truncate(value)).collect();
            let spread = calibration.spread(&self.sum, block, &values)?;
            let (lower, upper) = (spread.quantiles(tail), spread.quantiles(1.0 - tail));
            for (i, out) in out.chunks_mut(2).enumerate() {
                out[0] = self.end(values[i], lower[i]).min(self.clip(raw[i]));
                out[1] = self.end(values[i], upper[i]).max(self.clip(raw[i]));
            }
            Ok(())
        })
    }

    /// Writes each row's quantiles at `levels`, which may come in any order.
    pub fn quantiles(
        &self,
        context: &Context,
        x: Matrix,
        levels: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        for &level in levels {
            ensure!(
                level > 0.0 && level < 1.0,
                "a level must lie strictly between 0 and 1, not {level}"
            );
        }
        ensure!(!levels.is_empty(), "levels must hold at least one probability");
        let calibration = self.calibrated()?;
        let mut rising: Vec<usize> = (0..levels.len()).collect();
        rising.sort_by(|&a, &b| levels[a].total_cmp(&levels[b]));
        self.fill(context, x, (out, levels.len()), |block, out| {
            let values = self.standardised(block)?;
            let spread = calibration.spread(&self.sum, block, &values)?;
            let mut below = vec![f64::NEG_INFINITY; values.len()];
            for &k in &rising {
                for (i, offset) in spread.quantiles(levels[k]).into_iter().enumerate() {
                    below[i] = below[i].max(self.end(values[i], offset));
                    out[i * levels.len() + k] = below[i];
                }
            }
            Ok(())
        })
    }

    /// Writes the standard deviation of each prediction's error against the true function.
    pub fn deviations(&self, context: &Context, x: Matrix, out: &mut [f64]) -> Result<()> {
        let calibration = self.calibrated()?;
        let Some(estimation) = &calibration.uncertainty.estimation else {
            return Err(Error::Invalid(
                "this model was saved without its uncertainty; fit it again".into(),
            ));
        };
        estimation.process.iter().try_for_each(|process| process.factor().map(drop))?;
        self.fill(context, x, (out, 1), |block, out| {
            let values = self.standardised(block)?;
            let spread = calibration.spread(&self.sum, block, &values)?;
            let among = estimation.variances(block, &spread.scales)?;
            let (lower, upper) = calibration.quantiles.tails(DRIFT_LEVEL.0);
            for (i, (out, tails)) in out.iter_mut().zip(spread.tails(DRIFT_LEVEL.0)).enumerate() {
                let widening = ((tails.1 - tails.0).powi(2) - (upper - lower).powi(2)).max(0.0);
                let drift = widening * (spread.scales[i] / (2.0 * DRIFT_LEVEL.1)).powi(2);
                let variance = among[i]
                    + match &estimation.process {
                        Some(process) if process.sees(block, i) => spread.unseen[i],
                        _ => spread.variances[i],
                    };
                let slope = self.units.scale * self.link.slope(self.clip(values[i]));
                *out = slope * (variance + drift).sqrt();
            }
            Ok(())
        })
    }
}
