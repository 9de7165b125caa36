//! Opens output files so that no two runs write the same one.
//!
//! A run holds an advisory lock on each of its files. The system releases it however the run ends.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::path::Path;

/// Makes or empties a file. One that another run is writing is left as it is.
pub fn create_locked(path: &Path) -> io::Result<File> {
    let file = open_locked(path, File::options().write(true))?;
    if file.metadata()?.is_file() {
        file.set_len(0)?;
    }
    Ok(file)
}

/// Makes or opens a file, to read it and to add to its end.
pub fn append_locked(path: &Path) -> io::Result<File> {
    open_locked(path, File::options().read(true).append(true))
}

fn open_locked(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = options.create(true).open(path)?;
    // Devices and pipes may be shared.
    if file.metadata()?.is_file() {
        lock(&file)?;
    }
    Ok(file)
}

/// Locks an open file or folder until it is closed. A file system that has no locks can still be written.
pub fn lock(file: &File) -> io::Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::new(
            io::ErrorKind::ResourceBusy,
            "another run is writing it",
        )),
        Ok(()) | Err(TryLockError::Error(_)) => Ok(()),
    }
}

/// Makes the names in a folder last through a power cut.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}
