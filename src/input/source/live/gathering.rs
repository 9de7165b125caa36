//! Lets live packets gather between reads, since a large batch costs less for each packet.
//!
//! The wait is cut short as the rate rises, so that little is ever unread and it never limits the rate.

use std::time::{Duration, Instant};

pub struct Gathering {
    /// The most that should be unread at the end of a wait.
    max_bytes: usize,
    /// When the last read returned.
    read_at: Instant,
    /// How long it would take that much to come, at the rate that the last read showed. It is zero after an empty read.
    time_to_fill: Duration,
}

impl Gathering {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            read_at: Instant::now(),
            time_to_fill: Duration::ZERO,
        }
    }

    /// Hears that a read has just given this many bytes.
    pub fn count_read(&mut self, bytes: usize) {
        let last_read_at = std::mem::replace(&mut self.read_at, Instant::now());
        self.time_to_fill = match bytes {
            0 => Duration::ZERO,
            _ => (self.read_at - last_read_at).mul_f64(self.max_bytes as f64 / bytes as f64),
        };
    }

    /// Sleeps until the next read is due, which is at most `max_time` after the last.
    pub fn wait(&self, max_time: Duration) {
        let time = max_time.min(self.time_to_fill);
        std::thread::sleep(time.saturating_sub(self.read_at.elapsed()));
    }
}
