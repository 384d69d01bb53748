//! What a game's searches have learnt of the network's errors, which corrects it at new nodes.
//!
//! Each error is a sum of terms in one hashed table, and each term is shared by similar cases.

use shakmaty::{Chess, Position};

use super::walk::MoveCode;

/// Moves and positions each have a half of the table, with places of so many bits.
const BITS: u32 = 16;
const HALF: usize = 1 << BITS;
/// The answers to one move lie within so many places, to spare the cache.
const ANSWERS: usize = 512;
/// The share of an error that each term takes up.
const MOVE_RATES: [f32; 2] = [0.07, 0.14];
const VALUE_RATES: [f32; 4] = [0.03; 4];
/// A tried move is usually about this much worse than its position.
const USUAL_LOSS: f32 = 0.04;
/// A larger error is tactics, and says little of other positions.
const LARGEST: f32 = 0.2;

/// Closed at first, when it takes no memory and must not be consulted.
#[derive(Default)]
pub(super) struct Lessons {
    terms: Vec<f32>,
}

impl Lessons {
    pub fn open(&mut self) {
        self.terms.resize(2 * HALF, 0.0);
    }

    pub fn is_open(&self) -> bool {
        !self.terms.is_empty()
    }

    /// Forgets everything.
    pub fn close(&mut self) {
        self.terms.clear();
    }

    /// How much better than usual `step` has done, anywhere and in answer to `last`.
    #[inline]
    pub fn advantage(&self, last: MoveCode, step: MoveCode) -> f32 {
        self.sum(move_places(last, step))
    }

    /// Takes in that `step` is worth `gain` more than the position that it is played in.
    #[inline]
    pub fn record_move(&mut self, last: MoveCode, step: MoveCode, gain: f32) {
        self.learn(move_places(last, step), MOVE_RATES, gain + USUAL_LOSS);
    }

    /// How much better such positions have turned out than they first looked.
    #[inline]
    pub fn surprise(&self, position: &Chess, recent: [MoveCode; 2]) -> f32 {
        self.sum(position_places(position, recent))
    }

    #[inline]
    pub fn record_surprise(&mut self, position: &Chess, recent: [MoveCode; 2], surprise: f32) {
        self.learn(position_places(position, recent), VALUE_RATES, surprise);
    }

    #[inline]
    fn sum<const N: usize>(&self, places: [usize; N]) -> f32 {
        places.iter().map(|&place| self.terms[place]).sum()
    }

    #[inline]
    fn learn<const N: usize>(&mut self, places: [usize; N], rates: [f32; N], target: f32) {
        let error = target.clamp(-LARGEST, LARGEST) - self.sum(places);
        for (place, rate) in places.into_iter().zip(rates) {
            self.terms[place] += rate * error;
        }
    }
}

#[inline]
fn move_places(last: MoveCode, step: MoveCode) -> [usize; 2] {
    let own = hash(step.into());
    [own, (hash(last.into()) + 1 + own % ANSWERS) % HALF]
}

/// One each for the pawns, White's pieces, Black's pieces and the last two moves.
#[inline]
fn position_places(position: &Chess, recent: [MoveCode; 2]) -> [usize; 4] {
    let (board, [last, before]) = (position.board(), recent.map(u64::from));
    let (pawns, turn) = (board.pawns(), position.turn() as usize);
    [
        pawns.0,
        (board.white() & !pawns).0,
        (board.black() & !pawns).0,
        last << 32 | before,
    ]
    .map(|part| HALF | (hash(part) ^ turn))
}

#[inline]
fn hash(x: u64) -> usize {
    ((x ^ x >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BITS)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opened() -> Lessons {
        let mut lessons = Lessons::default();
        lessons.open();
        lessons
    }

    #[test]
    fn a_good_move_is_favoured_most_in_answer_to_the_same_move() {
        let mut lessons = opened();
        (0..100).for_each(|_| lessons.record_move(1, 2, 0.1));
        assert!((lessons.advantage(1, 2) - (0.1 + USUAL_LOSS)).abs() < 1e-4);
        assert!((0.01..0.1).contains(&lessons.advantage(3, 2)));
        assert_eq!(lessons.advantage(1, 4), 0.0);
    }

    #[test]
    fn a_surprise_is_capped_and_kept_to_the_side_to_move() {
        let (mut lessons, position) = (opened(), Chess::new());
        (0..100).for_each(|_| lessons.record_surprise(&position, [1, 2], -1.0));
        assert!((lessons.surprise(&position, [1, 2]) + LARGEST).abs() < 1e-4);
        assert!((-LARGEST..0.0).contains(&lessons.surprise(&position, [3, 4])));
        assert_eq!(
            lessons.surprise(&position.swap_turn().unwrap(), [1, 2]),
            0.0
        );
    }
}
