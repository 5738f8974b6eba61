//! The distribution of scaled held-out residuals, as a table of quantiles.

/// The most quantiles stored. They are evenly spaced in the logit, so the tails get their share.
const POINTS: usize = 96;

fn logit(probability: f64) -> f64 {
    (probability / (1.0 - probability)).ln()
}

/// `values[i]` is the quantile at the probability whose logit is `logits[i]`.
#[derive(Clone, Debug)]
pub struct Quantiles {
    pub logits: Vec<f64>,
    pub values: Vec<f64>,
}

pub(super) fn interpolate(xs: &[f64], ys: &[f64], x: f64) -> f64 {
    let i = xs.partition_point(|&known| known < x).clamp(1, xs.len() - 1);
    ys[i - 1] + (ys[i] - ys[i - 1]) * (x - xs[i - 1]) / (xs[i] - xs[i - 1]).max(1e-300)
}

impl Quantiles {
    /// From two or more residuals with their weights, which say as much as `draws` independent ones.
    /// The i-th of n such stands at probability i / (n + 1), as in split conformal prediction.
    pub fn new(mut residuals: Vec<(f64, f64)>, draws: f64) -> Self {
        residuals.sort_by(|a, b| a.0.total_cmp(&b.0));
        let total: f64 = residuals.iter().map(|residual| residual.1).sum();
        let (mean, mut below) = (total / draws, 0.0);
        let place = |&(_, weight): &(f64, f64)| {
            below += weight;
            logit((below - 0.5 * weight + 0.5 * mean) / (total + mean))
        };
        let places: Vec<f64> = residuals.iter().map(place).collect();
        let sorted: Vec<f64> = residuals.iter().map(|residual| residual.0).collect();
        let (first, span) = (places[0], places[places.len() - 1] - places[0]);
        let logits: Vec<f64> =
            (0..POINTS).map(|i| first + span * i as f64 / (POINTS - 1) as f64).collect();
        Self {
            values: logits.iter().map(|&at| interpolate(&places, &sorted, at)).collect(),
            logits,
        }
    }

    /// Past the table, the tails are exponential.
    fn at(&self, logit: f64) -> f64 {
        let known = logit.max(self.logits[0]).min(self.logits[self.logits.len() - 1]);
        let value = interpolate(&self.logits, &self.values, known);
        if known == logit { value } else { value * (logit / known).abs() }
    }

    /// The residual that leaves this share below it.
    pub fn below(&self, share: f64) -> f64 {
        self.at(logit(share))
    }

    /// The residuals that leave `(1 - level) / 2` in each tail. They always enclose zero.
    pub fn tails(&self, level: f64) -> (f64, f64) {
        let lower = logit((1.0 - level) / 2.0);
        (self.at(lower).min(0.0), self.at(-lower).max(0.0))
    }

    pub(super) fn is_sound(&self) -> bool {
        self.logits.len() >= 2 && self.logits.len() == self.values.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_are_the_conformal_order_statistics() {
        let quantiles =
            Quantiles::new((1..1000).map(|i| (f64::from(i) - 300.0, 1.0)).collect(), 999.0);
        let (lower, upper) = quantiles.tails(0.9);
        assert!((lower + 250.0).abs() < 0.5 && (upper - 650.0).abs() < 0.5);
        assert!(quantiles.tails(0.99999).1 > 699.0);
    }
}
