//! A sparse index set, grown by orthogonal forward selection.
//!
//! Each split of the sample grows a set of its own, so the held-out risk has seen no part of the
//! choice. A round shortlists candidates, takes the best of them, and refits.

use super::holdout::beats;
use super::member::{Choice, Grower, Member};
use crate::Result;
use crate::selection::{Path, Stop};

/// A standardised risk this low, an error in the eighth digit, ends growth.
pub const EXACT: f64 = 1e-16;
/// Growth ends after this many rounds without a gain, in which the size about doubles.
const PATIENCE: usize = 3;

/// What a search found, at the best point of its path.
pub struct Found {
    pub choices: Vec<Choice>,
    pub held_out: Vec<f64>,
    pub path: Path,
}

impl Found {
    pub fn risk(&self) -> f64 {
        self.path.held_out_risk[self.path.chosen]
    }

    pub fn size(&self) -> usize {
        self.path.size[self.path.chosen]
    }
}

/// How far a search goes.
#[derive(Clone, Copy)]
pub struct Growth<'a> {
    /// A size that is passed only while the risk falls fast, and one that never is.
    pub usual_terms: usize,
    pub most_terms: usize,
    /// The number of rows that the final coefficients are fitted to.
    pub all_rows: f64,
    /// The terms to start from, in place of the constant.
    pub start: Option<&'a Choice>,
    /// A path that this one may not trail far.
    pub rival: Option<&'a Path>,
}

impl Growth<'_> {
    fn trails(&self, size: usize, risk: f64) -> bool {
        self.rival.filter(|_| size >= 16).is_some_and(|rival| {
            let reached = rival.size.partition_point(|&theirs| theirs <= size);
            let theirs =
                rival.held_out_risk[..reached].iter().copied().fold(f64::INFINITY, f64::min);
            risk > theirs * (1.0 + 8.0 / size as f64)
        })
    }

    /// Grows until the held-out risk stops falling.
    pub fn run(&self, grower: &Grower) -> Result<Found> {
        let Grower { context, scorer, .. } = grower;
        let z = scorer.sample.encode(&grower.scope.frame.encoder, scorer.rows);
        let mut members: Vec<Member> =
            scorer.holdouts.iter().map(|holdout| Member::new(scorer, &z, holdout)).collect();
        drop(z);
        let constant = scorer.gather(members.iter().map(|member| &member.predictions));
        if let Some(start) = self.start {
            context.map(&mut members, |member| member.adopt(grower, start))?;
        }
        // With many more rows to come, a term's noise will cost less than it does here.
        let rebate = 2.0 * (1.0 / scorer.rows as f64 - 1.0 / self.all_rows).max(0.0);
        let least_gain = scorer.least_gain(0.002) * grower.doubt();
        let (mut path, mut best, mut idle) = (Path::default(), None, 0);
        path.stop = loop {
            let sizes = members.iter().map(|member| member.choice.terms.len());
            let size = sizes.max().unwrap_or(1);
            if path.size.last() == Some(&size) {
                break Stop::Complete;
            }
            let held_out = scorer.gather(members.iter().map(|member| &member.predictions));
            let (risk, chosen) = (scorer.sample.risk(&held_out), path.chosen);
            let training = members.iter().map(Member::risk).sum::<f64>() / members.len() as f64;
            path.push(size, training, risk, f64::NAN);
            let share = 1.0 - least_gain + rebate * (size - path.size[chosen]) as f64;
            // A small gain on the constant must stand clear of chance.
            let real = || {
                risk < 0.9 * scorer.sample.risk(&constant)
                    || scorer.sample.repeats
                    || beats(scorer.sample, &held_out, &constant, 2.0)
            };
            if best.is_none() || (risk < share * path.held_out_risk[chosen] && real()) {
                let choices = members.iter().map(|member| member.choice.clone()).collect();
                (best, path.chosen, idle) = (Some((choices, held_out)), path.size.len() - 1, 0);
            } else {
                (path.chosen, idle) = (chosen, idle + 1);
            }
            let least = path.held_out_risk[path.chosen];
            let patience = if self.start.is_some() { PATIENCE - 1 } else { PATIENCE };
            if least <= EXACT || (idle >= patience && size >= 8) || self.trails(size, least) {
                break Stop::HeldOutRisk;
            }
            let earlier = path.held_out_risk[path.size.len().saturating_sub(1 + PATIENCE)];
            let most = if risk < 0.5 * earlier { self.most_terms } else { self.usual_terms };
            if size >= most.min(self.most_terms) {
                let capped = Some(size) == grower.settings.max_terms;
                break if capped { Stop::MaxTerms } else { Stop::SizeLimit };
            }
            context.report("terms", size, self.most_terms);
            let batch = size.div_ceil(4).min(most.min(self.most_terms) - size);
            context.map(&mut members, |member| member.grow(grower, batch))?;
        };
        let (choices, held_out) = best.expect("the first point is kept");
        Ok(Found { choices, held_out, path })
    }
}
