//! What stops a whole tournament.

use crate::client::Fault;
use crate::eval::EvalError;

/// A fault during a game is not one of these: it only forfeits that game.
#[derive(Debug, thiserror::Error)]
pub enum ArenaError {
    #[error("{0}")]
    Engine(Fault),
    #[error("{0}")]
    Network(EvalError),
}
