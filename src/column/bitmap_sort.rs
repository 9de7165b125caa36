//! Sorts distinct words of few bits, such as ports. Each sets a bit, and its position is the number of set bits before that.

use multiversion::multiversion;

const BLOCK_BITS: usize = u64::BITS as usize;

#[derive(Clone, Copy, Default)]
struct Block {
    bits: u64,
    /// How many bits the earlier blocks have set.
    earlier: u32,
}

fn block_count(bits: u32) -> usize {
    (1u64 << bits).div_ceil(u64::BITS.into()) as usize
}

/// What [`order_by_bitmap`] allocates for so many words. `None` if it needs more blocks than that, since a radix sort
/// then takes less memory.
pub fn bitmap_bytes(words: usize, bits: u32) -> Option<usize> {
    let blocks = block_count(bits);
    (blocks <= words).then(|| blocks * size_of::<Block>() + words * size_of::<u32>())
}

/// The positions of `words`, in ascending order. No two may be equal, and none may have a bit above the lowest `bits`.
#[multiversion(targets("x86_64+popcnt+bmi1+bmi2"))]
pub fn order_by_bitmap(words: &[i64], bits: u32) -> Vec<u32> {
    let mut blocks = vec![Block::default(); block_count(bits)];
    for &word in words {
        blocks[word as usize / BLOCK_BITS].bits |= 1 << (word as usize % BLOCK_BITS);
    }
    let mut count = 0;
    for block in &mut blocks {
        block.earlier = count;
        count += block.bits.count_ones();
    }
    let mut order = vec![0; words.len()];
    for (&word, position) in words.iter().zip(0..) {
        let block = blocks[word as usize / BLOCK_BITS];
        let lower_bits = block.bits & ((1 << (word as usize % BLOCK_BITS)) - 1);
        order[(block.earlier + lower_bits.count_ones()) as usize] = position;
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_at_the_edges_of_blocks_come_in_order() {
        let words = [255, 64, 0, 63, 128, 65, 1];
        assert_eq!(order_by_bitmap(&words, 8), [2, 6, 3, 1, 5, 4, 0]);
        assert_eq!(order_by_bitmap(&[1, 0], 1), [1, 0]);
    }
}
