//! How many members there are, which folds they hold out, and how large they may grow.

use super::Settings;
use crate::sample::Sample;
use crate::selection::Stop;

/// From this many independent rows, one fold is enough to judge by. All members then hold out the
/// same one, so that the held-out risk is that of their average.
const SHARED_FOLD_ROWS: usize = 4000;
/// The members below each number of rows: averaging removes variance, of which small tables have
/// most. Rows that are not independent need more members, to hold out more folds.
const MEMBERS: [(usize, usize); 4] =
    [(600, 20), (SHARED_FOLD_ROWS, 10), (20_000, 4), (usize::MAX, 2)];
const GROUPED_MEMBERS: [(usize, usize); 4] =
    [(600, 20), (SHARED_FOLD_ROWS, 10), (50_000, 6), (usize::MAX, 4)];
/// A table with more features than this affords only so many members.
const WIDE: (usize, usize) = (1024, 4);
/// The least and the greatest size of all members at which a round is dear.
const DEAR_ATOMS: (f64, f64) = (1000.0, 4000.0);
/// The cheap size grows by up to this share, with the share of the rows beyond the sample.
const UNSAMPLED_ATOMS: f64 = 1.5;
/// The members grow as this power of the effort. The rest of it goes into each one's size and polish.
pub const EFFORT_IN_MEMBERS: f64 = 2.0 / 3.0;

pub struct Plan {
    /// The fold that each member holds out.
    pub folds: Vec<Option<usize>>,
    /// The atoms in a member up to which any real gain is worth a round.
    pub cheap_atoms: f64,
    /// The atoms in a member at which a round must save `Tuning::dear_gain`.
    pub dear_atoms: f64,
    /// The most atoms in a member.
    pub cap: usize,
    /// What sets the cap.
    pub limit: Stop,
}

impl Plan {
    /// For a model whose linear part has `slopes` terms. The share `unsampled` of all rows is not in the
    /// sample, and will make use of atoms that the sample cannot.
    pub fn new(sample: &Sample, settings: &Settings, slopes: usize, unsampled: f64) -> Self {
        let (rows, root, folds) = (sample.rows(), (sample.rows() as f64).sqrt(), &sample.folds);
        let independent = folds.is_random();
        let table = if independent { MEMBERS } else { GROUPED_MEMBERS };
        let usual = table.iter().find(|(below, _)| rows < *below).map_or(2, |entry| entry.1);
        let usual = if slopes > WIDE.0 { usual.min(WIDE.1) } else { usual };
        let effort = settings.limits.effort;
        let wanted = ((usual as f64 * effort.powf(EFFORT_IN_MEMBERS)).round() as usize).max(1);
        let room = settings.limits.max_terms.map(|terms| terms.saturating_sub(slopes));
        let affordable = room.map_or(wanted, |room| (room / (2.0 * root) as usize).max(1));
        let automatic = if settings.penalty.is_some() { 1 } else { wanted.min(affordable) };
        let members = settings.members.unwrap_or(automatic);

        // Pairs share a fold, so that their held-out risk shows some of the gain from averaging.
        let distinct = match independent {
            true if rows >= SHARED_FOLD_ROWS => 1,
            true if members >= 8 => members / 2,
            _ => members,
        };
        let distinct = distinct.min(folds.count());
        // The folds held out are spaced evenly from the first to the last.
        let fold = |k: usize| k % distinct * (folds.count() - 1) / (distinct - 1).max(1);
        let folds = (0..members).map(|k| (distinct > 0).then(|| fold(k))).collect();

        let share = effort.powf(0.5 * (1.0 - EFFORT_IN_MEMBERS)) / members.min(usual) as f64;
        let cheap_atoms = share * settings.tuning.cheap_atoms * (1.0 + UNSAMPLED_ATOMS * unsampled);
        let dear_atoms = share
            * (settings.tuning.dear_roots * root).clamp(DEAR_ATOMS.0, DEAR_ATOMS.1)
            / (1.0 + unsampled);
        match room.map(|room| room / members) {
            Some(cap) if cap < rows / 2 => {
                Self { folds, cheap_atoms, dear_atoms, cap, limit: Stop::MaxTerms }
            }
            _ => Self { folds, cheap_atoms, dear_atoms, cap: rows / 2, limit: Stop::SizeLimit },
        }
    }
}
