//! The value and policy of a position. `training/networks/families/sparse` has it in torch.

use std::array;

use shakmaty::{Chess, Move, Position};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::layer::{Aligned, Columns, activate, padded};
use super::vector::{Cpu, widest};
use crate::encoding::sparse::{INPUTS, MAX_INPUTS, MOVE_ROWS, View};
use crate::eval::{Evaluator, squash};

/// The width of the value's second layer.
pub const HEAD: usize = 16;
const VALUE_BLOCK: usize = 64;
const POLICY_BLOCK: usize = 32;

/// A network's weights, row after row. The value is `N` wide and the policy `P`.
pub struct Weights {
    /// `INPUTS × N`
    pub value_table: Vec<f32>,
    /// `N`
    pub value_bias: Vec<f32>,
    /// `N`: from the first layer's sums, before their activation, straight to the output.
    pub skip: Vec<f32>,
    /// `N × HEAD`
    pub head: Vec<f32>,
    /// `HEAD`
    pub head_bias: Vec<f32>,
    /// `HEAD`
    pub output: Vec<f32>,
    /// `INPUTS × P`
    pub policy_table: Vec<f32>,
    /// `P`
    pub policy_bias: Vec<f32>,
    /// `MOVE_ROWS × P`
    pub move_table: Vec<f32>,
}

#[derive(Debug, thiserror::Error)]
#[error("{name} must hold {expected} finite numbers")]
pub struct ShapeError {
    name: &'static str,
    expected: usize,
}

pub struct Network {
    value: Vec<ValueBlock>,
    head_bias: [f32; HEAD],
    output: [f32; HEAD],
    policy: Vec<PolicyBlock>,
}

struct ValueBlock {
    columns: Columns<VALUE_BLOCK>,
    skip: [f32; VALUE_BLOCK],
    head: [Aligned<[f32; HEAD]>; VALUE_BLOCK],
}

struct PolicyBlock {
    columns: Columns<POLICY_BLOCK>,
    moves: Vec<Aligned<[f32; POLICY_BLOCK]>>,
}

impl Network {
    pub fn new(weights: &Weights) -> Result<Self, ShapeError> {
        weights.check()?;
        let (width, policy_width) = (weights.value_bias.len(), weights.policy_bias.len());
        let value_block = |first| ValueBlock {
            columns: Columns::new(&weights.value_table, &weights.value_bias, first),
            skip: padded(&weights.skip, first),
            head: array::from_fn(|i| Aligned(padded(&weights.head, (first + i) * HEAD))),
        };
        let policy_block = |first| PolicyBlock {
            columns: Columns::new(&weights.policy_table, &weights.policy_bias, first),
            moves: weights
                .move_table
                .chunks(policy_width)
                .map(|row| Aligned(padded(row, first)))
                .collect(),
        };
        Ok(Network {
            value: (0..width).step_by(VALUE_BLOCK).map(value_block).collect(),
            head_bias: padded(&weights.head_bias, 0),
            output: padded(&weights.output, 0),
            policy: (0..policy_width)
                .step_by(POLICY_BLOCK)
                .map(policy_block)
                .collect(),
        })
    }

    /// Random weights that depend on `seed` alone: as costly as trained ones, for benchmarks.
    pub fn untrained(width: usize, seed: u64) -> Self {
        let width = width.max(1);
        let mut drawn = 0_u64;
        let mut uniform = |count: usize, bound: f32| -> Vec<f32> {
            let draw = |_| {
                drawn += 1;
                f32::from(xxh3_64_with_seed(&drawn.to_le_bytes(), seed) as i16) / 32768.0 * bound
            };
            (0..count).map(draw).collect()
        };
        let fan_in = (width as f32).sqrt();
        let weights = Weights {
            value_table: uniform(INPUTS * width, 0.1),
            value_bias: uniform(width, 0.5),
            skip: uniform(width, 0.5 / fan_in),
            head: uniform(width * HEAD, 2.0 / fan_in),
            head_bias: uniform(HEAD, 0.1),
            output: uniform(HEAD, 0.5),
            policy_table: uniform(INPUTS * POLICY_BLOCK, 0.1),
            policy_bias: uniform(POLICY_BLOCK, 0.5),
            move_table: uniform(MOVE_ROWS * POLICY_BLOCK, 1.0),
        };
        Network::new(&weights).expect("the weights were made in the right shapes")
    }

    #[inline(always)]
    fn value_on(&self, cpu: Cpu, position: &Chess) -> f32 {
        let inputs = View::new(position).inputs();
        let inputs = &inputs[..input_count(position)];
        let mut skipped = 0.0;
        // Four sums, so that an addition need not wait for the one before it.
        let mut partial = [[0.0; HEAD]; 4];
        for block in &self.value {
            let sums = block.columns.sum(inputs);
            skipped += cpu.dot(&sums, &block.skip);
            let hidden = activate(sums);
            for (hidden, rows) in hidden
                .as_chunks::<4>()
                .0
                .iter()
                .zip(block.head.as_chunks::<4>().0)
            {
                for i in 0..4 {
                    cpu.add_scaled(&mut partial[i], hidden[i], &rows[i].0);
                }
            }
        }
        let mut head = self.head_bias;
        for (i, x) in head.iter_mut().enumerate() {
            let sum = *x + (partial[0][i] + partial[1][i]) + (partial[2][i] + partial[3][i]);
            *x = if sum > 0.0 { sum } else { 0.0 };
        }
        squash(2.0 * (cpu.dot(&head, &self.output) + skipped))
    }

    #[inline(always)]
    fn policy_on(&self, cpu: Cpu, position: &Chess, moves: &[Move], logits: &mut [f32]) {
        let view = View::new(position);
        let inputs = view.inputs();
        logits[..moves.len()].fill(0.0);
        for block in &self.policy {
            let hidden = activate(block.columns.sum(&inputs[..input_count(position)]));
            for (logit, &m) in logits.iter_mut().zip(moves) {
                let [a, b, c] = view.move_rows(m);
                let row = |number: i16| &block.moves[number as usize].0;
                *logit += cpu.dot_with_sum(&hidden, [row(a), row(b), row(c)]);
            }
        }
    }
}

impl Evaluator for Network {
    fn value(&self, position: &Chess) -> f32 {
        widest(
            #[inline(always)]
            |cpu| self.value_on(cpu, position),
        )
    }

    fn policy(&self, position: &Chess, moves: &[Move], logits: &mut [f32]) {
        widest(
            #[inline(always)]
            |cpu| self.policy_on(cpu, position, moves, logits),
        );
    }

    fn settles(&self) -> bool {
        true
    }
}

impl Weights {
    fn check(&self) -> Result<(), ShapeError> {
        let (width, policy_width) = (self.value_bias.len().max(1), self.policy_bias.len().max(1));
        let shapes = [
            ("value_table", &self.value_table, INPUTS * width),
            ("value_bias", &self.value_bias, width),
            ("skip", &self.skip, width),
            ("head", &self.head, width * HEAD),
            ("head_bias", &self.head_bias, HEAD),
            ("output", &self.output, HEAD),
            ("policy_table", &self.policy_table, INPUTS * policy_width),
            ("policy_bias", &self.policy_bias, policy_width),
            ("move_table", &self.move_table, MOVE_ROWS * policy_width),
        ];
        for (name, numbers, expected) in shapes {
            if numbers.len() != expected || !numbers.iter().all(|x| x.is_finite()) {
                return Err(ShapeError { name, expected });
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn input_count(position: &Chess) -> usize {
    MAX_INPUTS.min(2 * position.board().occupied().count())
}

#[cfg(test)]
mod tests;
