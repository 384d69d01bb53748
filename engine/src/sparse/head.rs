//! The value's layers after the first.

use std::array;

use super::layer::{Aligned, activate, padded};
use super::vector::Cpu;
use crate::eval::squash;

/// The width of the value's second layer.
pub const HEAD: usize = 16;

/// What the second layer and the skip hold for `N` neighbouring columns of the first.
pub(super) struct HeadRows<const N: usize> {
    skip: [f32; N],
    rows: [Aligned<[f32; HEAD]>; N],
}

impl<const N: usize> HeadRows<N> {
    pub fn new(skip: &[f32], head: &[f32], first: usize) -> Self {
        Self {
            skip: padded(skip, first),
            rows: array::from_fn(|i| Aligned(padded(head, (first + i) * HEAD))),
        }
    }
}

pub(super) struct Output {
    pub bias: [f32; HEAD],
    pub weights: [f32; HEAD],
}

/// A value in the making.
#[derive(Default)]
pub(super) struct Valuation {
    skipped: f32,
    /// Four sums, so that an addition need not wait for the one before it.
    partial: [[f32; HEAD]; 4],
}

impl Valuation {
    /// Takes in the first layer's `sums` for some columns.
    #[inline(always)]
    pub fn add<const N: usize>(&mut self, cpu: Cpu, sums: [f32; N], head: &HeadRows<N>) {
        self.skipped += cpu.dot(&sums, &head.skip);
        let hidden = activate(sums);
        for (hidden, rows) in hidden
            .as_chunks::<4>()
            .0
            .iter()
            .zip(head.rows.as_chunks::<4>().0)
        {
            for i in 0..4 {
                cpu.add_scaled(&mut self.partial[i], hidden[i], &rows[i].0);
            }
        }
    }

    #[inline(always)]
    pub fn finish(self, cpu: Cpu, output: &Output) -> f32 {
        let (mut head, [a, b, c, d]) = (output.bias, self.partial);
        for (i, x) in head.iter_mut().enumerate() {
            let sum = *x + (a[i] + b[i]) + (c[i] + d[i]);
            *x = if sum > 0.0 { sum } else { 0.0 };
        }
        squash(2.0 * (cpu.dot(&head, &output.weights) + self.skipped))
    }
}
