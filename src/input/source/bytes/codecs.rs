//! The four decompressors, each of which can say how much memory it takes.
//!
//! Each reads on past the end of a stream, since `cat` and parallel compressors put several in one file. Zeros
//! after a stream are skipped, since tapes and block devices pad files with them.
//!
//! The sizes are of resident memory. xz and zstd allocate the whole window that a header names, but touch it only as
//! they write output, so a small file takes little however it was compressed.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use liblzma::stream::{self as xz, Action, Status};
use zstd::zstd_safe::{self, DCtx, DParameter, InBuffer, OutBuffer};

pub type ByteStream = Box<dyn Read + Send>;

type Compressed = BufReader<ByteStream>;

/// A decompressor.
pub trait Codec: Read + Send {
    /// What it takes by the time that it has given `output_bytes` in all, going by the headers that it has read.
    fn resident_bytes(&self, output_bytes: usize) -> usize;
}

/// Skips any zeros, and returns the start of the next stream, which is empty at the end of the input.
fn next_stream(input: &mut Compressed) -> io::Result<&[u8]> {
    loop {
        let zeros = input
            .fill_buf()?
            .iter()
            .take_while(|&&byte| byte == 0)
            .count();
        if zeros == 0 {
            return input.fill_buf();
        }
        input.consume(zeros);
    }
}

/// The decoder of the current member. It is `None` only while it is being replaced.
pub struct Gzip(Option<GzDecoder<Compressed>>);

impl Gzip {
    pub fn new(input: Compressed) -> Self {
        Self(Some(GzDecoder::new(input)))
    }
}

impl Read for Gzip {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let count = decoder.read(output)?;
            if count > 0 || next_stream(decoder.get_mut())?.is_empty() {
                return Ok(count);
            }
            self.0 = self
                .0
                .take()
                .map(|finished| GzDecoder::new(finished.into_inner()));
        }
        Ok(0)
    }
}

/// Deflate's window of 32 KiB (RFC 1951), and its code tables.
const GZIP_BYTES: usize = 48 << 10;

impl Codec for Gzip {
    fn resident_bytes(&self, _output_bytes: usize) -> usize {
        GZIP_BYTES
    }
}

/// The digit after `BZh` gives a stream's block size, in this unit.
const BZIP2_BYTES_PER_LEVEL: usize = 100_000;
const BZIP2_MAX_LEVEL: u8 = 9;
/// The decoder's code tables.
const BZIP2_STATE_BYTES: usize = 64 << 10;

/// bzip2, which decodes a whole block before it gives the first byte of it.
pub struct Bzip2 {
    /// The decoder of the current stream. It is `None` only while it is being replaced.
    decoder: Option<BzDecoder<Compressed>>,
    /// The block size of the current stream.
    block_bytes: usize,
}

impl Bzip2 {
    /// `header` is the start of `input`.
    pub fn new(input: Compressed, header: &[u8]) -> Self {
        Self {
            decoder: Some(BzDecoder::new(input)),
            block_bytes: Self::block_bytes(header),
        }
    }

    /// The block size that a stream's header names, or the largest if the header is incomplete.
    pub fn block_bytes(header: &[u8]) -> usize {
        let level = match header {
            [b'B', b'Z', b'h', digit @ b'1'..=b'9', ..] => digit - b'0',
            _ => BZIP2_MAX_LEVEL,
        };
        usize::from(level) * BZIP2_BYTES_PER_LEVEL
    }
}

impl Read for Bzip2 {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let count = decoder.read(output)?;
            if count > 0 {
                return Ok(count);
            }
            let next_header = next_stream(decoder.get_mut())?;
            if next_header.is_empty() {
                break;
            }
            self.block_bytes = Self::block_bytes(next_header);
            let finished = self.decoder.take();
            self.decoder = finished.map(|finished| BzDecoder::new(finished.into_inner()));
        }
        Ok(0)
    }
}

impl Codec for Bzip2 {
    /// Undoing the Burrows-Wheeler transform takes a 32-bit word for each byte of the block.
    fn resident_bytes(&self, _output_bytes: usize) -> usize {
        BZIP2_STATE_BYTES + self.block_bytes * size_of::<u32>()
    }
}

/// What liblzma needs beside the dictionary.
const XZ_STATE_BYTES: usize = 64 << 10;

/// xz. liblzma stops at a block that needs more than its memory limit, and goes on once the limit is raised. So a
/// limit that starts low, and is raised no further than it must be, tells the size of the largest dictionary so far.
pub struct Xz {
    input: Compressed,
    stream: xz::Stream,
    limit_bytes: u64,
}

impl Xz {
    pub fn new(input: Compressed) -> io::Result<Self> {
        let limit_bytes = XZ_STATE_BYTES as u64;
        Ok(Self {
            input,
            stream: xz::Stream::new_auto_decoder(limit_bytes, xz::CONCATENATED)?,
            limit_bytes,
        })
    }

    /// liblzma rejects a limit that is too low for the block. Steps of a sixteenth overshoot its need by no more.
    fn raise_limit(&mut self) -> io::Result<()> {
        loop {
            self.limit_bytes += self.limit_bytes / 16;
            match self.stream.set_memlimit(self.limit_bytes) {
                Err(xz::Error::MemLimit) => {}
                outcome => return Ok(outcome?),
            }
        }
    }
}

impl Read for Xz {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        loop {
            let input = self.input.fill_buf()?;
            let is_at_end = input.is_empty();
            let action = if is_at_end {
                Action::Finish
            } else {
                Action::Run
            };
            let consumed_before = self.stream.total_in();
            let produced_before = self.stream.total_out();
            let outcome = self.stream.process(input, output, action);
            let consumed = (self.stream.total_in() - consumed_before) as usize;
            let produced = (self.stream.total_out() - produced_before) as usize;
            self.input.consume(consumed);

            match outcome {
                Err(xz::Error::MemLimit) => self.raise_limit()?,
                Err(error) => return Err(error.into()),
                Ok(Status::StreamEnd) => return Ok(produced),
                Ok(_) if produced == 0 && is_at_end => {
                    return Err(io::Error::new(ErrorKind::UnexpectedEof, "premature eof"));
                }
                Ok(_) if produced == 0 && consumed == 0 => {
                    return Err(io::Error::new(ErrorKind::InvalidData, "corrupt xz stream"));
                }
                Ok(_) => {}
            }
            if produced > 0 {
                return Ok(produced);
            }
        }
    }
}

impl Codec for Xz {
    fn resident_bytes(&self, output_bytes: usize) -> usize {
        let allocated_bytes = usize::try_from(self.limit_bytes).unwrap_or(usize::MAX);
        allocated_bytes.min(output_bytes.saturating_add(XZ_STATE_BYTES))
    }
}

/// What zstd touches beyond its output so far: its tables, and a block of up to 128 KiB (RFC 8878) that it has decoded
/// and not yet given.
const ZSTD_AHEAD_BYTES: usize = 224 << 10;

/// The window of `zstd --long=31`, which is the largest. A 32-bit build refuses it, and keeps the default of 27.
const ZSTD_MAX_WINDOW_LOG: u32 = 31;

/// Zstandard. Its context allocates the window when it reads a frame's header, and knows its own size.
pub struct Zstd {
    input: Compressed,
    context: DCtx<'static>,
    /// Whether a frame has begun and not ended, so that the input must not end here.
    is_in_frame: bool,
    /// Whether the last call filled its output. The context may then have more, which needs no input.
    may_have_output: bool,
}

impl Zstd {
    pub fn new(input: Compressed) -> Self {
        let mut context = DCtx::create();
        context
            .set_parameter(DParameter::WindowLogMax(ZSTD_MAX_WINDOW_LOG))
            .ok();
        Self {
            input,
            context,
            is_in_frame: true,
            may_have_output: false,
        }
    }
}

impl Read for Zstd {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        loop {
            let mut input: &[u8] = &[];
            if !self.may_have_output {
                input = if self.is_in_frame {
                    self.input.fill_buf()?
                } else {
                    next_stream(&mut self.input)?
                };
                if input.is_empty() && self.is_in_frame {
                    return Err(io::Error::new(ErrorKind::UnexpectedEof, "incomplete frame"));
                } else if input.is_empty() {
                    return Ok(0);
                }
            }
            let mut source = InBuffer::around(input);
            let mut destination = OutBuffer::around(&mut *output);
            let next_input_bytes = self
                .context
                .decompress_stream(&mut destination, &mut source)
                .map_err(|code| io::Error::other(zstd_safe::get_error_name(code)))?;
            let consumed = source.pos();
            let produced = destination.pos();
            self.input.consume(consumed);

            self.is_in_frame = next_input_bytes != 0;
            self.may_have_output = self.is_in_frame && produced == output.len();
            if produced > 0 {
                return Ok(produced);
            }
        }
    }
}

impl Codec for Zstd {
    fn resident_bytes(&self, output_bytes: usize) -> usize {
        let allocated_bytes = self.context.sizeof();
        allocated_bytes.min(output_bytes.saturating_add(ZSTD_AHEAD_BYTES))
    }
}
