//! A shared run of values that slices without copying, and grows in place while it has one owner.

use std::ops::{Deref, Range};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Buffer<T> {
    values: Arc<Vec<T>>,
    range: Range<usize>,
}

impl<T: Copy> Buffer<T> {
    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.range.len());
        Self {
            values: self.values.clone(),
            range: self.range.start + range.start..self.range.start + range.end,
        }
    }

    /// Appends by way of `fill`. A sliced-off front is reclaimed once it is the larger part, so a buffer that is
    /// used as a queue costs amortised constant time for each value.
    pub fn grow(&mut self, fill: impl FnOnce(&mut Vec<T>)) {
        if Arc::get_mut(&mut self.values).is_none() || self.range.start > self.range.len() {
            *self = self.to_vec().into();
        }
        let values = Arc::make_mut(&mut self.values);
        values.truncate(self.range.end);
        fill(values);
        self.range.end = values.len();
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(values: Vec<T>) -> Self {
        Self {
            range: 0..values.len(),
            values: Arc::new(values),
        }
    }
}

impl<T> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.values[self.range.clone()]
    }
}
