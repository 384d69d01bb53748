//! A window of an epoch's order: runs of positions from several shards, shuffled together.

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

#[derive(Default)]
pub struct Selection {
    runs: Vec<Run>,
}

impl Selection {
    /// Adds `count` positions of `shard`, from `first` on.
    pub fn push(&mut self, shard: &Arc<Shard>, first: usize, count: usize) {
        assert!(first + count <= shard.positions());
        let start = self.positions();
        self.runs.push(Run {
            shard: shard.clone(),
            first,
            places: start..start + count,
        });
    }

    fn positions(&self) -> usize {
        self.runs.last().map_or(0, |run| run.places.end)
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
        // Prefetches the records: in a tight loop their cache misses overlap.
        for bytes in rows.iter().map(|&(shard, index)| shard.bytes(index)) {
            black_box(bytes[0] ^ bytes[bytes.len() - 1]);
        }
        rows
    }
}
