//! Sparse networks: inference, and the loops over rows that their training spends its time in.
//!
//! Every result is the same, bit for bit, on every CPU. Rows are summed as integers, and all
//! floating-point work is plain addition, multiplication and division in an order that the source
//! fixes. Vector instructions change only how many lanes are done at once.

pub mod kernels;

mod head;
mod layer;
mod network;
mod twin;
mod vector;
mod weights;

pub use head::HEAD;
pub use network::Network;
pub use twin::{POLICY_WIDTH as TWIN_POLICY_WIDTH, Twin};
pub(crate) use vector::widest;
pub use weights::{ShapeError, Weights};
