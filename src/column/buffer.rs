//! A shared run of values that slices without copying, and grows in place while it has one owner.

use std::ops::{Deref, Range};
use std::sync::Arc;

/// A view of part of a reference-counted vector. Any view keeps the whole vector alive.
#[derive(Clone, Debug)]
pub struct Buffer<T> {
    /// The backing vector, shared with every clone and slice.
    values: Arc<Vec<T>>,
    /// The positions in `values` that this view shows.
    range: Range<usize>,
}

impl<T: Copy> Buffer<T> {
    /// A view of `range`, which is counted from the start of this view.
    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.range.len());
        Self {
            values: self.values.clone(),
            range: self.range.start + range.start..self.range.start + range.end,
        }
    }

    /// The filled length of the backing vector in bytes, the parts outside this view included.
    pub fn allocated_bytes(&self) -> usize {
        size_of_val(self.values.as_slice())
    }

    /// A buffer of the same values that keeps at most twice their size alive. It copies only if it must.
    pub fn compacted(&self) -> Self {
        if self.is_mostly_hidden() {
            self.to_vec().into()
        } else {
            self.clone()
        }
    }

    pub fn extend_from_slice(&mut self, added: &[T]) {
        self.grow(added.len(), |values| values.extend_from_slice(added));
    }

    /// Appends `additional` values, which `fill` pushes on the backing vector.
    ///
    /// The visible values move to a new vector if the old one is shared, or if most of it is sliced off. So a
    /// buffer that is used as a queue costs amortised constant time for each value.
    pub fn grow(&mut self, additional: usize, fill: impl FnOnce(&mut Vec<T>)) {
        if Arc::get_mut(&mut self.values).is_none() || self.is_mostly_hidden() {
            let mut moved = Vec::with_capacity(self.range.len() + additional);
            moved.extend_from_slice(self);
            *self = moved.into();
        }
        let values = Arc::make_mut(&mut self.values);
        values.truncate(self.range.end);
        values.reserve(additional);
        fill(values);
        self.range.end = values.len();
    }

    /// Whether more of the backing vector lies outside this view than inside it.
    fn is_mostly_hidden(&self) -> bool {
        self.values.len() > 2 * self.range.len()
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

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.values[self.range.clone()]
    }
}
