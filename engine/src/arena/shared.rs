//! What a tournament and its worker threads share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::{ArenaError, Fixture, Played, Terms};

/// Running totals for each side.
#[derive(Default)]
pub struct Progress {
    pub moves: [AtomicU64; 2],
    pub simulations: [AtomicU64; 2],
    /// Games whose players are seated, finished ones included.
    pub started: AtomicUsize,
    pub finished: AtomicUsize,
}

pub(super) struct Shared {
    pub terms: Terms,
    pub fixtures: Vec<Fixture>,
    pub next: AtomicUsize,
    pub threads: AtomicUsize,
    pub width: AtomicUsize,
    pub progress: Progress,
    pub stop: Arc<AtomicBool>,
}

pub(super) type Report = Result<Played, ArenaError>;
