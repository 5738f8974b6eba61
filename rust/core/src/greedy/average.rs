//! From the members to one sum for each output.

use super::features::Features;
use super::member::State;
use crate::dictionary::{Atom, Atoms};
use crate::encode::{Encoder, Input};
use crate::model::{Part, Sum, Terms};
use crate::runtime::simd::add_scaled;
use crate::terms::Linear;

/// All members' atoms, and an encoder with just the coordinates that they read.
fn joined_atoms(features: &Features, members: &[State]) -> (Encoder, Vec<Atom>) {
    let mut encoder = features.warped.clone();
    let mut atoms: Vec<Vec<Atom>> = members.iter().map(|state| state.draft.atoms.clone()).collect();
    let mut places = vec![Vec::from_iter(0..features.width() as u32); members.len()];
    let mut width = encoder.width() as u32;
    for (number, category) in features.categories.each.iter().enumerate() {
        let mut coordinates: Vec<&[f32]> = Vec::new();
        for (state, places) in members.iter().zip(&mut places) {
            let axes = || state.draft.atoms.iter().flat_map(|atom| &atom.axes);
            for (slot, coordinate) in features.categories.slots.iter().zip(&state.vectors.0) {
                if let Some(coordinate) = coordinate.as_ref().filter(|_| slot.category == number)
                    && axes().any(|axis| axis.feature as usize == slot.feature)
                {
                    coordinates.push(&coordinate.means);
                    (places[slot.feature], width) = (width, width + 1);
                }
            }
        }
        encoder.inputs.extend((!coordinates.is_empty()).then(|| category.input(&coordinates)));
    }
    for (atoms, places) in atoms.iter_mut().zip(places) {
        let axes = atoms.iter_mut().flat_map(|atom| &mut atom.axes);
        axes.for_each(|axis| axis.feature = places[axis.feature as usize]);
    }
    (encoder, atoms.concat())
}

/// For each category that has any, the mean effect of its levels on one output.
fn effects(features: &Features, members: &[State], output: usize) -> Vec<Input> {
    let mut effects: Vec<Option<Vec<f32>>> = vec![None; features.categories.each.len()];
    for state in members {
        for (slot, coordinate) in features.categories.slots.iter().zip(&state.vectors.0) {
            let (Some(slope), Some(coordinate)) = (slot.slope, coordinate) else { continue };
            let factor = state.draft.coefficients[(1 + slope, output)] / members.len() as f64;
            let sum =
                effects[slot.category].get_or_insert_with(|| vec![0.0; coordinate.means.len()]);
            add_scaled(sum, factor as f32, &coordinate.means);
        }
    }
    let each = features.categories.each.iter().zip(effects);
    each.filter_map(|(category, effects)| Some(category.input(&[&effects?]))).collect()
}

/// The mean of the members. The outputs have the same atoms.
pub fn average(features: &Features, members: &[State]) -> Vec<Sum> {
    let (warped, atoms) = joined_atoms(features, members);
    let (drafts, count) = (|| members.iter().map(|state| &state.draft), members.len() as f64);
    let sum = |output: usize| {
        let mean =
            |term| drafts().map(|draft| draft.coefficients[(term, output)]).sum::<f64>() / count;
        let mut linear = features.linear.clone();
        let mut slopes: Vec<f64> = (1..=linear.width()).map(mean).collect();
        linear.inputs.extend(effects(features, members, output));
        slopes.resize(linear.width(), 1.0);
        let own =
            drafts().flat_map(|draft| &draft.coefficients.col_as_slice(output)[draft.fixed()..]);
        let atoms = Atoms::new(atoms.clone(), own.map(|coefficient| coefficient / count).collect());
        let mut parts = vec![
            Part { encoder: linear, terms: Terms::Linear(Linear { slopes }) },
            Part { encoder: warped.clone(), terms: Terms::Atoms(atoms) },
        ];
        parts.retain(|part| part.terms.expansion().size() > 0);
        Sum { intercept: mean(0), parts, ..Sum::default() }
    };
    (0..members[0].draft.outputs()).map(sum).collect()
}
