//! The constants of forecasts. Times are shares of the span of the dates before the origin.

/// How far back the clock may be set: finely near the origin, and evenly enough for a slope.
pub const LADDER: [f64; 14] =
    [0.0, 0.002, 0.004, 0.008, 0.016, 0.032, 0.063, 0.125, 0.187, 0.25, 0.375, 0.5, 0.75, 1.0];

/// A trend carries on for this long, and then the forecast is flat.
pub const REACH: f64 = 3.0;
/// The horizons at which a forecast's weights are stored.
pub const HORIZONS: [f64; 9] = [0.0, 0.002, 0.005, 0.012, 0.025, 0.05, 0.1, TESTED, REACH];
/// The longest horizon of a backtest. An average grows no wider after it.
pub const TESTED: f64 = 0.2;

/// The averages on trial: how many horizons each looks back, and the power of a date's distance
/// that weighs it. The first holds the last value, and the last suits a level that soon returns.
pub const AVERAGES: [(f64, f64); 4] = [(0.0, 0.0), (1.0, 0.5), (3.0, 1.0), (12.0, 1.0)];
/// The stretches that a slope is measured over, and the shares of it that may carry on.
pub const STRETCHES: [f64; 2] = [0.25, 1.0];
pub const TREND_SHARES: [f64; 2] = [0.5, 1.0];
/// The rows whose mean slope is the common one.
pub const TREND_ROWS: usize = 256;

/// The origins of the backtests, the range that they lie in, and the rows forecast from each.
pub const ORIGINS: usize = 24;
pub const ORIGIN_RANGE: (f64, f64) = (0.4, 0.98);
pub const ORIGIN_ROWS: usize = 64;
/// A rule's weight is its geometric mean squared error to minus this power. The origins overlap,
/// so they are worth only a few independent trials.
pub const EVIDENCE: f64 = 6.0;
/// The variance of a fit is about this many times that of its mean residual. Smaller errors tell no
/// rule from another.
pub const FIT_VARIANCE: f64 = 10.0;
/// The rows that measure that variance, and the stretches of time that they are cut into.
pub const RESIDUAL_ROWS: usize = 2048;
pub const RESIDUAL_STRETCHES: usize = 16;
/// The fit's error one span ahead, in its standard deviations.
pub const UNSURE: f64 = 3.0;
/// Under a link, a trend is doubted as it moves the logarithm by more than this in a quarter of the
/// span. Backtests can outweigh the most doubt, which is a logarithm of odds.
pub const USUAL_LEAP: f64 = 0.5;
pub const MOST_DOUBT: f64 = 8.0;
/// A rule with less than this share of the best one's weight is left out.
pub const LEAST_WEIGHT: f64 = 0.1;

/// A kernel reads a cycle of the clock that turns this many times. A slower one gets this many
/// harmonics in the linear part.
pub const KERNEL_TURNS: f64 = 16.0;
pub const HARMONICS: u32 = 6;
