//! The numerics of sievefit. Data flow one way: table, source, solver, model.
//!
//! Each layer imports only from those listed before it: [`runtime`], [`linalg`], [`table`],
//! [`encode`], [`terms`], [`dictionary`] and [`basis`], [`model`], [`sample`], [`passes`], [`selection`], [`validate`], [`problem`],
//! the solvers ([`linear`], [`greedy`], [`relaxed`], [`ridge`], [`series`]), and [`fit`].

pub mod basis;
pub mod dictionary;
pub mod encode;
mod error;
pub mod explain;
pub mod fit;
pub mod forecast;
pub mod format;
pub mod front_door;
pub mod gp;
pub mod greedy;
pub mod intervals;
pub mod linalg;
pub mod linear;
pub mod model;
pub mod objective;
pub mod outputs;
pub mod passes;
pub mod problem;
pub mod relaxed;
pub mod ridge;
pub mod rough;
pub mod runtime;
pub mod sample;
pub mod selection;
pub mod series;
pub mod table;
pub mod terms;
pub mod validate;

pub use error::{Error, Result};
