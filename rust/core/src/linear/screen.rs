//! A cheap ranking of a wide table's inputs, by what each explains alone (Fan, Feng and Song, 2011).

use crate::Result;
use crate::encode::{Encoder, Input};
use crate::runtime::Context;
use crate::sample::Sample;

/// The rows that rank the inputs.
const ROWS: usize = 8192;
/// Each feature is cut into this many bins of this width. Features have about unit variance.
const BINS: usize = 6;
const BIN_WIDTH: f64 = 0.6;

/// The inputs of `encoder` that explain most of `target`, up to `room` features in all, in their
/// order. `target` has a value for each of the first rows of the sample, such as `y` or a residual.
///
/// Given a fold, it reads only that fold's training rows, so the fold can judge the choice. Time is
/// linear in the features. An effect that shows in no single column is not seen.
pub fn screen(
    context: &Context,
    sample: &Sample,
    encoder: &Encoder,
    target: &[f64],
    fold: Option<usize>,
    room: usize,
) -> Result<Encoder> {
    if encoder.width() <= room {
        return Ok(encoder.clone());
    }
    let rows = target.len().min(ROWS);
    let read = |i: usize| fold.is_none_or(|fold| sample.folds.trains(fold, i));
    let weights: Vec<f64> =
        (0..rows).map(|i| if read(i) { sample.weights[i] } else { 0.0 }).collect();
    let mean = crate::linalg::mean_and_variance(&target[..rows], &weights).0;
    let explained = |feature: &[f64]| {
        let mut bins = [(1e-300, 0.0); BINS];
        for ((z, weight), y) in feature.iter().zip(&weights).zip(target) {
            let bin = &mut bins[((z / BIN_WIDTH + 0.5 * BINS as f64) as usize).min(BINS - 1)];
            *bin = (bin.0 + weight, bin.1 + weight * (y - mean));
        }
        bins.iter().map(|(weight, sum)| sum * sum / weight).sum::<f64>()
    };
    let strengths = context.map(encoder.inputs.chunks(64), |inputs| {
        let strength = |input: &Input| {
            let z = sample.encode(&Encoder { inputs: vec![input.clone()] }, rows);
            (0..z.ncols()).map(|k| explained(z.col_as_slice(k))).fold(0.0, f64::max)
        };
        Ok(inputs.iter().map(strength).collect::<Vec<_>>())
    })?;
    Ok(encoder.strongest(&strengths.concat(), room))
}
