//! How the games that are played for labels are made to differ.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::seq::IndexedRandom;
use shakmaty::Move;

use crate::eval::exp;

/// In a game with comebacks, a side with a lower score than this plays its best move.
const BEHIND: i16 = -100;
/// And a side with a higher score than this plays [`CARELESS`] of its moves at random.
const AHEAD: i16 = 200;
const CARELESS: f64 = 0.35;

/// Defaults, ranges and meanings are declared once, in `training/data/settings.py`.
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Variety {
    pub opening_plies: usize,
    pub play_temperature: f64,
    pub random_moves: f64,
    pub comebacks: f64,
    pub label_share: f64,
}

impl Variety {
    /// The next move of a game whose mover has `lines`, or `None` for a random one.
    ///
    /// Without comebacks a game is soon decided, and its later positions teach little.
    pub(super) fn choose(
        &self,
        lines: &[(Move, i16)],
        comeback: bool,
        random: &mut Random,
    ) -> Option<Move> {
        let (best, lead) = lines[0];
        if comeback && lead < BEHIND {
            return Some(best);
        }
        let careless = comeback && lead > AHEAD;
        let chance = if careless {
            CARELESS
        } else {
            self.random_moves
        };
        let centipawns = (100.0 * self.play_temperature) as f32;
        (!random.random_bool(chance)).then(|| draw(lines, centipawns, random))
    }
}

fn draw(lines: &[(Move, i16)], temperature: f32, random: &mut Random) -> Move {
    let (best, top) = lines[0];
    if temperature == 0.0 {
        return best;
    }
    let weight = |line: &(Move, i16)| exp((f32::from(line.1) - f32::from(top)) / temperature);
    lines
        .choose_weighted(random, weight)
        .map_or(best, |line| line.0)
}
