//! A sum of doubles with no rounding, so that neither batch size nor the number of workers can change a result.
//!
//! It is Shewchuk's expansion ("Adaptive Precision Floating-Point Arithmetic", 1997): components whose bits don't
//! overlap, and whose sum is the value.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// A sum of this many components needs no allocation. Each more adds eight bytes to every group.
const INLINE_COMPONENTS: usize = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ExactSum {
    /// In ascending magnitude, and none zero.
    components: SmallVec<[f64; INLINE_COMPONENTS]>,
}

impl ExactSum {
    /// Shewchuk's Grow-Expansion, which also drops zeros.
    pub fn add(&mut self, mut value: f64) {
        let mut kept = 0;
        for index in 0..self.components.len() {
            let RoundedSum { sum, error } = two_sum(value, self.components[index]);
            value = sum;
            if error != 0.0 && error.is_finite() {
                self.components[kept] = error;
                kept += 1;
            }
        }
        self.components.truncate(kept);
        if value != 0.0 {
            self.components.push(value);
        }
    }

    /// Adds the rounded product, and then its rounding error, which a fused multiply-add gives exactly.
    pub fn add_product(&mut self, a: f64, b: f64) {
        self.add(a * b);
        self.add(a.mul_add(b, -(a * b)));
    }

    pub fn merge(&mut self, other: &Self) {
        for &component in &other.components {
            self.add(component);
        }
    }

    pub fn components(&self) -> &[f64] {
        &self.components
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        if self.components.spilled() {
            self.components.capacity() * size_of::<f64>()
        } else {
            0
        }
    }

    /// The nearest double. It depends on the sum alone, and not on how that is cut into components.
    pub fn value(&self) -> f64 {
        let mut descending = self.components.iter().rev().copied();
        let mut rounded = RoundedSum {
            sum: 0.0,
            error: 0.0,
        };
        while rounded.error == 0.0
            && let Some(component) = descending.next()
        {
            rounded = two_sum(rounded.sum, component);
        }
        // An error of exactly half a unit was rounded to even. If a smaller component has the same sign, the true
        // sum is past the halfway point, and must be rounded the other way.
        let RoundedSum { sum, error } = rounded;
        let is_halfway = (sum + 2.0 * error) - sum == 2.0 * error;
        let has_more_of_same_sign = descending
            .next()
            .is_some_and(|component| (component < 0.0) == (error < 0.0));
        if is_halfway && has_more_of_same_sign {
            sum + 2.0 * error
        } else {
            sum
        }
    }
}

/// A floating-point sum, and exactly what its rounding lost.
struct RoundedSum {
    sum: f64,
    error: f64,
}

/// Knuth's Two-Sum.
fn two_sum(a: f64, b: f64) -> RoundedSum {
    let sum = a + b;
    let from_b = sum - a;
    RoundedSum {
        sum,
        error: (a - (sum - from_b)) + (b - from_b),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_terms_changes_nothing() {
        let mut terms = [1e100, 1.0, -1e100, 2f64.powi(-53), 1e-100];
        for _ in 0..terms.len() {
            let mut sum = ExactSum::default();
            for term in terms {
                sum.add(term);
            }
            assert_eq!(sum.value(), 1.0 + f64::EPSILON);
            terms.rotate_left(1);
        }
    }
}
