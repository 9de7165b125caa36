//! The two decisions of a merge: which input to read next, and how many packets of each make the next batch.
//!
//! The merged order is by position, and ties go to the input that was named first.

use super::queue::InputQueue;

/// How many chunks every input may have in hand. An input's packets may not be due for a long time, so this bounds the
/// memory that can't drain.
const CHUNKS_AHEAD_PER_INPUT: usize = 3;

/// Why an input is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// No batch can be made without it.
    Needed,
    ReadAhead,
}

/// An input that the merge is waiting for, and that no thread is reading.
pub fn find_needed_input(queues: &[InputQueue]) -> Option<usize> {
    queues
        .iter()
        .position(|queue| queue.is_open() && queue.blocks_merge() && !queue.is_being_read())
}

/// The input with the fewest chunks in hand, among those that may have another.
///
/// Only the input that is furthest behind may go past [`CHUNKS_AHEAD_PER_INPUT`], and up to `max_chunks_ahead`. Inputs
/// that overlap in time take that place in turn, so the chunks that they got in it count against the one limit.
pub fn choose_read_ahead(queues: &[InputQueue], max_chunks_ahead: usize) -> Option<usize> {
    let open_inputs = || (0..queues.len()).filter(|&input| queues[input].is_open());
    let furthest_behind = open_inputs().min_by_key(|&input| queues[input].position())?;
    let usual_chunks = max_chunks_ahead.min(CHUNKS_AHEAD_PER_INPUT);
    let extra_chunks: usize = queues
        .iter()
        .map(|queue| queue.chunks_ahead().saturating_sub(usual_chunks))
        .sum();
    let has_room = |&input: &usize| {
        let may_read_extra =
            input == furthest_behind && usual_chunks + extra_chunks < max_chunks_ahead;
        !queues[input].is_oversized()
            && (queues[input].chunks_ahead() < usual_chunks || may_read_extra)
    };
    open_inputs()
        .filter(has_room)
        .min_by_key(|&input| queues[input].chunks_ahead())
}

/// The greatest position that the next batch could reach, as far as the inputs have been read. `None` if they have no
/// more to give.
pub fn horizon(queues: &[InputQueue]) -> Option<i64> {
    let reach = |queue: &InputQueue| match queue.offered_positions().last() {
        Some(positions) => positions.last().copied(),
        None => (!queue.is_done()).then(|| queue.position()),
    };
    queues.iter().filter_map(reach).min()
}

/// How many packets of each input make the next batch: the first `max_packets` in the merged order, or as many as no
/// packet that is yet to be offered can come before. It is `None` if there are none.
pub fn plan_batch(queues: &[InputQueue], max_packets: usize) -> Option<Vec<usize>> {
    if max_packets == 0 || queues.iter().any(InputQueue::blocks_merge) {
        return None;
    }
    // The batch can go as far as the last packet of the input whose offer ends first.
    let (mut last_position, bounding_input) = queues
        .iter()
        .enumerate()
        .filter_map(|(input, queue)| Some((*queue.offered_positions().last()?.last()?, input)))
        .min()?;
    let mut safe_packets = 0;
    for (input, queue) in queues.iter().enumerate() {
        safe_packets += if input <= bounding_input {
            count_through(queue, last_position)
        } else {
            count_before(queue, last_position)
        };
    }
    if safe_packets > max_packets {
        last_position = position_of_nth(queues, max_packets, last_position);
    }

    // Every packet before the last position is taken. Those at it fill the rest, in the order of their inputs.
    let mut counts: Vec<usize> = queues
        .iter()
        .map(|queue| count_before(queue, last_position))
        .collect();
    let mut room = safe_packets.min(max_packets) - counts.iter().sum::<usize>();
    for (count, queue) in counts.iter_mut().zip(queues) {
        let tied = (count_through(queue, last_position) - *count).min(room);
        *count += tied;
        room -= tied;
    }
    Some(counts)
}

/// The position of the `nth` offered packet in the merged order, counted from 1. It is at most `max_position`.
fn position_of_nth(queues: &[InputQueue], nth: usize, max_position: i64) -> i64 {
    let first_positions = queues
        .iter()
        .filter_map(|queue| queue.offered_positions().next()?.first());
    let mut low = first_positions.copied().min().unwrap_or(max_position);
    let mut high = max_position;
    while low < high {
        let middle = low.saturating_add_unsigned(low.abs_diff(high) / 2);
        let packets: usize = queues
            .iter()
            .map(|queue| count_through(queue, middle))
            .sum();
        if packets >= nth {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    low
}

/// How many of an input's offered packets have a position less than `limit`.
fn count_before(queue: &InputQueue, limit: i64) -> usize {
    let count = |positions: &[i64]| positions.partition_point(|&position| position < limit);
    queue.offered_positions().map(count).sum()
}

/// How many of an input's offered packets have a position of at most `limit`.
fn count_through(queue: &InputQueue, limit: i64) -> usize {
    let count = |positions: &[i64]| positions.partition_point(|&position| position <= limit);
    queue.offered_positions().map(count).sum()
}
