//! The ids of the games that have come before.

use std::collections::HashSet;

/// Keeps the table under 40 MB. A repeat of a later game than this goes unnoticed.
const MOST: usize = 3_600_000;

#[derive(Default)]
pub struct Remembered(HashSet<u64>);

impl Remembered {
    /// Also takes note of `id`.
    pub fn is_new(&mut self, id: u64) -> bool {
        if self.0.len() < MOST {
            self.0.insert(id)
        } else {
            !self.0.contains(&id)
        }
    }
}
