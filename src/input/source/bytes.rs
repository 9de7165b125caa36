//! An input's bytes, decompressed. A pipe is read on a thread of its own, so that waiting for it can be cut short.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::Input;
use crate::error::{Error, Result};

/// How long a quiet pipe or interface is waited for at a time.
pub const PATIENCE: Duration = Duration::from_millis(50);

const PIECE_BYTES: usize = 1 << 16;

type Reader = Box<dyn Read + Send>;

pub enum Bytes {
    /// With a second handle on the file, which shares its position.
    Direct(Reader, Option<File>),
    Piped(Receiver<io::Result<Vec<u8>>>),
}

#[derive(PartialEq)]
pub enum Fill {
    More,
    /// Nothing came in time.
    Quiet,
    End,
}

impl Bytes {
    pub fn open(input: &Input) -> Result<Self> {
        let failed = |error: io::Error| {
            let hint = match error.kind() {
                ErrorKind::NotFound => {
                    "check the path, or make a trace with `weirq gen -o trace.pcap`"
                }
                ErrorKind::IsADirectory => "give each file its own -r",
                _ => "check the file and its permissions",
            };
            Error::failure(format!("can't read {}: {error}; {hint}", input.name()))
        };
        let is_file = input.size().is_some();
        let open: Box<dyn FnOnce() -> io::Result<Reader> + Send> = match input.clone() {
            Input::Path(path) if path.metadata().map_err(failed)?.is_dir() => {
                return Err(failed(ErrorKind::IsADirectory.into()));
            }
            Input::Path(path) if is_file => {
                let open = |file: File| {
                    Ok(Self::Direct(
                        decode(Box::new(file.try_clone()?))?,
                        Some(file),
                    ))
                };
                return File::open(path).and_then(open).map_err(failed);
            }
            // Opening a named pipe waits for its writer.
            Input::Path(path) => Box::new(move || Ok(Box::new(File::open(path)?))),
            Input::Memory { bytes, .. } => {
                return Ok(Self::Direct(
                    decode(Box::new(Cursor::new(bytes))).map_err(failed)?,
                    None,
                ));
            }
            Input::Stream { reader, .. } => Box::new(move || {
                reader
                    .lock()
                    .take()
                    .ok_or_else(|| io::Error::other("it has been read already"))
            }),
            Input::Interface { .. } => unreachable!("an interface gives frames, not bytes"),
        };
        let (sender, pieces) = crossbeam_channel::bounded(64);
        let work = move || {
            if let Err(error) = open().and_then(|raw| pump(decode(raw)?, &sender)) {
                sender.send(Err(error)).ok();
            }
        };
        std::thread::Builder::new()
            .name("pipe".into())
            .spawn(work)
            .map_err(failed)?;
        Ok(Self::Piped(pieces))
    }

    /// How much of a file has been read, before any decompression.
    pub fn position(&mut self) -> u64 {
        if let Self::Direct(_, Some(file)) = self {
            file.stream_position().unwrap_or(0)
        } else {
            0
        }
    }

    /// Appends about `wanted` bytes, or as many as a pipe has ready. What came before an error is kept.
    pub fn fill(&mut self, buffer: &mut Vec<u8>, wanted: usize) -> io::Result<Fill> {
        let goal = buffer.len() + wanted;
        match self {
            Self::Direct(reader, _) => {
                buffer.reserve_exact(wanted);
                reader.take(wanted as u64).read_to_end(buffer)?;
                Ok(if buffer.len() < goal {
                    Fill::End
                } else {
                    Fill::More
                })
            }
            Self::Piped(pieces) => {
                match pieces.recv_timeout(PATIENCE) {
                    Ok(piece) => buffer.extend(piece?),
                    Err(RecvTimeoutError::Timeout) => return Ok(Fill::Quiet),
                    Err(RecvTimeoutError::Disconnected) => return Ok(Fill::End),
                }
                while let Some(piece) = (buffer.len() < goal)
                    .then(|| pieces.try_recv().ok())
                    .flatten()
                {
                    buffer.extend(piece?);
                }
                Ok(Fill::More)
            }
        }
    }
}

fn pump(mut reader: Reader, sender: &Sender<io::Result<Vec<u8>>>) -> io::Result<()> {
    let mut piece = vec![0; PIECE_BYTES];
    loop {
        match reader.read(&mut piece) {
            Ok(count) if count == 0 || sender.send(Ok(piece[..count].to_vec())).is_err() => {
                return Ok(());
            }
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
}

/// Undoes any compression, and turns UTF-16, as Windows shells and spreadsheets save it, into UTF-8.
pub fn decode(mut raw: Reader) -> io::Result<Reader> {
    let mut head = Vec::new();
    raw.by_ref().take(5).read_to_end(&mut head)?;
    let raw = Cursor::new(head.clone()).chain(raw);
    // Each decoder reads on past the end of a stream: `cat` and parallel compressors put several in one file.
    Ok(match head[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(raw)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::read::MultiBzDecoder::new(raw)),
        [0xfd, b'7', b'z', b'X', b'Z'] => {
            Box::new(liblzma::read::XzDecoder::new_multi_decoder(raw))
        }
        // A zstd file may open with a frame that is to be skipped, as those of pzstd do.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::new(raw)?)
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            Box::new(encoding_rs_io::DecodeReaderBytes::new(raw))
        }
        _ => Box::new(raw),
    })
}
