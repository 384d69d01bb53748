//! The time that one side has in one game.

use std::time::Duration;

use crate::rules::Clock;

/// The classes of the same names in `engine/arena.py` describe the fields.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub enum TimeLimit {
    GameClock {
        base: Duration,
        increment: Duration,
        moves: Option<u32>,
        margin: Duration,
    },
    MoveTime {
        time: Duration,
        margin: Duration,
    },
}

pub(super) struct Timer {
    limit: TimeLimit,
    used: Duration,
    moves_made: u32,
}

impl Timer {
    pub fn new(limit: TimeLimit) -> Self {
        Self {
            limit,
            used: Duration::ZERO,
            moves_made: 0,
        }
    }

    pub fn charge(&mut self, time: Duration) {
        self.used += time;
        self.moves_made += 1;
    }

    /// What to tell the player, if it is on a clock.
    pub fn clock(&self) -> Option<Clock> {
        let TimeLimit::GameClock {
            increment, moves, ..
        } = self.limit
        else {
            return None;
        };
        Some(Clock {
            left: self.left_with(Duration::ZERO),
            increment,
            moves_to_go: moves.map(|moves| moves - self.moves_made % moves),
        })
    }

    /// The longest that the next move may take.
    pub fn allowance(&self) -> Duration {
        self.left_with(self.margin())
    }

    /// Why a move that took longer than that loses. The caller puts the player's name in front.
    pub fn complaint(&self) -> String {
        let (left, margin) = (
            self.left_with(Duration::ZERO).as_millis(),
            self.margin().as_millis(),
        );
        let limit = match self.limit {
            TimeLimit::GameClock { .. } => format!("the {left} ms on its clock"),
            TimeLimit::MoveTime { .. } => format!("its movetime of {left} ms"),
        };
        format!("lost on time: it overstepped {limit} and the margin of {margin} ms.")
    }

    fn margin(&self) -> Duration {
        let (TimeLimit::GameClock { margin, .. } | TimeLimit::MoveTime { margin, .. }) = self.limit;
        margin
    }

    /// An overdrawn clock stays overdrawn, so its margin is for the whole game and not each move.
    fn left_with(&self, margin: Duration) -> Duration {
        match self.limit {
            TimeLimit::MoveTime { time, .. } => time + margin,
            TimeLimit::GameClock {
                base,
                increment,
                moves,
                ..
            } => {
                let periods = 1 + moves.map_or(0, |moves| self.moves_made / moves);
                (base * periods + increment * self.moves_made + margin).saturating_sub(self.used)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    fn on_clock(moves: Option<u32>) -> Timer {
        Timer::new(TimeLimit::GameClock {
            base: ms(1000),
            increment: ms(10),
            moves,
            margin: ms(100),
        })
    }

    #[test]
    fn the_margin_of_a_clock_is_not_renewed_with_each_move() {
        let mut timer = on_clock(None);
        assert_eq!(timer.allowance(), ms(1100));
        timer.charge(ms(1050));
        assert_eq!(
            (timer.clock().unwrap().left, timer.allowance()),
            (ms(0), ms(60))
        );
    }

    #[test]
    fn a_new_period_adds_the_base_again() {
        let mut timer = on_clock(Some(2));
        let mut after_a_move = || {
            timer.charge(ms(300));
            timer.clock().map(|clock| (clock.left, clock.moves_to_go))
        };
        assert_eq!(after_a_move(), Some((ms(710), Some(1))));
        assert_eq!(after_a_move(), Some((ms(1420), Some(2))));
    }

    #[test]
    fn a_movetime_is_neither_saved_nor_owed() {
        let mut timer = Timer::new(TimeLimit::MoveTime {
            time: ms(20),
            margin: ms(100),
        });
        timer.charge(ms(110));
        assert_eq!((timer.clock(), timer.allowance()), (None, ms(120)));
    }
}
