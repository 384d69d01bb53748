//! The hash behind game ids and shuffles.

/// A hash of two numbers. Stored ids and shuffles depend on it, so it must never change.
pub(super) fn mix(first: u64, second: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&second.to_le_bytes(), first)
}
