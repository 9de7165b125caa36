use super::*;

const MILLISECOND_NS: u64 = 1_000_000;

const NO_PRESSURE: Pressure = Pressure {
    is_memory_short: false,
    is_outlet_full: false,
};

const SAMPLING: Shedding = Shedding::Sampling {
    max_workers: 1,
    is_buffer_held: false,
};

fn admission(
    shedding: Shedding,
    priorities: &[i64],
    buffer: u64,
    active_queries: u64,
) -> Admission {
    let mut admission = Admission::new(shedding);
    for (query, &priority) in priorities.iter().enumerate() {
        admission.open(query, priority, SampleUnit::Packet);
    }
    admission.apply(Settings {
        quantum_ns: 10,
        buffer,
        workers: 1,
        active_queries,
    });
    admission
}

fn offer(packets: usize, now_ms: u64) -> Offer {
    Offer {
        packets,
        now_ns: now_ms * MILLISECOND_NS,
        lag_ns: 0,
        target_ns: 50 * MILLISECOND_NS,
    }
}

fn first(packets: usize) -> Option<Verdict> {
    Some(Verdict {
        admitted: Selection::from(0..packets),
        cause: LossCause::Buffer,
        round: None,
    })
}

fn none(cause: LossCause) -> Option<Verdict> {
    Some(Verdict::none(cause))
}

#[test]
fn a_batch_is_cut_to_fit_and_the_lowest_priority_is_suspended() {
    let mut admission = admission(Shedding::TailDrop, &[1, 2, 1], 500, 2);
    assert_eq!(
        admission.admit(offer(450, 0), &[100, 0, 0], NO_PRESSURE),
        [first(400), first(450), none(LossCause::Suspended)]
    );
}

#[test]
fn a_shortage_of_memory_spares_a_query_with_an_empty_buffer() {
    let mut admission = admission(Shedding::TailDrop, &[1, 1], 500, 2);
    let pressure = Pressure {
        is_memory_short: true,
        ..NO_PRESSURE
    };
    assert_eq!(
        admission.admit(offer(10, 0), &[0, 1], pressure),
        [first(10), first(0)]
    );
}

#[test]
fn a_failed_query_loses_everything_and_holds_no_other_back() {
    let mut admission = admission(Shedding::TailDrop, &[1, 1, 1], 500, 3);
    admission.mark_failed(0);
    admission.remove(1);
    assert_eq!(
        admission.admit(offer(10, 0), &[0; 3], NO_PRESSURE),
        [none(LossCause::Failed), None, first(10)]
    );
    assert_eq!(admission.room(&[500, 500, 100]), 400);
}

#[test]
fn a_reader_that_is_far_behind_costs_every_query_its_packets() {
    let mut admission = admission(Shedding::TailDrop, &[1, 2], 500, 2);
    let progress = ReaderProgress {
        now_ns: 0,
        lag_ns: 1_100 * MILLISECOND_NS,
        target_ns: Some(50 * MILLISECOND_NS),
    };
    let pause = admission.observe_reader(progress).pause;
    assert_eq!(pause.unwrap().below_priority, 2);
    assert_eq!(
        admission.admit(offer(10, 0), &[0; 2], NO_PRESSURE)[1],
        none(LossCause::Reader)
    );
    admission.observe_reader(ReaderProgress {
        lag_ns: 0,
        ..progress
    });
    assert_eq!(
        admission.admit(offer(10, 1), &[0; 2], NO_PRESSURE)[1],
        first(10)
    );
}

#[test]
fn only_a_tuner_that_samples_is_given_a_share_for_memory() {
    let full = StateSize {
        of_query: 0.5,
        of_all: 0.5,
    };
    assert!(admission(SAMPLING, &[1], 500, 1).share(0, full).now < 0.01);
    assert_eq!(
        admission(Shedding::TailDrop, &[1], 500, 1)
            .share(0, full)
            .now,
        1.0
    );
}

/// One worker and one query, with 1,000 packets every 10 ms. Each packet costs `fixed_us` before sampling and
/// `sampled_us` after it. The worker is stopped from 1 s for `stall_ms`. Returns the shares of three seconds, where a
/// batch that was dropped whole has 0.
fn shares(fixed_us: f64, sampled_us: f64, stall_ms: u64) -> Vec<f64> {
    shares_by(SampleUnit::Packet, fixed_us, sampled_us, stall_ms)
}

fn shares_by(unit: SampleUnit, fixed_us: f64, sampled_us: f64, stall_ms: u64) -> Vec<f64> {
    shares_at_costs(unit, |_| fixed_us, sampled_us, stall_ms)
}

/// The same, where the cost before sampling depends on the time in milliseconds.
fn shares_at_costs(
    unit: SampleUnit,
    fixed_us_at: impl Fn(u64) -> f64,
    sampled_us: f64,
    stall_ms: u64,
) -> Vec<f64> {
    let mut admission = admission(SAMPLING, &[1], 1_000, 1);
    admission.open(0, 1, unit);
    let mut waiting = 0;
    let mut shares = Vec::new();
    for now_ms in (10..3_000).step_by(10) {
        let verdict = admission
            .admit(offer(1_000, now_ms), &[waiting], NO_PRESSURE)
            .remove(0);
        let admitted = verdict.unwrap().admitted.len() as u64;
        waiting += admitted;
        let share = admission.share(0, StateSize::default()).now;
        shares.push(if admitted == 0 { 0.0 } else { share });
        if (1_000..1_000 + stall_ms).contains(&now_ms) {
            continue;
        }
        let fixed_us = fixed_us_at(now_ms);
        let done = waiting.min((10_000.0 / (fixed_us + share * sampled_us)) as u64);
        waiting -= done;
        let sampled_ns = done as f64 * share * sampled_us * 1e3;
        let busy_ns = done as f64 * fixed_us * 1e3 + sampled_ns;
        admission.record_work(
            0,
            Work::of_job(done as usize, share, busy_ns as u64, sampled_ns as u64),
        );
        admission.record_done(0, done as usize);
    }
    shares
}

#[test]
fn a_backlog_that_will_drain_is_not_shed() {
    assert!(shares(1.0, 5.0, 300).iter().all(|&share| share == 1.0));
}

#[test]
fn a_backlog_that_would_take_too_long_is_shed_and_then_nothing_is() {
    let shares = shares(1.0, 8.0, 300);
    assert!(shares.iter().any(|&share| share < 1.0));
    assert!(shares[250..].iter().all(|&share| share == 1.0));
}

#[test]
fn in_overload_the_share_settles_at_what_fits() {
    for share in &shares(2.0, 20.0, 0)[100..] {
        assert!((0.35..0.45).contains(share), "{share}");
    }
}

#[test]
fn batches_are_dropped_whole_only_if_sampling_cannot_make_room() {
    let shares = shares(16.0, 20.0, 0);
    let dropped = shares[100..].iter().filter(|&&share| share == 0.0).count();
    assert!((135..155).contains(&dropped), "{dropped} of 200");
}

#[test]
fn costs_that_are_high_only_at_the_start_drop_no_batch_and_leave_a_useful_share() {
    let fixed_us_at = |now_ms| if now_ms < 80 { 11.0 } else { 4.0 };
    let shares = shares_at_costs(SampleUnit::Connection, fixed_us_at, 20.0, 0);
    assert!(shares.iter().all(|&share| share > 0.05), "{shares:?}");
}

#[test]
fn near_saturation_a_long_backlog_is_shed_in_whole_batches() {
    assert!(!shares(7.0, 5.0, 0).contains(&0.0));
    assert!(shares(7.0, 5.0, 50).contains(&0.0));
    assert!(!shares(2.0, 10.0, 50).contains(&0.0));
}

#[test]
fn a_query_on_connections_puts_up_with_a_longer_backlog_first() {
    assert!(!shares_by(SampleUnit::Connection, 7.0, 5.0, 50).contains(&0.0));
    assert!(shares_by(SampleUnit::Connection, 7.0, 5.0, 150).contains(&0.0));
}

/// The shares of three queries of equal cost on one worker, which they need twice over, once `backlog` packets wait for
/// each. They are sampled by packet, by key with deferral, and by `third_unit`.
fn shares_with_backlog(backlog: u64, third_unit: SampleUnit) -> Vec<Share> {
    let mut admission = Admission::new(SAMPLING);
    admission.open(0, 1, SampleUnit::Packet);
    admission.open(1, 1, SampleUnit::Key { can_defer: true });
    admission.open(2, 1, third_unit);
    admission.apply(Settings {
        quantum_ns: 10,
        buffer: 1_000,
        workers: 1,
        active_queries: 3,
    });
    for limits in &mut admission.queries {
        limits.share.outstanding = backlog;
    }
    for now_ms in (10..2_000).step_by(10) {
        admission.admit(offer(1_000, now_ms), &[backlog; 3], NO_PRESSURE);
        for query in 0..3 {
            admission.record_work(query, Work::of_job(1_000, 1.0, 6_666_666, 6_666_666));
            admission.record_done(query, 1_000);
        }
    }
    let share = |query| admission.share(query, StateSize::default());
    (0..3).map(share).collect()
}

#[test]
fn a_backlog_cuts_packets_first_then_defers_and_cuts_keys_last() {
    let by_key = SampleUnit::Key { can_defer: false };
    let steady = shares_with_backlog(1_001, by_key);
    let cut = |backlog| -> Vec<bool> {
        let shares = shares_with_backlog(backlog, by_key);
        assert!(shares[1].steady > 0.99 * steady[1].now);
        let is_cut = |query: usize| shares[query].now < 0.95 * steady[query].now;
        (0..3).map(is_cut).collect()
    };
    assert_eq!(cut(1_500), [true, false, false]);
    assert_eq!(cut(3_000), [true, true, false]);
    assert_eq!(cut(8_000), [true, true, true]);
}

#[test]
fn a_backlog_cuts_no_connections_while_other_queries_can_give_more() {
    let share = |backlog| shares_with_backlog(backlog, SampleUnit::Connection)[2].now;
    assert!(share(8_000) > 0.95 * share(1_001));
}
