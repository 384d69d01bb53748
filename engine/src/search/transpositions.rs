//! What the search has found of positions, for when another order of moves reaches them again.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use shakmaty::{Chess, Position};

use super::node::Node;

const LEAST_SLOTS: usize = 1 << 10;
const MOST_VISITS: u32 = (1 << 24) - 1;
/// From this halfmove clock on, the fifty-move rule is near enough to tell positions apart.
const LATE: u32 = 60;

/// Each slot has 24 bits of a key, 24 of visits and 16 of a value. Threads share them without locks.
#[derive(Default)]
pub(super) struct Transpositions(Vec<AtomicU64>);

/// One position's place in the table.
pub(super) struct Slot<'a> {
    bits: &'a AtomicU64,
    check: u64,
}

impl Transpositions {
    /// Values hold draws by repetition, which depend on the game, so none outlives a search.
    pub fn forget(&mut self) {
        self.0.iter_mut().for_each(|slot| *slot.get_mut() = 0);
    }

    /// Grows to suit a tree of so many `visits`, within `bytes`.
    pub fn fit(&mut self, visits: u32, bytes: usize) {
        let wanted = (visits as usize).min(bytes / size_of::<u64>() / 2);
        let (slots, old) = (wanted.max(LEAST_SLOTS).next_power_of_two(), self.0.len());
        // An entry is copied to every slot that its key may now lead to.
        for place in old..slots {
            let bits = place
                .checked_rem(old)
                .map_or(0, |at| self.0[at].load(Relaxed));
            self.0.push(AtomicU64::new(bits));
        }
    }

    /// `None` until the table has been fitted.
    #[inline(always)]
    pub fn slot(&self, key: u64, position: &Chess) -> Option<Slot<'_>> {
        let key = key ^ u64::from(position.halfmoves().saturating_sub(LATE));
        let bits = self.0.get(key as usize & self.0.len().wrapping_sub(1))?;
        let check = key >> 40;
        Some(Slot { bits, check })
    }
}

impl Slot<'_> {
    /// The position's value, if it rests on more than `visits`.
    #[inline(always)]
    pub fn beyond(&self, visits: u32) -> Option<f64> {
        let bits = self.bits.load(Relaxed);
        let known = (bits >> 16) as u32 & MOST_VISITS;
        (bits >> 40 == self.check && known > visits)
            .then(|| f64::from(bits as i16) / f64::from(i16::MAX))
    }

    #[inline(always)]
    pub fn record(&self, node: &Node) {
        if self.beyond(node.visits).is_none() {
            let value = (node.value * f64::from(i16::MAX)) as i16 as u16;
            let visits = u64::from(node.visits.min(MOST_VISITS));
            let bits = self.check << 40 | visits << 16 | u64::from(value);
            self.bits.store(bits, Relaxed);
        }
    }
}
