//! Random games labelled by material: data of any size in seconds, for tests and benchmarks.

use std::cmp::Reverse;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::seq::IndexedRandom;
use shakmaty::{Chess, Color, Move, Position, Role};

use super::record::Record;
use super::teacher::set_result;

const PLIES: usize = 120;

fn worth(role: Role) -> i16 {
    [100, 300, 300, 500, 900, 0][role as usize - 1]
}

fn gain(m: Move) -> i16 {
    m.capture().map_or(0, worth)
        + m.promotion()
            .map_or(0, |role| worth(role) - worth(Role::Pawn))
}

/// Each line scores the material after its move. The side that is ahead at the end has won.
pub fn game(id: u64, lines: usize) -> Vec<Record> {
    let mut random = Random::seed_from_u64(id);
    let (mut position, mut lead, mut records) = (Chess::new(), 0, Vec::with_capacity(PLIES));
    while records.len() < PLIES {
        let legal = position.legal_moves();
        let Some(&played) = legal.choose(&mut random) else {
            break;
        };
        let mut scored: Vec<_> = legal.iter().map(|&m| (m, lead + gain(m))).collect();
        scored.sort_by_key(|&(_, score)| Reverse(score));
        scored.truncate(lines);
        records.push(Record {
            position: position.clone(),
            lines: scored,
            result: None,
        });
        lead = -(lead + gain(played));
        position.play_unchecked(played);
    }
    let ahead: Color = position.turn() ^ (lead < 0);
    set_result(&mut records, (lead != 0).then_some(ahead));
    records
}
