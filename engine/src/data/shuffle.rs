//! A seeded permutation that is computed place by place, and so takes no memory.

use super::hash::mix;

const ROUNDS: usize = 6;

/// A Feistel network over the next power of four, walked until it lands in range.
pub struct Shuffle {
    size: u64,
    half_bits: u32,
    keys: [u64; ROUNDS],
}

impl Shuffle {
    pub fn new(size: usize, seed: u64, epoch: u64) -> Shuffle {
        Shuffle {
            size: size as u64,
            half_bits: size.next_power_of_two().ilog2().div_ceil(2),
            keys: std::array::from_fn(|round| mix(mix(seed, epoch), round as u64)),
        }
    }

    /// The item at `place`, which must be below the size.
    pub fn at(&self, place: usize) -> usize {
        let mask = (1 << self.half_bits) - 1;
        let mut item = place as u64;
        loop {
            let (mut left, mut right) = (item >> self.half_bits, item & mask);
            for key in self.keys {
                (left, right) = (right, left ^ mix(key, right) & mask);
            }
            item = left << self.half_bits | right;
            if item < self.size {
                return item as usize;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(size: usize, seed: u64, epoch: u64) -> Vec<usize> {
        let shuffle = Shuffle::new(size, seed, epoch);
        (0..size).map(|place| shuffle.at(place)).collect()
    }

    #[test]
    fn every_item_comes_once() {
        for size in (0..70).chain([1023, 1024, 1025, 5000]) {
            let mut items = order(size, 1, 2);
            items.sort_unstable();
            assert!(items.into_iter().eq(0..size));
        }
    }

    #[test]
    fn neighbours_are_scattered_and_each_epoch_differs() {
        let items = order(30_000, 0, 0);
        let gaps = items.windows(2).map(|pair| pair[0].abs_diff(pair[1]));
        // Two independent draws lie a third of the range apart on average.
        assert!((9_800..10_200).contains(&(gaps.sum::<usize>() / items.len())));
        for other in [order(30_000, 0, 1), order(30_000, 1, 0)] {
            assert!(items.iter().zip(other).filter(|(a, b)| *a == b).count() < 10);
        }
    }
}
