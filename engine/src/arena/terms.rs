//! Who plays, and how their games may end.

use super::{Adjudication, Contestant, TimeLimit};

pub struct Terms {
    pub contestants: [Contestant; 2],
    /// Time is by the wall clock, so a thread must hold only one game if either side has a limit.
    pub time_limits: [Option<TimeLimit>; 2],
    pub adjudication: Option<Adjudication>,
    /// Plies after the opening at which a game is drawn.
    pub max_plies: usize,
    /// The most games that one thread will be asked to hold.
    pub max_width: usize,
}
