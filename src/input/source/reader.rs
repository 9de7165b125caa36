//! Cuts one input into chunks. The format is told from the content, never from the name.

use super::Input;
use super::bytes::{Bytes, Fill};
use super::capture::{Framed, Pcap, Pcapng, Stop};
use super::chunk::{Body, Chunk, Fault, FaultKind};
use super::text::{self, Head, Layout};
use crate::error::{Error, Result};
use crate::input::packet::is_known_link;

/// A chunk has about this many packets, so that its columns stay in a core's cache while the queries read them.
const CHUNK_PACKETS: usize = 8192;
const MIN_CHUNK_BYTES: usize = 256 << 10;
const MAX_CHUNK_BYTES: usize = 1 << 20;

/// The most comments and blank lines before a text trace's first packet.
const MAX_HEAD_BYTES: usize = 1 << 20;

/// Formats that are told apart only to say what to do with them: an offset, the magic there, and the advice.
const FOREIGN: &[(usize, &[u8], &str)] = &[
    (
        0,
        b"\x1f\x9d",
        "it is a .Z file; unpack it with `gzip -d FILE.Z`, or `tar -xf FILE.tar.Z` for an archive",
    ),
    (
        257,
        b"ustar",
        "it is a tar archive; unpack it with `tar -xf FILE`",
    ),
    (
        0,
        b"PK\x03\x04",
        "it is a zip archive or a workbook; unpack it with `unzip FILE`, or save it as CSV",
    ),
    (
        0,
        b"\x04\x22\x4d\x18",
        "it is an lz4 file; unpack it with `lz4 -d FILE`",
    ),
    (
        0,
        b"\x1f\x8b",
        "it is compressed twice, or cut short; unpack it with `gzip -d`",
    ),
    (
        0,
        b"\xa1\xb2\xcd\x34",
        "it is a big-endian modified pcap; convert it with `editcap -F pcap FILE out.pcap`",
    ),
    (
        0,
        b"snoop\0",
        "it is a snoop capture; convert it with `editcap -F pcapng FILE out.pcapng`",
    ),
    (
        0,
        b"GMBU",
        "it is a Network Monitor capture; convert it with `editcap -F pcapng FILE out.pcapng`",
    ),
];

pub enum Step {
    Chunk(Raw),
    /// More may come. The flag says that none is on its way: the input is quiet, and no record is half read.
    Wait {
        is_idle: bool,
    },
    End,
}

/// A chunk, less the work on it that needs no lock.
pub struct Raw {
    chunk: Chunk,
    text: Option<(Vec<u8>, Layout)>,
}

impl From<Chunk> for Raw {
    fn from(chunk: Chunk) -> Self {
        Self { chunk, text: None }
    }
}

impl Raw {
    pub fn parse(self) -> Chunk {
        let Some((bytes, layout)) = self.text else {
            return self.chunk;
        };
        let mut chunk = text::parse(&bytes, layout);
        chunk
            .faults
            .iter_mut()
            .filter_map(|fault| fault.line.as_mut())
            .for_each(|line| *line += self.chunk.lines);
        chunk
            .faults
            .extend(self.chunk.faults.into_iter().map(|fault| Fault {
                row: chunk.times.len() as u64,
                ..fault
            }));
        chunk.lines += self.chunk.lines;
        chunk
    }
}

enum Format {
    Unknown,
    Pcap(Pcap),
    Pcapng(Pcapng),
    /// With the lines before the first packet, until a chunk has counted them.
    Text(Layout, u64),
}

pub struct Reader {
    name: String,
    pub bytes: Bytes,
    format: Format,
    buffer: Vec<u8>,
    /// Where the buffer starts in the decompressed input.
    offset: u64,
    chunk_bytes: usize,
    /// The bytes have ended; with what was wrong, if that is why.
    ending: Option<Option<String>>,
    is_done: bool,
}

impl Reader {
    /// A file's format is found at once, so that a foreign one is refused before anything is written.
    pub fn open(input: &Input) -> Result<Self> {
        let (name, bytes, format) = (input.name(), Bytes::open(input)?, Format::Unknown);
        let mut reader = Self {
            name,
            bytes,
            format,
            buffer: Vec::new(),
            offset: 0,
            chunk_bytes: 1 << 14,
            ending: None,
            is_done: false,
        };
        while input.size().is_some() && matches!(reader.format, Format::Unknown) {
            reader.fill()?;
            reader.identify()?;
        }
        reader.chunk_bytes = MIN_CHUNK_BYTES;
        Ok(reader)
    }

    fn failure(&self, why: &str) -> Error {
        Error::failure(format!("can't read {}: {why}", self.name))
    }

    /// Whether the input was quiet.
    fn fill(&mut self) -> Result<bool> {
        if self.ending.is_none() {
            match self.bytes.fill(&mut self.buffer, self.chunk_bytes) {
                Ok(Fill::End) => self.ending = Some(None),
                Ok(fill) => return Ok(fill == Fill::Quiet),
                Err(error) if error.raw_os_error().is_some() => {
                    return Err(self.failure(&error.to_string()));
                }
                Err(error) => {
                    self.ending = Some(Some(format!(
                        "the compressed data is cut short or damaged ({error})"
                    )))
                }
            }
        }
        Ok(false)
    }

    /// Where the buffer's whole lines end. A final CR may yet get its LF.
    fn whole_lines(&self) -> usize {
        let settled = self.buffer.strip_suffix(b"\r").unwrap_or(&self.buffer);
        if self.ending == Some(None) {
            self.buffer.len()
        } else {
            memchr::memrchr2(b'\n', b'\r', settled).map_or(0, |at| at + 1)
        }
    }

    fn identify(&mut self) -> Result<()> {
        let has_magic = |(at, magic, _): &&(usize, &[u8], &str)| {
            self.buffer
                .get(*at..)
                .is_some_and(|bytes| bytes.starts_with(magic))
        };
        self.format = match self.buffer.first_chunk() {
            Some(&magic) if Pcap::recognises(magic) => Format::Pcap(Pcap::default()),
            Some(&magic) if Pcapng::recognises(magic) => Format::Pcapng(Pcapng::default()),
            None if self.ending.is_none() => return Ok(()),
            _ => match (
                FOREIGN.iter().find(has_magic),
                text::read_head(&self.buffer[..self.whole_lines()]),
                &self.ending,
            ) {
                (Some((.., advice)), ..) => return Err(self.failure(advice)),
                (
                    _,
                    Head::Found {
                        layout,
                        skipped_bytes,
                        skipped_lines,
                    },
                    _,
                ) => {
                    self.buffer.drain(..skipped_bytes);
                    self.offset = skipped_bytes as u64;
                    Format::Text(layout, skipped_lines)
                }
                (_, _, Some(Some(damage))) => return Err(self.failure(damage)),
                (_, _, Some(None)) if self.buffer.is_empty() => {
                    return Err(self.failure("it is empty"));
                }
                (_, Head::Undecided(_), None) if self.buffer.len() < MAX_HEAD_BYTES => {
                    return Ok(());
                }
                (_, Head::Undecided(why) | Head::Foreign(why), _) => return Err(self.failure(&why)),
            },
        };
        Ok(())
    }

    pub fn next(&mut self) -> Result<Step> {
        if self.is_done {
            return Ok(Step::End);
        }
        if self.fill()? {
            return Ok(Step::Wait {
                is_idle: self.buffer.is_empty(),
            });
        }
        if matches!(self.format, Format::Unknown) {
            self.identify()?;
        }
        let mut framed = Framed::default();
        let mut chunk = Chunk::default();
        let (whole_lines, room) = (
            matches!(self.format, Format::Text(..)).then(|| self.whole_lines()),
            self.buffer.len() / 56,
        );
        if whole_lines.is_none() {
            (framed.times, framed.records) = (Vec::with_capacity(room), Vec::with_capacity(room));
        }
        match &mut self.format {
            Format::Unknown => return Ok(Step::Wait { is_idle: false }),
            Format::Pcap(pcap) => pcap.frame(&self.buffer, &mut framed),
            Format::Pcapng(pcapng) => pcapng.frame(&self.buffer, &mut framed),
            Format::Text(_, skipped) => {
                (chunk.lines, framed.used) = (std::mem::take(skipped), whole_lines.unwrap_or(0));
                if let Some(start) = text::find_long_line(&self.buffer) {
                    framed.used = start;
                    framed.stop = Some(Stop::Limit(
                        "a line is longer than the limit of 64 KiB".into(),
                    ));
                }
            }
        }
        self.offset += framed.used as u64;
        chunk.faults = self.faults(&mut framed)?;
        if framed.used == 0 && !self.is_done && chunk.lines == 0 {
            return Ok(Step::Wait { is_idle: false });
        }
        let rest = self.buffer.split_off(framed.used);
        let mut bytes = std::mem::replace(&mut self.buffer, rest);
        if bytes.capacity() > 2 * bytes.len() {
            bytes.shrink_to_fit();
        }
        if let Format::Text(layout, _) = self.format {
            return Ok(Step::Chunk(Raw {
                chunk,
                text: Some((bytes, layout)),
            }));
        }
        self.chunk_bytes = (CHUNK_PACKETS * bytes.len() / framed.records.len().max(1))
            .clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
        Ok(Step::Chunk(
            Chunk {
                times: framed.times,
                body: Body::Frames {
                    bytes,
                    records: framed.records,
                },
                ..chunk
            }
            .into(),
        ))
    }

    /// What there is to tell of the bytes just framed. Damage ends the input.
    fn faults(&mut self, framed: &mut Framed) -> Result<Vec<Fault>> {
        let unknown = framed.links.iter().filter(|&&link| !is_known_link(link)).take(8).map(|&link| {
            let name = pcap_parser::Linktype(link.into()).to_string();
            let name = if name.contains('(') { String::new() } else { format!(" ({name})") };
            let message =
                format!("link type {link}{name} can't be decoded, so its packets have only ts, len and iface");
            Fault { row: 0, line: None, message, kind: FaultKind::Notice }
        });
        let mut faults = Vec::from_iter(unknown);
        let damage = match (framed.stop.take(), &self.ending) {
            (Some(Stop::Limit(what)), _) => {
                return Err(self.failure(&format!("at byte {}, {what}", self.offset)));
            }
            (Some(Stop::Damage(what)), _) => Some(what),
            (None, Some(None)) if framed.used < self.buffer.len() => {
                Some("the capture is cut short in the middle of a record".into())
            }
            (None, ending) => ending.clone().flatten(),
        };
        self.is_done = self.ending.is_some() || damage.is_some();
        let message = damage.map(|what| {
            format!(
                "at byte {}, {what}; the results cover what came before",
                self.offset
            )
        });
        faults.extend(message.map(|message| Fault {
            row: framed.times.len() as u64,
            line: None,
            message,
            kind: FaultKind::Damage,
        }));
        Ok(faults)
    }
}
