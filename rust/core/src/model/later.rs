//! Intervals after the last date in training.

use faer::Mat;

use super::Quantiles;
use super::quantiles::interpolate;

/// What the errors are there, in units of the noise's scale.
#[derive(Clone, Debug)]
pub struct Later {
    pub column: usize,
    pub after: f64,
    /// Residuals for every horizon at once. Only files of version 1 have them.
    pub residuals: Option<Quantiles>,
    /// Rising from above zero.
    pub horizons: Vec<f64>,
    /// At each horizon, how far the function has moved from its forecast.
    pub departures: Vec<Quantiles>,
}

/// A departure seen in one direction says little about the next.
fn widest(quantiles: &Quantiles, level: f64) -> f64 {
    let (lower, upper) = quantiles.tails(level);
    upper.max(-lower)
}

impl Later {
    /// Each row's tails, in units of the noise's scale. Earlier rows get the `usual` ones.
    pub fn tails(&self, x: &Mat<f64>, level: f64, usual: (f64, f64)) -> Vec<(f64, f64)> {
        let least = self.residuals.as_ref().map_or(0.0, |residuals| widest(residuals, level));
        let (mut horizons, mut sizes) = (vec![0.0], vec![0.0]);
        for (&horizon, departures) in self.horizons.iter().zip(&self.departures) {
            horizons.push(horizon);
            sizes.push(widest(departures, level).max(sizes[sizes.len() - 1]));
        }
        let tails = |&date: &f64| {
            if date.is_nan() || date <= self.after {
                return usual;
            }
            let size = self.horizons.last().map_or(0.0, |&furthest| {
                interpolate(&horizons, &sizes, (date - self.after).min(furthest))
            });
            (-usual.0.hypot(size).max(least), usual.1.hypot(size).max(least))
        };
        x.col_as_slice(self.column).iter().map(tails).collect()
    }

    pub(super) fn is_sound(&self, columns: usize) -> bool {
        self.column < columns
            && self.horizons.len() == self.departures.len()
            && self.residuals.iter().chain(&self.departures).all(Quantiles::is_sound)
    }
}
