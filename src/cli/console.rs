//! Messages on standard error. They all pass through here, so that none garbles a progress bar or the dashboard.

use std::fmt;
use std::io::Write;

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::output::sink::standard_error;

/// The length of a new progress bar.
pub const PROGRESS_STEPS: u64 = 1_000;

/// At most this many messages wait for the dashboard to close, so that a long run can't fill memory with them.
const MAX_HELD_MESSAGES: usize = 200;

const ERROR_PREFIX: &str = "error: ";

/// What else is on the screen.
enum Screen {
    Plain,
    /// The bar is hidden while a message is printed.
    Bar(ProgressBar),
    /// Messages wait, oldest first, until the dashboard closes.
    Dashboard(Vec<String>),
}

static SCREEN: Mutex<Screen> = Mutex::new(Screen::Plain);

/// Prints this crate's `tracing` events.
struct ConsoleLayer {
    /// The most verbose level that is printed.
    max_level: Level,
}

impl<S: Subscriber> Layer<S> for ConsoleLayer {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        *metadata.level() <= self.max_level && metadata.target().starts_with("weirq")
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let prefix = match *event.metadata().level() {
            Level::ERROR => ERROR_PREFIX,
            Level::WARN => "warning: ",
            _ => "",
        };
        // Our events have one field, the message.
        event.record(&mut |_: &Field, message: &dyn fmt::Debug| {
            say(&format!("{prefix}{message:?}"));
        });
    }
}

/// Starts printing the library's events. `WEIRQ_LOG=debug` adds a line for each period.
pub fn start() {
    let setting = std::env::var("WEIRQ_LOG").ok();
    let max_level = setting.and_then(|level| level.parse().ok());
    let layer = ConsoleLayer {
        max_level: max_level.unwrap_or(Level::INFO),
    };
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer)).ok();
}

/// Prints a message and a newline, or holds them while the dashboard is up.
pub fn say(text: &str) {
    match &mut *SCREEN.lock() {
        Screen::Plain => write_line(text),
        Screen::Bar(bar) => bar.suspend(|| write_line(text)),
        Screen::Dashboard(held) => push_held(held, text),
    }
}

fn write_line(text: &str) {
    // If standard error is closed or blocked, there is nowhere to report that.
    let line = format!("{text}\n");
    standard_error().write_all(line.as_bytes()).ok();
}

/// Over the limit, the oldest message that is not an error is dropped. An error is printed only once, and explains the
/// exit status.
fn push_held(held: &mut Vec<String>, text: &str) {
    held.push(text.into());
    if held.len() > MAX_HELD_MESSAGES {
        let is_droppable = |message: &String| !message.starts_with(ERROR_PREFIX);
        held.remove(held.iter().position(is_droppable).unwrap_or(0));
    }
}

/// When it is dropped, the bar is removed or the held messages are printed, and messages are plain lines again.
pub struct Guard;

/// Starts a progress bar, which shows only on a terminal. `template` is in indicatif's syntax.
pub fn progress(template: &str) -> (ProgressBar, Guard) {
    let style = ProgressStyle::with_template(template).expect("our templates are valid");
    let bar = ProgressBar::new(PROGRESS_STEPS).with_style(style);
    *SCREEN.lock() = Screen::Bar(bar.clone());
    (bar, Guard)
}

/// Holds messages back, for as long as the dashboard is up.
pub fn hold() -> Guard {
    *SCREEN.lock() = Screen::Dashboard(Vec::new());
    Guard
}

/// The first line of the newest held message.
pub fn last_held() -> Option<String> {
    let Screen::Dashboard(held) = &*SCREEN.lock() else {
        return None;
    };
    held.last()?.lines().next().map(String::from)
}

impl Drop for Guard {
    fn drop(&mut self) {
        let screen = std::mem::replace(&mut *SCREEN.lock(), Screen::Plain);
        match screen {
            Screen::Plain => {}
            Screen::Bar(bar) => bar.finish_and_clear(),
            Screen::Dashboard(held) => {
                for message in held {
                    say(&message);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_error_outlasts_any_number_of_warnings() {
        let mut held = Vec::new();
        push_held(&mut held, "error: query q1: overflow");
        for _ in 0..2 * MAX_HELD_MESSAGES {
            push_held(&mut held, "warning: a window was lost");
        }
        assert_eq!(held.len(), MAX_HELD_MESSAGES);
        assert_eq!(held[0], "error: query q1: overflow");
    }
}
