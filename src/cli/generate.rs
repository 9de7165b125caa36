//! `weirq gen`: writes a synthetic trace. Every output is made from the same series of packets.

use std::io::{self, Write};
use std::iter::Take;
use std::path::{Path, PathBuf};

use super::ending::Ending;
use super::files::{OutputFile, read_gaps, to_stdout};
use super::values;
use crate::error::{Error, Result};
use crate::input::source::{Recipe, Synthetic, write_pcap};

const DEFAULT_PACKETS: u64 = 100_000;

/// A packet needs two hosts, and all hosts must fit in 10.0.0.0/8.
const MIN_HOSTS: u64 = 2;
const MAX_HOSTS: u64 = 16_000_000;

#[derive(clap::Args)]
#[command(
    before_help = "Examples:\n  weirq gen -c 1M -o trace.pcap\n  weirq gen -o trace.tcp -o trace.udp --gaps gaps-us.txt"
)]
pub struct Flags {
    /// A .pcap file, a .tcp or .udp text file with only those packets, or - for pcap on standard output
    #[arg(short, long, value_name = "FILE", required = true)]
    output: Vec<PathBuf>,
    /// How many packets [default: 100k, or one for each gap]
    #[arg(short, long, visible_alias = "packets", value_name = "N", value_parser = values::count)]
    count: Option<u64>,
    /// The mean rate
    #[arg(long, value_name = "RATE", default_value = "1k", value_parser = values::amount)]
    pps: f64,
    /// Take the gaps between packets from this file: microseconds, one to a line
    #[arg(long, value_name = "FILE", conflicts_with = "pps")]
    gaps: Option<PathBuf>,
    /// How many hosts
    #[arg(long, value_name = "N", default_value = "10k", value_parser = values::count)]
    hosts: u64,
    /// The same seed gives the same trace
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Use IPv6 in a pcap file
    #[arg(long)]
    ipv6: bool,
    /// Keep whole frames in a pcap file, and not only their headers
    #[arg(long)]
    full: bool,
}

#[derive(Clone, Copy)]
enum TraceFormat {
    Pcap,
    /// A line of text for each TCP packet.
    TcpText,
    /// A line of text for each UDP packet.
    UdpText,
}

impl TraceFormat {
    /// The format that a file's name asks for.
    fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or(path.as_os_str());
        match extension.to_ascii_lowercase().to_str() {
            Some("pcap" | "-") => Ok(Self::Pcap),
            Some("tcp") => Ok(Self::TcpText),
            Some("udp") => Ok(Self::UdpText),
            _ => Err(Error::usage(format!(
                "{} must end in .pcap, .tcp or .udp",
                path.display()
            ))),
        }
    }
}

pub fn run(flags: &Flags) -> Result<Ending> {
    // Every name is checked before any file is made.
    let mut formats = Vec::new();
    for path in &flags.output {
        formats.push(TraceFormat::of(path)?);
    }
    if !(MIN_HOSTS..=MAX_HOSTS).contains(&flags.hosts) {
        return Err(Error::usage(format!(
            "--hosts must be from {MIN_HOSTS} to {MAX_HOSTS}"
        )));
    }
    let gaps_ns = flags.gaps.as_deref().map(read_gaps).transpose()?;
    let count = if let Some(count) = flags.count {
        count
    } else if let Some(gaps_ns) = &gaps_ns {
        gaps_ns.len() as u64 + 1
    } else {
        DEFAULT_PACKETS
    };
    let recipe = Recipe {
        seed: flags.seed,
        hosts: flags.hosts as u32,
        pps: flags.pps,
        gaps_ns: gaps_ns.unwrap_or_default(),
    };

    for (path, format) in flags.output.iter().zip(formats) {
        let packets = Synthetic::new(recipe.clone()).take(count as usize);
        if path.as_os_str() == "-" {
            to_stdout(|out| write_trace(packets, format, flags, out))?;
        } else {
            OutputFile::create(path)?.write(|out| write_trace(packets, format, flags, out))?;
        }
    }
    Ok(Ending::Done)
}

fn write_trace(
    packets: Take<Synthetic>,
    format: TraceFormat,
    flags: &Flags,
    out: &mut impl Write,
) -> io::Result<()> {
    let wants_tcp = match format {
        TraceFormat::Pcap => return write_pcap(packets, flags.ipv6, flags.full, out),
        TraceFormat::TcpText => true,
        TraceFormat::UdpText => false,
    };
    for packet in packets {
        if packet.is_tcp == wants_tcp {
            packet.write_line(out)?;
        }
    }
    Ok(())
}
