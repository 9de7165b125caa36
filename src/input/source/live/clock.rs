//! Gives one live input its position in event time, which no stray time can spoil and which follows a step of the clock.
//!
//! Live input has no lookahead. So a time far ahead of where the input can be by now is not followed until later times
//! agree with it. A position never falls. If every time has been late for a while, the step back is only reported.
//!
//! It is handed the time: `now_ns` counts from any moment, on a clock that never steps.

use crate::column::time::{END, SECOND_NS, START};
use crate::input::packet::UNTIMED;

/// A time may be this far ahead of where the input can be by now, or else as far as the lateness.
const MAX_AHEAD_NS: i64 = 2 * SECOND_NS;

/// A step forward is followed after this many such times in a row. Two are enough once this long has passed with no
/// ordinary time.
const STEP_FORWARD_TIMES: usize = 16;
const STEP_FORWARD_WAIT_NS: i64 = SECOND_NS;

/// Times that have all been late for this long show a step back.
const STEP_BACK_WAIT_NS: i64 = 2 * SECOND_NS;

/// Times that are late by no more than this soon catch up by themselves.
const MAX_CATCH_UP_NS: i64 = SECOND_NS;

/// A lasting change of an input's times: where they would have been, and where they were.
#[derive(Debug, PartialEq)]
pub struct Step {
    pub from_ns: i64,
    pub to_ns: i64,
}

pub struct InputClock {
    lateness_ns: i64,
    position: i64,
    /// The greatest lead of a followed time over `now_ns`. Until there is one, it is that of the time of day.
    lead_ns: i64,
    has_followed: bool,
    /// When the last time came.
    heard_at_ns: i64,
    /// The position then, from which a silence counts.
    heard_position: i64,
    /// The latest times, if they have all been far ahead.
    ahead: Option<TimesAhead>,
    /// The same, if they have all been late.
    behind: Option<TimesBehind>,
    /// A step forward that has been followed and not yet taken.
    step_forward: Option<Step>,
}

#[derive(Clone, Copy)]
struct HeardTime {
    time_ns: i64,
    at_ns: i64,
}

impl HeardTime {
    fn lead_ns(self) -> i64 {
        self.time_ns.saturating_sub(self.at_ns)
    }
}

struct TimesAhead {
    since_ns: i64,
    count: usize,
    /// The last two.
    previous: HeardTime,
    latest: HeardTime,
}

struct TimesBehind {
    since_ns: i64,
    latest: HeardTime,
}

impl InputClock {
    pub fn new(lateness_ns: i64, time_of_day_ns: i64, now_ns: i64) -> Self {
        Self {
            lateness_ns,
            position: START,
            lead_ns: time_of_day_ns - now_ns,
            has_followed: false,
            heard_at_ns: now_ns,
            heard_position: START,
            ahead: None,
            behind: None,
            step_forward: None,
        }
    }

    pub fn position(&self) -> i64 {
        self.position
    }

    /// Whether it has had a time of its own.
    pub fn has_followed(&self) -> bool {
        self.has_followed
    }

    /// Takes the input's next time, and returns the position after it.
    #[inline]
    pub fn observe(&mut self, time_ns: i64, now_ns: i64) -> i64 {
        let heard = HeardTime {
            time_ns,
            at_ns: now_ns,
        };
        if time_ns == UNTIMED {
            return self.position;
        }
        self.heard_at_ns = now_ns;
        if self.is_far_ahead(heard) {
            self.add_ahead(heard);
        } else if time_ns < self.position.saturating_sub(self.lateness_ns) {
            self.add_behind(heard);
        } else {
            self.follow(heard);
        }
        self.position
    }

    /// Hears that the input is silent. Its next time may take up to `max_transit_ns` to come.
    pub fn observe_silence(&mut self, now_ns: i64, max_transit_ns: i64) {
        self.follow_step_if_lasting(now_ns);
        if self.has_followed {
            let silence_ns = now_ns - self.heard_at_ns - max_transit_ns;
            self.advance_to(self.heard_position.saturating_add(silence_ns));
        }
    }

    pub fn advance_to(&mut self, position: i64) {
        // The watermark reaches `END` only when the input has ended.
        self.position = self.position.max(position.min(END - 1));
    }

    /// The step that the times since the last call have shown, if any.
    pub fn take_step(&mut self) -> Option<Step> {
        if let Some(step) = self.step_forward.take() {
            return Some(step);
        }
        let TimesBehind { since_ns, latest } = *self.behind.as_ref()?;
        let waited_ns = latest.at_ns - since_ns;
        let watermark = self.position.saturating_sub(self.lateness_ns);
        if waited_ns < STEP_BACK_WAIT_NS
            || watermark.saturating_sub(latest.time_ns) <= MAX_CATCH_UP_NS
        {
            return None;
        }
        self.behind = None;
        Some(Step {
            from_ns: self.position.max(latest.at_ns.saturating_add(self.lead_ns)),
            to_ns: latest.time_ns,
        })
    }

    #[inline]
    fn is_far_ahead(&self, heard: HeardTime) -> bool {
        let allowed_ns = MAX_AHEAD_NS.max(self.lateness_ns);
        let expected_ns = self.position.max(heard.at_ns.saturating_add(self.lead_ns));
        heard.time_ns > expected_ns.saturating_add(allowed_ns)
    }

    #[inline]
    fn follow(&mut self, heard: HeardTime) {
        self.ahead = None;
        self.behind = None;
        self.position = self.position.max(heard.time_ns);
        self.heard_position = self.position;
        if heard.lead_ns() > self.lead_ns || !self.has_followed {
            self.lead_ns = heard.lead_ns();
        }
        self.has_followed = true;
    }

    fn add_behind(&mut self, heard: HeardTime) {
        self.ahead = None;
        if !self.has_followed {
            // Its position so far is that of another input.
            self.has_followed = true;
            self.lead_ns = self.position.saturating_sub(heard.at_ns);
        }
        // The next silence moves the position less, so that the times of a sparse input can catch up.
        self.heard_position = self.position.saturating_sub(MAX_CATCH_UP_NS);
        let since_ns = self
            .behind
            .as_ref()
            .map_or(heard.at_ns, |behind| behind.since_ns);
        self.behind = Some(TimesBehind {
            since_ns,
            latest: heard,
        });
    }

    fn add_ahead(&mut self, heard: HeardTime) {
        self.behind = None;
        self.heard_position = self.position;
        let ahead = self.ahead.get_or_insert(TimesAhead {
            since_ns: heard.at_ns,
            count: 0,
            previous: heard,
            latest: heard,
        });
        ahead.count += 1;
        ahead.previous = std::mem::replace(&mut ahead.latest, heard);
        self.follow_step_if_lasting(heard.at_ns);
    }

    fn follow_step_if_lasting(&mut self, now_ns: i64) {
        let is_lasting = |ahead: &mut TimesAhead| {
            ahead.count >= STEP_FORWARD_TIMES
                || (ahead.count >= 2 && now_ns - ahead.since_ns >= STEP_FORWARD_WAIT_NS)
        };
        let Some(TimesAhead {
            previous, latest, ..
        }) = self.ahead.take_if(is_lasting)
        else {
            return;
        };
        // Either of the two may itself be stray, so the one that is less far ahead is followed.
        let nearer = std::cmp::min_by_key(previous, latest, |heard| heard.lead_ns());
        if self.has_followed {
            let from_ns = nearer.at_ns.saturating_add(self.lead_ns);
            // One chunk can hold several steps.
            let step = self.step_forward.get_or_insert(Step {
                from_ns,
                to_ns: from_ns,
            });
            step.to_ns = nearer.time_ns;
        }
        self.follow(nearer);
        self.observe(latest.time_ns, latest.at_ns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: i64 = SECOND_NS / 1_000;
    const HOUR_MS: i64 = 3_600_000;
    const TIME_OF_DAY_MS: i64 = 100 * HOUR_MS;
    const TRANSIT_NS: i64 = 1_900 * MS;

    /// What comes of packets that each have a time and arrive at a moment, in milliseconds since the start: how many are
    /// late, the steps, and the last position. The input is silent between them.
    fn run(packets: impl IntoIterator<Item = (i64, i64)>) -> (usize, Vec<i64>, i64) {
        let mut clock = InputClock::new(100 * MS, TIME_OF_DAY_MS * MS, 0);
        let (mut late, mut steps) = (0, Vec::new());
        let mut packets = packets.into_iter().peekable();
        while let Some((time_ms, at_ms)) = packets.next() {
            clock.observe_silence(at_ms * MS, TRANSIT_NS);
            let time_ns = (TIME_OF_DAY_MS + time_ms) * MS;
            late +=
                usize::from(time_ns < clock.observe(time_ns, at_ms * MS).saturating_sub(100 * MS));
            if packets.peek().is_none_or(|next| next.1 > at_ms) {
                steps.extend(
                    clock
                        .take_step()
                        .map(|step| (step.to_ns - step.from_ns) / MS),
                );
            }
        }
        (late, steps, clock.position() / MS - TIME_OF_DAY_MS)
    }

    /// A packet each `gap_ms` until `end_ms`, whose times change by `step_ms` from the fifth second on.
    fn stepped(gap_ms: usize, end_ms: i64, step_ms: i64) -> impl Iterator<Item = (i64, i64)> {
        let moments = (0..=end_ms).step_by(gap_ms);
        moments.map(move |at| (if at < 5_000 { at } else { at + step_ms }, at))
    }

    #[test]
    fn a_batch_each_second_is_never_late() {
        let packets = (0..10_000)
            .step_by(20)
            .map(|time| (time, time / 1_000 * 1_000 + 1_000));
        assert_eq!(run(packets), (0, vec![], 9_980));
    }

    #[test]
    fn a_stray_time_does_no_harm_wherever_it_comes() {
        for gap_ms in [20, 3_000] {
            for stray in [0, 1, 20] {
                let time_of = |number| number * gap_ms + if number == stray { HOUR_MS } else { 0 };
                let packets = (0..40).map(|number| (time_of(number), number * gap_ms));
                assert_eq!(run(packets), (0, vec![], 39 * gap_ms));
            }
        }
    }

    #[test]
    fn a_lasting_step_forward_is_followed_and_told_once() {
        for gap_ms in [20, 5_000] {
            let step = HOUR_MS;
            assert_eq!(
                run(stepped(gap_ms, 20_000, HOUR_MS)),
                (0, vec![step], HOUR_MS + 20_000)
            );
        }
    }

    #[test]
    fn a_lasting_step_back_is_told_after_two_seconds() {
        let step = -HOUR_MS;
        assert_eq!(run(stepped(20, 6_980, -HOUR_MS)), (100, vec![], 4_980));
        assert_eq!(run(stepped(20, 7_000, -HOUR_MS)), (101, vec![step], 4_980));
    }

    #[test]
    fn a_small_step_back_is_caught_up() {
        assert_eq!(run(stepped(100, 20_000, -1_000)), (8, vec![], 19_000));
    }

    #[test]
    fn a_backlog_after_a_stall_is_no_step() {
        let before = (0..1_000).step_by(10).map(|time| (time, time.max(300)));
        let mut clock = InputClock::new(100 * MS, 0, 0);
        for (time_ms, at_ms) in before {
            clock.observe(time_ms * MS, at_ms * MS);
        }
        for time_ms in (1_000..1_250).step_by(10) {
            clock.observe(time_ms * MS, 9_000 * MS);
        }
        assert_eq!(clock.observe(9_000 * MS, 9_001 * MS), 9_000 * MS);
        assert_eq!(clock.take_step(), None);
    }
}
