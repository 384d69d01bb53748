//! An evaluator that costs next to nothing, for timing the tree alone.

use shakmaty::{Chess, Move};

use super::Evaluator;
use crate::rules::key;

/// Values and logits drawn from a position's key, spread as those of lc0's `random` backend are,
/// so that the two grow trees of a like shape.
pub struct Random;

impl Evaluator for Random {
    fn value(&self, position: &Chess) -> f32 {
        2.0 * fraction(key(position)) - 1.0
    }

    fn policy(&self, position: &Chess, _moves: &[Move], logits: &mut [f32]) {
        let mut state = key(position) | 1;
        for logit in logits {
            state = state.wrapping_mul(0xd134_2543_de82_ef95);
            *logit = 3.0 * fraction(state);
        }
    }
}

fn fraction(bits: u64) -> f32 {
    (bits >> 40) as f32 / (1 << 24) as f32
}
