//! A file of `--append` while it is being written. It outlasts log rotation.
//!
//! Before each write it looks whether its path still names it, and whether it has been emptied. So rows never go to a
//! file that has been moved or removed, and a CSV file always starts with its header.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use super::locked_file::{append_locked, sync_folder};

pub struct AppendedFile {
    pub file: File,
    pub path: PathBuf,
    /// What an empty file gets first.
    pub header: Vec<u8>,
}

impl AppendedFile {
    /// Makes it ready for the next line.
    pub fn prepare(&mut self) -> io::Result<()> {
        if self.has_moved()? {
            self.file.sync_all()?;
            self.file = append_locked(&self.path)?;
        }
        if self.file.metadata()?.len() == 0 {
            self.file.write_all(&self.header)?;
        }
        Ok(())
    }

    /// Makes it last through a power cut.
    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_all()?;
        self.path.parent().map_or(Ok(()), sync_folder)
    }

    #[cfg(unix)]
    fn has_moved(&self) -> io::Result<bool> {
        use std::os::unix::fs::MetadataExt;

        let open = self.file.metadata()?;
        let is_same =
            |named: std::fs::Metadata| (named.dev(), named.ino()) == (open.dev(), open.ino());
        Ok(!self.path.metadata().is_ok_and(is_same))
    }

    #[cfg(not(unix))]
    fn has_moved(&self) -> io::Result<bool> {
        Ok(!self.path.exists())
    }
}

/// Each write must be of whole lines.
impl Write for AppendedFile {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        self.prepare()?;
        self.file.write_all(lines)?;
        Ok(lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
