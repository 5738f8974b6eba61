//! The constants of the greedy solver. Each was set on validation rows of some thirty tables.

use serde::Deserialize;

/// The defaults are the only values that users meet; benchmarks may override any.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tuning {
    /// A round adds this share of the atoms so far. Smaller rounds cost time and gain little.
    pub growth: f64,
    /// The least atoms in a round.
    pub first_batch: usize,
    /// A round reads this many rows for each atom: enough to place it, however many there are.
    pub rows_per_atom: usize,
    /// The least rows that a round reads.
    pub first_rows: usize,
    /// Up to this many atoms in all members, any real gain is worth a round. Beyond it the gain
    /// must grow with the round's cost.
    pub cheap_atoms: f64,
    /// At this multiple of the root of the rows, a round must save this share of the held-out risk.
    pub dear_roots: f64,
    pub dear_gain: f64,

    /// Candidates drawn, and candidates kept, for each atom that a round adds.
    pub drawn: f64,
    pub kept: f64,
    /// Both get this many more, for the small first rounds.
    pub spare: usize,
    /// The share of the drawn candidates that are gates from regression trees, in every other
    /// member. Gates crowd out the atoms that suit smooth targets, and unlike members average better.
    pub tree_share: f64,
    /// The features that a tree tries at each node. Few keep the trees unlike each other.
    pub split_features: usize,
    /// The logarithm of a new gate's scale lies in this range.
    pub gate_log_scales: (f32, f32),
    /// The share of the other candidates that are children of chosen atoms.
    pub child_share: f64,
    /// The share of the rest that use at most three features.
    pub sparse_share: f64,
    /// The gradient steps of a candidate, and the first one's length in natural units.
    pub climb_steps: usize,
    pub climb_rate: f32,
    /// The share of the candidates that go on after the first step.
    pub survivors: f64,

    /// One over the prior variance of an atom's coefficient, for a signal of variance one.
    pub shrinkage: f64,
    /// A round's orthogonal step, whose cost is quadratic, refits this many of the latest atoms.
    pub refitted_atoms: usize,

    /// A polish reads the rows this many times, or fewer if they are very many.
    pub epochs: f64,
    pub least_steps: usize,
    /// The polish's greatest step when nothing is explained yet, in natural units.
    pub polish_rate: f64,
    /// A polish of more steps takes shorter ones. The count grows with the share of the training risk
    /// that the last round saved, beyond this one.
    pub calm_steps: f64,
    pub calm_gain: f64,
    /// Coefficients start at their least-squares values, and so move more slowly than atoms.
    pub coefficient_rate: f32,
    /// The penalty on narrow atoms, in noise variances.
    pub smoothing: f64,
    /// Its share under a link, where a row says little and narrow atoms are already dear.
    pub linked_smoothing: f64,

    /// The average of this many members is distilled. Fewer have too few atoms in common.
    pub distilled_members: usize,

    /// The coordinates of a level's vector beyond the level's own effect.
    pub interaction_coordinates: usize,
    /// The standard errors by which the residuals must call for a new coordinate.
    pub coordinate_evidence: f64,
    /// The sweeps over all coordinates in one update.
    pub sweeps: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            growth: 0.36,
            first_batch: 6,
            rows_per_atom: 128,
            first_rows: 8192,
            cheap_atoms: 500.0,
            dear_roots: 8.0,
            dear_gain: 0.015,
            drawn: 8.0,
            kept: 2.0,
            spare: 24,
            tree_share: 0.3,
            split_features: 4,
            gate_log_scales: (0.5, 3.0),
            child_share: 0.6,
            sparse_share: 0.6,
            climb_steps: 5,
            climb_rate: 0.35,
            survivors: 0.4,
            shrinkage: 32.0,
            refitted_atoms: 400,
            epochs: 6.0,
            least_steps: 30,
            polish_rate: 0.07,
            calm_steps: 100.0,
            calm_gain: 0.015,
            coefficient_rate: 0.4,
            smoothing: 0.7,
            linked_smoothing: 0.6,
            distilled_members: 8,
            interaction_coordinates: 3,
            coordinate_evidence: 2.0,
            sweeps: 2,
        }
    }
}
