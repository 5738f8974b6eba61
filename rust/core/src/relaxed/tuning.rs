//! The constants of the relaxed solver.

// The solver as a whole.

/// The capacity of the working sample.
pub const SAMPLE: usize = 1 << 16;
/// A trend with more coefficients is dropped if that cuts the held-out risk by this share.
pub const FEW_SLOPES: usize = 16;
pub const CLEAR_GAIN: f64 = 0.2;

/// Unless the levels are stated, the path keeps this many in a row, and then one for each rise by this share.
pub const DENSE_LEVELS: usize = 1024;
pub const LEVEL_SPACING: f64 = 0.01;
/// The cost is predicted from this level on, and again each time that the level doubles.
pub const FIRST_FORECAST: usize = 32;

// In `cost`.

/// With this many nets ahead, a fit is announced from about ten seconds' work, and is refused from
/// about an hour's unless `max_level` is stated.
pub const MANY_NETS: usize = 100;
pub const LONG_WORK: f64 = 2e10;
pub const ABSURD_WORK: f64 = 1e13;
pub const MOST_COUNTED: usize = 1 << 17;
/// What a row costs in a pass that fills a grid's table, in products.
pub const TABLE_ROW_WORK: f64 = 32.0;

// In `gram`.

/// A net of up to this many atoms gets its whole Gram matrix in the first pass. So does one of four
/// times as many, if the run may be long enough to pick most of them.
pub const SMALL_NET: usize = 256;
/// The columns in a batch, which cost about twice what evaluating the atoms does. Batches grow with the
/// cache, so that a run which picks many atoms still makes few passes.
pub const BATCH: usize = 64;
/// The columns in a batch beyond those foreseen, and the most steps that are foreseen.
pub const SPARE: usize = 12;
pub const FORESIGHT: usize = 1 << 14;
/// The most values in a batch, and in the cache (128 MB).
pub const BATCH_VALUES: usize = 1 << 21;
pub const CACHE_VALUES: usize = 1 << 24;

// In `nets`.

/// Without a stated exponent, nets are grids up to this dimension.
pub const GRID_DIMENSION: usize = 2;
/// Features' ranges are widened by this share on each side, as a dyadic net stops short of its box.
pub const OVERHANG: f64 = 1.0 / 14.0;

// In `sketch`.

/// The most rows, which is also the most exact directions; and the most values in either.
pub const RANK: usize = 256;
pub const VALUES: usize = 1 << 21;
/// An atom with less than this share of its squared norm outside the span adds no direction.
pub const PIVOT: f64 = 1e-4;

// In `tune`.

pub const ROWS: usize = 4096;
/// Folds are held out until they have this many rows in all.
pub const HELD_ROWS: usize = 512;
pub const STEPS: usize = 4096;
/// A sum with a bounded budget needs narrower atoms than a Gaussian process does.
pub const NARROWINGS: [f64; 4] = [1.0, 2.0, 4.0, 8.0];
/// Budgets double from 1/64 of the target's size.
pub const BUDGETS: i32 = 13;
/// Penalties fall fourfold from the target's mean square.
pub const PENALTIES: i32 = 9;
