//! The command's allocator: mimalloc, behind a cache of each thread's latest freed blocks.
//!
//! Workers make and free a few hundred columns for each batch, often on different threads. mimalloc hands out the blocks of
//! a page in turn, and sends a freed block back to the thread that made it. The cache hands out the block that this thread
//! freed last, which is likely to be in its core's cache still.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::null_mut;

use mimalloc::MiMalloc;

/// Blocks up to this size are cached. Every cached block has this alignment, and is a whole number of such units long.
const MAX_BLOCK_BYTES: usize = 512 << 10;
const UNIT_BYTES: usize = 16;

/// Each doubling of the size has this many classes.
const CLASSES_PER_DOUBLING: usize = 4;
const CLASSES: usize = Class::of_size(MAX_BLOCK_BYTES).index + 1;

/// The most that one thread keeps.
const MAX_BLOCKS_PER_CLASS: usize = 32;
const MAX_CACHED_BYTES: usize = 3 << 20;

pub struct Allocator;

/// Blocks of one size, which is the size that was asked for, rounded up.
#[derive(Clone, Copy, PartialEq)]
struct Class {
    index: usize,
    bytes: usize,
}

struct Cache {
    /// By class.
    stacks: [Stack; CLASSES],
    bytes: Cell<usize>,
}

/// Free blocks of one class, with the latest on top.
struct Stack {
    len: Cell<usize>,
    blocks: [Cell<*mut u8>; MAX_BLOCKS_PER_CLASS],
}

thread_local! {
    // `GlobalAlloc`'s documentation guarantees that a thread-local does not call the global allocator.
    static CACHE: Cache = const { Cache::new() };
}

impl Class {
    /// `None` if such a block is not cached.
    #[inline(always)]
    fn of(layout: Layout) -> Option<Self> {
        let is_cached = layout.size() <= MAX_BLOCK_BYTES && layout.align() <= UNIT_BYTES;
        is_cached.then(|| Self::of_size(layout.size()))
    }

    #[inline(always)]
    const fn of_size(bytes: usize) -> Self {
        let last_unit = bytes.saturating_sub(1) / UNIT_BYTES;
        let doublings = ((last_unit / CLASSES_PER_DOUBLING) | 1).ilog2() as usize;
        let steps = last_unit >> doublings;
        Self {
            index: doublings * CLASSES_PER_DOUBLING + steps,
            bytes: ((steps + 1) << doublings) * UNIT_BYTES,
        }
    }

    #[inline(always)]
    fn layout(self) -> Layout {
        // SAFETY: the alignment is a power of two, and the size is at most `MAX_BLOCK_BYTES`.
        unsafe { Layout::from_size_align_unchecked(self.bytes, UNIT_BYTES) }
    }
}

impl Cache {
    const fn new() -> Self {
        Self {
            stacks: [const {
                Stack {
                    len: Cell::new(0),
                    blocks: [const { Cell::new(null_mut()) }; MAX_BLOCKS_PER_CLASS],
                }
            }; CLASSES],
            bytes: Cell::new(0),
        }
    }

    #[inline(always)]
    fn take(&self, class: Class) -> Option<*mut u8> {
        let stack = &self.stacks[class.index];
        let top = stack.len.get().checked_sub(1)?;
        stack.len.set(top);
        self.bytes.update(|bytes| bytes - class.bytes);
        Some(stack.blocks[top].get())
    }

    /// Says whether there was room for the block.
    #[inline(always)]
    fn keep(&self, class: Class, block: *mut u8) -> bool {
        let stack = &self.stacks[class.index];
        if stack.len.get() >= MAX_BLOCKS_PER_CLASS {
            return false;
        }
        if self.bytes.get() + class.bytes > MAX_CACHED_BYTES {
            // Otherwise blocks of sizes that are no longer asked for would fill it for good.
            self.clear();
        }
        stack.blocks[stack.len.get()].set(block);
        stack.len.update(|len| len + 1);
        self.bytes.update(|bytes| bytes + class.bytes);
        true
    }

    #[cold]
    fn clear(&self) {
        let mut class = Class::of_size(1);
        while class.index < CLASSES {
            while let Some(block) = self.take(class) {
                // SAFETY: mimalloc made the block with this layout, and only the cache had it.
                unsafe { MiMalloc.dealloc(block, class.layout()) };
            }
            class = Class::of_size(class.bytes + 1);
        }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.clear();
    }
}

/// A block from this thread's cache, which is gone while the thread exits.
#[inline(always)]
fn take_cached(class: Class) -> Option<*mut u8> {
    CACHE.try_with(|cache| cache.take(class)).ok()?
}

// SAFETY: every block is mimalloc's. One that has a class is made and freed with that class's layout, which is at least as
// large and as aligned as the caller's. A cache holds only blocks that have been freed, and gives each out once.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let class = Class::of(layout);
        match class.and_then(take_cached) {
            Some(block) => block,
            None => unsafe { MiMalloc.alloc(class.map_or(layout, Class::layout)) },
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let class = Class::of(layout);
        match class.and_then(take_cached) {
            Some(block) => {
                unsafe { block.write_bytes(0, layout.size()) };
                block
            }
            None => unsafe { MiMalloc.alloc_zeroed(class.map_or(layout, Class::layout)) },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let class = Class::of(layout);
        let keep = |class| CACHE.try_with(|cache| cache.keep(class, block)) == Ok(true);
        if !class.is_some_and(keep) {
            unsafe { MiMalloc.dealloc(block, class.map_or(layout, Class::layout)) };
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_bytes: usize) -> *mut u8 {
        // SAFETY: the caller guarantees that these make a layout.
        let new_layout = unsafe { Layout::from_size_align_unchecked(new_bytes, layout.align()) };
        match (Class::of(layout), Class::of(new_layout)) {
            (None, None) => unsafe { MiMalloc.realloc(block, layout, new_bytes) },
            (class, new_class) if class == new_class => block,
            _ => unsafe {
                let new_block = self.alloc(new_layout);
                if !new_block.is_null() {
                    new_block.copy_from_nonoverlapping(block, new_bytes.min(layout.size()));
                    self.dealloc(block, layout);
                }
                new_block
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_has_the_smallest_class_that_holds_it() {
        let mut last = Class::of_size(1);
        assert_eq!((last.index, last.bytes), (0, UNIT_BYTES));
        for bytes in 2..=MAX_BLOCK_BYTES {
            let class = Class::of_size(bytes);
            assert!(class.bytes >= bytes && class.bytes.is_multiple_of(UNIT_BYTES));
            assert_eq!(class.index, last.index + usize::from(bytes > last.bytes));
            assert_eq!(class.index == last.index, class.bytes == last.bytes);
            last = class;
        }
        assert_eq!((last.index, last.bytes), (CLASSES - 1, MAX_BLOCK_BYTES));
    }

    #[test]
    fn a_block_that_is_used_again_is_zeroed_and_keeps_its_bytes_as_it_grows() {
        drop(std::hint::black_box(vec![7u8; 1_000]));
        let mut bytes = std::hint::black_box(vec![0u8; 1_000]);
        assert!(bytes.iter().all(|&byte| byte == 0));

        bytes.clear();
        let expected = (0..4 * MAX_BLOCK_BYTES).map(|index| (index % 251) as u8);
        for byte in expected.clone() {
            bytes.push(byte);
        }
        bytes.truncate(3_000);
        bytes.shrink_to_fit();
        assert!(bytes.into_iter().eq(expected.take(3_000)));
    }

    #[test]
    fn a_thread_keeps_no_more_than_its_limit() {
        let blocks = (0..200).map(|index| vec![1u8; 5_000 + 2_500 * index]);
        for block in blocks.collect::<Vec<_>>() {
            drop(block);
            let cached_bytes = CACHE.with(|cache| cache.bytes.get());
            assert!((5_000..=MAX_CACHED_BYTES).contains(&cached_bytes));
        }
    }
}
