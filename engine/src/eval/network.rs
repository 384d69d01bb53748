//! The interfaces of the two kinds of network.

use std::sync::Arc;

use shakmaty::{Chess, Move, MoveList};

/// A network that is quick enough to be asked about one position at a time, by any thread.
pub trait Evaluator: Send + Sync {
    /// The expected result for the side to move, from -1 to 1.
    fn value(&self, position: &Chess) -> f32;

    /// One logit for each of the legal `moves`. Asked only when a position is visited again.
    fn policy(&self, position: &Chess, moves: &[Move], logits: &mut [f32]);

    /// Whether the search plays out captures at its leaves. The built-in yardsticks stay plain.
    ///
    /// If so, values are remembered during a search, and must be equal for repeated positions.
    fn settles(&self) -> bool {
        false
    }
}

/// A position that waits for a network, and then holds its answer.
#[derive(Clone, Default)]
pub struct Leaf {
    pub position: Chess,
    pub moves: MoveList,
    pub value: f32,
    /// One for each of `moves`.
    pub logits: Vec<f32>,
}

/// Whatever stopped a forward pass.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct EvalError(pub Box<dyn std::error::Error + Send + Sync>);

/// One thread's buffers for a network that pays off only on many positions at once.
pub trait BatchEvaluator: Send + Sync {
    /// Fills in the value and logits of each leaf, in one forward pass.
    fn evaluate(&mut self, leaves: &mut [&mut Leaf]) -> Result<(), EvalError>;
}

/// Makes a [`BatchEvaluator`] with room for the given number of leaves.
pub type OpenBatch = dyn Fn(usize) -> Result<Box<dyn BatchEvaluator>, EvalError> + Send + Sync;

#[derive(Clone)]
pub enum AnyNetwork {
    Direct(Arc<dyn Evaluator>),
    Batched(Arc<OpenBatch>),
}
