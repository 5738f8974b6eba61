//! Comparing two models on the same held-out rows.

/// How much better a second model is than a first, as a share of the first's risk.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    pub gain: f64,
    /// The standard error of `gain`.
    pub error: f64,
}

impl Difference {
    /// From each row's loss under both. Rows' differences are truncated at a level that grows as
    /// the root of their number (Catoni, 2012), so that no single wild row decides.
    pub fn between(first: &[f64], second: &[f64]) -> Self {
        let count = first.len().min(second.len());
        let rows = count as f64;
        let risk = first[..count].iter().sum::<f64>() / rows + 1e-300;
        let reach = (0.3 * rows.sqrt()).max(3.0);
        let gains = || first.iter().zip(second).map(|(a, b)| ((a - b) / risk).clamp(-reach, reach));
        let gain = gains().sum::<f64>() / rows;
        Self { gain, error: gains().map(|each| (each - gain).powi(2)).sum::<f64>().sqrt() / rows }
    }
}
