//! The constants of the ridge solver.

// The solver as a whole.

/// The centres for more rows than that.
pub const CENTRES: usize = 2048;
/// A square matrix of this side takes 2 GB, and a fit holds three.
pub const MOST_CENTRES: usize = 1 << 14;
/// With more widths than rows, few of them are in use, and the blend has guarded against the rest.
pub const MOST_STRETCH: f64 = 1.15;
/// The least capacity of the working sample.
pub const SAMPLE: usize = 1 << 16;

// In `blend`.

/// The gains, for each fitted parameter, at which the kernel's share leaves zero and reaches one.
pub const GAINS: (f64, f64) = (0.5, 3.5);
/// So many rows, those that favour the kernel most, are no evidence: `y` may have heavy tails.
pub const LUCKY_ROWS: usize = 2;
/// The independent rows that each width in use takes up.
pub const ROWS_PER_WIDTH: f64 = 2.0;

// In `exact`.

/// The likelihood takes rows to be independent. Where the folds say that they are not, held-out
/// risk may raise the noise by this factor, again and again.
pub const RAISE: f64 = 10.0;
pub const MOST_RAISES: usize = 12;
/// A kernel that needs a larger share of its diagonal added is not positive definite.
pub const MOST_JITTER: f64 = 1e-7;

// In `nystroem`.

/// The rows behind the normal equations, for each centre and at least.
pub const ROWS_PER_CENTRE: usize = 24;
pub const LEAST_ROWS: usize = 1 << 14;
pub const BLOCK_ROWS: usize = 1024;
/// The shares of the diagonal that may be added. The least keeps near twins among the centres from
/// huge coefficients, and a kernel that needs more than the greatest is not positive definite.
pub const JITTER: (f64, f64) = (1e-14, 1e-7);
/// Conjugate gradients stop when the fit is within this share of the error that the noise causes.
pub const TOLERANCE: f64 = 1e-3;
pub const MOST_PASSES: usize = 40;
/// The ratio between the noises that held-out risk compares, and the most steps each way.
pub const RUNG: f64 = 4.0;
pub const MOST_RUNGS: usize = 10;
/// A step that saves less of the risk is not worth another factorisation.
pub const LEAST_GAIN: f64 = 1e-4;
