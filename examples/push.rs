//! Feeds the engine packets of its own making, and takes the rows over a channel.
//!
//! `cargo run --example push`

use std::sync::mpsc;

use etherparse::PacketBuilder;
use weirq::{Engine, Value};

const BARE_IP: u16 = 101;

const SCANNERS: &str = "
    SELECT src, count(DISTINCT dst_port) AS ports FROM TUMBLE(tcp, ts, INTERVAL '1' SECOND)
    WHERE syn AND NOT ack GROUP BY window_start, src HAVING ports > 100";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (sender, alerts) = mpsc::channel();
    let engine = Engine::builder()
        .sql("scanners", SCANNERS)
        .pushed_frames(BARE_IP)
        .on_row(move |row| {
            if let (Some(Value::Address(src)), Some(Value::Int(ports))) =
                (row.get("src"), row.get("ports"))
            {
                sender.send((src, ports)).ok();
            }
        })
        .start()?;

    // One host keeps to port 443, and the other walks through the ports.
    let mut packet = Vec::new();
    for step in 0..2_000 {
        for (host, port) in [(1, 443), (66, 1 + step)] {
            packet.clear();
            let headers = PacketBuilder::ipv4([10, 0, 0, host], [10, 0, 1, 1], 64)
                .tcp(40_000, port, 0, 1_024);
            headers.syn().write(&mut packet, &[])?;
            engine.push(i64::from(step) * 1_000_000, &packet, packet.len() as u32)?;
        }
    }

    let report = engine.finish()?;
    for (src, ports) in alerts {
        println!("{src} tried {ports} ports in one second");
    }
    println!("{} packets read", report.packets_read());
    Ok(())
}
