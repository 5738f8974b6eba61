//! From the size chosen to the model: the held-out rows come back, and then all the others.

use super::average::average;
use super::distil::distil;
use super::features::Features;
use super::judge::Best;
use super::member::{Member, State};
use super::refit::{Solved, refit};
use super::reshape::Reshape;
use super::{Settings, effects};
use crate::Result;
use crate::dictionary::fused::BLOCK;
use crate::linalg::product;
use crate::model::Sum;
use crate::problem::Problem;

/// Members with more atoms than this take turns to solve, so that one Gram matrix is held at a time.
const LARGE_MEMBER: usize = 1500;
/// A model held small by `max_terms` gains most from polishing, and gets this many times the steps.
const CAPPED_POLISH: usize = 8;
/// The passes over all rows cost about this share of a round on as many.
const PASSES_SHARE: f64 = 1.0 / 3.0;
/// A sum of less weight is distilled no more coarsely.
const LEAST_WEIGHT: f64 = 0.5;

pub struct Finish<'a> {
    pub problem: &'a Problem<'a>,
    pub features: &'a Features,
    pub settings: &'a Settings,
    /// The seconds that a round takes for each block.
    pub pace: f64,
    /// Whether `max_terms` ended a growth that was still gaining.
    pub capped: bool,
}

pub struct Finished {
    /// One for each output.
    pub sums: Vec<Sum>,
    /// The rows that were fitted, if `max_time` left no room for all.
    pub rows_in_time: Option<usize>,
}

impl Finish<'_> {
    /// The blocks that there is time for another round on.
    fn affordable(&self) -> f64 {
        (self.problem.time_left(&self.settings.limits) / self.pace).max(0.0)
    }

    /// Polishes and solves each member on the sample's first `blocks` blocks, with no row held out.
    fn solve(
        &self,
        mut members: Vec<Member>,
        best: &Best,
        blocks: usize,
    ) -> Result<(Vec<Solved>, usize)> {
        let (context, sample) = (self.problem.context, self.problem.sample()?);
        let weights: Vec<f32> = sample.weights.iter().map(|&weight| weight as f32).collect();
        let longer = self.capped && self.affordable() > (CAPPED_POLISH * blocks) as f64;
        let reshape = Reshape::plan(self.problem, self.features, self.settings, self.affordable())?;
        let (blocks, length) = match reshape {
            Some(_) => (best.blocks, 0),
            None => (blocks, if longer { CAPPED_POLISH } else { 1 }),
        };
        context.map(members.iter_mut().zip(&best.states), |(member, state)| {
            member.reclaim(state.clone(), &weights, blocks, length)
        })?;
        let reshaped = reshape.map_or(Ok(false), |reshape| reshape.run(&mut members))?;
        let large = members[0].state.draft.atoms.len() > LARGE_MEMBER;
        let (mut solved, together) = (Vec::new(), if large { 1 } else { members.len() });
        for members in members.chunks_mut(together) {
            solved.extend(context.map(members, |member| {
                let (ridges, selected) =
                    (member.ridges(), if reshaped { member.factor()? } else { member.solve()? });
                let (state, dispersion) = (member.state.clone(), member.view.dispersion);
                Ok(Solved { state, selected, ridges, dispersion })
            })?);
        }
        Ok((solved, blocks))
    }

    pub fn average<'s>(&self, states: impl IntoIterator<Item = &'s State>) -> Vec<Sum> {
        let mut states: Vec<State> = states.into_iter().cloned().collect();
        for State { draft, .. } in &mut states {
            draft.prune();
            if let Some(mixing) = &self.settings.mixing {
                draft.coefficients = product(draft.coefficients.as_ref(), mixing.as_ref());
            }
        }
        average(self.features, &states)
    }

    /// Merges the members' atoms where that is sound, for a sum with this held-out risk and this
    /// weight in the final model.
    pub fn distil(&self, sum: &mut Sum, risk: f64, weight: f64) -> Result<()> {
        let (problem, limits) = (self.problem, &self.settings.limits);
        let in_time = limits.max_time.is_none_or(|limit| problem.time_left(limits) > 0.5 * limit);
        if in_time && problem.task.loss.is_direct() && self.features.monotone.is_free() {
            distil(problem, sum, risk / weight.max(LEAST_WEIGHT).powi(2) / limits.effort)?;
        }
        Ok(())
    }

    pub fn run(&self, members: Vec<Member>, best: &Best) -> Result<Finished> {
        let Self { problem, features, settings, .. } = *self;
        let (sample, all) = (problem.sample()?, problem.extent()?);
        let blocks =
            (self.affordable() as usize).max(best.blocks).min(sample.rows().div_ceil(BLOCK));
        let (mut members, blocks) = self.solve(members, best, blocks)?;
        let read = sample.rows().min(blocks * BLOCK);
        let unread = read < sample.rows() || !sample.complete;
        if !unread || self.affordable() < PASSES_SHARE * all.rows as f64 / BLOCK as f64 {
            return Ok(Finished {
                sums: self.average(members.iter().map(|member| &member.state)),
                rows_in_time: unread.then_some(read),
            });
        }

        refit(problem, features, &mut members, read as f64 * sample.weight_unit / all.weight)?;
        let mut sums = self.average(members.iter().map(|member| &member.state));
        let room = settings
            .limits
            .max_terms
            .map(|most| (most / sums.len()).saturating_sub(sums[0].size()));
        let room = room.unwrap_or(usize::MAX);
        let parts = effects::on_all_rows(problem, (features, &settings.monotone), &members, room)?;
        for (sum, part) in sums.iter_mut().zip(parts).filter(|(_, part)| part.encoder.width() > 0) {
            sum.parts.push(part);
        }
        Ok(Finished { sums, rows_in_time: None })
    }
}
