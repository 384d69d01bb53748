//! The hot paths of the chess pipeline: rules, encodings, search, inference, UCI, shards and games.

pub mod arena;
pub mod client;
pub mod data;
pub mod encoding;
pub mod eval;
pub mod rules;
pub mod search;
pub mod selfplay;
pub mod sparse;

#[cfg(feature = "python")]
mod python;
