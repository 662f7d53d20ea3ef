//! Sums in a fixed order, with enough independent chains that they run on vectors.

use crate::real::Real;

const CHAINS: usize = 16;

#[inline(always)]
fn total<T: Real>(mut chains: [T; CHAINS]) -> T {
    for half in [8, 4, 2, 1] {
        for chain in 0..half {
            chains[chain] += chains[chain + half];
        }
    }
    chains[0]
}

pub fn sum(values: &[f32]) -> f32 {
    let ((groups, rest), mut chains) = (values.as_chunks::<CHAINS>(), [0.0; CHAINS]);
    for group in groups {
        chains = std::array::from_fn(|chain| chains[chain] + group[chain]);
    }
    rest.iter().fold(total(chains), |sum, value| sum + value)
}

/// `b` is at least as long as `a`.
#[inline]
pub fn dot<T: Real>(a: &[T], b: &[T]) -> T {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<CHAINS>(), b[..a.len()].as_chunks::<CHAINS>());
    let mut chains = [T::zero(); CHAINS];
    for (a, b) in a.iter().zip(b) {
        chains = std::array::from_fn(|chain| chains[chain] + a[chain] * b[chain]);
    }
    a_rest.iter().zip(b_rest).fold(total(chains), |sum, (&a, &b)| sum + a * b)
}

/// Adds `weight * row` for each row. Four go at a time, so that `sum` is passed over less often.
#[inline]
pub fn add_rows<'a, T: Real>(sum: &mut [f64], rows: impl IntoIterator<Item = (f64, &'a [T])>) {
    let (len, mut rows) = (sum.len(), rows.into_iter().fuse());
    while let Some(first) = rows.next() {
        let mut next = || rows.next().unwrap_or((0.0, first.1));
        let [(a, w), (b, x), (c, y), (d, z)] = [first, next(), next(), next()];
        let (w, x, y, z) = (&w[..len], &x[..len], &y[..len], &z[..len]);
        for at in 0..len {
            sum[at] += (a * w[at].widen() + b * x[at].widen()) + (c * y[at].widen() + d * z[at].widen());
        }
    }
}
