//! Games between two players, many at once.
//!
//! A [`Tournament`] hands fixtures to worker threads. Each worker advances the games on its tables
//! in turn, so that a batched network sees the leaves of all of them in one forward pass.

mod notation;
mod seat;
mod table;
mod tournament;
mod worker;

use crate::client::Fault;
use crate::eval::EvalError;

pub use notation::movetext;
pub use seat::{Contestant, Outside};
pub use table::{Fixture, Outcome, Played};
pub use tournament::{Progress, Rules, Tournament};

/// What stops every game. A fault during a game only ends that game: see [`Outcome::Forfeit`].
#[derive(Debug, thiserror::Error)]
pub enum ArenaError {
    #[error("{0}")]
    Engine(Fault),
    #[error("{0}")]
    Network(EvalError),
}
