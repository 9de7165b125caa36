//! Replays a trace at a set rate, prints each second's top talker, and tightens the latency target on the way.
//!
//! `cargo run --release --example replay -- data/sample.pcap`

use std::time::Duration;

use weirq::Engine;

const TOP_TALKER: &str = "
    SELECT window_start, src, sum(len) AS bytes FROM TUMBLE(packets, ts, INTERVAL '1' SECOND)
    GROUP BY window_start, src ORDER BY bytes DESC LIMIT 1";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let engine = Engine::builder()
        .sql("top_talker", TOP_TALKER)
        .read(
            std::env::args_os()
                .nth(1)
                .ok_or("give the path of a trace")?,
        )
        .packets_per_second(500_000.0)
        .on_row(|row| println!("{row}"))
        .start()?;

    while !engine.wait(Duration::from_secs(1)) {
        let report = engine.report();
        if report.packets_lost("top_talker") == Some(0) {
            engine.set_target_latency(Duration::from_millis(10));
        }
        eprintln!(
            "{} packets so far, p99 {:?}",
            report.packets_read(),
            report.latency(0.99)
        );
    }

    let report = engine.finish()?;
    eprintln!(
        "{} packets, p99 {:?}",
        report.packets_read(),
        report.latency(0.99)
    );
    report
        .warnings()
        .iter()
        .for_each(|warning| eprintln!("warning: {warning}"));
    Ok(())
}
