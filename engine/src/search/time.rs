//! How much of a clock to spend on a move: little when the choice is plain, and more when it is not.

use std::time::Duration;

use super::node::{Node, Proof};
use crate::rules::Clock;

/// What a move costs beside its search, on the way to the GUI and back.
const LAG: Duration = Duration::from_micros(1500);
/// If the increment does not cover that, it is held back for so many moves.
const LONG_GAME: u32 = 150;
/// The best move's share of the visits at which a search takes its usual time.
const USUAL_SHARE: f64 = 0.6;
/// The least and the most of that time that it may take.
const STRETCH: (f64, f64) = (0.15, 3.0);
/// The changes of value since the last move that count: a small rise, and a large fall.
const FALL: (f64, f64) = (-0.03, 0.1);

/// The settings of the same names in `engine/settings.py`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    pub moves_left: f32,
    pub time_for_doubt: f64,
    pub time_for_trouble: f64,
}

/// Before so many simulations, their rate is mostly the cost of starting.
const LEAST_FOR_A_RATE: u64 = 1024;

/// The time for one move.
#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    pace: Pace,
    usual: Duration,
    pub most: Duration,
    /// The value that the last search promised the side to move.
    promised: Option<f64>,
}

impl Budget {
    pub fn new(clock: Clock, pace: Pace, promised: Option<f64>) -> Self {
        let to_go = clock.moves_to_go.unwrap_or(LONG_GAME).clamp(1, LONG_GAME);
        let reserve = (LAG.saturating_sub(clock.increment) * to_go).min(clock.left / 8 * 7);
        let left = clock.left - reserve;
        let usual = left.div_f32(pace.moves_left.min(to_go as f32)) + clock.increment * 3 / 4;
        Self {
            pace,
            usual: usual.min(left / 2),
            most: usual.mul_f64(STRETCH.1).min(left / 2),
            promised,
        }
    }

    /// Whether to move now: the time is up, or no move could overtake the best in the rest of it.
    pub fn is_spent(&self, elapsed: Duration, simulations: u64, root: &Node) -> bool {
        let is_playable = |child: &&Node| !matches!(child.proof, Some(Proof::Win(_)));
        let playable = || root.children.iter().filter(is_playable);
        let best = playable().max_by_key(|child| child.visits);
        let Some(best) = best.filter(|_| simulations > 0) else {
            return elapsed >= self.most;
        };
        let others = playable().filter(|&child| !std::ptr::eq(child, best));
        let lead = best.visits - others.map(|child| child.visits).max().unwrap_or(0);

        let share = f64::from(best.visits) / f64::from(root.visits);
        let fall = self.promised.map_or(0.0, |value| value + best.value);
        let stretch = (1.0 + self.pace.time_for_doubt * (USUAL_SHARE - share)).max(STRETCH.0)
            * (1.0 + self.pace.time_for_trouble * fall.clamp(FALL.0, FALL.1));
        let time = self.usual.mul_f64(stretch.max(0.0)).min(self.most);
        let to_come = simulations as f64 * time.saturating_sub(elapsed).div_duration_f64(elapsed);
        let is_settled = simulations >= LEAST_FOR_A_RATE && f64::from(lead) > to_come;
        root.edges.len() == 1 || elapsed >= time || is_settled
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use shakmaty::{Chess, Position};

    use super::*;

    const PACE: Pace = Pace {
        moves_left: 18.0,
        time_for_doubt: 2.5,
        time_for_trouble: 10.0,
    };

    fn clock(left: u64, increment: u64, moves_to_go: Option<u32>) -> Clock {
        let [left, increment] = [left, increment].map(Duration::from_millis);
        Clock {
            left,
            increment,
            moves_to_go,
        }
    }

    /// Two moves of the same `value`, with these visits.
    fn root(visits: [u32; 2], value: f64) -> Node {
        let mut root = Node::default();
        root.expand(&Chess::new().legal_moves()[..2], &[0.5, 0.5]);
        for visits in visits {
            let place = root.try_next();
            (root.children[place].visits, root.children[place].value) = (visits, -value);
            root.visits += visits;
        }
        root
    }

    fn milliseconds_taken(root: &Node, promised: Option<f64>) -> u64 {
        let budget = Budget::new(clock(18_000, 10, None), PACE, promised);
        let is_spent = |&ms: &u64| budget.is_spent(Duration::from_millis(ms), 1 << 30, root);
        (1..).find(is_spent).unwrap()
    }

    #[test]
    fn doubt_and_trouble_get_more_time() {
        let usual = milliseconds_taken(&root([600, 400], 0.0), None);
        assert!((1000..1015).contains(&usual), "{usual}");
        assert!(milliseconds_taken(&root([950, 50], 0.0), None) < usual / 4);
        assert!(milliseconds_taken(&root([510, 490], 0.0), None) > usual);
        assert!(milliseconds_taken(&root([600, 400], -0.1), Some(0.0)) > usual * 3 / 2);
    }

    #[test]
    fn no_move_takes_more_than_half_of_the_clock() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        for _ in 0..10_000 {
            let mut draw =
                |bits: u32| random.random_range(0..1 << bits) >> random.random_range(0..bits);
            let clock = clock(draw(30), draw(20), Some(draw(7) as u32).filter(|&n| n > 0));
            assert!(Budget::new(clock, PACE, None).most <= clock.left / 2);
        }
    }

    #[test]
    fn sudden_death_leaves_time_for_a_long_game() {
        let mut clock = clock(1000, 0, None);
        for _ in 0..200 {
            let spent = Budget::new(clock, PACE, None).usual + Duration::from_micros(500);
            clock.left = clock
                .left
                .checked_sub(spent)
                .expect("the flag has not fallen");
        }
    }
}
