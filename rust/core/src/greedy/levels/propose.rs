//! Which coordinates to start, and the first atoms to try on them.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::start::{Probe, Start};
use super::update::Step;
use super::{Slot, Vectors};
use crate::Result;
use crate::dictionary::{Atom, Axis, Family};
use crate::greedy::propose::Candidate;
use crate::greedy::view::View;
use crate::runtime::Random;

/// The features that an interaction is sought with at a time.
const PARTNERS: usize = 10;
/// The scale of the first atoms, which are a gate in each quadrant of a coordinate and its partner.
const SCALE: f32 = 1.0;

/// Some features, drawn half by importance and half evenly. A category does not interact with itself.
fn partners(importance: &[f32], own: &[Slot], random: &mut Random) -> Vec<usize> {
    let free = |&k: &usize| importance[k] > 0.0 && own.iter().all(|slot| slot.feature != k);
    let features: Vec<usize> = (0..importance.len()).filter(free).collect();
    let odds = |&k: &usize| importance[k] + 1.0 / features.len() as f32;
    features.sample_weighted(random, PARTNERS, odds).into_iter().flatten().copied().collect()
}

fn quadrants(feature: usize, probes: &[Probe], direction: &[f64]) -> Vec<Candidate> {
    let size = |k: &usize| direction[*k].abs();
    let strongest = (0..probes.len()).max_by(|a, b| size(a).total_cmp(&size(b)));
    let Some(Probe { output, feature: Some(partner) }) = strongest.map(|k| probes[k]) else {
        return Vec::new();
    };
    let axis = |feature: usize, sign: f32| Axis {
        feature: feature as u32,
        scale: sign * SCALE,
        centre: sign,
    };
    let gate = |(own, other)| {
        let axes = vec![axis(feature, own), axis(partner, other)];
        Candidate { atom: Atom { family: Family::Gate, axes }, output }
    };
    [(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)].map(gate).to_vec()
}

impl Step<'_> {
    /// Tries to start each category's next effect, or else, given the `importance` of the features,
    /// its next interaction. Returns atoms to try on the new interactions.
    pub fn start(
        &self,
        vectors: &mut Vectors,
        view: &View,
        importance: Option<&[f32]>,
        random: &mut Random,
    ) -> Result<Vec<Candidate>> {
        let (outputs, mut hints) = (self.draft.outputs(), Vec::new());
        let mut rest = &mut vectors.0[..];
        for slots in self.categories.slots.chunk_by(|a, b| a.category == b.category) {
            let own = rest.split_off_mut(..slots.len()).expect("each slot has a coordinate");
            let idle = |effect: bool| {
                (0..slots.len()).find(|&k| own[k].is_none() && slots[k].slope.is_some() == effect)
            };
            let mut trials = Vec::new();
            if let Some(place) = idle(true) {
                let probes = (0..outputs).map(|output| Probe { output, feature: None });
                trials.push((place, probes.collect::<Vec<_>>()));
            }
            if let (Some(place), Some(importance)) = (idle(false), importance) {
                let output = random.random_range(0..outputs);
                let probe = |feature| Probe { output, feature: Some(feature) };
                trials.push((
                    place,
                    partners(importance, slots, random).into_iter().map(probe).collect(),
                ));
            }
            for (place, probes) in trials.iter().filter(|(_, probes)| !probes.is_empty()) {
                let category = &self.categories.each[slots[0].category];
                let evidence = self.tuning.coordinate_evidence;
                let start = Start { category, rows: self.rows, view, probes, evidence };
                if let Some((coordinate, direction)) = start.run()? {
                    own[*place] = Some(coordinate);
                    hints.extend(quadrants(slots[*place].feature, probes, &direction));
                    break;
                }
            }
        }
        Ok(hints)
    }
}
