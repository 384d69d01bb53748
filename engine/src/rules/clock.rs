//! What a player is told of its clock.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    pub left: Duration,
    pub increment: Duration,
    /// The moves until more time is added, if it ever is.
    pub moves_to_go: Option<u32>,
}
