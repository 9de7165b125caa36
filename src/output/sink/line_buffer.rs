//! The buffer of the text formats. It is written out only in whole lines, so that the lines of queries that share a
//! writer never mix.

use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;

use super::appended_file::AppendedFile;

/// The buffer is written out when it reaches this size. A larger one would save system calls and cost memory.
const WRITE_THRESHOLD_BYTES: usize = 64 << 10;

/// The most capacity that a flushed buffer keeps. Only the queries that are writing at this moment then have large
/// buffers, so their total follows the number of workers and not the number of queries.
const MAX_IDLE_BYTES: usize = 2 << 10;

/// Lines on their way to a file or to standard output. A clone has its own buffer and the same writer.
#[derive(Clone)]
pub struct LineBuffer {
    writer: Arc<Mutex<dyn Write + Send>>,
    /// The same writer, if it is a file that is synced at the end.
    appended: Option<Arc<Mutex<AppendedFile>>>,
    /// What error messages call the writer.
    place: String,
    /// Whole lines that are not yet written, and then the line that is being built.
    pub bytes: Vec<u8>,
}

impl LineBuffer {
    pub fn new(writer: impl Write + Send + 'static, place: String) -> Self {
        Self {
            writer: Arc::new(Mutex::new(writer)),
            appended: None,
            place,
            bytes: Vec::new(),
        }
    }

    pub fn appending(file: AppendedFile) -> Self {
        let place = file.path.display().to_string();
        let file = Arc::new(Mutex::new(file));
        Self {
            writer: file.clone(),
            appended: Some(file),
            place,
            bytes: Vec::new(),
        }
    }

    pub fn place(&self) -> &str {
        &self.place
    }

    /// Ends the line that is being built, and writes the buffer out if it is full.
    #[inline]
    pub fn end_line(&mut self) -> io::Result<()> {
        self.bytes.push(b'\n');
        if self.bytes.len() < WRITE_THRESHOLD_BYTES {
            return Ok(());
        }
        self.write_out()
    }

    /// Writes the buffer out, and then these whole lines.
    pub fn write_lines(&mut self, lines: &[u8]) -> io::Result<()> {
        self.write_out()?;
        let mut writer = self.writer.lock();
        writer.write_all(lines).and_then(|()| writer.flush())
    }

    /// Writes the buffer out, and frees it unless it is small.
    pub fn flush(&mut self) -> io::Result<()> {
        let written = self.write_out();
        if self.bytes.capacity() > MAX_IDLE_BYTES {
            self.bytes = Vec::new();
        }
        written
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.flush()?;
        match &self.appended {
            Some(file) => file.lock().sync(),
            None => Ok(()),
        }
    }

    /// Empties the buffer even if the write fails, so that no line is written twice.
    fn write_out(&mut self) -> io::Result<()> {
        let mut writer = self.writer.lock();
        let written = writer.write_all(&self.bytes).and_then(|()| writer.flush());
        self.bytes.clear();
        written
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flushed_buffer_is_small() {
        let mut buffer = LineBuffer::new(io::sink(), "nowhere".into());
        for _ in 0..1_000 {
            buffer.bytes.extend_from_slice(&[b'x'; 100]);
            buffer.end_line().unwrap();
        }
        buffer.flush().unwrap();
        assert!(buffer.bytes.capacity() <= MAX_IDLE_BYTES);
    }
}
