//! The sparse networks' costly layers, forward and backward, for training on a CPU.
//!
//! Matrices are flat, row after row, and a row is `blocks` blocks of `N` columns long. A negative
//! row number ends a list.

use super::head::HEAD;
use super::layer::activate;
use super::vector::widest;

/// Lists of row numbers, each `length` long.
#[derive(Clone, Copy)]
pub struct Lists<'a, T> {
    pub numbers: &'a [T],
    pub length: usize,
}

/// `sums[i]` = the sum of `table[n]` over each `n` of `lists[i]`.
pub fn gather<const N: usize>(
    table: &[[f32; N]],
    blocks: usize,
    lists: Lists<i16>,
    sums: &mut [[f32; N]],
) {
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
                    let mut sum = [0.0; N];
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
pub fn scatter<const N: usize>(
    sums: &[[f32; N]],
    blocks: usize,
    lists: Lists<i16>,
    table: &mut [[f32; N]],
) {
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
    &list[..list.iter().filter(|&&number| number >= 0).count()]
}

/// What the value's second layer makes of one position: [`HEAD`] sums, then the skip.
pub type Projected = [f32; HEAD + 1];

const SKIP: usize = HEAD;
const BIAS: usize = HEAD + 1;
/// Of one phase's weights: one for each part of [`Projected`], then the bias.
pub const PROJECTION_ROWS: usize = BIAS + 1;

/// The value's second layer. Each position takes the `weights` of its phase.
pub struct Projection<'a, const N: usize> {
    pub sums: &'a [[f32; N]],
    pub phases: &'a [i16],
    pub weights: &'a [[f32; N]],
    pub blocks: usize,
}

impl<const N: usize> Projection<'_, N> {
    pub fn forward(&self, out: &mut [Projected]) {
        let (blocks, by_column) = (self.blocks, self.head_by_column());
        let by_column = by_column.as_chunks::<N>().0;
        widest(
            #[inline(always)]
            |cpu| {
                for ((sums, &phase), out) in self.sums.chunks(blocks).zip(self.phases).zip(out) {
                    // Four sums, so that an addition need not wait for the one before it.
                    let (mut partial, mut skipped) = ([[0.0; HEAD]; 4], 0.0);
                    for (block, &(mut sum)) in sums.iter().enumerate() {
                        cpu.add_scaled(&mut sum, 1.0, &self.weights[self.at(phase, BIAS, block)]);
                        skipped += cpu.dot(&sum, &self.weights[self.at(phase, SKIP, block)]);
                        let columns = by_column[phase as usize * blocks + block]
                            .as_chunks::<4>()
                            .0;
                        for (hidden, columns) in
                            activate(sum).as_chunks::<4>().0.iter().zip(columns)
                        {
                            for i in 0..4 {
                                cpu.add_scaled(&mut partial[i], hidden[i], &columns[i]);
                            }
                        }
                    }
                    let [mut total, others @ ..] = partial;
                    for other in &others {
                        cpu.add_scaled(&mut total, 1.0, other);
                    }
                    out[..HEAD].copy_from_slice(&total);
                    out[SKIP] = skipped;
                }
            },
        );
    }

    /// Writes the gradient of `sums` and adds to that of `weights`, given that of the output.
    pub fn backward(
        &self,
        of_out: &[Projected],
        of_sums: &mut [[f32; N]],
        of_weights: &mut [[f32; N]],
    ) {
        let (weights, blocks) = (self.weights, self.blocks);
        widest(
            #[inline(always)]
            |cpu| {
                let positions = self.sums.chunks(blocks).zip(self.phases);
                for ((sums, &phase), (of_sums, of_out)) in
                    positions.zip(of_sums.chunks_mut(blocks).zip(of_out))
                {
                    let (live, count) = nonzero(of_out);
                    for (block, (&(mut sum), of_sum)) in sums.iter().zip(of_sums).enumerate() {
                        let at = |row: usize| self.at(phase, row, block);
                        cpu.add_scaled(&mut sum, 1.0, &weights[at(BIAS)]);
                        let (hidden, mut slopes) = (activate(sum), [0.0; N]);
                        for &row in &live[..count] {
                            cpu.add_scaled(&mut slopes, of_out[row], &weights[at(row)]);
                            cpu.add_scaled(&mut of_weights[at(row)], of_out[row], &hidden);
                        }
                        for (slope, &x) in slopes.iter_mut().zip(&sum) {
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

    #[inline(always)]
    fn at(&self, phase: i16, row: usize, block: usize) -> usize {
        (phase as usize * PROJECTION_ROWS + row) * self.blocks + block
    }

    fn head_by_column(&self) -> Vec<[f32; HEAD]> {
        let width = self.blocks * N;
        let phases = self.weights.as_flattened().chunks(PROJECTION_ROWS * width);
        let column = |rows: &[f32], at: usize| std::array::from_fn(|row| rows[row * width + at]);
        phases
            .flat_map(|rows| (0..width).map(move |at| column(rows, at)))
            .collect()
    }
}

/// The places of the head's sums that have a gradient, and their count. Most are cut off by a ReLU.
#[inline(always)]
fn nonzero(slopes: &Projected) -> ([usize; HEAD], usize) {
    let (mut places, mut count) = ([0; HEAD], 0);
    for (place, &slope) in slopes[..HEAD].iter().enumerate() {
        places[count] = place;
        count += usize::from(slope != 0.0);
    }
    (places, count)
}

/// What the logits of a batch of positions are made from. The policy is one block wide, and a move
/// has `R` rows.
pub struct Policy<'a, const N: usize, const R: usize> {
    pub hidden: &'a [[f32; N]],
    pub table: &'a [[f32; N]],
    pub moves: Lists<'a, [i16; R]>,
}

impl<const N: usize, const R: usize> Policy<'_, N, R> {
    /// `logits[i][j]` = `hidden[i]` · the sum of the rows of `moves[i][j]`. Padding is left alone.
    pub fn forward(&self, logits: &mut [f32]) {
        widest(
            #[inline(always)]
            |cpu| {
                for ((hidden, moves), logits) in
                    self.positions().zip(logits.chunks_mut(self.moves.length))
                {
                    for (rows, logit) in moves.iter().take_while(|rows| rows[0] >= 0).zip(logits) {
                        let mut sum = [0.0; N];
                        for &number in rows {
                            cpu.add_scaled(&mut sum, 1.0, &self.table[number as usize]);
                        }
                        *logit = cpu.dot(hidden, &sum);
                    }
                }
            },
        );
    }

    /// Writes the gradient of `hidden` and adds to that of `table`, given that of the logits.
    pub fn backward(
        &self,
        of_logits: &[f32],
        of_hidden: &mut [[f32; N]],
        of_table: &mut [[f32; N]],
    ) {
        widest(
            #[inline(always)]
            |cpu| {
                let gradients = of_logits.chunks(self.moves.length).zip(of_hidden);
                for ((&hidden, moves), (of_logits, of_hidden)) in self.positions().zip(gradients) {
                    let mut slopes = [0.0; N];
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
    fn positions(&self) -> impl Iterator<Item = (&[f32; N], &[[i16; R]])> {
        self.hidden
            .iter()
            .zip(self.moves.numbers.chunks(self.moves.length))
    }
}
