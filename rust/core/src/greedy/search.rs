//! The net search of one round: draw a pool, climb it, and keep the most promising.

use rand::RngExt;

use super::climb::{climb, promise};
use super::propose::Proposer;
use super::view::{Draft, View};
use crate::Result;
use crate::dictionary::Atom;
use crate::runtime::{Context, Random};

const CLIMB_STEPS: usize = 5;
/// Candidates drawn, and candidates kept, for each atom that the round adds.
const DRAWN: usize = 5;
const KEPT: usize = 2;
/// Both get this many more, for the small first rounds.
const SPARE: usize = 24;

/// Candidates for a round that adds `batch` atoms, whose coefficients have penalty `ridge`.
pub fn candidates(
    context: &Context,
    draft: &Draft,
    view: &View,
    batch: usize,
    ridge: f64,
    random: &mut Random,
) -> Result<Vec<Atom>> {
    let strengths: Vec<f32> = draft.atom_coefficients().iter().map(|c| c.abs() as f32).collect();
    let proposer = Proposer::new(view, &draft.atoms, &strengths, random);
    let drawn = (0..DRAWN * batch + SPARE).map(|_| proposer.draw(random));
    let drawn: Vec<Atom> = drawn.filter(|atom| !atom.axes.is_empty()).collect();

    // Each step reads fresh rows, and more of them as the detail left to find gets finer.
    let count = view.blocks.len();
    let span = (8 + draft.atoms.len() / 8).min(192).min(count);
    let start = random.random_range(0..count);
    let window = |step: usize, length: usize| -> Vec<usize> {
        (0..length.min(count)).map(|b| (start + step * span + b) % count).collect()
    };
    let windows: Vec<_> = (0..CLIMB_STEPS).map(|step| window(step, span)).collect();
    let judge = window(CLIMB_STEPS, 6 * span);
    // One more row's worth of ridge keeps an atom from closing in on a single residual.
    let ridge = (1.0 + ridge * span as f64 / count as f64) as f32;
    let mut climbed = context.map(drawn, |mut atom| {
        climb(&mut atom, view, &windows, ridge);
        Ok((promise(&atom, view, &judge, ridge), atom))
    })?;
    climbed.retain(|(promise, _)| promise.is_finite());
    climbed.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(climbed.into_iter().take(KEPT * batch + SPARE).map(|(_, atom)| atom).collect())
}
