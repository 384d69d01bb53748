//! The first layer: a row of weights for each input, summed in 16 bits.

use std::array;

use crate::encoding::sparse::{MAX_PIECES, PLACEMENTS};

/// Starts on a cache line, so that a row spans as few of them as it can.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Aligned<T>(pub T);

/// `N` neighbouring columns of the layer: as many as stay in registers while rows are added.
pub(super) struct Columns<const N: usize> {
    rows: Vec<Aligned<[i16; N]>>,
    /// What one integer step is worth in each column.
    step: [f32; N],
    bias: [f32; N],
}

impl<const N: usize> Columns<N> {
    /// Quantises the columns from `first` on of a table whose rows are as long as `bias`, and of which
    /// a position has up to `most_inputs`.
    ///
    /// Each column gets the finest step at which no position can overflow it, so that no weight is
    /// clipped, and training needs to know nothing of quantisation.
    pub fn new(table: &[f32], bias: &[f32], first: usize, most_inputs: usize) -> Self {
        let rows: Vec<[f32; N]> = table
            .chunks(bias.len())
            .map(|row| padded(row, first))
            .collect();
        // Rounding adds at most half a step per row.
        let room = f32::from(i16::MAX) - most_inputs as f32;
        let largest = |column| largest_sum(&rows, column, most_inputs);
        let step = array::from_fn(|column| (largest(column) / room).max(f32::MIN_POSITIVE));
        let quantised =
            |row: &[f32; N]| Aligned(array::from_fn(|i| (row[i] / step[i]).round() as i16));
        Columns {
            rows: rows.iter().map(quantised).collect(),
            step,
            bias: padded(bias, first),
        }
    }

    #[inline(always)]
    pub fn sum(&self, inputs: &[i16]) -> [f32; N] {
        let mut sums = [0_i16; N];
        for &input in inputs {
            for (sum, weight) in sums.iter_mut().zip(&self.rows[input as usize].0) {
                *sum = sum.wrapping_add(*weight);
            }
        }
        let mut out = self.bias;
        for ((out, sum), step) in out.iter_mut().zip(sums).zip(&self.step) {
            *out += f32::from(sum) * step;
        }
        out
    }
}

/// The `N` numbers from `first` on, with zeros past the end.
pub(super) fn padded<const N: usize>(numbers: &[f32], first: usize) -> [f32; N] {
    array::from_fn(|i| numbers.get(first + i).copied().unwrap_or(0.0))
}

/// A bound on the size of a column's sum. No two pieces share a placement, but any other row may recur.
fn largest_sum<const N: usize>(rows: &[[f32; N]], column: usize, most_inputs: usize) -> f32 {
    let mut sizes: Vec<f32> = rows.iter().map(|row| row[column].abs()).collect();
    let (placements, others) = sizes.split_at_mut(PLACEMENTS);
    let (largest, ..) = placements.select_nth_unstable_by(MAX_PIECES, |a, b| b.total_cmp(a));
    // Selection leaves them in an order that may differ between targets, and order changes a sum.
    largest.sort_by(f32::total_cmp);
    let of_others = (most_inputs - MAX_PIECES) as f32 * others.iter().copied().fold(0.0, f32::max);
    largest.iter().sum::<f32>() + of_others
}

/// The squared, clipped rectifier.
#[inline(always)]
pub(super) fn activate<const N: usize>(mut sums: [f32; N]) -> [f32; N] {
    for x in &mut sums {
        let clipped = x.clamp(0.0, 1.0);
        *x = clipped * clipped;
    }
    sums
}
