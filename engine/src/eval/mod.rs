//! What the search asks of a network: one position at a time, or many as a batch.

mod arithmetic;
mod material;
mod mop_up;
mod network;
mod random;

pub use arithmetic::{exp, ln, softmax, squash};
pub use material::Material;
pub use mop_up::MoppingUp;
pub use network::{AnyNetwork, BatchEvaluator, EvalError, Evaluator, Leaf, OpenBatch};
pub use random::Random;
