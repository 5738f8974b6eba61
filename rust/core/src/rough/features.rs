//! The features that the metric reads.

use rand::RngExt;

use crate::encode::{Encoder, Input, Levels, Transform};
use crate::linalg::mean_and_variance;
use crate::runtime::random;
use crate::sample::Sample;

/// The coordinates of a level's label. More lower the error no further.
const LABEL_WIDTH: usize = 4;
/// Each is uniform within this of zero, so that labels lie about as far apart as indicators do.
const LABEL_RANGE: f64 = 0.75;
/// The weight, in rows, that pulls a level's mean towards zero. It limits how much the descent can
/// learn from a query's own share in that mean.
const PRIOR_ROWS: f64 = 8.0;

/// A category with too many levels for indicators gets a place for a mean of `y`, and a random
/// label. A mean cannot tell rows of one level from those of a level with a similar mean.
fn labelled(input: &Input, seed: u64) -> Input {
    let levels = match &input.transform {
        Transform::Levels(levels) if levels.width > levels.indicated.len() => levels,
        _ => return input.clone(),
    };
    let (mut random, mut table) = (random(seed, input.column as u64), Vec::new());
    for (level, features) in levels.table.chunks_exact(levels.width).enumerate() {
        table.extend(&features[..levels.indicated.len()]);
        table.push(0.0);
        // Rare and unseen levels sit in the middle.
        let range = if level < levels.codes.len() { LABEL_RANGE } else { 0.0 };
        table.extend((0..LABEL_WIDTH).map(|_| range * random.random_range(-1.0..1.0)));
    }
    let (codes, indicated) = (levels.codes.clone(), levels.indicated.clone());
    let width = indicated.len() + 1 + LABEL_WIDTH;
    let levels = Levels { codes, width, table, indicated, cross_fitted: Vec::new() };
    Input { column: input.column, transform: Transform::Levels(levels) }
}

/// Fills in the means from `rows`, which no held-out row may be among. Cross-fitted means would
/// not do: how a row's differs from its neighbours' in the same level gives its `y` away.
pub fn learn_means(encoder: &mut Encoder, sample: &Sample, rows: &[u32]) {
    for Input { column, transform } in &mut encoder.inputs {
        let Transform::Levels(Levels { codes, width, table, indicated, .. }) = transform else {
            continue;
        };
        if *width == indicated.len() {
            continue;
        }
        let (mut sums, mut weights) = (vec![0.0; codes.len()], vec![0.0; codes.len()]);
        for row in rows.iter().map(|&row| row as usize) {
            let code = sample.x[(row, *column)];
            let level = codes.partition_point(|&other| other < code);
            if codes.get(level) == Some(&code) {
                sums[level] += sample.weights[row] * sample.y[row];
                weights[level] += sample.weights[row];
            }
        }
        let mean = |(sum, weight): (&f64, &f64)| sum / (weight + PRIOR_ROWS);
        let means: Vec<f64> = sums.iter().zip(&weights).map(mean).collect();
        let scale = mean_and_variance(&means, &weights).1.sqrt().max(0.02);
        for (features, mean) in table.chunks_exact_mut(*width).zip(means) {
            features[indicated.len()] = mean / scale;
        }
    }
}

/// The inputs of the most important columns, until they have `width` features.
pub fn choose(encoder: &Encoder, importances: &[f64], width: usize, seed: u64) -> Encoder {
    let mut ranked: Vec<&Input> = encoder.inputs.iter().collect();
    ranked.sort_by(|a, b| importances[b.column].total_cmp(&importances[a.column]));
    let mut chosen = Encoder::default();
    for input in ranked {
        if chosen.width() >= width {
            break;
        }
        chosen.inputs.push(labelled(input, seed));
    }
    chosen.inputs.sort_by_key(|input| input.column);
    chosen
}
