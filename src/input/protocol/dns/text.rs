//! Writes names and the data of records as text, in a short form of a zone file's.
//!
//! Names are in lower case with no final dot. The data of a record never has a comma, since commas separate answers.

use std::fmt::{Display, Write};
use std::net::{Ipv4Addr, Ipv6Addr};

use domain::base::iana::Rtype;
use domain::base::name::ParsedName;
use domain::base::wire::ParseError;
use domain::dep::octseq::Parser;

/// So many bytes are shown of data that has no other form.
const MAX_HEX_BYTES: usize = 32;
/// The fields of an RRSIG record between its algorithm and its signer.
const RRSIG_MIDDLE_BYTES: usize = 15;

type Data<'a> = Parser<'a, [u8]>;

/// Writes nothing for the root.
pub fn write_name(text: &mut String, name: ParsedName<&[u8]>) {
    for (index, label) in name.iter().enumerate() {
        if index > 0 && !label.is_root() {
            text.push('.');
        }
        for &byte in label.as_slice() {
            if let b' ' | b'.' | b'\\' = byte {
                text.push('\\');
            }
            write_byte(text, byte.to_ascii_lowercase());
        }
    }
}

/// Writes the data of one record. If the type is unknown or the data does not fit it, the form is RFC 3597's.
pub fn write_data(text: &mut String, record_type: Rtype, data: Data<'_>) {
    let start = text.len();
    if write_fields(text, record_type, data).is_err() {
        text.truncate(start);
        write_hex(text, data.peek_all());
    }
    if text[start..].contains(',') {
        let escaped = text[start..].replace(',', "\\044");
        text.replace_range(start.., &escaped);
    }
}

fn write_fields(
    text: &mut String,
    record_type: Rtype,
    mut data: Data<'_>,
) -> Result<(), ParseError> {
    let data = &mut data;
    match (record_type, data.remaining()) {
        (Rtype::A, 4) => write_value(text, Ipv4Addr::from(data.parse_u32_be()?)),
        (Rtype::AAAA, 16) => write_value(text, Ipv6Addr::from(data.parse_u128_be()?)),
        // An NSEC record's list of types is left out.
        (Rtype::CNAME | Rtype::DNAME | Rtype::NS | Rtype::PTR | Rtype::NSEC, _) => {
            write_target(text, data)?
        }
        // A priority and a name. The parameters of a service are left out.
        (Rtype::MX | Rtype::SVCB | Rtype::HTTPS, _) => {
            write_word(text, data.parse_u16_be()?);
            write_target(text, data)?;
        }
        (Rtype::SRV, _) => {
            for _priority_weight_and_port in 0..3 {
                write_word(text, data.parse_u16_be()?);
            }
            write_target(text, data)?;
        }
        (Rtype::SOA, _) => {
            write_target(text, data)?;
            text.push(' ');
            write_target(text, data)?;
            for _serial_and_four_times in 0..5 {
                text.push(' ');
                write_value(text, data.parse_u32_be()?);
            }
        }
        (Rtype::TXT | Rtype::SPF | Rtype::HINFO, _) => {
            write_quoted(text, parse_string(data)?);
            while data.remaining() > 0 {
                text.push(' ');
                write_quoted(text, parse_string(data)?);
            }
        }
        // The flags, the tag and the value.
        (Rtype::CAA, _) => {
            write_word(text, data.parse_u8()?);
            for &byte in parse_string(data)? {
                write_byte(text, byte);
            }
            text.push(' ');
            write_quoted(text, data.peek_all());
        }
        // The type covered, the algorithm and the signer.
        (Rtype::RRSIG, _) => {
            write_word(text, Rtype::from_int(data.parse_u16_be()?));
            write_word(text, data.parse_u8()?);
            data.advance(RRSIG_MIDDLE_BYTES)?;
            write_target(text, data)?;
        }
        _ => write_hex(text, data.peek_all()),
    }
    Ok(())
}

/// A string that follows its length in one byte.
fn parse_string<'a>(data: &mut Data<'a>) -> Result<&'a [u8], ParseError> {
    let len = data.parse_u8()?;
    Ok(data.parse_octets(len.into())?)
}

/// Writes the name that comes next in `data`. The root is a dot.
fn write_target(text: &mut String, data: &mut Data<'_>) -> Result<(), ParseError> {
    let name = ParsedName::parse_ref(data)?;
    if name.is_root() {
        text.push('.');
    }
    write_name(text, name);
    Ok(())
}

fn write_quoted(text: &mut String, bytes: &[u8]) {
    text.push('"');
    for &byte in bytes {
        if let b'"' | b'\\' = byte {
            text.push('\\');
        }
        write_byte(text, byte);
    }
    text.push('"');
}

fn write_hex(text: &mut String, bytes: &[u8]) {
    write_value(text, format_args!("\\# {}", bytes.len()));
    if !bytes.is_empty() {
        text.push(' ');
    }
    for byte in bytes.iter().take(MAX_HEX_BYTES) {
        write_value(text, format_args!("{byte:02x}"));
    }
    if bytes.len() > MAX_HEX_BYTES {
        text.push_str("...");
    }
}

/// A byte outside printable ASCII comes out as `\DDD`.
fn write_byte(text: &mut String, byte: u8) {
    if let b' '..=b'~' = byte {
        text.push(byte.into());
    } else {
        write_value(text, format_args!("\\{byte:03}"));
    }
}

/// Writes a value and the space after it.
fn write_word(text: &mut String, value: impl Display) {
    write_value(text, value);
    text.push(' ');
}

fn write_value(text: &mut String, value: impl Display) {
    // Writing to a string cannot fail.
    let _ = write!(text, "{value}");
}
