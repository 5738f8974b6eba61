//! One long polish on more rows than the working sample holds.
//!
//! Each range of hashes is a draw of rows that no other has. It takes one pass over any source, and
//! does not depend on the order of the rows or on how they are parted.

use std::ops::RangeInclusive;

use super::draft::Draft;
use super::finish::Finish;
use super::member::Member;
use super::rows::{self, RowBlock, Target};
use super::view::View;
use crate::Result;
use crate::dictionary::fused::BLOCK;
use crate::runtime::random;
use crate::sample::Draw;

/// The most draws. Each reads all rows, and is about as large as the sample may be.
const MOST_DRAWS: f64 = 10.0;
/// The polish costs about this share of a round on as many rows.
const COST: f64 = 0.4;
/// One block in so many of the last draw, and at least so many blocks, are not trained on. They tell
/// whether the polish helped.
const JUDGING: (usize, usize) = (16, 4);
/// No row counts as more than this many here, since a step is short however heavy its rows are.
const HEAVIEST: f64 = 64.0;

/// Where the members had their last polish.
#[derive(Clone, Copy, PartialEq)]
pub enum PolishedOn {
    Sample,
    Draws,
    /// Draws that held every row, at its true weight.
    AllRows,
}

/// What one draw showed.
struct Trained {
    /// How far the loss on the judging rows is below the members' own.
    gain: f64,
    has_heavy_rows: bool,
}

pub struct Reshape<'a> {
    finish: &'a Finish<'a>,
    draws: Vec<RangeInclusive<u64>>,
    covers_all: bool,
}

impl<'a> Reshape<'a> {
    /// `None` if the sample holds all rows, or if time for a round on `affordable` blocks allows
    /// too few more.
    pub fn plan(finish: &'a Finish, affordable: f64) -> Result<Option<Self>> {
        let Finish { problem, features, settings, pace, reading, .. } = *finish;
        let sample = problem.sample()?;
        let samples = u64::MAX as f64 / sample.reach as f64;
        let cost = COST * (sample.rows() / BLOCK) as f64 + reading / pace.max(f64::MIN_POSITIVE);
        let drawn =
            samples.min(affordable / cost).min((MOST_DRAWS * settings.limits.effort).max(2.0));
        // The levels' vectors fit the sample's rows too well, so most rows must be others.
        let least = if features.categories.slots.is_empty() { samples.min(2.0) } else { 2.0 };
        if sample.complete || drawn < least {
            return Ok(None);
        }
        let count = drawn.ceil() as u64;
        let width = (drawn / samples * u64::MAX as f64) as u64 / count;
        let draws = (0..count).map(|k| k * width..=(k + 1) * width - 1).collect();
        Ok(Some(Self { finish, draws, covers_all: drawn == samples }))
    }

    fn loss(&self, draft: &Draft, rows: &[RowBlock], target: &Target) -> Result<f64> {
        Ok(View::new(target, draft.predict(self.finish.problem.context, rows)?).loss)
    }

    /// Moves `drafts` on draw `k`, through its share of the polish or all that is left of it.
    fn train(
        &self,
        members: &[Member],
        drafts: &mut [Draft],
        k: usize,
        last: bool,
    ) -> Result<Trained> {
        let Finish { problem, features, .. } = *self.finish;
        let (context, sample, loss) = (problem.context, problem.sample()?, problem.task.loss);
        let Draw { x, y, weights, .. } =
            problem.draw(self.draws[k].clone(), problem.capacity() * 9 / 8)?;
        let y =
            loss.targets(&Vec::from_iter(y.into_iter().map(|y| loss.standardise(sample.units, y))));
        let weight = |weight: f64| (weight / sample.weight_unit).min(HEAVIEST) as f32;
        let (weights, blocks) =
            (Vec::from_iter(weights.into_iter().map(weight)), x.nrows().div_ceil(BLOCK));
        let judging = if last { (blocks / JUDGING.0).max(JUDGING.1) } else { 0 };
        let (trained, share) = (blocks.saturating_sub(judging), 1.0 / self.draws.len() as f32);

        let encode = |member: &Member| {
            let (linear, warped) = features.encoders(&member.state.vectors);
            rows::encode(context, x.as_ref(), features, (&linear, &warped))
        };
        let common =
            features.categories.slots.is_empty().then(|| encode(&members[0])).transpose()?;
        let train = |(number, (member, draft)): (usize, (&Member, &mut Draft))| {
            if trained == 0 || !member.is_polishable() {
                return Ok(0.0);
            }
            let own = if common.is_some() { Vec::new() } else { encode(member)? };
            let (rows, judging) = common.as_ref().unwrap_or(&own).split_at(trained);
            let target = |first: usize| Target {
                y: y.get(first.., ..),
                weights: weights[first..].to_vec(),
                objective: member.state.objective,
                dispersion: None,
            };
            let (all, rest) = (&target(0), &target(weights.len().min(trained * BLOCK)));
            let mut polish = member.polisher(rows, all, share.into());
            polish.course = k as f32 * share..if last { 1.0 } else { (k + 1) as f32 * share };
            let stream = (k * members.len() + number) as u64;
            polish.run(context, draft, &mut random(!problem.task.seed, stream))?;
            Ok(self.loss(&member.state.draft, judging, rest)? - self.loss(draft, judging, rest)?)
        };
        let gains =
            context.install(|| context.map(members.iter().zip(drafts).enumerate(), train))?;
        Ok(Trained {
            gain: gains.into_iter().sum(),
            has_heavy_rows: weights.contains(&(HEAVIEST as f32)),
        })
    }

    /// If it does not help, the members are as they were.
    pub fn run(&self, members: &mut [Member]) -> Result<PolishedOn> {
        let Finish { problem, settings, .. } = *self.finish;
        if !members.iter().any(Member::is_polishable) {
            return Ok(PolishedOn::Sample);
        }
        let mut drafts = Vec::from_iter(members.iter().map(|member| member.state.draft.clone()));
        let (first_left, mut gain, mut whole) =
            (problem.time_left(&settings.limits), 0.0, self.covers_all);
        for k in 0..self.draws.len() {
            problem.context.report("draws", k, self.draws.len());
            let left = problem.time_left(&settings.limits);
            let hurried = k > 0 && left.is_finite() && left < 2.0 * (first_left - left) / k as f64;
            let trained =
                self.train(members, &mut drafts, k, hurried || k + 1 == self.draws.len())?;
            (gain, whole) = (trained.gain, whole && !hurried && !trained.has_heavy_rows);
            if hurried {
                break;
            }
        }
        if gain <= 0.0 || gain.is_nan() {
            return Ok(PolishedOn::Sample);
        }
        members.iter_mut().zip(drafts).for_each(|(member, draft)| member.state.draft = draft);
        Ok(if whole { PolishedOn::AllRows } else { PolishedOn::Draws })
    }
}
