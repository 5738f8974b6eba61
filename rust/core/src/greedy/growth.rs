//! Growing the members in step: each round's size and rows, and when to stop.

use super::Settings;
use super::judge::Judge;
use super::member::Member;
use super::plan::Plan;
use crate::Result;
use crate::dictionary::fused::BLOCK;
use crate::problem::Problem;
use crate::selection::{Path, Stop};

/// After a round without progress, which may only have lacked rows, the next reads this many times more.
const MORE_ROWS: usize = 3;
/// The next round and the final refit together cost about this many of the last round, row for row.
const LAST_ROUNDS: f64 = 2.6;
/// With time for fewer rounds than this, half of the members are dropped.
const HURRIED_ROUNDS: f64 = 12.0;

/// Whether the held-out risk at `most` terms would still be well above `rival`, if it fell as a
/// power of the size somewhat faster than it has lately.
fn out_of_reach(path: &Path, most: f64, rival: f64) -> bool {
    let points = path.size.iter().zip(&path.held_out_risk).filter(|(_, risk)| !risk.is_nan());
    let points: Vec<(f64, f64)> = points.map(|(&size, &risk)| (size as f64, risk)).collect();
    let [.., _, _, _, (earlier_size, earlier), _, _, (size, risk)] = points[..] else {
        return false;
    };
    if size <= earlier_size {
        return false;
    }
    let power = 1.3 * (earlier / risk).ln().max(0.0) / (size / earlier_size).ln();
    risk * (most / size).max(1.0).powf(-power) > 2.0 * rival
}

pub struct Growth<'a> {
    pub problem: &'a Problem<'a>,
    pub settings: &'a Settings,
    pub plan: &'a Plan,
    /// The blocks in the sample.
    pub blocks: usize,
    /// The terms of the linear part.
    pub slopes: usize,
}

impl Growth<'_> {
    fn size(&self, members: &[Member]) -> usize {
        self.slopes + members.iter().map(|member| member.state.draft.atoms.len()).sum::<usize>()
    }

    /// The atoms that the next round adds to a member with so many.
    fn batch(&self, atoms: usize) -> usize {
        let (tuning, cap) = (&self.settings.tuning, self.plan.cap);
        let batch = ((atoms as f64 * tuning.growth) as usize).max(tuning.first_batch);
        if atoms + batch + batch / 2 > cap { cap - atoms } else { batch }
    }

    /// Why growth ends at `atoms` atoms a member, if it does for another reason than the judge's.
    fn limit(&self, judge: &Judge, atoms: usize, members: usize, partial: bool) -> Option<Stop> {
        let Plan { cheap_atoms, dear_atoms, cap, limit, .. } = *self.plan;
        let size = atoms as f64 / dear_atoms;
        let cost = size.max(size * size / 2.0);
        let most = (cap as f64).min(2.0 * dear_atoms) * members as f64 + self.slopes as f64;
        if atoms >= cap {
            Some(limit)
        } else if self.settings.rival.is_some_and(|rival| out_of_reach(&judge.path, most, rival)) {
            Some(Stop::Rival)
        } else if atoms as f64 > cheap_atoms
            && judge.recent_gain(partial) < cost * self.settings.tuning.dear_gain
        {
            Some(Stop::Effort)
        } else {
            None
        }
    }

    /// Grows until the judge or a limit says to stop. Returns the seconds that a round would now
    /// take for each block, or zero without `max_time`.
    pub fn run(&self, members: &mut Vec<Member>, judge: &mut Judge) -> Result<f64> {
        let (context, Settings { tuning, limits, penalty, .. }) =
            (self.problem.context, self.settings);
        let (mut atoms, mut batch, mut pace) = (0, 0, 0.0);
        let mut blocks = (tuning.first_rows / BLOCK).min(self.blocks);
        judge.path.stop = loop {
            let (before, count) = (self.problem.time_left(limits), members.len());
            let least_gain = judge.charge(count, count).max(0.0);
            context.map(members.iter_mut(), |member| match batch {
                0 => member.begin(blocks),
                _ => member.grow(blocks, batch, least_gain),
            })?;
            atoms += batch;
            let size = self.size(members);
            let verdict = judge.round(members, atoms, size, blocks < self.blocks);
            let least = judge.path.held_out_risk.iter().copied().fold(f64::INFINITY, f64::min);
            if self.problem.is_whole() && !self.settings.quiet && least.is_finite() {
                context.report_error(least.sqrt() * self.problem.sample()?.units.scale);
            }
            context.report("atoms", size, size.max((1.5 * self.plan.dear_atoms) as usize * count));
            let left = self.problem.time_left(limits);
            if left.is_finite() {
                pace = (before - left) / blocks as f64;
            }
            if verdict.stop {
                break if penalty.is_some() { Stop::Penalty } else { Stop::HeldOutRisk };
            } else if let Some(limit) = self.limit(judge, atoms, count, blocks < self.blocks) {
                break limit;
            }

            batch = self.batch(atoms);
            let least = if verdict.progress { blocks } else { MORE_ROWS * blocks };
            blocks = ((atoms + batch) * tuning.rows_per_atom / BLOCK).max(least).min(self.blocks);
            let hurried = HURRIED_ROUNDS * pace * blocks as f64 > left;
            let halved = hurried && count > 2 && self.settings.members.is_none();
            let kept = if halved { count.div_ceil(2) } else { count };
            let next_pace = pace * kept as f64 / count as f64;
            if LAST_ROUNDS * next_pace * blocks as f64 > left {
                break Stop::MaxTime;
            }
            members.truncate(kept);
        };
        Ok(pace)
    }
}
