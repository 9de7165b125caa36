//! The files of one query under `--rotate`: their names, and the steps that make one last.
//!
//! A file is written under a hidden name that ends in `.part`. It is then synced, and only then given its final name,
//! by a call that fails rather than replace a file. So a file with a final name is whole, even after a power cut.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::locked_file::{create_locked, lock, sync_folder};

const UNFINISHED_SUFFIX: &str = ".part";

/// Files named FOLDER/PREFIX + TIME + SUFFIX.
pub struct Series {
    pub folder: PathBuf,
    pub prefix: String,
    /// A dot and an extension, as a rule.
    pub suffix: String,
}

/// A file that has no final name yet. It stays on disk if this is dropped.
pub struct UnfinishedFile {
    /// It is locked, which tells it from one that a killed run left.
    file: File,
    path: TempPath,
    /// The time in its name.
    stamp: String,
}

impl UnfinishedFile {
    /// A second handle, to write through.
    pub fn writer(&self) -> io::Result<File> {
        self.file.try_clone()
    }
}

impl Series {
    /// What messages call its files.
    pub fn place(&self) -> String {
        self.final_path("*").display().to_string()
    }

    fn final_path(&self, stamp: &str) -> PathBuf {
        let Self { prefix, suffix, .. } = self;
        self.folder.join(format!("{prefix}{stamp}{suffix}"))
    }

    /// Makes the folder, and shows at once whether files can be made in it.
    pub fn prepare(&self) -> io::Result<()> {
        self.start_file("")?.path.close()
    }

    fn make_folder(&self) -> io::Result<()> {
        let missing_folders = self.folder.ancestors().take_while(|path| !path.exists());
        let parents: Vec<&Path> = missing_folders.filter_map(Path::parent).collect();
        std::fs::create_dir_all(&self.folder)?;
        for parent in parents {
            // The parent of a relative path's first part is empty.
            sync_folder(&parent.join("."))?;
        }
        Ok(())
    }

    /// Keeps other runs from writing a series that shares its folder with other files. It lasts until the result is dropped.
    pub fn lock(&self) -> io::Result<impl Send + use<>> {
        let path = self
            .folder
            .join(format!(".{}{}.lock", self.prefix, self.suffix));
        let file = create_locked(&path)?;
        Ok((TempPath::try_from_path(path)?, file))
    }

    /// Warns of the unfinished files that earlier runs have left. Empty ones are removed, since a service that
    /// starts again and again on a full disk would leave one each time.
    pub fn warn_of_leftovers(&self) -> io::Result<()> {
        let mut leftovers = Vec::new();
        for entry in self.folder.read_dir()? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_unfinished =
                name.starts_with(&format!(".{}", self.prefix)) && name.ends_with(UNFINISHED_SUFFIX);
            if is_unfinished && File::open(entry.path()).is_ok_and(|file| lock(&file).is_ok()) {
                if entry.metadata()?.len() == 0 {
                    std::fs::remove_file(entry.path())?;
                } else {
                    leftovers.push(entry.path());
                }
            }
        }
        if let Some(latest) = leftovers.iter().max() {
            tracing::warn!(
                "files that earlier runs left unfinished, which stay until they are removed: {}, the latest being {}",
                leftovers.len(),
                latest.display()
            );
        }
        Ok(())
    }

    pub fn start_file(&self, stamp: &str) -> io::Result<UnfinishedFile> {
        // A job that clears out old files may have removed it.
        self.make_folder()?;
        let (file, path) = tempfile::Builder::new()
            .prefix(&format!(".{}{stamp}.", self.prefix))
            .suffix(&format!("{}{UNFINISHED_SUFFIX}", self.suffix))
            .disable_cleanup(true)
            .make_in(&self.folder, |path| File::create_new(path))?
            .into_parts();
        lock(&file)?;
        Ok(UnfinishedFile {
            file,
            path,
            stamp: stamp.into(),
        })
    }

    /// Gives a whole file its final name. If a restart or a reload has used that, it is TIME_2, TIME_3 and so on.
    pub fn complete(&self, unfinished: UnfinishedFile) -> io::Result<()> {
        let UnfinishedFile {
            file,
            mut path,
            stamp,
        } = unfinished;
        file.sync_all()?;
        let mut final_path = self.final_path(&stamp);
        let mut number = 1;
        while let Err(refusal) = path.persist_noclobber(&final_path) {
            match refusal.error.kind() {
                ErrorKind::AlreadyExists => {}
                ErrorKind::NotFound => {
                    tracing::warn!(
                        "{} was removed while it was being written",
                        refusal.path.display()
                    );
                    return Ok(());
                }
                _ => return Err(refusal.error),
            }
            path = refusal.path;
            number += 1;
            final_path = self.final_path(&format!("{stamp}_{number}"));
        }
        sync_folder(&self.folder)
    }
}
