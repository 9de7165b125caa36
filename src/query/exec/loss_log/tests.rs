use super::*;
use crate::column::time::START;
use crate::query::exec::tests::traffic::compile;

const MS: i64 = SECOND_NS / 1_000;

fn log_of(window: &str) -> LossLog {
    let sql = format!("SELECT count(*), kept() FROM {window} GROUP BY window_start");
    LossLog::new(&compile(&sql).plan)
}

fn each_second() -> LossLog {
    log_of("TUMBLE(events, ts, INTERVAL '1' SECOND)")
}

fn second(number: i64) -> Range<i64> {
    number * SECOND_NS..(number + 1) * SECOND_NS
}

fn survive(log: &LossLog, packets: usize, time_ms: i64) {
    let times = vec![time_ms * MS; packets];
    log.record(packets, &times, true, Fate::Survived { share: 1.0 });
}

fn dropped(packets: u64, span_ms: Range<i64>) -> UnseenLoss {
    UnseenLoss {
        span: span_ms.start * MS..span_ms.end * MS,
        packets: Some(packets),
        is_located: true,
        charged_from: START,
    }
}

#[test]
fn a_drop_is_shared_out_once_and_the_windows_within_it_are_named() {
    // The longer is not put into panes.
    for seconds in [6, 60] {
        let log = each_second();
        survive(&log, 100, 500);
        survive(&log, 25, 1_100);
        log.record_unseen(dropped(
            100 * seconds as u64,
            1_250..1_250 + 1_000 * seconds,
        ));
        survive(&log, 75, 1_000 * (seconds + 1) + 500);

        let kept = [0, 1, 2, seconds + 1, seconds + 2].map(|number| log.kept(second(number)));
        assert_eq!(kept, [1.0, 0.25, 0.0, 0.75, 1.0].map(Some));
        assert_eq!(log.kept(START..END), Some(2.0 / (2 + seconds) as f64));

        let mut missed = log.close(3_500 * MS);
        assert_eq!(missed, [second(2)]);
        assert!(log.has_unchecked_losses());
        missed.extend(log.close(END));
        assert_eq!(missed, Vec::from_iter((2..=seconds).map(second)));
    }
}

#[test]
fn drops_of_no_known_time_name_no_window() {
    let log = each_second();
    survive(&log, 1, 0);
    log.record_unseen(UnseenLoss {
        is_located: false,
        ..dropped(5_000, 0..60_000)
    });
    assert_eq!(log.damage(second(0)), Damage::Possible);
    assert_eq!(log.damage(START..END), Damage::Dropped);
    assert_eq!(log.close(END), []);
}

#[test]
fn a_huge_loss_over_a_long_time_is_checked_in_bounded_time() {
    let log = each_second();
    log.record_unseen(dropped(u64::MAX, 0..END / MS));
    assert_eq!(log.close(END).len(), 100_000);
}

#[test]
fn a_late_packet_is_lost_only_to_the_windows_that_were_open() {
    let log = log_of("HOP(events, ts, INTERVAL '1' SECOND, INTERVAL '3' SECOND)");
    survive(&log, 3, 2_500);
    log.record_late(
        [LateArrival {
            time: 2_600 * MS,
            watermark: 4_000 * MS,
        }]
        .into_iter(),
    );
    let kept = [0, 1, 2].map(|start| log.kept(start * SECOND_NS..(start + 3) * SECOND_NS));
    assert_eq!(kept, [1.0, 1.0, 0.75].map(Some));
    assert_eq!(log.kept(START..END), Some(1.0));
}
