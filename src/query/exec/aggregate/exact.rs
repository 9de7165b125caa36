//! A sum of doubles with no rounding, so that neither batch size nor the number of workers can change a result.
//!
//! It is Shewchuk's expansion ("Adaptive Precision Floating-Point Arithmetic", 1997): parts that don't overlap, in
//! rising size.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exact(SmallVec<[f64; 3]>);

impl Exact {
    pub fn add(&mut self, mut value: f64) {
        let mut kept = 0;
        for at in 0..self.0.len() {
            let error;
            (value, error) = two_sum(value, self.0[at]);
            if error != 0.0 && error.is_finite() {
                self.0[kept] = error;
                kept += 1;
            }
        }
        self.0.truncate(kept);
        self.0.extend((value != 0.0).then_some(value));
    }

    pub fn add_product(&mut self, a: f64, b: f64) {
        self.add(a * b);
        self.add(a.mul_add(b, -(a * b)));
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&part| self.add(part));
    }

    pub fn parts(&self) -> &[f64] {
        &self.0
    }

    /// The nearest double. It depends on the sum alone, and not on how that is cut into parts.
    pub fn value(&self) -> f64 {
        let mut parts = self.0.iter().rev().copied();
        let (mut sum, mut error) = (0.0, 0.0);
        while let Some(part) = (error == 0.0).then(|| parts.next()).flatten() {
            (sum, error) = two_sum(sum, part);
        }
        // What looked like a tie is none if a lesser part pulls the same way.
        let pulled = parts
            .next()
            .is_some_and(|part| (part < 0.0) == (error < 0.0));
        if pulled && (sum + 2.0 * error) - sum == 2.0 * error {
            sum + 2.0 * error
        } else {
            sum
        }
    }
}

fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_terms_changes_nothing() {
        let mut terms = [1e100, 1.0, -1e100, 2f64.powi(-53), 1e-100];
        for _ in 0..terms.len() {
            let mut sum = Exact::default();
            terms.iter().for_each(|&term| sum.add(term));
            assert_eq!(sum.value(), 1.0 + f64::EPSILON);
            terms.rotate_left(1);
        }
    }
}
