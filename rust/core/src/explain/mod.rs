//! What a model says of its columns.
//!
//! A contribution is a Shapley value. The players are the user's columns, and a coalition is worth
//! the mean prediction with its columns held at the row's values and the others drawn, each on its
//! own, from [`Marginals`]. Shapley values add over terms, so each part is a game of its own:
//!
//! | part | game |
//! |---|---|
//! | slopes, bumps, gates, series, Gaussian and Heaviside kernels | `products`: a closed form |
//! | tanh atoms and the ridge kernel | `ridges`: a Fourier series, whose terms are products |
//! | any other | `walks`: sampled orders of the players |

mod background;
mod contributions;
mod games;
mod importance;
mod marginals;
mod owen;
mod products;
mod radial;
mod ridges;
mod truncation;
mod walks;
mod witness;

pub use contributions::Explainer;
pub use importance::importances;
pub use marginals::{Marginal, Marginals};
pub use witness::Witness;
