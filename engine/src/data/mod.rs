//! Labelled positions: making them, storing them in shards, and reading them back as batches.

pub mod batch;
pub mod census;
mod error;
pub mod evaluations;
mod hash;
pub mod import;
pub mod pupil;
pub mod record;
pub mod remembered;
pub mod selection;
pub mod shard;
mod shuffle;
pub mod synthetic;
pub mod teacher;
pub mod variety;

pub use error::Unreadable;
