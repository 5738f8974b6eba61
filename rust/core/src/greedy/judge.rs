//! Judging each round by held-out risk, or by Temlyakov's (2005) penalised risk.

use faer::MatRef;

use super::member::{Member, State};
use crate::dictionary::fused::BLOCK;
use crate::objective::Loss;
use crate::selection::{Path, size_penalty};
use crate::table::pick_rows;
use crate::validate::{
    Difference, HeldOut, Losses, Round, Scorer, Stopping, Verdict, joint_losses,
};

/// The members at the size chosen.
#[derive(Default)]
pub struct Best {
    pub states: Vec<State>,
    /// For each output, the mean of the members that hold each row out.
    pub held_out: Vec<HeldOut>,
    /// The blocks that its round read.
    pub blocks: usize,
}

pub struct Judge<'a> {
    scorer: Scorer<'a>,
    y: MatRef<'a, f64>,
    stopping: Stopping,
    /// A, standardised. It picks the size in place of held-out risk.
    penalty: Option<f64>,
    /// The held-out losses of each round.
    rounds: Vec<Losses>,
    pub path: Path,
    pub best: Best,
}

impl<'a> Judge<'a> {
    pub fn new(
        scorer: Scorer<'a>,
        y: MatRef<'a, f64>,
        stopping: Stopping,
        penalty: Option<f64>,
    ) -> Self {
        let (rounds, path, best) = Default::default();
        Self { scorer, y, stopping, penalty, rounds, path, best }
    }

    /// The penalty on a model of `size` terms in `members` members; NaN without one.
    pub fn charge(&self, size: usize, members: usize) -> f64 {
        let rows = self.scorer.sample.rows() as f64;
        self.penalty.map_or(f64::NAN, |a| size_penalty(a, size, rows) / members as f64)
    }

    fn held_out(&self, members: &[Member], output: usize) -> HeldOut {
        let sample = self.scorer.sample;
        let rows = sample.rows().min(members[0].view.blocks.len() * BLOCK);
        let mut sums = vec![(0.0, 0.0); rows];
        for (member, fold) in members.iter().filter_map(|member| Some((member, member.fold?))) {
            for row in (0..rows).filter(|&row| sample.folds.tests(fold, row)) {
                let prediction = member.view.blocks[row / BLOCK].predictions[(row % BLOCK, output)];
                sums[row] = (sums[row].0 + f64::from(prediction), sums[row].1 + 1.0);
            }
        }
        sums.into_iter().map(|(sum, count)| sum / count).enumerate().collect()
    }

    fn losses(&self, held_out: &[HeldOut]) -> Losses {
        if let [only] = held_out {
            return self.scorer.losses(only);
        }
        let Scorer { sample, objective, .. } = &self.scorer;
        joint_losses(sample, objective, held_out, |rows| pick_rows(self.y, rows))
    }

    /// The share of the held-out risk that each of the last two rounds saved. If more rows are there
    /// to be read, they get the benefit of a standard error.
    pub fn recent_gain(&self, partial: bool) -> f64 {
        let [.., earlier, _, last] = &self.rounds[..] else { return 1.0 };
        let Difference { gain, error } = last.gain_over(earlier);
        0.5 * (gain + if partial { error } else { 0.0 })
    }

    /// Adds the training risks within a round to the path.
    fn record_steps(&mut self, members: &[Member], size: usize) {
        let (count, before) = (members.len(), self.path.size.last().copied().unwrap_or(0));
        let steps = members.iter().map(|member| member.step_risks.len()).min().unwrap_or(0);
        for step in (1..steps).take_while(|step| before + step * count < size) {
            let risk = members.iter().map(|m| m.step_risks[step - 1]).sum::<f64>() / count as f64;
            self.record(before + step * count, risk, f64::NAN, count);
        }
    }

    fn record(&mut self, size: usize, risk: f64, held_out_risk: f64, members: usize) {
        self.path.record(size, risk, held_out_risk, false);
        let last = self.path.size.len() - 1;
        self.path.penalty[last] = self.charge(size, members);
    }

    /// Judges the members' last round, after which each was offered `atoms` atoms in all and the
    /// model has `size` terms. `partial` tells that it did not read all rows.
    pub fn round(
        &mut self,
        members: &mut [Member],
        atoms: usize,
        size: usize,
        partial: bool,
    ) -> Verdict {
        let held_out: Vec<_> = (0..self.y.ncols()).map(|k| self.held_out(members, k)).collect();
        let losses = self.losses(&held_out);
        let risk = members.iter().map(|m| m.view.risk()).sum::<f64>() / members.len() as f64;
        let stalled = self.path.size.last() == Some(&size);
        self.record_steps(members, size);
        self.record(size, risk, losses.risk(), members.len());
        self.rounds.drain(..self.rounds.len().saturating_sub(2));
        self.rounds.push(losses.clone());

        let last = self.path.size.len() - 1;
        let mut verdict = self.stopping.offer(Round { losses, size: atoms, partial });
        if self.penalty.is_some() && last > 0 {
            let best = self.path.score(last) < self.path.score(self.path.chosen);
            verdict = Verdict {
                best,
                progress: best,
                stop: !partial && (stalled || !best && verdict.stop),
            };
        }
        if self.scorer.objective.loss == Loss::Huber {
            self.scorer = self.scorer.adapted(&held_out[0]);
            members.iter_mut().for_each(|member| member.set_objective(self.scorer.objective));
        }
        if verdict.best {
            let states = members.iter().map(|member| member.state.clone()).collect();
            self.best = Best { states, held_out, blocks: members[0].view.blocks.len() };
            self.path.chosen = last;
        }
        if self.scorer.objective.loss == Loss::Huber {
            self.stopping.rescore(self.losses(&self.best.held_out));
        }
        verdict
    }
}
