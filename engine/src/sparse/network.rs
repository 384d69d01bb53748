//! `sparse-N`: the value and policy of a position. `training/networks/families/sparse` has it in torch.

use shakmaty::{Chess, Move, Position};

use super::head::{HeadRows, Output, Valuation};
use super::layer::{Aligned, Columns, activate, padded};
use super::vector::{Cpu, widest};
use super::weights::{Shape, ShapeError, Weights};
use crate::encoding::sparse::{INPUTS, MAX_INPUTS, MOVE_ROWS, View};
use crate::eval::Evaluator;

const VALUE_BLOCK: usize = 64;
const POLICY_BLOCK: usize = 32;
const SHAPE: Shape = Shape {
    inputs: INPUTS,
    views: 1,
    phases: 1,
    move_rows: MOVE_ROWS,
};

pub struct Network {
    value: Vec<ValueBlock>,
    output: Output,
    policy: Vec<PolicyBlock>,
}

struct ValueBlock {
    columns: Columns<VALUE_BLOCK>,
    head: HeadRows<VALUE_BLOCK>,
}

struct PolicyBlock {
    columns: Columns<POLICY_BLOCK>,
    moves: Vec<Aligned<[f32; POLICY_BLOCK]>>,
}

impl Network {
    pub fn new(weights: &Weights) -> Result<Self, ShapeError> {
        weights.check(&SHAPE)?;
        let (width, policy_width) = (weights.value_bias.len(), weights.policy_bias.len());
        let value_block = |first| ValueBlock {
            columns: Columns::new(&weights.value_table, &weights.value_bias, first, MAX_INPUTS),
            head: HeadRows::new(&weights.skip, &weights.head, first),
        };
        let policy_block = |first| PolicyBlock {
            columns: Columns::new(
                &weights.policy_table,
                &weights.policy_bias,
                first,
                MAX_INPUTS,
            ),
            moves: weights
                .move_table
                .chunks(policy_width)
                .map(|row| Aligned(padded(row, first)))
                .collect(),
        };
        Ok(Network {
            value: (0..width).step_by(VALUE_BLOCK).map(value_block).collect(),
            output: Output {
                bias: padded(&weights.head_bias, 0),
                weights: padded(&weights.output, 0),
            },
            policy: (0..policy_width)
                .step_by(POLICY_BLOCK)
                .map(policy_block)
                .collect(),
        })
    }

    /// Random weights that depend on `seed` alone: as costly as trained ones, for benchmarks.
    pub fn untrained(width: usize, seed: u64) -> Self {
        let weights = Weights::random(&SHAPE, width.max(1), POLICY_BLOCK, seed);
        Network::new(&weights).expect("the weights were made in the right shapes")
    }

    #[inline(always)]
    fn value_on(&self, cpu: Cpu, position: &Chess) -> f32 {
        let inputs = View::new(position).inputs();
        let inputs = &inputs[..input_count(position)];
        let mut valuation = Valuation::default();
        for block in &self.value {
            valuation.add(cpu, block.columns.sum(inputs), &block.head);
        }
        valuation.finish(cpu, &self.output)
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

#[inline(always)]
pub(super) fn input_count(position: &Chess) -> usize {
    MAX_INPUTS.min(2 * position.board().occupied().count())
}

#[cfg(test)]
mod tests;
