//! What a dataset holds, counted in one pass and in bounded memory.

use std::collections::HashSet;

use shakmaty::{Board, Position};

use super::Unreadable;
use super::record::SCORE_LIMIT;
use super::shard::Shard;
use crate::rules;

/// The least score of each band but the first, in centipawns. The outer bands are the mates.
const SCORE_BANDS: [i16; 8] = [
    -SCORE_LIMIT,
    -999,
    -299,
    -99,
    100,
    300,
    1000,
    SCORE_LIMIT + 1,
];
const MOST_KEYS: usize = 3_500_000;

#[derive(Default)]
pub struct Census {
    /// Positions by their best line's score.
    pub scores: [u64; SCORE_BANDS.len() + 1],
    /// Opening, middlegame, endgame.
    pub phases: [u64; 3],
    /// Lost, drawn, won and unknown, for the mover.
    pub results: [u64; 4],
    pub duplicates: Duplicates,
}

impl Census {
    /// Counts a shard, checking every record.
    pub fn add(&mut self, shard: &Shard) -> Result<(), Unreadable> {
        for index in 0..shard.positions() {
            let (record, _) = shard.read(index)?;
            self.scores[SCORE_BANDS.partition_point(|&least| least <= record.lines[0].1)] += 1;
            self.phases[phase(record.position.board())] += 1;
            self.results[record.result.map_or(3, |result| (result + 1) as usize)] += 1;
            self.duplicates.add(rules::key(&record.position), MOST_KEYS);
        }
        Ok(())
    }
}

/// By the pieces left: a minor piece counts 1, a rook 2 and a queen 4, so 24 at the start.
fn phase(board: &Board) -> usize {
    let minors = (board.knights() | board.bishops()).count();
    match minors + 2 * board.rooks().count() + 4 * board.queens().count() {
        22.. => 0,
        9.. => 1,
        _ => 2,
    }
}

/// Counts distinct keys: exactly while they fit, then from an ever thinner sample of them.
#[derive(Default)]
pub struct Duplicates {
    sample: HashSet<u64>,
    /// The sample holds the keys with at least this many leading zeros.
    thinning: u32,
    total: u64,
}

impl Duplicates {
    fn add(&mut self, key: u64, most: usize) {
        self.total += 1;
        if key.leading_zeros() >= self.thinning {
            self.sample.insert(key);
        }
        if self.sample.len() > most {
            self.thinning += 1;
            self.sample
                .retain(|key| key.leading_zeros() >= self.thinning);
        }
    }

    /// The share of positions that repeat an earlier one.
    pub fn share(&self) -> f64 {
        let distinct = (self.sample.len() as u64) << self.thinning;
        self.total.saturating_sub(distinct) as f64 / self.total.max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_share_of_duplicates_survives_thinning() {
        for (most, tolerance) in [(1 << 20, 0.0), (1 << 14, 0.02)] {
            let mut duplicates = Duplicates::default();
            for number in 0..400_000 {
                duplicates.add(crate::data::hash::mix(0, number % 300_000), most);
            }
            assert!(duplicates.sample.len() <= most);
            assert!((duplicates.share() - 0.25).abs() <= tolerance);
        }
    }
}
