//! The numerics of sievefit. Data flow one way: table, source, solver, model.
//!
//! Each layer imports only from those listed before it: [`runtime`], [`linalg`], [`table`],
//! [`encode`], [`terms`], [`dictionary`] and [`basis`], [`model`], [`source`], [`selection`], [`problem`],
//! the solvers ([`linear`], [`greedy`], [`relaxed`], [`ridge`], [`series`]), and [`combine`].

pub mod basis;
pub mod combine;
pub mod dictionary;
pub mod encode;
mod error;
pub mod greedy;
pub mod linalg;
pub mod linear;
pub mod model;
pub mod problem;
pub mod relaxed;
pub mod ridge;
pub mod runtime;
pub mod selection;
pub mod series;
pub mod source;
pub mod table;
pub mod terms;

pub use error::{Error, Result};
