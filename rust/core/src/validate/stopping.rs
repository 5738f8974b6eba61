//! When a growing model is at its best, and when to give up on a better one.

use super::Losses;

/// The stopping rule's constants. A solver overrides those that its rounds call for.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// The standard errors by which a round must beat the first, so that noise stays unfitted.
    pub evidence: f64,
    /// A round that lowers the risk by this share has made progress, whatever it added.
    pub progress: f64,
    /// More rows resolve smaller gains: this share of the risk, over the rows, for each term.
    pub worth: f64,
    /// The share of that progress which makes a round the new best.
    pub acceptance: f64,
    /// The risk, over the rows, that a term's variance costs. A refit on more rows takes it back.
    pub variance: f64,
    /// Rounds without progress before growth stops; one fewer above `costly_size`.
    pub patience: usize,
    pub costly_size: usize,
    /// What a round without progress counts as, if it is worse than the best.
    pub setback: usize,
    /// Growth goes on to this multiple of the root of the rows: early rounds may show no gain.
    pub least_size: f64,
}

impl Default for Rule {
    fn default() -> Self {
        Self {
            evidence: 1.0,
            progress: 0.005,
            worth: 4.0,
            acceptance: 0.4,
            variance: 3.0,
            patience: 3,
            costly_size: 100,
            setback: 2,
            least_size: 0.25,
        }
    }
}

/// One round of growth.
pub struct Round {
    pub losses: Losses,
    /// The terms that growth has given one fit so far.
    pub size: usize,
    /// Whether more rows are there to be read, so that a lack of progress is not held against it.
    pub partial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    /// Keep this round's model in place of the last best.
    pub best: bool,
    pub progress: bool,
    pub stop: bool,
}

/// Is offered each round in turn. The first, the simplest model, is always the best so far.
pub struct Stopping {
    rule: Rule,
    rows: f64,
    unseen: f64,
    best: Option<Round>,
    /// Whether a round has beaten the first.
    grown: bool,
    last_size: usize,
    stale: usize,
}

impl Stopping {
    /// For a search on `rows` effective rows. `unseen` is the share of all rows that only the last
    /// refit will read.
    pub fn new(rule: Rule, rows: f64, unseen: f64) -> Self {
        Self { rule, rows, unseen, best: None, grown: false, last_size: 0, stale: 0 }
    }

    /// Replaces the best round's losses, after the loss itself has changed.
    pub fn rescore(&mut self, losses: Losses) {
        if let Some(best) = &mut self.best {
            best.losses = losses;
        }
    }

    pub fn offer(&mut self, round: Round) -> Verdict {
        let (rule, size) = (self.rule, round.size);
        let batch = size.saturating_sub(std::mem::replace(&mut self.last_size, size)).max(1);
        let Some(best) = &self.best else {
            self.best = Some(round);
            return Verdict { best: true, progress: true, stop: false };
        };
        let change = round.losses.gain_over(&best.losses);
        let chance = if self.grown { 0.0 } else { rule.evidence * change.error };
        let worth = (rule.worth * batch as f64 / self.rows).min(rule.progress);
        let added = size.saturating_sub(best.size) as f64;
        let credit = rule.variance * self.unseen * added / self.rows;
        let better = change.gain + credit > chance.max(rule.acceptance * worth);
        let progress = change.gain > worth;

        let count = if change.gain + credit < 0.0 { rule.setback } else { 1 };
        self.stale = if progress { 0 } else { self.stale + count * usize::from(!round.partial) };
        if better {
            (self.best, self.grown) = (Some(round), true);
        }
        let patience = rule.patience - usize::from(size > rule.costly_size);
        let stop = self.stale >= patience && size as f64 > rule.least_size * self.rows.sqrt();
        Verdict { best: better, progress, stop }
    }
}
