//! The constants of the front door.

// The solver as a whole.

/// The rows and terms of a probe.
pub const PROBE_ROWS: usize = 2048;
pub const PROBE_TERMS: usize = 48;
/// A wide table's probes read fewer rows, so that their time does not grow with the columns.
pub const PROBE_VALUES: usize = 1 << 20;
/// Under `max_time`, the probes run only with time left for this many readings of their rows.
pub const PROBE_COST: f64 = 50.0;
/// The series runs in full if its probe's risk is at most this share of the greedy probe's. At
/// equal probes the greedy solver, which gains more from averaging and size, ends ahead.
pub const SERIES_LEAD: f64 = 0.75;
/// From this many rows the series may trail by as much: it is cheap beside the greedy solver, and
/// noise can hide from a probe what the rows will resolve.
pub const MANY_ROWS: usize = 50_000;
/// Kernel ridge is exact up to this many rows, and cheap up to this many values.
pub const RIDGE_ROWS: usize = 2000;
pub const RIDGE_VALUES: usize = 40_000;

// In `stack`.

/// Weights are multiples of one over this.
pub const STEPS: usize = 10;
/// Each fit in the average must lower the risk by this share, to repay its terms.
pub const ENTRY_FEE: f64 = 0.01;
/// The pull towards equal weights, in rows: few rows cannot tell close fits apart.
pub const PRIOR_ROWS: f64 = 80.0;
