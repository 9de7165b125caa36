//! Where packets come from.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::column::text::printable;

#[derive(Clone)]
pub enum Input {
    Path(PathBuf),
    /// A trace that can be read once, such as standard input.
    Stream {
        name: String,
        reader: Arc<Mutex<Option<Box<dyn Read + Send>>>>,
    },
    Memory {
        name: String,
        bytes: Arc<[u8]>,
    },
    Interface {
        name: String,
        promiscuous: bool,
    },
}

impl Input {
    pub fn stream(name: &str, reader: impl Read + Send + 'static) -> Self {
        Self::Stream {
            name: name.into(),
            reader: Arc::new(Mutex::new(Some(Box::new(reader)))),
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => printable(&path.to_string_lossy()).into_owned(),
            Self::Stream { name, .. }
            | Self::Memory { name, .. }
            | Self::Interface { name, .. } => printable(name).into_owned(),
        }
    }

    /// Its size, if it is a file that can be read more than once.
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Path(path) => path
                .metadata()
                .ok()
                .filter(std::fs::Metadata::is_file)
                .map(|file| file.len()),
            Self::Memory { bytes, .. } => Some(bytes.len() as u64),
            Self::Stream { .. } | Self::Interface { .. } => None,
        }
    }
}
