//! Judging fits on rows that they did not see.
//!
//! A solver trains on what a fold allows ([`Folds`]) and predicts what it tests ([`HeldOut`]). The
//! [`Scorer`] turns predictions into [`Losses`], two of which compare as a [`Difference`], and
//! [`Stopping`] reads a sequence of them to choose a size.

mod held_out;
mod losses;
mod scorer;
mod stopping;

pub use held_out::HeldOut;
pub use losses::{Difference, Losses};
pub use scorer::{Scorer, joint_losses};
pub use stopping::{Round, Rule, Stopping, Verdict};

pub use crate::sample::{Folds, Holdout};
