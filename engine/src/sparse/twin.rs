//! `twin-N`: one first layer, run on each side's view. `training/networks/families/sparse` has it
//! in torch.

use std::array;

use shakmaty::{Chess, Move, Position};

use super::head::{HEAD, HeadRows, Output, Valuation};
use super::layer::{Aligned, Columns, padded};
use super::network::input_count;
use super::vector::{Cpu, widest};
use super::weights::{Shape, ShapeError, Weights};
use crate::encoding::sparse::{self, View};
use crate::encoding::twin::{INPUTS, MAX_INPUTS, MOVE_ROWS, PHASES, phase};
use crate::eval::Evaluator;

pub const POLICY_WIDTH: usize = 64;
const BLOCK: usize = 128;
/// The policy's activations run from 0 to this, so that a logit's products fit in 32 bits.
const ACTIVE: f32 = 1023.0;
/// Four rows of a move are summed in 16 bits.
const LARGEST_WEIGHT: f32 = (i16::MAX / 4) as f32;
const SHAPE: Shape = Shape {
    inputs: INPUTS,
    views: 2,
    phases: PHASES,
    move_rows: MOVE_ROWS,
};

pub struct Twin {
    value: Vec<ValueBlock>,
    outputs: [Output; PHASES],
    policy: Columns<POLICY_WIDTH>,
    moves: Vec<Aligned<[i16; POLICY_WIDTH]>>,
    /// What one integer step of a logit is worth.
    logit_step: f32,
}

struct ValueBlock {
    columns: Columns<BLOCK>,
    /// For each phase, the mover's view and then the opponent's.
    heads: Vec<HeadRows<BLOCK>>,
}

impl Twin {
    pub fn new(weights: &Weights) -> Result<Self, ShapeError> {
        weights.check(&SHAPE)?;
        let width = weights.value_bias.len();
        let value_block = |first| {
            let heads = weights
                .skip
                .chunks(width)
                .zip(weights.head.chunks(width * HEAD));
            ValueBlock {
                columns: Columns::new(&weights.value_table, &weights.value_bias, first, MAX_INPUTS),
                heads: heads
                    .map(|(skip, head)| HeadRows::new(skip, head, first))
                    .collect(),
            }
        };
        let sizes = weights.move_table.iter().map(|weight| weight.abs());
        let step = sizes.fold(f32::MIN_POSITIVE, f32::max) / LARGEST_WEIGHT;
        let quantised = |row| Aligned(padded(row, 0).map(|weight| (weight / step).round() as i16));
        let (table, bias) = (&weights.policy_table, &weights.policy_bias);
        Ok(Twin {
            value: (0..width).step_by(BLOCK).map(value_block).collect(),
            outputs: array::from_fn(|phase| Output {
                bias: padded(&weights.head_bias, phase * HEAD),
                weights: padded(&weights.output, phase * HEAD),
            }),
            policy: Columns::new(table, bias, 0, sparse::MAX_INPUTS),
            moves: weights
                .move_table
                .chunks(bias.len())
                .map(quantised)
                .collect(),
            logit_step: step / ACTIVE,
        })
    }

    #[cfg(test)]
    pub(super) fn untrained(width: usize, seed: u64) -> Self {
        Twin::new(&Weights::random(&SHAPE, width, POLICY_WIDTH, seed)).unwrap()
    }

    #[inline(always)]
    pub(super) fn value_on(&self, cpu: Cpu, position: &Chess) -> f32 {
        let (views, phase) = (View::new(position).both_views(), phase(position.board()));
        let mut valuation = Valuation::default();
        for block in &self.value {
            for (rows, head) in views.rows.iter().zip(&block.heads[2 * phase..]) {
                valuation.add(cpu, block.columns.sum(&rows[..views.count]), head);
            }
        }
        valuation.finish(cpu, &self.outputs[phase])
    }

    #[inline(always)]
    pub(super) fn policy_on(&self, position: &Chess, moves: &[Move], logits: &mut [f32]) {
        let view = View::new(position);
        let sums = self.policy.sum(&view.inputs()[..input_count(position)]);
        let mut hidden = [0_i16; POLICY_WIDTH];
        for (hidden, sum) in hidden.iter_mut().zip(sums) {
            // Adding this leaves a float's nearest integer in its low bits, without a branch.
            const ROUNDER: f32 = 12_582_912.0;
            *hidden = (sum.clamp(0.0, 1.0) * ACTIVE + ROUNDER).to_bits() as i16;
        }
        for (logit, &m) in logits.iter_mut().zip(moves) {
            let mut weights = [0_i16; POLICY_WIDTH];
            for number in view.four_move_rows(m) {
                for (sum, weight) in weights.iter_mut().zip(&self.moves[number as usize].0) {
                    *sum += weight;
                }
            }
            let mut total = 0;
            for (&weight, &hidden) in weights.iter().zip(&hidden) {
                total += i32::from(weight) * i32::from(hidden);
            }
            *logit = total as f32 * self.logit_step;
        }
    }
}

impl Evaluator for Twin {
    fn value(&self, position: &Chess) -> f32 {
        widest(
            #[inline(always)]
            |cpu| self.value_on(cpu, position),
        )
    }

    fn policy(&self, position: &Chess, moves: &[Move], logits: &mut [f32]) {
        widest(
            #[inline(always)]
            |_| self.policy_on(position, moves, logits),
        );
    }

    fn settles(&self) -> bool {
        true
    }
}
