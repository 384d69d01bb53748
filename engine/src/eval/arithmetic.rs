//! `exp` and `ln` from additions and multiplications, which every CPU rounds alike.
//!
//! The system's own differ in the last bit between platforms, and so would the search.

use std::f32::consts::{LN_2, LOG2_E};

/// e to the `x`, to five digits. Saturates beyond ±80, and has no branch, so loops vectorise.
#[inline]
pub fn exp(x: f32) -> f32 {
    // Adding this leaves a float's nearest integer in the low bits of the sum.
    const ROUNDER: f32 = 12_582_912.0;
    let x = x.clamp(-80.0, 80.0);
    let shifted = x * LOG2_E + ROUNDER;
    let r = x - (shifted - ROUNDER) * LN_2;
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r / 120.0))));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// The natural logarithm of a positive, normal `x`, to within 2e-5.
#[inline]
pub fn ln(x: f32) -> f32 {
    let exponent = (x.to_bits() >> 23) as i32 - 127;
    let mantissa = f32::from_bits(x.to_bits() & 0x007f_ffff | 0x3f80_0000);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let s2 = s * s;
    exponent as f32 * LN_2 + 2.0 * s * (1.0 + s2 * (1.0 / 3.0 + s2 * (0.2 + s2 / 7.0)))
}

/// A win's logit as a value from -1 to 1: `2 * sigmoid(x) - 1`.
#[inline]
pub fn squash(x: f32) -> f32 {
    2.0 / (1.0 + exp(-x)) - 1.0
}

/// Turns logits into probabilities, in place.
pub fn softmax(logits: &mut [f32], temperature: f32) {
    let highest = logits.iter().copied().fold(f32::MIN, f32::max);
    let sharpness = temperature.recip();
    for logit in logits.iter_mut() {
        *logit = exp((*logit - highest) * sharpness);
    }
    let scale = logits.iter().sum::<f32>().recip();
    for weight in logits {
        *weight *= scale;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_the_system() {
        for step in -4000..4000 {
            let x = step as f32 / 100.0;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-5, "exp({x})");
            assert!((ln(x.exp()) - x).abs() < 2e-5, "ln(exp({x}))");
            assert!((squash(x) - (x / 2.0).tanh()).abs() < 1e-5, "squash({x})");
        }
        assert_eq!(
            [squash(f32::MIN), squash(0.0), squash(f32::MAX)],
            [-1.0, 0.0, 1.0]
        );
    }
}
