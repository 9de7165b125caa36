//! Turns a folder or a pattern into the files that it names.

use std::io;
use std::path::{Path, PathBuf};

use glob::MatchOptions;

use super::input::Input;
use crate::column::text::printable;
use crate::error::{Error, Result};

/// The inputs with each folder and each pattern replaced by its files, in order of name. A path that exists is no pattern.
pub fn expand(inputs: Vec<Input>) -> Result<Vec<Input>> {
    let mut expanded = Vec::new();
    for input in inputs {
        let paths = match &input {
            Input::Path(path) if path.is_dir() => list(path),
            Input::Path(path)
                if !path.exists() && path.to_string_lossy().contains(['*', '?', '[']) =>
            {
                matching(&path.to_string_lossy())
            }
            _ => {
                expanded.push(input);
                continue;
            }
        };
        let name = input.name();
        let paths = paths.map_err(|error| Error::failure(format!("can't list {name}: {error}")))?;
        let (mut files, others): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|path| path.is_file());
        let mut remark = String::new();
        if let Some(folder) = others
            .iter()
            .find(|path| path.is_dir())
            .filter(|_| !name.contains("**"))
        {
            let parent = folder.parent().unwrap_or(folder).join("**").join("*");
            remark = format!(
                "; the folders there are not read, as '{}' would",
                printable(&parent.to_string_lossy())
            );
        }
        if files.is_empty() {
            return Err(Error::failure(format!(
                "can't read {name}: it names no file{remark}"
            )));
        }
        if !remark.is_empty() {
            tracing::warn!("{name}: only its files are read{remark}");
        }
        files.sort();
        expanded.extend(files.into_iter().map(Input::Found));
    }
    Ok(expanded)
}

/// What is in the folder and is not hidden.
fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}

/// As in a shell, a wildcard matches no hidden file.
fn matching(pattern: &str) -> io::Result<Vec<PathBuf>> {
    let options = MatchOptions {
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    let paths = glob::glob_with(pattern, options).map_err(io::Error::other)?;
    paths.map(|path| path.map_err(io::Error::other)).collect()
}
