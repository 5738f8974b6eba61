//! How much a model leans on each column.

use crate::Result;
use crate::model::Model;
use crate::runtime::Context;
use crate::sample::Sample;

/// Each column's share in the mean squared change of the predictions when its values are swapped
/// between rows: Jansen's (1999) estimate of the total effect.
pub fn importances(context: &Context, sample: &Sample, model: &Model) -> Result<Vec<f64>> {
    let width = sample.x.ncols();
    // Each column costs an evaluation of every column.
    let rows = ((1 << 21) / (width * width)).clamp(2, 256).min(sample.rows());
    let x = sample.x.get(..rows, ..).to_owned();
    let base = model.standardised(&x)?;
    let effects = context.map(0..width, |k| {
        let mut swapped = x.clone();
        swapped.col_as_slice_mut(k).rotate_left(rows / 2);
        let changes = model.standardised(&swapped)?.into_iter().zip(&base).zip(&sample.weights);
        Ok(changes.map(|((new, old), weight)| weight * (new - old).powi(2)).sum::<f64>())
    })?;
    let total = effects.iter().sum::<f64>().max(1e-300);
    Ok(effects.into_iter().map(|effect| effect / total).collect())
}
