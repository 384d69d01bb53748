//! How much of a clock to spend on a move. The arena and `delegate uci` both use this.

use std::time::Duration;

use super::Limits;
use crate::rules::Clock;

/// The moves that a game is assumed to have left, unless more time is added sooner.
const MOVES_LEFT: u32 = 25;

pub fn share_of_clock(clock: Clock) -> Duration {
    let moves = clock.moves_to_go.unwrap_or(MOVES_LEFT).clamp(1, MOVES_LEFT);
    (clock.left / moves + clock.increment * 3 / 4).min(clock.left / 2)
}

impl From<Clock> for Limits {
    fn from(clock: Clock) -> Self {
        Self {
            simulations: None,
            time: Some(share_of_clock(clock)),
            saves_time: true,
        }
    }
}
