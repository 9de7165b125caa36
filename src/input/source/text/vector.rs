//! Parses regular TCP and UDP lines with AVX2, where the processor has it.
//!
//! A line of up to 64 bytes is compared at once, which gives masks with one bit for each byte. The masks show where
//! each number ends, and whether the line is regular. Then the eight bytes before each end are loaded, and all of the
//! numbers are converted together. So no number but the seconds may have more than eight digits.

use std::arch::x86_64::*;

use super::line::{Layout, LineKind, MAX_PORT};
use super::lines::{LineBlock, LinesBuilder};
use super::scalar::{MAX_SECONDS, TICK_NS};
use crate::column::time::SECOND_NS;

/// The bytes that the masks cover.
const MASK_BYTES: usize = 64;
/// The digits that one 64-bit word holds, and the number that they count up to.
const WORD_DIGITS: usize = 8;
const WORD_RANGE: i64 = 100_000_000;
const MAX_SECONDS_DIGITS: usize = 10;

/// A line is seen through a window that starts this far before it, since the seconds are loaded as the two words
/// before the point. The window's fixed size spares the loads their bounds checks.
const LEAD_BYTES: usize = 2 * WORD_DIGITS;
type Window = [u8; LEAD_BYTES + MASK_BYTES + WORD_DIGITS];

const TCP_COLUMNS: usize = LineKind::Tcp.columns();
const UDP_COLUMNS: usize = LineKind::Udp.columns();

/// Lines are gathered on the stack, and added to the columns this many at a time.
const BLOCK_LINES: usize = 64;

/// A regular line.
struct RegularLine {
    /// Its columns, in order. The last is 0 for UDP.
    values: [i64; TCP_COLUMNS],
    /// Its length, with its end.
    len_bytes: usize,
}

/// Takes lines from `offset` for as long as they are regular, and returns where it stopped.
pub fn parse(bytes: &[u8], offset: usize, layout: Layout, out: &mut LinesBuilder) -> usize {
    let is_supported = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2");
    if !is_supported {
        return offset;
    }
    // SAFETY: the processor has the features that `parse_lines` is compiled for, as was just checked.
    unsafe {
        match layout.kind {
            LineKind::Tcp => parse_lines::<TCP_COLUMNS>(bytes, offset, layout, out),
            LineKind::Udp => parse_lines::<UDP_COLUMNS>(bytes, offset, layout, out),
            LineKind::Time | LineKind::Flags => offset,
        }
    }
}

#[target_feature(enable = "avx2,bmi1,bmi2")]
fn parse_lines<const COLUMNS: usize>(
    bytes: &[u8],
    mut offset: usize,
    layout: Layout,
    out: &mut LinesBuilder,
) -> usize {
    let mut block = [[0; BLOCK_LINES]; TCP_COLUMNS];
    loop {
        let mut count = 0;
        while count < BLOCK_LINES
            && let Some(window) = window_at(bytes, offset)
            && let Some(line) = parse_line::<COLUMNS>(window, layout.separator)
        {
            for (column, value) in block.iter_mut().zip(line.values) {
                column[count] = value;
            }
            offset += line.len_bytes;
            count += 1;
        }
        let [times, src, dst, src_port, dst_port, payload_len] = &block;
        out.extend(&LineBlock {
            kind: layout.kind,
            times: &times[..count],
            src: &src[..count],
            dst: &dst[..count],
            src_port: &src_port[..count],
            dst_port: &dst_port[..count],
            payload_len: &payload_len[..count],
        });
        if count < BLOCK_LINES {
            return offset;
        }
    }
}

/// The window of the line at `offset`. Lines near either end of the bytes have none.
#[inline]
fn window_at(bytes: &[u8], offset: usize) -> Option<&Window> {
    bytes.get(offset.checked_sub(LEAD_BYTES)?..)?.first_chunk()
}

/// `None` if the line is not regular.
#[inline]
#[target_feature(enable = "avx2,bmi1,bmi2")]
fn parse_line<const COLUMNS: usize>(window: &Window, separator: u8) -> Option<RegularLine> {
    // These are closures so that they share the target features. `array::map` lacks them, and would not inline one.
    let word = |index: usize| {
        i64::from_le_bytes(
            *window[index..]
                .first_chunk()
                .expect("the window is long enough"),
        )
    };
    let load = |index: usize| {
        _mm256_setr_epi64x(
            word(index),
            word(index + 8),
            word(index + 16),
            word(index + 24),
        )
    };
    let front = load(LEAD_BYTES);
    let back = load(LEAD_BYTES + MASK_BYTES / 2);
    let mask = |front, back| {
        u64::from(_mm256_movemask_epi8(front) as u32)
            | u64::from(_mm256_movemask_epi8(back) as u32) << 32
    };
    let mask_of = |byte: u8| {
        let wanted = _mm256_set1_epi8(byte as i8);
        mask(
            _mm256_cmpeq_epi8(front, wanted),
            _mm256_cmpeq_epi8(back, wanted),
        )
    };
    let non_digits = mask(find_non_digits(front), find_non_digits(back));
    let newline = mask_of(b'\n').trailing_zeros() as usize;

    // Each number ends at a byte that is no digit: the point, then the separators, then the end of the line.
    let mut ends = [0; TCP_COLUMNS + 1];
    let mut remaining = non_digits;
    for end in &mut ends[..=COLUMNS] {
        *end = remaining.trailing_zeros() as usize;
        remaining &= remaining.wrapping_sub(1);
    }
    let point = ends[0];
    let line_end = ends[COLUMNS];
    let in_line = _bzhi_u64(u64::MAX, line_end as u32);
    let point_shift = point % MASK_BYTES;
    // From the point on, the bytes that are digits, and those that start four digits.
    let digits = _bzhi_u64(!non_digits, line_end as u32) >> point_shift;
    let four_digits = digits & digits >> 1 & digits >> 2 & digits >> 3;

    // The tests are joined by `&`, so that they make one branch.
    let others_are_separators = non_digits & !mask_of(separator) & in_line == 1 << point_shift;
    let has_point = window[LEAD_BYTES + point] == b'.';
    let seconds_fit = point <= MAX_SECONDS_DIGITS;
    let no_number_is_empty = non_digits & (non_digits << 1 | 1) & (in_line << 1 | 1) == 0;
    let none_has_nine_digits = four_digits & four_digits >> 4 & digits >> 8 == 0;
    let has_return = window[LEAD_BYTES + line_end] == b'\r';
    let ends_there = (newline < MASK_BYTES) & (newline == line_end + usize::from(has_return));
    if !(others_are_separators
        & has_point
        & seconds_fit
        & no_number_is_empty
        & none_has_nine_digits
        & ends_there)
    {
        return None;
    }

    let word_before_end = |number: usize| word(LEAD_BYTES - WORD_DIGITS + ends[number]);
    let upper_seconds_word = if point > WORD_DIGITS { word(point) } else { 0 };
    let last_word = if COLUMNS == TCP_COLUMNS {
        word_before_end(6)
    } else {
        0
    };
    let first_four = to_digit_groups(_mm256_setr_epi64x(
        upper_seconds_word,
        word_before_end(0),
        word_before_end(1),
        word_before_end(2),
    ));
    let last_four = to_digit_groups(_mm256_setr_epi64x(
        word_before_end(3),
        word_before_end(4),
        word_before_end(5),
        last_word,
    ));
    // Packing works within each 128-bit half, so the middle two pairs of numbers change places.
    let groups = _mm256_packus_epi32(first_four, last_four);
    let numbers = _mm256_madd_epi16(groups, _mm256_set1_epi32(1 << 16 | 10_000));
    let (upper_seconds, lower_seconds) = split_pair(_mm256_extract_epi64::<0>(numbers));
    let (ticks, src) = split_pair(_mm256_extract_epi64::<2>(numbers));
    let (dst, src_port) = split_pair(_mm256_extract_epi64::<1>(numbers));
    let (dst_port, payload_len) = split_pair(_mm256_extract_epi64::<3>(numbers));

    let seconds = upper_seconds * WORD_RANGE + lower_seconds;
    if seconds > MAX_SECONDS || src_port | dst_port > MAX_PORT {
        return None;
    }
    let time = seconds * SECOND_NS + ticks * TICK_NS[ends[1] - point - 1];
    Some(RegularLine {
        values: [time, src, dst, src_port, dst_port, payload_len],
        len_bytes: newline + 1,
    })
}

/// The low and the high 32 bits.
#[inline]
fn split_pair(pair: i64) -> (i64, i64) {
    (pair & 0xffff_ffff, pair >> 32)
}

/// All ones in each byte that is no digit.
#[inline]
#[target_feature(enable = "avx2")]
fn find_non_digits(bytes: __m256i) -> __m256i {
    // The sum wraps the ten digits round to the ten least signed bytes.
    let shifted = _mm256_add_epi8(bytes, _mm256_set1_epi8((128 - b'0') as i8));
    _mm256_cmpgt_epi8(shifted, _mm256_set1_epi8(i8::MIN + 9))
}

/// For each eight bytes, the digits at their end as two numbers of four digits.
#[inline]
#[target_feature(enable = "avx2")]
fn to_digit_groups(bytes: __m256i) -> __m256i {
    // Whatever comes before a byte that is no digit belongs to an earlier number.
    let mut ignored = find_non_digits(bytes);
    ignored = _mm256_or_si256(ignored, _mm256_srli_epi64::<8>(ignored));
    ignored = _mm256_or_si256(ignored, _mm256_srli_epi64::<16>(ignored));
    ignored = _mm256_or_si256(ignored, _mm256_srli_epi64::<32>(ignored));
    let digits = _mm256_andnot_si256(ignored, _mm256_and_si256(bytes, _mm256_set1_epi8(0x0f)));
    // Each step multiplies the first of two neighbours, and adds the second.
    let pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100))
}
