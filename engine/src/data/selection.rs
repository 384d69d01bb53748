//! Some of a dataset's positions: one side of its split, in any epoch's order.

use std::hint::black_box;
use std::ops::Range;
use std::sync::Arc;

use super::shard::Shard;
use super::shuffle::Shuffle;

struct Run {
    shard: Arc<Shard>,
    /// The run's first position, in its shard.
    first: usize,
    /// Its places in the selection.
    places: Range<usize>,
}

/// A run of positions from each shard.
#[derive(Default)]
pub struct Selection {
    runs: Vec<Run>,
}

impl Selection {
    fn push(&mut self, shard: &Arc<Shard>, first: usize, count: usize) {
        let start = self.positions();
        self.runs.push(Run {
            shard: shard.clone(),
            first,
            places: start..start + count,
        });
    }

    pub fn positions(&self) -> usize {
        self.runs.last().map_or(0, |run| run.places.end)
    }

    /// The most lines that any position has room for.
    pub fn lines(&self) -> usize {
        let lines = self.runs.iter().map(|run| run.shard.lines());
        lines.max().unwrap_or(0)
    }

    /// The training and the validation positions. A game's side depends on its id alone, except
    /// that each side gets a game if there are two and `share` is not zero.
    pub fn split(shards: &[Arc<Shard>], share: f64) -> (Selection, Selection) {
        let filled = || shards.iter().filter(|shard| shard.positions() > 0);
        let lowest = filled().map(|shard| shard.game(0)).min().unwrap_or(0);
        let highest = filled()
            .map(|s| s.game(s.positions() - 1))
            .max()
            .unwrap_or(0);
        let bound = if share > 0.0 {
            let bound = (share * u64::MAX as f64) as u64;
            bound.max(lowest.saturating_add(1)).min(highest)
        } else {
            0
        };
        let (mut training, mut validation) = (Selection::default(), Selection::default());
        for shard in shards {
            let held_out = shard.count_below(bound);
            validation.push(shard, 0, held_out);
            training.push(shard, held_out, shard.positions() - held_out);
        }
        (training, validation)
    }

    /// At most `limit` positions: the same share of each shard, and so a random choice of games.
    pub fn at_most(self, limit: usize) -> Selection {
        let all = self.positions();
        if all <= limit {
            return self;
        }
        let scaled = |place: usize| (place as u128 * limit as u128 / all as u128) as usize;
        let mut fewer = Selection::default();
        for Run {
            shard,
            first,
            places,
        } in &self.runs
        {
            fewer.push(shard, *first, scaled(places.end) - scaled(places.start));
        }
        fewer
    }

    /// Where the positions at `places` of an epoch's order lie. Places past the end are left out.
    pub fn shuffled(&self, seed: u64, epoch: u64, places: Range<usize>) -> Vec<(&Shard, usize)> {
        let shuffle = Shuffle::new(self.positions(), seed, epoch);
        let locate = |item| {
            let run = &self.runs[self.runs.partition_point(|run| run.places.end <= item)];
            (&*run.shard, run.first + item - run.places.start)
        };
        let places = places.start..places.end.min(self.positions());
        let rows: Vec<_> = places.map(|place| locate(shuffle.at(place))).collect();
        // Touched in a tight loop, the records come from memory together, not one wait at a time.
        for bytes in rows.iter().map(|&(shard, index)| shard.bytes(index)) {
            black_box(bytes[0] ^ bytes[bytes.len() - 1]);
        }
        rows
    }
}
