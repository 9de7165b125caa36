//! The packets that an interface drops for lack of room, before the kernel sees them.
//!
//! These are the two counters that tcpdump reports as "dropped by interface". `rx_dropped` is left out, since it also
//! counts frames that a capture has seen.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::socket::{ANY_INTERFACE, interface_index};
use super::time_of_day::time_of_day_ns;
use crate::input::source::drops::{DropCause, Drops};

const INTERFACES_FOLDER: &str = "/sys/class/net";
const COUNTER_FILES: [&str; 2] = ["statistics/rx_missed_errors", "statistics/rx_fifo_errors"];

/// It is less than the default lateness, so that drops are known before their window closes.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

pub struct InterfaceDrops {
    counters: Vec<Counter>,
    /// When they were last read.
    checked_at: Instant,
    checked_ns: i64,
}

struct Counter {
    file: File,
    last_value: u64,
}

impl InterfaceDrops {
    /// For `any`, it watches the hardware interfaces that there are now. Counters that can't be read are left out.
    pub fn watch(interface: &str) -> Self {
        let mut folders = vec![Path::new(INTERFACES_FOLDER).join(interface)];
        if interface == ANY_INTERFACE {
            let entries = std::fs::read_dir(INTERFACES_FOLDER).into_iter().flatten();
            let paths = entries.filter_map(|entry| Some(entry.ok()?.path()));
            folders = paths.filter(|path| path.join("device").exists()).collect();
        }
        folders.retain(|folder| is_in_this_namespace(folder));
        let paths = folders
            .iter()
            .flat_map(|folder| COUNTER_FILES.map(|name| folder.join(name)));
        Self {
            counters: paths.filter_map(Counter::open).collect(),
            checked_at: Instant::now(),
            checked_ns: time_of_day_ns(),
        }
    }

    /// The drops since the last check, if the next is due.
    pub fn check(&mut self) -> Option<Drops> {
        if self.checked_at.elapsed() < CHECK_INTERVAL {
            return None;
        }
        self.checked_at = Instant::now();
        let since_ns = std::mem::replace(&mut self.checked_ns, time_of_day_ns());
        let packets = self.counters.iter_mut().map(Counter::take_rise).sum();
        (packets > 0)
            .then(|| Drops::between(since_ns, time_of_day_ns(), packets, DropCause::Interface))
    }
}

/// /sys shows the network namespace that it was mounted in, which need not be the process's own.
fn is_in_this_namespace(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let shown = File::open(folder.join("ifindex")).ok();
    let shown_index = shown.as_ref().and_then(read_number);
    shown_index.is_some() && shown_index == interface_index(&name).map(u64::from)
}

impl Counter {
    fn open(path: PathBuf) -> Option<Self> {
        let file = File::open(path).ok()?;
        let last_value = read_number(&file)?;
        Some(Self { file, last_value })
    }

    /// A driver that is reset starts its counters again.
    fn take_rise(&mut self) -> u64 {
        let value = read_number(&self.file).unwrap_or(self.last_value);
        value.saturating_sub(std::mem::replace(&mut self.last_value, value))
    }
}

/// A file in /sys gives its present value whenever it is read from the start.
fn read_number(file: &File) -> Option<u64> {
    let mut bytes = [0; 24];
    let length = file.read_at(&mut bytes, 0).ok()?;
    str::from_utf8(&bytes[..length]).ok()?.trim().parse().ok()
}
