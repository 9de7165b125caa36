//! What `kept()`, `estimate()` and `complete()` make of the drops that a capture records, and of late packets.

use crate::build::{Order, compress, frame};
use crate::{common, run, run_files};

const SECOND_US: u64 = 1_000_000;

const WHOLE: &str = "SELECT count(*), kept(), estimate(count(*)), complete() FROM packets";
const EACH_TEN: &str =
    "SELECT epoch_ns(window_start) / 1000000000, count(*), kept(), estimate(count(*)), complete()
    FROM TUMBLE(packets, ts, INTERVAL '10' SECOND) GROUP BY window_start";

fn packet(order: Order, second: u64) -> Vec<u8> {
    order.enhanced(0, second * SECOND_US, &frame())
}

/// A packet in each of 40 seconds, and then statistics of 120 drops.
fn dropped_in_total() -> Vec<u8> {
    let order = Order::Little;
    let packets = (0..40).flat_map(|second| packet(order, second));
    [
        order.opening(),
        packets.collect(),
        order.statistics(40 * SECOND_US, 100, 20),
    ]
    .concat()
}

#[test]
fn a_drop_counts_once_however_it_is_recorded() {
    for order in [Order::Little, Order::Big] {
        let (first, frame) = (packet(order, 1), frame());
        let at = 2 * SECOND_US;
        for (case, blocks) in [
            ("by a packet", vec![order.after_drops(6, at, &frame)]),
            (
                "by an obsolete packet",
                vec![order.obsolete(0, 6, at, &frame)],
            ),
            (
                "by statistics",
                vec![packet(order, 2), order.statistics(at, 4, 2)],
            ),
            (
                "with an unknown part",
                vec![packet(order, 2), order.statistics(at, u64::MAX, 6)],
            ),
            (
                "by both",
                vec![order.after_drops(4, at, &frame), order.statistics(at, 6, 0)],
            ),
            (
                "by both, in the other order",
                vec![order.statistics(at, 6, 0), order.after_drops(6, at, &frame)],
            ),
            (
                "by rising totals",
                vec![
                    order.statistics(at, 2, 0),
                    packet(order, 2),
                    order.statistics(at, 6, 0),
                ],
            ),
            (
                "in two sections",
                vec![
                    order.statistics(at, 3, 0),
                    order.opening(),
                    packet(order, 2),
                    order.statistics(at, 3, 0),
                ],
            ),
        ] {
            println!("{order:?}, {case}");
            let file = [order.opening(), first.clone(), blocks.concat()].concat();
            for ran in [
                run(&file, WHOLE, &[]),
                run_files(&[&file], WHOLE),
                run(&file, WHOLE, &["--live"]),
            ] {
                ran.expect(0, &["2,0.25,8,false"], "as the file records: 6");
            }
        }
    }
}

#[test]
fn drops_before_a_packet_fall_only_between_it_and_the_one_before() {
    let order = Order::Little;
    let gap_end = order.after_drops(20, 35 * SECOND_US, &frame());
    let file = [
        order.opening(),
        packet(order, 5),
        packet(order, 15),
        gap_end,
        packet(order, 45),
    ]
    .concat();
    let rows = [
        "0,1,1.0,1,true",
        "10,1,0.16666666666666666,6,false",
        "30,1,0.16666666666666666,6,false",
        "40,1,1.0,1,true",
    ];
    for flags in [
        &["--workers", "1", "--buffer", "1"][..],
        &[],
        &["--speed", "1000"],
    ] {
        run(&file, EACH_TEN, flags).expect(
            0,
            &rows,
            "from 1970-01-01T00:00:20Z to 1970-01-01T00:00:30Z was wholly lost",
        );
    }
}

#[test]
fn the_statistics_at_the_end_of_a_file_reach_every_window() {
    let rows = [
        "0,10,0.25,40,",
        "10,10,0.25,40,",
        "20,10,0.25,40,",
        "30,10,0.25,40,",
    ];
    run_files(&[&dropped_in_total()], EACH_TEN).expect(0, &rows, "as the file records: 120");
}

#[test]
fn statistics_that_can_not_be_read_first_are_told_to_be_late() {
    let ran = run_files(&[&compress("gzip", &dropped_in_total())], EACH_TEN);
    assert_eq!(
        (ran.rows()[0], ran.rows()[3]),
        ("0,10,1.0,10,true", "30,10,0.25,40,")
    );
    assert!(
        ran.stderr
            .contains("only after some of their windows have closed"),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_few_drops_of_no_known_time_cost_the_ready_questions_no_row() {
    let folder = tempfile::tempdir().unwrap();
    let [clean, dropped] = ["clean.pcapng", "dropped.pcapng"]
        .map(|name| format!("{}/{name}", folder.path().display()));
    let written = common::weirq(
        &[
            "run",
            "-r",
            "data/sample.pcap",
            "-e",
            "SELECT * FROM packets",
            "-w",
            &clean,
        ],
        b"",
    );
    assert_eq!(written.status, 0);
    let file = [
        std::fs::read(&clean).unwrap(),
        Order::Little.statistics(0, 1, 0),
    ]
    .concat();
    std::fs::write(&dropped, file).unwrap();
    let [of_clean, of_dropped] = [clean, dropped].map(|path| {
        let ran = common::weirq(
            &["run", "-r", &path, "-q", "traffic", "tcp", "dns", "alerts"],
            b"",
        );
        let counts = |part| ran.stdout.matches(part).count();
        ["\n", "flow_records", "null"].map(counts)
    });
    assert!(of_clean[1] > 0);
    assert_eq!(of_dropped, of_clean);
}

#[test]
fn under_a_filter_the_share_of_recorded_drops_is_unknown() {
    if !common::has_program("tcpdump") {
        return;
    }
    run(&dropped_in_total(), WHOLE, &["--filter", "tcp"]).expect(
        0,
        &["40,,,false"],
        "as the file records: 120",
    );
}

#[test]
fn a_late_packet_is_lost_to_its_window_if_that_is_still_open() {
    // The packet at 2 s is late for a window that has closed, and that at 11 s for one that has not.
    let mut times = vec![1.0, 12.0];
    times.extend([18.0; 20]);
    times.extend([2.0, 11.0]);
    times.extend([19.0; 18]);
    let trace: String = times
        .iter()
        .map(|time| format!("{time} 1 2 3 4 5\n"))
        .collect();
    for buffer in ["1", "1000"] {
        let flags = ["--lateness", "1s", "--buffer", buffer];
        let rows = ["0,1,1.0,1,true", "10,39,0.975,40,false"];
        run(trace.as_bytes(), EACH_TEN, &flags).expect(0, &rows, "late packets");
        run(trace.as_bytes(), WHOLE, &flags).expect(0, &["42,1.0,42,true"], "late packets");
    }
}

#[test]
fn drops_after_a_late_packet_fall_only_to_windows_that_are_open() {
    let order = Order::Little;
    let on_time = (0..60).flat_map(|second| packet(order, second));
    let after = order.after_drops(60, 60 * SECOND_US, &frame());
    let file = [order.opening(), on_time.collect(), packet(order, 0), after].concat();
    for flags in [&["--workers", "1", "--buffer", "1"][..], &[]] {
        // The late packet holds the position of those before it at 44 s.
        let ran = run(&file, EACH_TEN, flags);
        let estimates = Vec::from_iter(ran.rows().iter().map(|row| row.split(',').nth(3).unwrap()));
        assert_eq!(estimates, ["10", "10", "10", "16", "20", "20", "1"]);
        assert!(ran.stderr.contains("a longer --lateness"), "{}", ran.stderr);
    }
}
