//! Finds the drops that a pcapng file tells of only at its end, as dumpcap's files do, before any window closes.
//!
//! The end of the file shows whether there are any. Only then is it read twice, since packets may have told of some of
//! the same drops.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use crate::error::Result;
use crate::input::source::budget::InputBudget;
use crate::input::source::capture::ends_with_drops;
use crate::input::source::drops::{DropCause, Drops};
use crate::input::source::fault::FaultKind;
use crate::input::source::input::Input;
use crate::input::source::reader::{ReadOutcome, Reader};
use crate::input::source::status::InputStatus;
use crate::memory::Pool;

/// Enough for the statistics of a hundred interfaces.
const END_BYTES: u64 = 16 << 10;

/// A file with more totals than this gives them often, so they are left to come in their turn.
const MAX_TOTALS: usize = 1_024;

/// The drops in an input's statistics; `None` unless it is an uncompressed file that ends with some.
pub fn find_totals(
    input: &Input,
    budget: &InputBudget,
    memory: &Arc<Pool>,
) -> Result<Option<Vec<Drops>>> {
    let (Some(path), Some(size)) = (input.path(), input.size()) else {
        return Ok(None);
    };
    if !read_end(path, size).is_ok_and(|end| ends_with_drops(&end)) {
        return Ok(None);
    }
    let status = InputStatus::silent(memory.clone());
    let mut reader = Reader::open(input, budget, &status)?;
    let mut totals = Vec::new();
    while totals.len() <= MAX_TOTALS {
        let chunk = match reader.next()? {
            ReadOutcome::Chunk(chunk) => chunk,
            ReadOutcome::Incomplete | ReadOutcome::Idle => continue,
            ReadOutcome::End => return Ok(Some(totals)),
        };
        for fault in chunk.faults() {
            if let FaultKind::Drops(drops) = &fault.kind
                && drops.cause == DropCause::RecordedInTotal
            {
                totals.push(drops.clone());
            }
        }
    }
    Ok(None)
}

fn read_end(path: &Path, size: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(size.saturating_sub(END_BYTES)))?;
    let mut end = Vec::new();
    file.take(END_BYTES).read_to_end(&mut end)?;
    Ok(end)
}
