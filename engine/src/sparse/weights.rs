//! A network's weights as training gives them.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::head::HEAD;
use crate::encoding::sparse::INPUTS;

/// Row after row. The value's first layer is `N` wide, and the policy's `P`.
pub struct Weights {
    /// `inputs × N`
    pub value_table: Vec<f32>,
    /// `N`
    pub value_bias: Vec<f32>,
    /// `phases × views × N`: from the first layer's sums, before their activation, to the output.
    pub skip: Vec<f32>,
    /// `phases × views × N × HEAD`
    pub head: Vec<f32>,
    /// `phases × HEAD`
    pub head_bias: Vec<f32>,
    /// `phases × HEAD`
    pub output: Vec<f32>,
    /// `INPUTS × P`
    pub policy_table: Vec<f32>,
    /// `P`
    pub policy_bias: Vec<f32>,
    /// `move_rows × P`
    pub move_table: Vec<f32>,
}

/// What a kind of network fixes of the sizes of its [`Weights`].
pub(super) struct Shape {
    pub inputs: usize,
    pub views: usize,
    pub phases: usize,
    pub move_rows: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("{name} must hold {expected} finite numbers")]
pub struct ShapeError {
    name: &'static str,
    expected: usize,
}

impl Weights {
    /// They depend on `seed` alone, and are as costly as trained ones.
    pub(super) fn random(shape: &Shape, width: usize, policy_width: usize, seed: u64) -> Self {
        let mut drawn = 0_u64;
        let mut uniform = |count: usize, bound: f32| -> Vec<f32> {
            let draw = |_| {
                drawn += 1;
                f32::from(xxh3_64_with_seed(&drawn.to_le_bytes(), seed) as i16) / 32768.0 * bound
            };
            (0..count).map(draw).collect()
        };
        let fan_in = (width as f32).sqrt();
        let columns = shape.phases * shape.views * width;
        Weights {
            value_table: uniform(shape.inputs * width, 0.1),
            value_bias: uniform(width, 0.5),
            skip: uniform(columns, 0.5 / fan_in),
            head: uniform(columns * HEAD, 2.0 / fan_in),
            head_bias: uniform(shape.phases * HEAD, 0.1),
            output: uniform(shape.phases * HEAD, 0.5),
            policy_table: uniform(INPUTS * policy_width, 0.1),
            policy_bias: uniform(policy_width, 0.5),
            move_table: uniform(shape.move_rows * policy_width, 1.0),
        }
    }

    pub(super) fn check(&self, shape: &Shape) -> Result<(), ShapeError> {
        let (width, policy_width) = (self.value_bias.len().max(1), self.policy_bias.len().max(1));
        let columns = shape.phases * shape.views * width;
        let shapes = [
            ("value_table", &self.value_table, shape.inputs * width),
            ("value_bias", &self.value_bias, width),
            ("skip", &self.skip, columns),
            ("head", &self.head, columns * HEAD),
            ("head_bias", &self.head_bias, shape.phases * HEAD),
            ("output", &self.output, shape.phases * HEAD),
            ("policy_table", &self.policy_table, INPUTS * policy_width),
            ("policy_bias", &self.policy_bias, policy_width),
            (
                "move_table",
                &self.move_table,
                shape.move_rows * policy_width,
            ),
        ];
        for (name, numbers, expected) in shapes {
            if numbers.len() != expected || !numbers.iter().all(|x| x.is_finite()) {
                return Err(ShapeError { name, expected });
            }
        }
        Ok(())
    }
}
