//! The features that the metric reads.

use rand::RngExt;

use crate::encode::{Encoder, Input, Levels, Transform};
use crate::runtime::random;

/// The coordinates of a level's label. More lower the error no further.
const LABEL_WIDTH: usize = 4;
/// Each is uniform within this of zero, so that labels lie about as far apart as indicators do.
const LABEL_RANGE: f64 = 0.75;

/// A random point for each level of a category that has too many for indicators. A mean of `y`
/// cannot tell rows of one level from those of a level with a similar mean; a label can.
fn labels(input: &Input, seed: u64) -> Option<Input> {
    let Transform::Levels(levels) = &input.transform else { return None };
    if levels.width == levels.indicated.len() {
        return None;
    }
    let mut random = random(seed, input.column as u64);
    let draws = 0..levels.codes.len() * LABEL_WIDTH;
    let mut table: Vec<f64> =
        draws.map(|_| random.random_range(-LABEL_RANGE..LABEL_RANGE)).collect();
    // Rare and unseen levels sit in the middle.
    table.extend([0.0; LABEL_WIDTH]);
    let (codes, indicated, cross_fitted) = (levels.codes.clone(), Vec::new(), Vec::new());
    let labels = Levels { codes, width: LABEL_WIDTH, table, indicated, cross_fitted };
    Some(Input { column: input.column, transform: Transform::Levels(labels) })
}

/// The inputs and labels of the most important columns, until they have `width` features.
pub fn choose(encoder: &Encoder, importances: &[f64], width: usize, seed: u64) -> Encoder {
    let mut ranked: Vec<&Input> = encoder.inputs.iter().collect();
    ranked.sort_by(|a, b| importances[b.column].total_cmp(&importances[a.column]));
    let mut chosen = Encoder::default();
    for input in ranked {
        if chosen.width() >= width {
            break;
        }
        chosen.inputs.push(input.clone());
        chosen.inputs.extend(labels(input, seed));
    }
    chosen.inputs.sort_by_key(|input| input.column);
    chosen
}
