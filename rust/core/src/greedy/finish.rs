//! From the size chosen to the model: the held-out rows come back, and then all the others.

use super::average::average;
use super::distil::distil;
use super::features::Features;
use super::judge::Best;
use super::member::{Member, State};
use super::refit::{Solved, refit};
use super::reshape::{PolishedOn, Reshape};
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
/// After a polish on all rows, passes would mend little but the slopes, which know only the sample.
/// They are left out if the slopes' variance is that of at most this share of a member's atoms.
const SLOPES_SHARE: f64 = 0.25;

pub struct Finish<'a> {
    pub problem: &'a Problem<'a>,
    pub features: &'a Features,
    pub settings: &'a Settings,
    /// The seconds that a round takes for each block.
    pub pace: f64,
    /// The seconds that it took to read the rows and begin, or zero without `max_time`.
    pub reading: f64,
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

    /// Polishes each member with no row held out: on the sample's first `blocks` blocks, or on draws.
    fn polish(&self, members: &mut [Member], best: &Best, blocks: usize) -> Result<PolishedOn> {
        let (context, sample) = (self.problem.context, self.problem.sample()?);
        let weights: Vec<f32> = sample.weights.iter().map(|&weight| weight as f32).collect();
        let each = |members: &mut [Member],
                    work: &(dyn Fn(&mut Member, usize) -> Result<()> + Sync)| {
            let members = members.iter_mut().enumerate();
            context.install(|| context.map(members, |(k, member)| work(member, k))).map(drop)
        };
        let longer = self.capped && self.affordable() > (CAPPED_POLISH * blocks) as f64;
        each(members, &|member, k| {
            member.reclaim(best.states[k].clone(), &weights, blocks)?;
            if longer { member.settle(CAPPED_POLISH) } else { Ok(()) }
        })?;
        if let Some(reshape) = Reshape::plan(self, self.affordable() - self.passes()?)? {
            each(members, &|member, _| member.solve_linear())?;
            let polished = reshape.run(members)?;
            if polished != PolishedOn::Sample {
                return Ok(polished);
            }
        }
        if !longer {
            each(members, &|member, _| member.settle(1))?;
        }
        Ok(PolishedOn::Sample)
    }

    /// What the passes over all rows cost, in blocks of a round.
    fn passes(&self) -> Result<f64> {
        Ok(PASSES_SHARE * self.problem.extent()?.rows as f64 / BLOCK as f64)
    }

    /// Solves each member on the blocks that it reads; or only factors its equations, on `factored` blocks.
    fn solve(&self, mut members: Vec<Member>, factored: Option<usize>) -> Result<Vec<Solved>> {
        let context = self.problem.context;
        let large = members[0].state.draft.atoms.len() > LARGE_MEMBER;
        let (mut solved, together) = (Vec::new(), if large { 1 } else { members.len() });
        let solve = |member: &mut Member| {
            let ridges = member.ridges();
            let selected = match factored {
                Some(blocks) => member.factor(blocks)?,
                None => member.solve()?,
            };
            let (state, dispersion) = (member.state.clone(), member.view.dispersion);
            Ok(Solved { state, selected, ridges, dispersion })
        };
        for members in members.chunks_mut(together) {
            solved.extend(context.install(|| context.map(members, solve))?);
        }
        Ok(solved)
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
            distil(problem, sum, risk / weight.max(LEAST_WEIGHT).powi(2) / limits.effort.max(1.0))?;
        }
        Ok(())
    }

    pub fn run(&self, mut members: Vec<Member>, best: &Best) -> Result<Finished> {
        let Self { problem, features, settings, .. } = *self;
        let (sample, all) = (problem.sample()?, problem.extent()?);
        let blocks =
            (self.affordable() as usize).max(best.blocks).min(sample.rows().div_ceil(BLOCK));
        let polished = self.polish(&mut members, best, blocks)?;
        let factored = (polished != PolishedOn::Sample).then_some(best.blocks);
        let mut members = self.solve(members, factored)?;
        let read = sample.rows().min(blocks * BLOCK);
        let unread = read < sample.rows() || !sample.complete;
        if !unread || self.affordable() < self.passes()? {
            return Ok(Finished {
                sums: self.average(members.iter().map(|member| &member.state)),
                rows_in_time: unread.then_some(read),
            });
        }

        let share = |rows: usize| rows as f64 * sample.weight_unit / all.weight;
        let slopes = (1 + features.slopes()) as f64 / share(read);
        let atoms = members[0].state.draft.atoms.len() as f64;
        if polished != PolishedOn::AllRows || slopes > SLOPES_SHARE * atoms {
            let factor_rows = read.min(factored.unwrap_or(blocks) * BLOCK);
            refit(problem, features, &mut members, share(factor_rows))?;
        }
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
