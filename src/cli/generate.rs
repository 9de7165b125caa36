//! `weirq gen`.

use std::io::{self, Write};
use std::path::PathBuf;

use super::files::{Out, read_gaps, to_stdout};
use super::{Ending, values};
use crate::error::{Error, Result};
use crate::input::source::{Recipe, Synthetic, write_pcap};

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

const MAX_HOSTS: u64 = 16_000_000;

#[derive(Clone, Copy)]
enum Form {
    Pcap,
    Text { is_tcp: bool },
}

pub fn run(flags: &Flags) -> Result<Ending> {
    let form = |path: &PathBuf| match path
        .extension()
        .unwrap_or(path.as_os_str())
        .to_ascii_lowercase()
        .to_str()
    {
        Some("pcap" | "-") => Ok(Form::Pcap),
        Some(ending @ ("tcp" | "udp")) => Ok(Form::Text {
            is_tcp: ending == "tcp",
        }),
        _ => Err(Error::usage(format!(
            "{} must end in .pcap, .tcp or .udp",
            path.display()
        ))),
    };
    let forms: Vec<Form> = flags.output.iter().map(form).collect::<Result<_>>()?;
    if !(2..=MAX_HOSTS).contains(&flags.hosts) {
        return Err(Error::usage(format!(
            "--hosts must be from 2 to {MAX_HOSTS}"
        )));
    }
    let gaps_ns = flags.gaps.as_deref().map(read_gaps).transpose()?;
    let count = flags
        .count
        .or(gaps_ns.as_ref().map(|gaps| gaps.len() as u64 + 1))
        .unwrap_or(100_000);
    let recipe = Recipe {
        seed: flags.seed,
        hosts: flags.hosts as u32,
        pps: flags.pps,
        gaps_ns: gaps_ns.unwrap_or_default(),
    };
    for (path, form) in flags.output.iter().zip(forms) {
        let write = |mut out: &mut dyn Write| -> io::Result<()> {
            let packets = Synthetic::new(recipe.clone()).take(count as usize);
            let Form::Text { is_tcp } = form else {
                return write_pcap(packets, flags.ipv6, flags.full, &mut out);
            };
            packets
                .filter(|packet| packet.is_tcp == is_tcp)
                .try_for_each(|packet| packet.write_line(&mut out))
        };
        if path.as_os_str() == "-" {
            to_stdout(|out| write(out))?;
        } else {
            Out::create(path)?.write(|out| write(out))?;
        }
    }
    Ok(Ending::Done)
}
