//! A sparse index set, grown by orthogonal forward selection.
//!
//! Each split of the sample grows a set of its own, so the held-out risk has seen no part of the
//! choice. A round shortlists candidates, takes the best of them, and refits.

use super::split_fit::{Choice, Grower, SplitFit};
use super::tuning::{EVIDENCE, LEAST_GAIN, LEAST_TERMS, PATIENCE};
use crate::Result;
use crate::selection::{Path, Stop};
use crate::validate::{HeldOut, Round, Rule, Stopping};

/// A standardised risk this low, an error in the eighth digit, ends growth.
pub const EXACT: f64 = 1e-16;

/// What a search found, at the best point of its path.
pub struct Found {
    pub choices: Vec<Choice>,
    pub held_out: HeldOut,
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
        let Grower { context, splits, .. } = grower;
        let z = splits.sample.encode(&grower.scope.axes.encoder, splits.rows);
        let mut fits: Vec<SplitFit> =
            splits.holdouts.iter().map(|holdout| SplitFit::new(splits, &z, holdout)).collect();
        drop(z);

        if let Some(start) = self.start {
            context.map(&mut fits, |fit| fit.adopt(grower, start))?;
        }
        let least_gain = splits.least_gain(LEAST_GAIN);
        let rule = Rule {
            evidence: if self.start.is_some() { 0.0 } else { EVIDENCE },
            progress: least_gain,
            worth: f64::INFINITY,
            acceptance: 1.0,
            variance: 2.0,
            patience: PATIENCE - usize::from(self.start.is_some()),
            costly_size: usize::MAX,
            least_size: 0.0,
            setback: 1,
        };
        let rows = splits.rows as f64;
        let mut stopping = Stopping::new(rule, rows, (1.0 - rows / self.all_rows).max(0.0));
        let (mut path, mut best) = (Path::default(), None);
        path.stop = loop {
            let sizes = fits.iter().map(|fit| fit.choice.terms.len());
            let size = sizes.max().unwrap_or(1);
            if path.size.last() == Some(&size) {
                break Stop::Complete;
            }
            let held_out = splits.gather(fits.iter().map(|fit| &fit.predictions));
            let losses = splits.scorer.losses(&held_out);
            let risk = losses.risk();
            let training = fits.iter().map(SplitFit::risk).sum::<f64>() / fits.len() as f64;
            let verdict = stopping.offer(Round { losses, size, partial: false });
            path.record(size, training, risk, verdict.best);
            if verdict.best {
                best = Some((fits.iter().map(|fit| fit.choice.clone()).collect(), held_out));
            }
            let least = path.held_out_risk[path.chosen];
            if least <= EXACT || (verdict.stop && size >= LEAST_TERMS) || self.trails(size, least) {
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
            context.map(&mut fits, |fit| fit.grow(grower, batch))?;
        };
        let (choices, held_out) = best.expect("the first point is kept");
        Ok(Found { choices, held_out, path })
    }
}
