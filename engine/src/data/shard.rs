//! A file of whole games, as records of one size, read in place.
//!
//! Games lie in the order of their ids, which are hashes. So a random share of the games is a
//! prefix of every shard, and splitting a dataset by game takes a binary search and no index.

use std::fs::File;
use std::path::Path;

use memmap2::{Mmap, MmapMut};
use shakmaty::MoveList;

use super::Unreadable;
use super::record::{MOST_LINES, Record, checked, game_of, record_size, result_of};

const MAGIC: &[u8; 8] = b"DLGSHARD";
const VERSION: u32 = 1;
/// The magic, the version (4 bytes), the lines a record (4) and the count of records (8).
pub const HEADER: usize = 24;

pub struct Packed {
    pub file: Vec<u8>,
    pub games: usize,
    /// How many of the positions have a result.
    pub results: usize,
}

fn header(lines: usize, positions: usize) -> Vec<u8> {
    let (lines, positions) = (lines as u32, positions as u64);
    [
        &MAGIC[..],
        &VERSION.to_le_bytes(),
        &lines.to_le_bytes(),
        &positions.to_le_bytes(),
    ]
    .concat()
}

/// The shard that holds `records`, whatever the order in which their games came.
pub fn pack(records: &[u8], lines: usize) -> Packed {
    let mut records: Vec<_> = records.chunks_exact(record_size(lines)).collect();
    records.sort_by_key(|record| game_of(record));
    let mut file = header(lines, records.len());
    file.reserve(records.len() * record_size(lines));
    records.iter().for_each(|r| file.extend_from_slice(r));
    Packed {
        file,
        games: records.chunk_by(|a, b| game_of(a) == game_of(b)).count(),
        results: records.iter().filter_map(|r| result_of(r)).count(),
    }
}

pub struct Shard {
    name: String,
    map: Mmap,
    lines: usize,
    positions: usize,
}

impl Shard {
    /// Maps a shard that its manifest says has these `lines` and `positions`. Reads only its header.
    pub fn open(
        path: &Path,
        name: String,
        lines: usize,
        positions: usize,
    ) -> Result<Shard, Unreadable> {
        // SAFETY: shards are never changed in place, and every record is checked as it is read.
        let map = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        let map = map.map_err(|error| damaged(&name, &format!("cannot be opened: {error}")))?;
        let version = map.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk);
        if let Some(version) = version
            .map(|&bytes| u32::from_le_bytes(bytes))
            .filter(|&v| v > VERSION)
        {
            return Err(Unreadable(format!(
                "{name} is a shard of version {version}, and this release reads up to {VERSION}. \
                 Upgrade delegate."
            )));
        }
        let size = record_size(lines.min(MOST_LINES));
        let expected = positions.saturating_mul(size).saturating_add(HEADER);
        if map.len() < expected {
            let fault = format!("is truncated: it has {} of {expected} bytes", map.len());
            return Err(damaged(&name, &fault));
        }
        if map.len() > expected || lines > MOST_LINES || map[..HEADER] != header(lines, positions) {
            return Err(damaged(&name, "is not the shard that its manifest lists"));
        }
        Ok(Shard {
            name,
            map,
            lines,
            positions,
        })
    }

    /// Some of a shard's records, as a shard in memory. `None` if any fails its checksum.
    pub fn excerpt(name: String, lines: usize, records: &[u8]) -> std::io::Result<Option<Shard>> {
        let mut each = records.chunks(record_size(lines));
        let positions = records.len() / record_size(lines);
        if !each.all(|record| checked(record).is_some()) {
            return Ok(None);
        }
        let mut map = MmapMut::map_anon(HEADER + records.len())?;
        map[..HEADER].copy_from_slice(&header(lines, positions));
        map[HEADER..].copy_from_slice(records);
        Ok(Some(Shard {
            name,
            map: map.make_read_only()?,
            lines,
            positions,
        }))
    }

    pub fn lines(&self) -> usize {
        self.lines
    }

    pub fn positions(&self) -> usize {
        self.positions
    }

    /// The whole file.
    pub fn content(&self) -> &[u8] {
        &self.map
    }

    /// All the records, unchecked.
    pub fn records(&self) -> &[u8] {
        &self.map[HEADER..]
    }

    /// One record, unchecked.
    pub fn bytes(&self, index: usize) -> &[u8] {
        let size = record_size(self.lines);
        &self.records()[index * size..][..size]
    }

    pub fn game(&self, index: usize) -> u64 {
        game_of(self.bytes(index))
    }

    /// See [`Record::read`].
    pub fn read(&self, index: usize) -> Result<(Record, MoveList), Unreadable> {
        Record::read(self.bytes(index)).ok_or_else(|| {
            let fault = format!("is damaged: position {index} fails its checksum");
            damaged(&self.name, &fault)
        })
    }
}

fn damaged(name: &str, fault: &str) -> Unreadable {
    Unreadable(format!(
        "{name} {fault}. Restore it from a copy, or make the dataset again in a new folder."
    ))
}
