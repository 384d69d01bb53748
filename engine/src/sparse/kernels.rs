//! The sparse layers' forward and backward passes, for training on a CPU.
//!
//! Matrices are flat, row after row, and `width` columns wide. A negative row number ends a list.

use super::vector::{LANES, add_scaled, dot_with_sum, widest};

/// The policy's width must be a multiple of this.
pub const POLICY_STEP: usize = LANES;

/// Lists of row numbers, each `length` long.
#[derive(Clone, Copy)]
pub struct Lists<'a, T> {
    pub numbers: &'a [T],
    pub length: usize,
}

/// `sums[i] += table[n]` for each `n` of `lists[i]`.
pub fn gather(table: &[f32], width: usize, lists: Lists<i16>, sums: &mut [f32]) {
    widest(
        #[inline(always)]
        || {
            for (list, sum) in lists
                .numbers
                .chunks(lists.length)
                .zip(sums.chunks_mut(width))
            {
                for &number in list.iter().take_while(|&&number| number >= 0) {
                    add_scaled(sum, 1.0, row(table, width, number));
                }
            }
        },
    );
}

/// The gradient of [`gather`]: `table[n] += sums[i]` for each `n` of `lists[i]`.
pub fn scatter(sums: &[f32], width: usize, lists: Lists<i16>, table: &mut [f32]) {
    widest(
        #[inline(always)]
        || {
            for (list, sum) in lists.numbers.chunks(lists.length).zip(sums.chunks(width)) {
                for &number in list.iter().take_while(|&&number| number >= 0) {
                    add_scaled(row_mut(table, width, number), 1.0, sum);
                }
            }
        },
    );
}

/// What the logits of a batch of positions are made from.
pub struct Policy<'a> {
    pub hidden: &'a [f32],
    pub table: &'a [f32],
    pub width: usize,
    pub moves: Lists<'a, [i16; 3]>,
}

impl Policy<'_> {
    /// `logits[i][j] = hidden[i] · (the sum of the three rows of moves[i][j])`. Padding is left alone.
    pub fn forward(&self, logits: &mut [f32]) {
        let Policy {
            table,
            width,
            moves,
            ..
        } = *self;
        widest(
            #[inline(always)]
            || {
                for ((hidden, moves), logits) in
                    self.positions().zip(logits.chunks_mut(moves.length))
                {
                    for (&[a, b, c], logit) in
                        moves.iter().take_while(|rows| rows[0] >= 0).zip(logits)
                    {
                        let rows = [
                            row(table, width, a),
                            row(table, width, b),
                            row(table, width, c),
                        ];
                        *logit = dot_with_sum(hidden, rows);
                    }
                }
            },
        );
    }

    /// Adds to the gradients of `hidden` and `table`, given that of the logits.
    pub fn backward(&self, of_logits: &[f32], of_hidden: &mut [f32], of_table: &mut [f32]) {
        let Policy {
            table,
            width,
            moves,
            ..
        } = *self;
        widest(
            #[inline(always)]
            || {
                let gradients = of_logits
                    .chunks(moves.length)
                    .zip(of_hidden.chunks_mut(width));
                for ((hidden, moves), (of_logits, of_hidden)) in self.positions().zip(gradients) {
                    for (rows, &slope) in
                        moves.iter().take_while(|rows| rows[0] >= 0).zip(of_logits)
                    {
                        for &number in rows {
                            add_scaled(of_hidden, slope, row(table, width, number));
                            add_scaled(row_mut(of_table, width, number), slope, hidden);
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn positions(&self) -> impl Iterator<Item = (&[f32], &[[i16; 3]])> {
        self.hidden
            .chunks(self.width)
            .zip(self.moves.numbers.chunks(self.moves.length))
    }
}

#[inline(always)]
fn row(table: &[f32], width: usize, number: i16) -> &[f32] {
    &table[number as usize * width..][..width]
}

#[inline(always)]
fn row_mut(table: &mut [f32], width: usize, number: i16) -> &mut [f32] {
    &mut table[number as usize * width..][..width]
}
