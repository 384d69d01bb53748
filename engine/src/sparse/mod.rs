//! `sparse-N`: inference, and the loops over sparse rows that its training spends its time in.
//!
//! Every result is the same, bit for bit, on every CPU. Rows are summed as integers, and all
//! floating-point work is plain addition, multiplication and division in an order that the source
//! fixes. Vector instructions change only how many lanes are done at once.

pub mod kernels;

mod layer;
mod network;
mod vector;

pub use network::{HEAD, Network, ShapeError, Weights};
