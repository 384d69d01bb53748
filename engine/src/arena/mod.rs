//! Games between two players, many at once.
//!
//! A [`Tournament`] hands fixtures to worker threads. Each worker advances the games on its tables
//! in turn, so that a batched network sees the leaves of all of them in one forward pass.

mod adjudication;
mod error;
mod notation;
mod seat;
mod shared;
mod table;
mod terms;
mod timer;
mod tournament;
mod worker;

pub use adjudication::Adjudication;
pub use error::ArenaError;
pub use notation::movetext;
pub use seat::{Contestant, Outside};
pub use shared::Progress;
pub use table::{Fixture, Outcome, Played};
pub use terms::Terms;
pub use timer::TimeLimit;
pub use tournament::Tournament;
