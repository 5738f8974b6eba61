//! How many members there are, which folds they hold out, and how large they may grow.

use super::Settings;
use crate::sample::Sample;
use crate::selection::Stop;

/// From this many rows, one fold is enough to judge by. All members then hold out the same one,
/// so that the held-out risk is that of their average.
const SHARED_FOLD_ROWS: usize = 4000;
/// The most atoms in a member, whose Gram matrix is held whole.
const MOST_ATOMS: usize = 2600;

pub struct Plan {
    /// The fold that each member holds out.
    pub folds: Vec<Option<u8>>,
    /// The most atoms in a member.
    pub cap: usize,
    /// What sets the cap.
    pub limit: Stop,
}

impl Plan {
    /// For a model whose linear part has `slopes` terms.
    pub fn new(sample: &Sample, settings: &Settings, slopes: usize) -> Self {
        let (rows, root) = (sample.rows(), (sample.rows() as f64).sqrt());
        let shared = rows >= SHARED_FOLD_ROWS && sample.folds.is_random();
        let room = settings.limits.max_terms.map(|terms| terms - slopes);
        // Averaging removes variance, of which small tables have most.
        let usual = match rows {
            _ if settings.penalty.is_some() => 1,
            _ if slopes > 1024 => 4,
            _ if settings.limits.max_time.is_some() => {
                if shared {
                    2
                } else {
                    4
                }
            }
            ..600 => 20,
            600..SHARED_FOLD_ROWS => 10,
            _ if !shared => {
                if rows < 50_000 {
                    6
                } else {
                    4
                }
            }
            SHARED_FOLD_ROWS..20_000 => 4,
            _ => 2,
        };
        let affordable = room.map_or(usual, |room| (room / (2.0 * root) as usize).max(1));
        let members = settings.members.unwrap_or(usual.min(affordable));

        // Pairs share a fold, so that their held-out risk shows some of the gain from averaging.
        let paired = sample.folds.is_random() && members >= 8;
        let distinct = if paired { members / 2 } else { members }.min(sample.folds.count().max(1));
        // The folds held out are spread evenly from the first to the last.
        let spread =
            |k: usize| k % distinct * (sample.folds.count().max(1) - 1) / (distinct - 1).max(1);
        let fold = |k| if shared { 0 } else { spread(k) as u8 };
        let separable = sample.folds.count() > 0;
        let folds = (0..members).map(|k| separable.then(|| fold(k))).collect();

        let total = (12.0 * root).max(if shared { 2400.0 } else { 3200.0 }) as usize;
        let own = (total / members.min(usual.max(2))).min(rows / 2).min(MOST_ATOMS);
        match room.map(|room| room / members) {
            Some(cap) if cap < own => Self { folds, cap, limit: Stop::MaxTerms },
            _ => Self { folds, cap: own, limit: Stop::SizeLimit },
        }
    }
}
