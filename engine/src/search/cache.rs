//! Recent answers of a network, for positions that are reached again.

use shakmaty::{Chess, Position};

use crate::eval::Leaf;
use crate::rules::key;

#[derive(Clone, Default)]
struct Entry {
    key: u64,
    value: f32,
    logits: Vec<f32>,
}

/// Each position has one slot, and the newest to need a slot gets it.
pub(super) struct Cache(Vec<Entry>);

impl Cache {
    pub fn new(positions: usize) -> Self {
        Self(vec![Entry::default(); positions])
    }

    /// Fills in `leaf` if its answer is known.
    pub fn answer(&self, leaf: &mut Leaf) -> bool {
        let key = input_key(&leaf.position);
        let found = self.slot(key).map(|slot| &self.0[slot]);
        found
            .filter(|entry| entry.key == key && entry.logits.len() == leaf.moves.len())
            .map(|entry| {
                leaf.value = entry.value;
                leaf.logits.clone_from(&entry.logits);
            })
            .is_some()
    }

    pub fn store(&mut self, leaf: &Leaf) {
        let key = input_key(&leaf.position);
        if let Some(slot) = self.slot(key) {
            let entry = &mut self.0[slot];
            (entry.key, entry.value) = (key, leaf.value);
            entry.logits.clone_from(&leaf.logits);
        }
    }

    fn slot(&self, key: u64) -> Option<usize> {
        (key as usize).checked_rem(self.0.len())
    }
}

/// A network also sees the halfmove clock, and a double push that cannot be captured.
fn input_key(position: &Chess) -> u64 {
    let double_push = position.maybe_ep_square().map_or(0, |square| square as u64);
    key(position) ^ (u64::from(position.halfmoves()) << 8 | double_push)
}
