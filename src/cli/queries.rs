//! Finds the SQL that the flags name: in the flag itself, in files and folders, or among the built-in questions.

use std::path::{Path, PathBuf};

use include_dir::{Dir, File, include_dir};

use super::files::read_text;
use crate::streams;

use crate::error::{Error, Result};
use crate::query::plan::Query;
use crate::query::sql::{Script, compile_all};

pub static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/queries");

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Queries")]
pub struct Queries {
    /// A query, named q1, q2 and so on
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    execute: Vec<String>,
    /// A .sql file, a folder of them, or a built-in question or group (`weirq explain` lists them)
    #[arg(short, long, value_name = "PATH", num_args = 1..)]
    queries: Vec<PathBuf>,
}

impl Queries {
    pub fn is_empty(&self) -> bool {
        self.execute.is_empty() && self.queries.is_empty()
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.queries
    }

    /// Reads the files afresh.
    pub fn scripts(&self) -> Result<Vec<Script>> {
        let inline = |(text, number): (&String, u32)| Script {
            name: format!("q{number}"),
            origin: format!("-e (q{number})"),
            text: text.clone(),
        };
        let mut scripts = Vec::from_iter(self.execute.iter().zip(1..).map(inline));
        for path in &self.queries {
            scripts.extend(if path.exists() {
                from_disk(path)?
            } else {
                built_in(path)?
            });
        }
        Ok(scripts)
    }

    pub fn compile(&self) -> Result<Vec<Query>> {
        compile_all(&self.scripts()?, &streams::over_packets())
    }
}

fn script(path: &Path, text: String) -> Script {
    let name =
        crate::column::text::printable(&path.file_stem().unwrap_or_default().to_string_lossy())
            .into_owned();
    Script {
        name,
        origin: path.display().to_string(),
        text,
    }
}

fn from_disk(path: &Path) -> Result<Vec<Script>> {
    let mut paths = vec![path.to_owned()];
    if path.is_dir() {
        let entries = path
            .read_dir()
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        paths = entries
            .map_err(|error| Error::usage(format!("can't list {}: {error}", path.display())))?;
        let is_hidden = |path: &Path| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        paths.retain(|path| {
            !is_hidden(path)
                && path
                    .extension()
                    .is_some_and(|ending| ending.eq_ignore_ascii_case("sql"))
        });
        paths.sort();
    }
    if paths.is_empty() {
        return built_in(path).map_err(|_| {
            Error::usage(format!(
                "{} has no .sql file; folders inside it are not searched",
                path.display()
            ))
        });
    }
    paths
        .iter()
        .map(|path| {
            Ok(script(
                path,
                read_text(path, 2 << 20).map_err(|error| Error::usage(error.to_string()))?,
            ))
        })
        .collect()
}

/// A group such as `alerts`, a question such as `syn_flood`, or either by its path in the project.
pub fn built_in(path: &Path) -> Result<Vec<Script>> {
    let name = path
        .strip_prefix("queries")
        .unwrap_or(path)
        .with_extension("");
    // Where names clash, the benchmark's copy comes last.
    let mut all = Vec::from_iter(BUILT_IN.dirs().flat_map(Dir::files));
    all.sort_by_key(|file| (file.path().starts_with("standard"), file.path()));
    let stem = |file: &File<'_>| {
        file.path()
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let mut found = Vec::from_iter(
        all.iter()
            .filter(|file| file.path().parent() == Some(&name)),
    );
    if found.is_empty() {
        found.extend(all.iter().find(|file| {
            file.path().with_extension("") == name
                || (Path::new(&stem(file)) == name && name == path)
        }));
    }
    if found.is_empty() {
        let typed = path.to_string_lossy();
        let near = all
            .iter()
            .map(|file| stem(file))
            .find(|name| strsim::jaro_winkler(name, &typed) > 0.9);
        let hint = match near {
            Some(near) => format!("did you mean {near}?"),
            None if typed.contains(' ') => "SQL itself goes after -e".into(),
            None => "`weirq explain` lists the built-in ones".into(),
        };
        return Err(Error::usage(format!(
            "there is no file or built-in question {}; {hint}",
            crate::column::text::printable(&typed)
        )));
    }
    Ok(found
        .into_iter()
        .map(|file| script(file.path(), file.contents_utf8().unwrap_or_default().into()))
        .collect())
}
