//! Tensor bases on a box, their index sets, and sums of their terms.
//!
//! Every function here has mean square one under the uniform distribution on its interval.

mod axis;
mod fourier;
mod index;
mod series;
mod spread;
mod table;
mod tree;

pub(crate) use axis::sin_cos;
pub use axis::{Axis, Family};
pub use fourier::Plane;
pub use index::{IndexSet, Listing, Shape, Size, Term, TermMap, highest_orders};
pub use series::Series;
pub use spread::{Grid, Surface};
pub use table::{Table, column_of};
pub use tree::Tree;
