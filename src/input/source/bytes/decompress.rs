//! Tells a stream's compression or encoding from its first bytes, undoes it, and charges the memory that this takes.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::codecs::{ByteStream, Bzip2, Codec, Gzip, Xz, Zstd};
use crate::memory::{Account, Pool, Reservation};

/// The longest magic number, which is that of xz.
const MAGIC_BYTES: u64 = 5;

/// A decompressor's buffers. Larger ones would save calls, but a run can have hundreds of decompressors.
const INPUT_BUFFER_BYTES: usize = 16 << 10;
const OUTPUT_BUFFER_BYTES: usize = 32 << 10;

/// Undoes any compression, and turns UTF-16, as Windows shells and spreadsheets save it, into UTF-8. This is for
/// small files that are no input of a run, so no pool is charged.
pub fn decode(raw: ByteStream) -> io::Result<ByteStream> {
    decode_pipe(raw, &Account::for_overhead(&Pool::unlimited()))
}

/// As [`decode`], with the decompressor charged to `account`. It reads no further ahead than it must.
pub fn decode_pipe(mut raw: ByteStream, account: &Account) -> io::Result<ByteStream> {
    let magic = read_magic(&mut raw)?;
    decode_by_magic(&magic, raw, account)
}

/// As [`decode_pipe`], for a stream that never has to be waited for.
pub fn decode_file(mut raw: ByteStream, account: &Account) -> io::Result<ByteStream> {
    let magic = read_magic(&mut raw)?;
    let decoded = decode_by_magic(&magic, raw, account)?;
    if !is_bzip2(&magic) {
        return Ok(decoded);
    }
    // bzip2 must be charged for a full block, since nothing tells how much of one a file fills. A file of less than
    // a block is therefore decompressed at once, which frees its decompressor before the next file is opened.
    let prefetched = Prefetched::new(decoded, Bzip2::block_bytes(&magic), account)?;
    Ok(Box::new(prefetched))
}

fn read_magic(raw: &mut ByteStream) -> io::Result<Vec<u8>> {
    let mut magic = Vec::new();
    raw.take(MAGIC_BYTES).read_to_end(&mut magic)?;
    Ok(magic)
}

fn is_bzip2(magic: &[u8]) -> bool {
    matches!(magic, [b'B', b'Z', b'h', b'1'..=b'9', ..])
}

/// Decodes the stream that is `magic` and then `rest`.
fn decode_by_magic(magic: &[u8], rest: ByteStream, account: &Account) -> io::Result<ByteStream> {
    let raw: ByteStream = Box::new(Cursor::new(magic.to_vec()).chain(rest));
    let buffered = |raw| BufReader::with_capacity(INPUT_BUFFER_BYTES, raw);
    let codec: Box<dyn Codec> = match magic {
        [0x1f, 0x8b, ..] => Box::new(Gzip::new(buffered(raw))),
        [0xfd, b'7', b'z', b'X', b'Z'] => Box::new(Xz::new(buffered(raw))?),
        // A zstd file may open with a skippable frame, as those of pzstd do.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(Zstd::new(buffered(raw)))
        }
        _ if is_bzip2(magic) => Box::new(Bzip2::new(buffered(raw), magic)),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Ok(Box::new(DecodeReaderBytes::new(raw))),
        _ => return Ok(raw),
    };
    let mut charged = ChargedCodec {
        codec,
        output_bytes: 0,
        memory: account.reservation(),
    };
    charged.reserve_for(0)?;
    let output = BufReader::with_capacity(OUTPUT_BUFFER_BYTES, charged);
    // What was compressed may be UTF-16. Anything with no such mark passes as it is.
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .build(FixedSizeReads(output));
    Ok(Box::new(text))
}

/// A decompressor whose reservation grows ahead of it.
struct ChargedCodec {
    codec: Box<dyn Codec>,
    /// How much it has given so far.
    output_bytes: usize,
    memory: Reservation,
}

impl ChargedCodec {
    /// Reserves what the decompressor will take once it has given `more_bytes`.
    fn reserve_for(&mut self, more_bytes: usize) -> io::Result<()> {
        let output_bytes = self.output_bytes.saturating_add(more_bytes);
        let codec_bytes = self.codec.resident_bytes(output_bytes);
        self.memory
            .try_resize(INPUT_BUFFER_BYTES + OUTPUT_BUFFER_BYTES + codec_bytes)
            .map_err(io::Error::other)
    }
}

impl Read for ChargedCodec {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        self.reserve_for(output.len())?;
        let count = self.codec.read(output)?;
        self.output_bytes = self.output_bytes.saturating_add(count);
        // The read may have met a header that asks for more.
        self.reserve_for(0)?;
        Ok(count)
    }
}

/// Reads only through the buffer, which a `BufReader` skips for a large read. A decompressor discards the output of
/// the call that meets damage, so its calls must not depend on the size of a chunk.
struct FixedSizeReads(BufReader<ChargedCodec>);

impl Read for FixedSizeReads {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let count = self.0.fill_buf()?.read(output)?;
        self.0.consume(count);
        Ok(count)
    }
}

/// A stream whose start has been read into memory.
struct Prefetched {
    start: Cursor<Vec<u8>>,
    /// Covers `start`, until it has been read.
    memory: Reservation,
    /// The error that came after `start`, if one did.
    error: Option<io::Error>,
    /// What follows `start`. It is empty if the stream has ended or failed.
    rest: ByteStream,
}

impl Prefetched {
    fn new(mut stream: ByteStream, max_bytes: usize, account: &Account) -> io::Result<Self> {
        let mut memory = account.try_reserve(max_bytes).map_err(io::Error::other)?;
        let mut start = Vec::with_capacity(max_bytes);
        let outcome = stream
            .by_ref()
            .take(max_bytes as u64)
            .read_to_end(&mut start);
        if start.len() < max_bytes {
            stream = Box::new(io::empty());
            start.shrink_to_fit();
            memory.resize(start.len());
        }
        Ok(Self {
            start: Cursor::new(start),
            memory,
            error: outcome.err(),
            rest: stream,
        })
    }
}

impl Read for Prefetched {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if !self.start.fill_buf()?.is_empty() {
            return self.start.read(output);
        }
        self.start = Cursor::default();
        self.memory.resize(0);
        match self.error.take() {
            Some(error) => Err(error),
            None => self.rest.read(output),
        }
    }
}
