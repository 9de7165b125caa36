//! Tidy TCP and UDP lines with AVX2, where the processor has it: one mask finds a line's separators, and all of its
//! numbers are converted at once.

use std::arch::x86_64::*;

use super::Layout;
use super::line::{Kind, MAX_PORT};
use super::lines::Builder;
use super::usual::{MAX_SECONDS, TICK_NS};
use crate::column::time::SECOND_NS;

/// A line is looked at through a window of bytes that starts this far before it.
const BEFORE: usize = 16;
type Window = [u8; BEFORE + 72];

const BLOCK_LINES: usize = 64;

/// Takes lines from `at` for as long as they are tidy, and returns where it stopped.
pub fn parse(bytes: &[u8], at: usize, layout: Layout, out: &mut Builder) -> usize {
    if !(is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2"))
    {
        return at;
    }
    // SAFETY: the processor has the features that `lines` is compiled for, as was just checked.
    unsafe {
        match layout.kind {
            Kind::Tcp => lines::<6>(bytes, at, layout, out),
            Kind::Udp => lines::<5>(bytes, at, layout, out),
            Kind::Time | Kind::Flags => at,
        }
    }
}

#[target_feature(enable = "avx2,bmi1,bmi2")]
fn lines<const COLUMNS: usize>(
    bytes: &[u8],
    mut at: usize,
    layout: Layout,
    out: &mut Builder,
) -> usize {
    let window = |at: usize| bytes.get(at.checked_sub(BEFORE)?..)?.first_chunk();
    let mut block = [[0; BLOCK_LINES]; 6];
    loop {
        let mut count = 0;
        while count < BLOCK_LINES {
            let Some(window) = window(at) else { break };
            let Some((values, length)) = line::<COLUMNS>(window, layout.separator) else {
                break;
            };
            block
                .iter_mut()
                .zip(values)
                .for_each(|(column, value)| column[count] = value);
            (at, count) = (at + length, count + 1);
        }
        out.extend(layout.kind, block.each_ref().map(|column| &column[..count]));
        if count < BLOCK_LINES {
            return at;
        }
    }
}

/// The time and the five numbers of a line, and its length.
#[inline]
#[target_feature(enable = "avx2,bmi1,bmi2")]
fn line<const COLUMNS: usize>(window: &Window, separator: u8) -> Option<([i64; 6], usize)> {
    let word = |at: usize| {
        i64::from_le_bytes(
            *window[at..]
                .first_chunk()
                .expect("the window is long enough"),
        )
    };
    // `array::map` is compiled without these features, so a closure given to it would not be inlined.
    let half = |at: usize| _mm256_setr_epi64x(word(at), word(at + 8), word(at + 16), word(at + 24));
    let halves = [half(BEFORE), half(BEFORE + 32)];
    let bits = |low, high| {
        u64::from(_mm256_movemask_epi8(low) as u32)
            | u64::from(_mm256_movemask_epi8(high) as u32) << 32
    };
    let equal = |byte: u8| {
        bits(
            _mm256_cmpeq_epi8(halves[0], _mm256_set1_epi8(byte as i8)),
            _mm256_cmpeq_epi8(halves[1], _mm256_set1_epi8(byte as i8)),
        )
    };
    let (breaks, newline) = (
        bits(not_digits(halves[0]), not_digits(halves[1])),
        equal(b'\n').trailing_zeros() as usize,
    );

    // Each number ends at a break: the point, then the separators, then the end of the line.
    let (mut ends, mut rest) = ([0; 7], breaks);
    for end in &mut ends[..=COLUMNS] {
        *end = rest.trailing_zeros() as usize;
        rest &= rest.wrapping_sub(1);
    }
    let (point, last) = (ends[0], ends[COLUMNS]);
    let inside = _bzhi_u64(u64::MAX, last as u32);
    let after_point = _bzhi_u64(!breaks, last as u32) >> (point & 63);
    let four = after_point & after_point >> 1 & after_point >> 2 & after_point >> 3;
    let is_tidy = (breaks & !equal(separator) & inside == 1 << (point & 63))
        & (window[BEFORE + point] == b'.')
        & (point <= 10)
        & (breaks & (breaks << 1 | 1) & (inside << 1 | 1) == 0)
        & (four & four >> 4 & after_point >> 8 == 0)
        & (newline < 64)
        & (newline == last + usize::from(window[BEFORE + last] == b'\r'));
    if !is_tidy {
        return None;
    }

    let ending = |at: usize| word(BEFORE - 8 + ends[at]);
    let upper_seconds = if point > 8 { word(point) } else { 0 };
    let first = quads(_mm256_setr_epi64x(
        upper_seconds,
        ending(0),
        ending(1),
        ending(2),
    ));
    let second = quads(_mm256_setr_epi64x(
        ending(3),
        ending(4),
        ending(5),
        if COLUMNS == 6 { ending(6) } else { 0 },
    ));
    let numbers = _mm256_madd_epi16(
        _mm256_packus_epi32(first, second),
        _mm256_set1_epi32(1 << 16 | 10_000),
    );
    let pairs = [
        _mm256_extract_epi64::<0>(numbers),
        _mm256_extract_epi64::<2>(numbers),
        _mm256_extract_epi64::<1>(numbers),
        _mm256_extract_epi64::<3>(numbers),
    ];
    let split = |pair: i64| [pair & 0xffff_ffff, pair >> 32];
    let [
        [upper, lower],
        [fraction, src],
        [dst, src_port],
        [dst_port, length],
    ] = [
        split(pairs[0]),
        split(pairs[1]),
        split(pairs[2]),
        split(pairs[3]),
    ];
    let seconds = upper * 100_000_000 + lower;
    if seconds > MAX_SECONDS || src_port | dst_port > MAX_PORT {
        return None;
    }
    let time = seconds * SECOND_NS + fraction * TICK_NS[ends[1] - point - 1];
    Some(([time, src, dst, src_port, dst_port, length], newline + 1))
}

#[inline]
#[target_feature(enable = "avx2")]
fn not_digits(bytes: __m256i) -> __m256i {
    // The sum wraps the ten digits round to the ten least signed bytes.
    _mm256_cmpgt_epi8(
        _mm256_add_epi8(bytes, _mm256_set1_epi8((128 - b'0') as i8)),
        _mm256_set1_epi8(i8::MIN + 9),
    )
}

/// For each eight bytes, the digits at their end as two numbers of four digits.
#[inline]
#[target_feature(enable = "avx2")]
fn quads(bytes: __m256i) -> __m256i {
    let mut before = not_digits(bytes);
    before = _mm256_or_si256(before, _mm256_srli_epi64::<8>(before));
    before = _mm256_or_si256(before, _mm256_srli_epi64::<16>(before));
    before = _mm256_or_si256(before, _mm256_srli_epi64::<32>(before));
    let digits = _mm256_andnot_si256(before, _mm256_and_si256(bytes, _mm256_set1_epi8(15)));
    _mm256_madd_epi16(
        _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10)),
        _mm256_set1_epi32(1 << 16 | 100),
    )
}
