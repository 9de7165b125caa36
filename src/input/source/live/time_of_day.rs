//! The clock that the kernel stamps packets with. It can step either way.

use std::time::SystemTime;

pub fn time_of_day_ns() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |since| since.as_nanos() as i64)
}
