//! One long polish on more rows than the working sample holds.
//!
//! Each range of hashes is a draw of rows that no other has. It takes one pass over any source, and
//! does not depend on the order of the rows or on how they are parted.

use std::ops::RangeInclusive;

use super::Settings;
use super::draft::Draft;
use super::features::Features;
use super::member::Member;
use super::rows::{self, RowBlock, Target};
use super::view::View;
use crate::Result;
use crate::dictionary::fused::BLOCK;
use crate::problem::Problem;
use crate::runtime::random;

/// The most draws. Each reads all rows, and is about as large as the sample may be.
const MOST_DRAWS: usize = 10;
/// The polish costs about this share of a round on as many rows.
const COST: f64 = 0.4;
/// One block in so many of the last draw is not trained on, and tells whether the polish helped.
const JUDGING: usize = 16;
/// No row counts as more than this many here, since a step is short however heavy its rows are.
const HEAVIEST: f64 = 64.0;

pub struct Reshape<'a> {
    problem: &'a Problem<'a>,
    features: &'a Features,
    draws: Vec<RangeInclusive<u64>>,
}

impl<'a> Reshape<'a> {
    /// `None` if the sample holds all rows, or if time for a round on `affordable` blocks allows
    /// no more rows than it holds.
    pub fn plan(
        problem: &'a Problem,
        features: &'a Features,
        settings: &Settings,
        affordable: f64,
    ) -> Result<Option<Self>> {
        let sample = problem.sample()?;
        let samples = u64::MAX as f64 / sample.reach as f64;
        let in_time = affordable / COST * BLOCK as f64 / sample.rows() as f64;
        let drawn = samples.min(in_time).min((MOST_DRAWS as f64 * settings.limits.effort).max(2.0));
        if sample.complete || drawn < samples.min(2.0) {
            return Ok(None);
        }
        let count = drawn.ceil() as u64;
        let width = (drawn / samples * u64::MAX as f64) as u64 / count;
        let draws = (0..count).map(|k| k * width..=(k + 1) * width - 1).collect();
        Ok(Some(Self { problem, features, draws }))
    }

    fn loss(&self, draft: &Draft, rows: &[RowBlock], target: &Target) -> Result<f64> {
        Ok(View::new(target, draft.predict(self.problem.context, rows)?).loss)
    }

    /// Returns whether it helped. If not, the members are as they were.
    pub fn run(&self, members: &mut [Member]) -> Result<bool> {
        let Self { problem, features, draws } = self;
        let (context, sample, loss) = (problem.context, problem.sample()?, problem.task.loss);
        if !members.iter().any(Member::is_polishable) {
            return Ok(false);
        }
        let mut drafts = Vec::from_iter(members.iter().map(|member| member.state.draft.clone()));
        let mut gain = 0.0;
        for (k, hashes) in draws.iter().enumerate() {
            context.report("draws", k, draws.len());
            let draw = problem.draw(hashes.clone(), problem.capacity() * 9 / 8)?;
            let y = Vec::from_iter(draw.y.iter().map(|&y| loss.standardise(sample.units, y)));
            let (y, blocks) = (loss.targets(&y), y.len().div_ceil(BLOCK));
            let weight = |weight: &f64| (weight / sample.weight_unit).min(HEAVIEST) as f32;
            let weights: Vec<f32> = draw.weights.iter().map(weight).collect();
            let trained = if k + 1 == draws.len() { blocks - blocks / JUDGING } else { blocks };
            let each = members.iter().zip(&mut drafts).enumerate();
            let each = each.filter(|(_, (member, _))| trained > 0 && member.is_polishable());
            let gains = context.map(each, |(number, (member, draft))| {
                let (linear, warped) = features.encoders(&member.state.vectors);
                let rows = rows::encode(context, draw.x.as_ref(), features, (&linear, &warped))?;
                let (trained, judging) = rows.split_at(trained);
                let target = |first: usize| Target {
                    y: y.get(first.., ..),
                    weights: weights[first..].to_vec(),
                    objective: member.state.objective,
                    dispersion: None,
                };
                let (all, count) = (target(0), draws.len() as f32);
                let mut polish = member.polisher(trained, &all, 1.0 / f64::from(count));
                polish.course = k as f32 / count..(k + 1) as f32 / count;
                let stream = (k * members.len() + number) as u64;
                context.install(|| {
                    polish.run(context, draft, &mut random(!problem.task.seed, stream))
                })?;
                let rest = &target(weights.len().min(trained.len() * BLOCK));
                Ok(self.loss(&member.state.draft, judging, rest)?
                    - self.loss(draft, judging, rest)?)
            })?;
            gain = gains.into_iter().sum();
        }
        if gain > 0.0 {
            members.iter_mut().zip(drafts).for_each(|(member, draft)| member.state.draft = draft);
        }
        Ok(gain > 0.0)
    }
}
