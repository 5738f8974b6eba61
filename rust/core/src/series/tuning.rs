//! The constants of the series solver.

// The solver as a whole.

/// The most terms that the solver chooses for itself, in one or two columns.
pub const MOST_SPECTRAL: usize = 1 << 18;

// In `automatic`.

/// A fit with a standardised risk this low needs no rival.
pub const CLOSE: f64 = 1e-6;
/// Bases compete on a sixteenth of the sample, or this many rows if that is more.
pub const LEAST_SEARCHED: usize = 1 << 14;
/// A sparse set that is still far from the target at this size seldom catches up with other models.
pub const USUAL_TERMS: usize = 320;
pub const MOST_SPARSE: usize = 1024;
/// The held-out risk, as a share and over the rows, that a chosen term's variance costs.
pub const TERM_VARIANCE: f64 = 1.5;
/// A sparse series with fewer terms has found the form of its target, and carries it across gaps.
pub const LONG_TERMS: usize = 32;

// In `axes`.

/// The rows that are read to count a column's distinct values.
pub const COUNTED_ROWS: usize = 4096;
/// An indicator's interval. Its one function is then a multiple of it, which is nearly orthogonal
/// to the constant however rare the level.
pub const SWITCH: (f64, f64) = (-1.0, 1.0);

// In `dense`.

/// The most values in the design of the rows that are held out.
pub const DESIGN_VALUES: usize = 1 << 22;
pub const MOST_ROWS: usize = 16_384;
/// Counting each degree of freedom as more than one cures the rare gross undersmoothing of
/// generalised cross-validation (Kim and Gu, 2004).
pub const FREEDOM_COST: f64 = 1.2;

// In `holdout`.

/// Splits are added until about this many rows are fitted in all.
pub const FITTED_ROWS: usize = 12_000;

// In `plan`.

/// The working sample of a dense fit, which only scores it.
pub const SAMPLE_ROWS: usize = 16_384;

// In `screen`.

/// The parents that come from the series. Fewer miss terms where many columns interact.
pub const PARENTS: usize = 128;
/// Up to this many axes, any two may interact although neither matters alone.
pub const FEW_AXES: usize = 32;

// In `sparse`.

/// Growth ends after this many rounds without a gain, in which the size about doubles.
pub const PATIENCE: usize = 3;
/// It does not end before this size: the first rounds add a single term each.
pub const LEAST_TERMS: usize = 8;
/// The share of the risk that a round must save. Terms are cheap, so it is small.
pub const LEAST_GAIN: f64 = 0.002;
/// The standard errors by which a series must beat the constant. Several bases each get a try.
pub const EVIDENCE: f64 = 2.0;

// In `spectral`.

/// Up to this many terms a level is cheap, so it is tried even if the last one gained nothing.
pub const CHEAP_TERMS: usize = 1024;
/// Beyond this many terms, the aspect and the membrane stay as they are.
pub const SETTLED_TERMS: usize = 1 << 14;

// In `stated`.

/// Below this eigenvalue, the normal equations have lost half of their digits.
pub const ILL_CONDITIONED: f64 = 1e-8;
/// The most rows times terms squared that are orthogonalised instead.
pub const MOST_ROW_WORK: f64 = 4e9;

// In `uneven`.

pub const SEGMENTS: usize = 24;
/// The rows that judge a warp.
pub const ROWS: usize = 2048;
/// Up to this many features, categories of a few dozen levels get an indicator for each.
pub const INDICATED_WIDTH: usize = 96;
