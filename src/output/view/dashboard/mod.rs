//! The terminal dashboard. It draws on standard error, and restores the terminal however the run ends.

mod events;
mod graphs;
mod panels;
mod query_list;
mod style;

use std::io::{self, BufWriter, Stderr};
use std::mem::ManuallyDrop;
use std::time::Duration;

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{KeyCode, KeyEventKind, KeyModifiers};
use ratatui::crossterm::{cursor, execute, terminal};

use self::events::Events;
use crate::control::qos::Report;

/// The target latencies that `+` and `-` step through.
const TARGETS_MS: [u64; 13] = [
    1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000,
];

/// The terminal, in raw mode and on its alternate screen until this is dropped.
pub struct Dashboard {
    /// It is never dropped, since that panics if the terminal has gone.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stderr>>>>,
    events: Events,
    /// The index of the query whose rows are shown. A key can move it past the last; the next draw corrects that.
    selected: usize,
}

/// What a key asks of the run.
pub enum Command {
    Stop,
    SetTarget(Duration),
}

impl Dashboard {
    pub fn open() -> io::Result<Self> {
        // A panic's message is printed before anything is dropped, and would vanish with the alternate screen.
        let previous_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore_terminal();
            previous_hook(panic);
        }));
        // This is made first, so that dropping it restores the terminal if a later step fails.
        let backend = CrosstermBackend::new(BufWriter::new(io::stderr()));
        let dashboard = Self {
            terminal: ManuallyDrop::new(Terminal::new(backend)?),
            events: Events::start()?,
            selected: 0,
        };
        terminal::enable_raw_mode()?;
        execute!(io::stderr(), terminal::EnterAlternateScreen)?;
        Ok(dashboard)
    }

    /// Draws one frame. `latest_rows` gives a query's header and last rows, and `notice` goes in the footer.
    pub fn draw(
        &mut self,
        report: &Report,
        latest_rows: impl Fn(&str) -> Vec<Vec<String>>,
        notice: Option<&str>,
    ) -> io::Result<()> {
        self.selected = self.selected.min(report.queries.len() - 1);
        let rows = latest_rows(&report.queries[self.selected].name);
        self.terminal
            .draw(|frame| panels::draw(frame, report, self.selected, &rows, notice))?;
        Ok(())
    }

    /// Waits up to `timeout` for a key. Those that only move the selection give no command.
    pub fn read_key(&mut self, report: &Report, timeout: Duration) -> io::Result<Option<Command>> {
        let event = self.events.next(timeout)?;
        let Some(key) = event.and_then(|event| event.as_key_event()) else {
            return Ok(None);
        };
        if key.kind == KeyEventKind::Release {
            return Ok(None);
        }
        let has_control = key.modifiers.contains(KeyModifiers::CONTROL);
        Ok(match key.code {
            // In raw mode, Ctrl-C is a key and raises no signal.
            KeyCode::Char('c') if has_control => Some(Command::Stop),
            KeyCode::Char('q') | KeyCode::Esc => Some(Command::Stop),
            KeyCode::Char('+' | '=') => higher_target(report).map(Command::SetTarget),
            KeyCode::Char('-') => lower_target(report).map(Command::SetTarget),
            KeyCode::Up | KeyCode::Char('k') => {
                self.selected = self.selected.saturating_sub(1);
                None
            }
            KeyCode::Down | KeyCode::Char('j') => {
                self.selected += 1;
                None
            }
            _ => None,
        })
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        restore_terminal();
    }
}

/// The next step up from the run's target. `None` at the top, or if the run has no target.
fn higher_target(report: &Report) -> Option<Duration> {
    let current = Duration::from_nanos(report.target_ns?);
    let mut targets = TARGETS_MS.into_iter().map(Duration::from_millis);
    targets.find(|&target| target > current)
}

/// The next step down from the run's target. `None` at the bottom, or if the run has no target.
fn lower_target(report: &Report) -> Option<Duration> {
    let current = Duration::from_nanos(report.target_ns?);
    let mut targets = TARGETS_MS.into_iter().map(Duration::from_millis);
    targets.rfind(|&target| target < current)
}

/// Leaves the dashboard's screen, if it is up. Errors are ignored: they mean that the terminal is gone.
fn restore_terminal() {
    let is_up = terminal::is_raw_mode_enabled().unwrap_or(false);
    if is_up && terminal::disable_raw_mode().is_ok() {
        execute!(io::stderr(), terminal::LeaveAlternateScreen, cursor::Show).ok();
    }
}
