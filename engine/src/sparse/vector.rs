//! Vector instructions, chosen at run time. Each lane gets the same arithmetic on every path.

const LANES: usize = 8;
type Lanes = [f32; LANES];

/// The instructions that the code in hand may use. After inlining, the flag is a constant.
#[derive(Clone, Copy)]
pub(crate) struct Cpu {
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    avx2: bool,
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    avx512: bool,
}

/// Runs `work`, compiled for the widest instructions that this CPU has.
///
/// Only what is inlined into `work` gains, so the closure and its callees are `#[inline(always)]`.
/// Arm needs no choice: NEON is part of its baseline.
#[inline(always)]
pub(crate) fn widest<R>(work: impl FnOnce(Cpu) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<R>(work: impl FnOnce(Cpu) -> R) -> R {
            work(Cpu {
                avx2: true,
                avx512: false,
            })
        }
        #[target_feature(enable = "avx512bw,avx512vl,avx512dq,avx2,bmi1,bmi2,popcnt")]
        fn with_avx512<R>(work: impl FnOnce(Cpu) -> R) -> R {
            work(Cpu {
                avx2: true,
                avx512: true,
            })
        }
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
        {
            // CPUs from before VBMI2 slow down when they use AVX-512.
            if is_x86_feature_detected!("avx512vbmi2")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512vl")
                && is_x86_feature_detected!("avx512dq")
            {
                // SAFETY: the CPU has every feature that `with_avx512` is compiled for.
                return unsafe { with_avx512(work) };
            }
            // SAFETY: the CPU has every feature that `with_avx2` is compiled for.
            return unsafe { with_avx2(work) };
        }
    }
    work(Cpu::BASELINE)
}

/// Every length is a multiple of twice [`LANES`].
impl Cpu {
    pub const BASELINE: Cpu = Cpu {
        avx2: false,
        avx512: false,
    };

    /// Adds `factor` times `source` to `target`.
    #[inline(always)]
    pub fn add_scaled(self, target: &mut [f32], factor: f32, source: &[f32]) {
        #[cfg(target_arch = "x86_64")]
        if self.avx512 {
            use std::arch::x86_64::{
                _mm512_add_ps, _mm512_loadu_ps, _mm512_mul_ps, _mm512_set1_ps, _mm512_storeu_ps,
            };
            let sums = target.as_chunks_mut::<{ 2 * LANES }>().0;
            for (sum, x) in sums.iter_mut().zip(source.as_chunks::<{ 2 * LANES }>().0) {
                // SAFETY: only `widest` sets the flag, and each array is one vector long.
                unsafe {
                    let product =
                        _mm512_mul_ps(_mm512_set1_ps(factor), _mm512_loadu_ps(x.as_ptr()));
                    let total = _mm512_add_ps(_mm512_loadu_ps(sum.as_ptr()), product);
                    _mm512_storeu_ps(sum.as_mut_ptr(), total);
                }
            }
            return;
        }
        for (sum, &x) in target
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(source.as_chunks().0)
        {
            *sum = self.add_product(*sum, [factor; LANES], x);
        }
    }

    #[inline(always)]
    pub fn dot(self, a: &[f32], b: &[f32]) -> f32 {
        let mut x = [0.0; LANES];
        for (&a, &b) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
            x = self.add_product(x, a, b);
        }
        ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))
    }

    /// `hidden · (a + b + c)`
    #[inline(always)]
    pub fn dot_with_sum<const N: usize>(self, hidden: &[f32; N], [a, b, c]: [&[f32; N]; 3]) -> f32 {
        let mut sum = *a;
        self.add_scaled(&mut sum, 1.0, b);
        self.add_scaled(&mut sum, 1.0, c);
        self.dot(hidden, &sum)
    }

    /// `sum + a * b`, rounded twice: a fused multiply-add would give other bits than the baseline.
    ///
    /// Spelt out for AVX2 because the compiler, left to itself, splits these lanes into pairs.
    #[inline(always)]
    fn add_product(self, mut sum: Lanes, a: Lanes, b: Lanes) -> Lanes {
        #[cfg(target_arch = "x86_64")]
        if self.avx2 {
            use std::arch::x86_64::{
                _mm256_add_ps, _mm256_loadu_ps, _mm256_mul_ps, _mm256_storeu_ps,
            };
            // SAFETY: only `widest` sets the flag, and each array is one vector long.
            unsafe {
                let product =
                    _mm256_mul_ps(_mm256_loadu_ps(a.as_ptr()), _mm256_loadu_ps(b.as_ptr()));
                let total = _mm256_add_ps(_mm256_loadu_ps(sum.as_ptr()), product);
                _mm256_storeu_ps(sum.as_mut_ptr(), total);
            }
            return sum;
        }
        for lane in 0..LANES {
            sum[lane] += a[lane] * b[lane];
        }
        sum
    }
}

#[cfg(test)]
impl Cpu {
    /// This CPU without AVX-512, so that a machine which has it tests the path of those that lack it.
    pub fn narrower() -> Cpu {
        Cpu {
            avx512: false,
            ..widest(|cpu| cpu)
        }
    }
}
