//! The net search of one round: draw a pool, climb it, and keep the most promising.

use std::ops::Range;

use rand::RngExt;

use super::climb::{Climb, Climber};
use super::monotone::Monotone;
use super::propose::{Candidate, Proposer};
use super::rows::RowBlock;
use super::trees::{DEPTH, Tree};
use super::tuning::Tuning;
use super::view::{OutputView, View};
use crate::Result;
use crate::dictionary::Atom;
use crate::runtime::{Context, Random, random};

/// A step of a climb reads this many blocks, one more for every so many atoms, and at most this many.
const FIRST_SPAN: usize = 8;
const ATOMS_PER_BLOCK: usize = 16;
const WIDEST_SPAN: usize = 192;
/// The windows' worth of rows that rank the climbed candidates.
const JUDGING_SPANS: usize = 6;

pub struct Search<'a> {
    pub context: &'a Context<'a>,
    pub rows: &'a [RowBlock],
    pub view: &'a View,
    pub parents: &'a [Atom],
    pub monotone: &'a Monotone,
    pub tuning: &'a Tuning,
    /// The penalty on an atom's squared coefficient, over all of `rows`.
    pub ridge: f64,
    /// The share of the candidates that are gates from trees.
    pub tree_share: f64,
}

impl Search<'_> {
    /// The blocks in a window: more as the detail left to find gets finer.
    fn span(&self) -> usize {
        (FIRST_SPAN + self.parents.len() / ATOMS_PER_BLOCK).min(WIDEST_SPAN).min(self.rows.len())
    }

    fn window(&self, start: usize, length: usize) -> Vec<usize> {
        (start..start + length.min(self.rows.len())).map(|b| b % self.rows.len()).collect()
    }

    /// The ridge on a window. One more row's worth keeps an atom from closing in on a single residual.
    fn window_ridge(&self) -> f32 {
        let row = self.view.curvature / self.view.total.max(1e-30);
        (row + self.ridge * self.span() as f64 / self.rows.len() as f64) as f32
    }

    fn output(&self, output: usize) -> OutputView<'_> {
        OutputView { rows: self.rows, view: self.view, output }
    }

    /// About `count` gates.
    fn gates(&self, proposer: &Proposer, count: usize, seed: u64) -> Result<Vec<Candidate>> {
        let each = self.context.map(0..count.div_ceil((1 << DEPTH) - 4), |tree| {
            let random = &mut random(seed, tree as u64);
            let (start, _, output) = proposer.centre(random);
            let tree = Tree {
                view: self.output(output),
                features: &proposer.features,
                ridge: 4.0 * self.window_ridge(),
                tuning: self.tuning,
            };
            let gates = tree.gates(&self.window(start, self.span()), random);
            Ok(gates.into_iter().map(move |atom| Candidate { atom, output }))
        })?;
        Ok(each.into_iter().flatten().collect())
    }

    /// Candidates for a round that adds `batch` atoms. `pool` holds any that are to be tried
    /// beside those drawn.
    pub fn candidates(
        &self,
        importance: Vec<f32>,
        mut pool: Vec<Candidate>,
        batch: usize,
        random: &mut Random,
    ) -> Result<Vec<Atom>> {
        let Self { rows, view, parents, monotone, tuning, .. } = *self;
        let proposer = Proposer::new(rows, view, parents, importance, tuning, random);
        let drawn = (tuning.drawn * batch as f64) as usize + tuning.spare;
        let gates = (self.tree_share * drawn as f64) as usize;
        pool.extend(self.gates(&proposer, gates, random.random())?);
        pool.extend((gates..drawn).map(|_| proposer.draw(random)));
        pool.retain(|candidate| !candidate.atom.axes.is_empty());
        pool.iter_mut().for_each(|candidate| monotone.admit(&mut candidate.atom, random.random()));

        // Each step reads fresh rows.
        let (span, start) = (self.span(), random.random_range(0..rows.len()));
        let windows: Vec<_> =
            (0..tuning.climb_steps).map(|step| self.window(start + step * span, span)).collect();
        let window = |spans: usize| self.window(start + tuning.climb_steps * span, spans * span);
        let kept = (tuning.kept * batch as f64) as usize + tuning.spare;
        let survivors = ((tuning.survivors * pool.len() as f64) as usize).max(kept);
        let pool = pool.into_iter().map(Climber::from).collect();
        let pool = self.race(pool, (&windows, 0..1), &window(1), survivors)?;
        let pool = self.race(pool, (&windows, 1..windows.len()), &window(JUDGING_SPANS), kept)?;
        Ok(pool.into_iter().map(|climber| climber.atom).collect())
    }

    /// The `kept` candidates that promise most on `judging`, after some steps on their windows.
    fn race(
        &self,
        pool: Vec<Climber>,
        (windows, steps): (&[Vec<usize>], Range<usize>),
        judging: &[usize],
        kept: usize,
    ) -> Result<Vec<Climber>> {
        let (monotone, ridge) = (self.monotone, self.window_ridge());
        let mut climbed = self.context.map(pool, |mut climber| {
            let climb = Climb { view: self.output(climber.output), monotone, ridge };
            climb.run(&mut climber, windows, steps.clone(), self.tuning.climb_rate);
            Ok((climb.promise(&climber.atom, judging), climber))
        })?;
        climbed.retain(|(promise, _)| promise.is_finite());
        climbed.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(climbed.into_iter().take(kept).map(|(_, climber)| climber).collect())
    }
}
