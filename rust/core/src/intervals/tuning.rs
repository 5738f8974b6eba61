//! The constants of calibration. Coverage is flat in most of them; they set its cost.

/// The rows that the noise model is fitted to. Fewer than this follow x-dependent noise poorly.
pub const NOISE_ROWS: usize = 4096;
/// The rows, and the independent groups, for each of its terms, so that it barely adapts to the
/// rows that calibrate it.
pub const ROWS_PER_TERM: f64 = 100.0;
pub const GROUPS_PER_TERM: f64 = 20.0;
pub const NOISE_TERMS: usize = 32;
/// The features that it may read: more than its terms could use.
pub const NOISE_FEATURES: usize = 32;
/// A category with more levels would let it memorise residuals.
pub const NOISE_LEVELS: usize = 16;
/// The range of the dither on its predictions, in typical residuals: more than a row's leverage.
pub const DITHER: f64 = 0.5;
/// Its least root, against a mean of one: no row is trusted to have under an eighth of the noise.
pub const NOISE_FLOOR: f64 = 0.35;

/// The held-out rows behind the quantiles. They place a 1% tail to within 7% of its mass.
pub const RESIDUALS: usize = 20_000;
/// Fewer independent residuals than this cannot tell one tail from the other.
pub const SKEW_ROWS: f64 = 50.0;

/// The share of `max_time` for the noise model.
pub const TIME_SHARE: f64 = 0.03;

/// The most columns that place a row, and the least importance of one.
pub const PLACING_COLUMNS: usize = 32;
pub const LEAST_IMPORTANCE: f64 = 0.002;
/// The rows that are clustered, and the fewest worth clustering.
pub const CLUSTERED_ROWS: usize = 4096;
pub const LEAST_CLUSTERED: usize = 16;
/// The rows for each cluster, the most clusters, and the most values in their centres.
pub const ROWS_PER_CLUSTER: usize = 8;
pub const CLUSTERS: usize = 256;
pub const CENTRE_VALUES: usize = 2048;
/// The share of the rows within the clusters' radius. The rest get wider intervals.
pub const WITHIN_RADIUS: f64 = 0.99;
/// With groups, one in this many is held out to measure that radius.
pub const GROUP_HOLDOUTS: usize = 5;
/// Distance goes on growing outside a column's range for this many times that range.
pub const BEYOND: f64 = 4.0;
/// From this many rows a grid resolves gaps that clusters cannot, if two features have this share
/// of the importance.
pub const GRID_ROWS: usize = 2048;
pub const GRID_IMPORTANCE: f64 = 0.8;
/// The variogram's pairs for each lag, and its lags, which shrink threefold from that of two
/// random rows to below a cell of the finest grid.
pub const PAIRS: usize = 256;
pub const LAGS: i32 = 7;

/// The rows that measure what an unseen value costs.
pub const UNSEEN_ROWS: usize = 128;
/// That cost may be skewed, so it is no less than a logistic variance with the same 90% quantile of
/// size, which lies at this many standard deviations.
pub const UPPER_SIZE: (f64, f64) = (0.9, 1.62);
/// Held-out rows of one kind, with seen levels or with unseen ones, speak for it from this many.
pub const LEAST_OF_A_KIND: usize = 40;

/// The share of degrees of freedom misses the function's bias, which falls more slowly. It is
/// taken as this times the share's root.
pub const BIAS_SHARE: f64 = 0.05;
/// With this many rows, not knowing the kernel's widths doubles the posterior variance.
pub const UNSURE_ROWS: f64 = 18.0;
/// The fewest degrees of freedom that a fit is taken to have.
pub const LEAST_FREEDOM: f64 = 4.0;
/// Rows are clean if the function's error is above this share of the held-out risk.
pub const CLEAN_SHARE: f64 = 0.7;

/// A hole in one feature is at least this many of its usual spacings and this share of its range.
pub const HOLE: (f64, f64) = (2.5, 0.06);
