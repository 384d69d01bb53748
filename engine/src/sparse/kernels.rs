//! The sparse network's costly layers, forward and backward, for training on a CPU.
//!
//! Matrices are flat, row after row, and a row is `blocks` blocks long. A negative row number
//! ends a list.

use super::layer::activate;
use super::network::HEAD;
use super::vector::widest;

/// As many columns as stay in registers. The policy is one block wide.
pub const BLOCK: usize = 32;
pub type Block = [f32; BLOCK];

/// Lists of row numbers, each `length` long.
#[derive(Clone, Copy)]
pub struct Lists<'a, T> {
    pub numbers: &'a [T],
    pub length: usize,
}

/// `sums[i]` = the sum of `table[n]` over each `n` of `lists[i]`.
pub fn gather(table: &[Block], blocks: usize, lists: Lists<i16>, sums: &mut [Block]) {
    widest(
        #[inline(always)]
        |cpu| {
            for (list, sums) in lists
                .numbers
                .chunks(lists.length)
                .zip(sums.chunks_mut(blocks))
            {
                let list = unpadded(list);
                for (block, out) in sums.iter_mut().enumerate() {
                    let mut sum = [0.0; BLOCK];
                    for &number in list {
                        cpu.add_scaled(&mut sum, 1.0, &table[number as usize * blocks + block]);
                    }
                    *out = sum;
                }
            }
        },
    );
}

/// The gradient of [`gather`]: `table[n] += sums[i]` for each `n` of `lists[i]`.
pub fn scatter(sums: &[Block], blocks: usize, lists: Lists<i16>, table: &mut [Block]) {
    widest(
        #[inline(always)]
        |cpu| {
            for (list, sums) in lists.numbers.chunks(lists.length).zip(sums.chunks(blocks)) {
                let list = unpadded(list);
                for (block, &sum) in sums.iter().enumerate() {
                    for &number in list {
                        cpu.add_scaled(&mut table[number as usize * blocks + block], 1.0, &sum);
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn unpadded(list: &[i16]) -> &[i16] {
    &list[..list
        .iter()
        .position(|&number| number < 0)
        .unwrap_or(list.len())]
}

/// What the value's second layer makes of one position: [`HEAD`] sums, then the skip.
pub type Projected = [f32; HEAD + 1];

/// The value's second layer. `weights` has a row for each part of [`Projected`], then the bias.
pub struct Projection<'a> {
    pub sums: &'a [Block],
    pub weights: &'a [Block],
    pub blocks: usize,
}

const SKIP: usize = HEAD;
const BIAS: usize = HEAD + 1;

impl Projection<'_> {
    pub const ROWS: usize = BIAS + 1;

    pub fn forward(&self, out: &mut [Projected]) {
        let Projection {
            sums,
            weights,
            blocks,
        } = *self;
        let mut hidden = vec![[0.0; BLOCK]; blocks];
        let mut biased = hidden.clone();
        widest(
            #[inline(always)]
            |cpu| {
                let row = |number: usize| weights[number * blocks..][..blocks].as_flattened();
                for (sums, out) in sums.chunks(blocks).zip(out) {
                    for (block, &(mut sum)) in sums.iter().enumerate() {
                        cpu.add_scaled(&mut sum, 1.0, &weights[BIAS * blocks + block]);
                        (biased[block], hidden[block]) = (sum, activate(sum));
                    }
                    for (number, out) in out[..HEAD].iter_mut().enumerate() {
                        *out = cpu.dot(hidden.as_flattened(), row(number));
                    }
                    out[SKIP] = cpu.dot(biased.as_flattened(), row(SKIP));
                }
            },
        );
    }

    /// Writes the gradient of `sums` and adds to that of `weights`, given that of the output.
    pub fn backward(&self, of_out: &[Projected], of_sums: &mut [Block], of_weights: &mut [Block]) {
        let Projection {
            sums,
            weights,
            blocks,
        } = *self;
        widest(
            #[inline(always)]
            |cpu| {
                for ((sums, of_sums), of_out) in sums
                    .chunks(blocks)
                    .zip(of_sums.chunks_mut(blocks))
                    .zip(of_out)
                {
                    for (block, (&(mut sum), of_sum)) in sums.iter().zip(of_sums).enumerate() {
                        let at = |number: usize| number * blocks + block;
                        cpu.add_scaled(&mut sum, 1.0, &weights[at(BIAS)]);
                        let (hidden, mut slopes) = (activate(sum), [0.0; BLOCK]);
                        for (number, &slope) in of_out[..HEAD].iter().enumerate() {
                            cpu.add_scaled(&mut slopes, slope, &weights[at(number)]);
                            cpu.add_scaled(&mut of_weights[at(number)], slope, &hidden);
                        }
                        for (slope, x) in slopes.iter_mut().zip(sum) {
                            *slope *= if (x > 0.0) & (x < 1.0) { 2.0 * x } else { 0.0 };
                        }
                        cpu.add_scaled(&mut slopes, of_out[SKIP], &weights[at(SKIP)]);
                        cpu.add_scaled(&mut of_weights[at(SKIP)], of_out[SKIP], &sum);
                        cpu.add_scaled(&mut of_weights[at(BIAS)], 1.0, &slopes);
                        *of_sum = slopes;
                    }
                }
            },
        );
    }
}

/// What the logits of a batch of positions are made from.
pub struct Policy<'a> {
    pub hidden: &'a [Block],
    pub table: &'a [Block],
    pub moves: Lists<'a, [i16; 3]>,
}

impl Policy<'_> {
    /// `logits[i][j]` = `hidden[i]` · the sum of the rows of `moves[i][j]`. Padding is left alone.
    pub fn forward(&self, logits: &mut [f32]) {
        let row = |number: i16| &self.table[number as usize];
        widest(
            #[inline(always)]
            |cpu| {
                for ((hidden, moves), logits) in
                    self.positions().zip(logits.chunks_mut(self.moves.length))
                {
                    for (&[a, b, c], logit) in
                        moves.iter().take_while(|rows| rows[0] >= 0).zip(logits)
                    {
                        *logit = cpu.dot_with_sum(hidden, [row(a), row(b), row(c)]);
                    }
                }
            },
        );
    }

    /// Writes the gradient of `hidden` and adds to that of `table`, given that of the logits.
    pub fn backward(&self, of_logits: &[f32], of_hidden: &mut [Block], of_table: &mut [Block]) {
        widest(
            #[inline(always)]
            |cpu| {
                let gradients = of_logits.chunks(self.moves.length).zip(of_hidden);
                for ((&hidden, moves), (of_logits, of_hidden)) in self.positions().zip(gradients) {
                    let mut slopes = [0.0; BLOCK];
                    for (rows, &slope) in
                        moves.iter().take_while(|rows| rows[0] >= 0).zip(of_logits)
                    {
                        for &number in rows {
                            cpu.add_scaled(&mut slopes, slope, &self.table[number as usize]);
                            cpu.add_scaled(&mut of_table[number as usize], slope, &hidden);
                        }
                    }
                    *of_hidden = slopes;
                }
            },
        );
    }

    #[inline(always)]
    fn positions(&self) -> impl Iterator<Item = (&Block, &[[i16; 3]])> {
        self.hidden
            .iter()
            .zip(self.moves.numbers.chunks(self.moves.length))
    }
}
