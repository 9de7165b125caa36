//! The ready questions of queries/, which are compiled in.

use include_dir::{Dir, File, include_dir};

use crate::catalog::Question;

/// A folder for each group.
static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/queries");

/// Every question's file, in order of path. The benchmark's group, `standard`, comes last, so that a name which it
/// shares with another group means the other group's question.
pub fn files() -> Vec<&'static File<'static>> {
    let mut files: Vec<_> = BUILT_IN.dirs().flat_map(Dir::files).collect();
    files.sort_by_key(|file| (file.path().starts_with("standard"), file.path()));
    files
}

/// In the order of [`files`].
pub fn all() -> impl Iterator<Item = Question> {
    files().into_iter().filter_map(|file| {
        Some(Question {
            name: file.path().file_stem()?.to_str()?,
            sql: file.contents_utf8()?,
        })
    })
}
