//! The constants of the search for widths.

// In `evidence`.

/// With more features than this, all share one width.
pub const MOST_WIDTHS: usize = 256;
/// The cost, in nats, of each unit of inverse width. It switches off columns that barely help.
pub const NARROWNESS: f64 = 1.0;

// In `newton`.

/// The range of an inverse width, for features of unit scale.
pub const SCALES: (f64, f64) = (1e-5, 1e3);
/// No step shrinks an inverse width by more. A weak column that is switched off while the noise is
/// still high would never come back.
pub const SHRINK: f64 = 0.7;
pub const MOST_STEPS: usize = 40;

// In `search`.

/// All candidates are fitted on this many rows, or on a few for each feature if that is more.
pub const FIRST_ROWS: usize = 192;
pub const ROWS_PER_FEATURE: usize = 6;
/// The best are fitted on at most this many.
pub const LAST_ROWS: usize = 1024;
/// A candidate that trails by this many nats for each row is dropped.
pub const BEHIND: f64 = 0.1;
/// [`scales`] fades inverse widths below this share of the greatest: most are fitted to noise.
pub const FAINT: f64 = 0.1;
/// Rows with less noise than this, in standard deviations of `y`, need the widest kernels.
pub const CLEAN: f64 = 0.005;
/// The typical coefficient that any other rows may get.
pub const LARGEST_COEFFICIENT: f64 = 3e3;
/// The nats for each row that a digit of the predictions is worth: about a hundredth in error.
pub const DIGIT_WORTH: f64 = 0.015;

// In `trend`.

/// How far wild values are set apart from the rest, in features of unit scale, lest they bend the
/// fit at its edge.
pub const WILD: f64 = 10.0;
