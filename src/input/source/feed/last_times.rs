//! Finds when a capture ends, without reading all of it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crate::input::source::format::identify_capture;

/// How much is read at each end. The last records are not found if one of them is longer than half of it.
const END_BYTES: u64 = 32 << 10;

/// The times of the last packets of an uncompressed capture. There are none if that can't be told.
///
/// Nothing marks the start of a record. So each offset is tried, until records follow each other from it to the very end.
pub fn last_times(path: &Path) -> io::Result<Vec<i64>> {
    let mut file = File::open(path)?;
    let mut head = Vec::new();
    (&file).take(END_BYTES).read_to_end(&mut head)?;
    let Some(mut format) = identify_capture(&head) else {
        return Ok(Vec::new());
    };
    let first_records = format.split_records(&head).unwrap_or_default();
    let size = file.metadata()?.len();
    if first_records.used_bytes as u64 == size {
        return Ok(first_records.times);
    }

    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(size.saturating_sub(END_BYTES)))?;
    file.take(END_BYTES).read_to_end(&mut tail)?;
    for offset in 0..tail.len() / 2 {
        let rest = &tail[offset..];
        let framed = format.clone().split_records(rest).unwrap_or_default();
        if framed.used_bytes == rest.len() {
            // A false first record can lead to a true second one.
            return Ok(framed.times.into_iter().skip(1).collect());
        }
    }
    Ok(Vec::new())
}
