//! Vector instructions, chosen at run time, for code that is written once in portable Rust.

/// How many partial sums a dot product keeps.
pub(super) const LANES: usize = 8;

/// Runs `work`, compiled for the widest instructions that this CPU has.
///
/// Only what is inlined into `work` gains, so the closure and its callees are `#[inline(always)]`.
/// Arm needs no choice: NEON is part of its baseline.
#[inline(always)]
pub(super) fn widest<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
        {
            // SAFETY: the CPU has every feature that `with_avx2` is compiled for.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

/// Adds `factor` times `source` to `target`.
#[inline(always)]
pub(super) fn add_scaled(target: &mut [f32], factor: f32, source: &[f32]) {
    for (sum, x) in target.iter_mut().zip(source) {
        *sum += factor * x;
    }
}

/// `hidden · (a + b + c)`, for a length that is a multiple of [`LANES`].
#[inline(always)]
pub(super) fn dot_with_sum(hidden: &[f32], rows: [&[f32]; 3]) -> f32 {
    let (hidden, _) = hidden.as_chunks::<LANES>();
    let [a, b, c] = rows;
    let (a, b, c) = (
        a.as_chunks::<LANES>().0,
        b.as_chunks::<LANES>().0,
        c.as_chunks::<LANES>().0,
    );
    let mut sums = [0.0; LANES];
    for (((hidden, a), b), c) in hidden.iter().zip(a).zip(b).zip(c) {
        for lane in 0..LANES {
            sums[lane] += hidden[lane] * (a[lane] + b[lane] + c[lane]);
        }
    }
    total(sums)
}

/// `a · b`, for a length that is a multiple of [`LANES`].
#[inline(always)]
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; LANES];
    for (a, b) in a
        .as_chunks::<LANES>()
        .0
        .iter()
        .zip(b.as_chunks::<LANES>().0)
    {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    total(sums)
}

#[inline(always)]
fn total(x: [f32; LANES]) -> f32 {
    ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))
}
