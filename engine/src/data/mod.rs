//! Labelled positions: making them, storing them in shards, and reading them back as batches.

pub mod batch;
pub mod census;
pub mod import;
pub mod record;
pub mod selection;
pub mod shard;
mod shuffle;
pub mod synthetic;
pub mod teacher;

/// A stored or imported file is damaged or foreign. Holds a whole message for the user.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);

/// A hash of two numbers. Stored ids and shuffles depend on it, so it must never change.
fn mix(first: u64, second: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&second.to_le_bytes(), first)
}
