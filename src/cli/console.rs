//! Standard error: warnings and summaries, which must not tear a progress bar or the dashboard.

use std::fmt;
use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

enum Mode {
    Plain,
    Bar(ProgressBar),
    /// The dashboard is up, so lines wait.
    Held(Vec<String>),
}

static MODE: Mutex<Mode> = Mutex::new(Mode::Plain);

const MAX_HELD: usize = 200;

struct Console {
    level: Level,
}

impl<S: Subscriber> Layer<S> for Console {
    fn enabled(&self, metadata: &tracing::Metadata<'_>, _: Context<'_, S>) -> bool {
        *metadata.level() <= self.level && metadata.target().starts_with("weirq")
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let prefix = match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        };
        event.record(&mut |_: &tracing::field::Field, message: &dyn fmt::Debug| {
            say(&format!("{prefix}{message:?}"))
        });
    }
}

/// Sends the library's events here. `WEIRQ_LOG=debug` adds a line for each period.
pub fn start() {
    let level = std::env::var("WEIRQ_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(Level::INFO);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Console { level }))
        .ok();
}

pub fn say(text: &str) {
    // With standard error gone there is nowhere left to complain.
    let write = || drop(io::stderr().write_all(format!("{text}\n").as_bytes()));
    match &mut *MODE.lock() {
        Mode::Plain => write(),
        Mode::Bar(bar) => bar.suspend(write),
        Mode::Held(lines) => {
            lines.push(text.into());
            lines.drain(..lines.len().saturating_sub(MAX_HELD));
        }
    }
}

/// Puts standard error back to plain lines when it is dropped.
pub struct Guard;

/// A bar that shows only on a terminal.
pub fn progress(template: &str) -> (ProgressBar, Guard) {
    let bar = ProgressBar::new(1_000)
        .with_style(ProgressStyle::with_template(template).expect("the template is ours"));
    *MODE.lock() = Mode::Bar(bar.clone());
    (bar, Guard)
}

pub fn hold() -> Guard {
    *MODE.lock() = Mode::Held(Vec::new());
    Guard
}

pub fn last_held() -> Option<String> {
    if let Mode::Held(lines) = &*MODE.lock() {
        lines.last()?.lines().next().map(String::from)
    } else {
        None
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let mode = std::mem::replace(&mut *MODE.lock(), Mode::Plain);
        match mode {
            Mode::Plain => {}
            Mode::Bar(bar) => bar.finish_and_clear(),
            Mode::Held(lines) => lines.iter().for_each(|line| say(line)),
        }
    }
}
