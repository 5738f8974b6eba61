//! What is left of a fit whose nets keep growing, each at the cost of passes over all rows.

use super::nets::Nets;
use super::tuning::{ABSURD_WORK, LONG_WORK, MANY_NETS, MOST_COUNTED};
use crate::selection::Path;
use crate::{Result, ensure};

/// The nets still to run, and about how many products they take.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub nets: usize,
    work: f64,
}

/// The level at which the penalty alone will reach the best score, if the risk goes on falling as
/// the same power of the level as lately. `rate` is the penalty of one level.
pub fn likely_horizon(path: &Path, rate: f64) -> f64 {
    let (level, risk) = (path.size.len(), path.risk[path.size.len() - 1]);
    let fall = (risk / path.risk[level / 2]).min(1.0);
    let doubled = |times: i32| risk * fall.powi(times) + rate * level as f64 * 2f64.powi(times);
    (1..40).map(doubled).fold(path.score(path.chosen), f64::min) / rate
}

impl Cost {
    /// Of the levels from `first` to `last`. `reading` is the work of the passes for a net of some size.
    pub fn new(nets: &Nets, (first, last): (usize, usize), reading: impl Fn(f64) -> f64) -> Self {
        let (mut cost, mut level) = (Self::default(), first);
        while level <= last && cost.nets < MOST_COUNTED {
            // Sizes never fall, so the levels of one net can be skipped in strides that double.
            let (size, mut stride) = (nets.size(level), 1);
            while nets.size(level + 2 * stride) == size && level + stride <= last {
                stride *= 2;
            }
            level += stride;
            if level > last || nets.size(level) != size {
                cost.nets += 1;
                cost.work += reading(size as f64) + level as f64 * size as f64;
            }
        }
        cost
    }

    pub fn is_long(self) -> bool {
        self.nets >= MANY_NETS && self.work >= LONG_WORK
    }

    pub fn refuse_if_absurd(self) -> Result<()> {
        ensure!(
            self.nets < MANY_NETS || self.work < ABSURD_WORK,
            "this fit would run through {} more nets or so, and take at least {:.0e} operations; \
             raise penalty, lower net_exponent, or set max_level to say how far to go",
            self.nets,
            self.work
        );
        Ok(())
    }
}
