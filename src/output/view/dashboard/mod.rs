//! The terminal dashboard. It draws on standard error, and gives the terminal back however the run ends.

mod panels;

use std::io::{self, BufWriter, Stderr};
use std::time::Duration;

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, KeyCode, KeyEventKind, KeyModifiers};
use ratatui::crossterm::{cursor, execute, terminal};

use crate::control::qos::Report;

/// The targets that the keys step through, in milliseconds.
const TARGETS_MS: [u64; 13] = [
    1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000,
];

pub struct Dashboard {
    terminal: Terminal<CrosstermBackend<BufWriter<Stderr>>>,
    selected: usize,
}

pub enum Command {
    Stop,
    SetTarget(Duration),
}

/// Leaves the dashboard's screen, if it is up.
pub fn restore() {
    if terminal::is_raw_mode_enabled().unwrap_or(false) {
        // The terminal may be gone, and then there is nothing to restore.
        terminal::disable_raw_mode()
            .and_then(|()| execute!(io::stderr(), terminal::LeaveAlternateScreen, cursor::Show))
            .ok();
    }
}

impl Dashboard {
    pub fn open() -> io::Result<Self> {
        let previous = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            previous(panic);
        }));
        let dashboard = Self {
            terminal: Terminal::new(CrosstermBackend::new(BufWriter::new(io::stderr())))?,
            selected: 0,
        };
        terminal::enable_raw_mode()?;
        execute!(io::stderr(), terminal::EnterAlternateScreen)?;
        Ok(dashboard)
    }

    /// `latest` gives a query's header and latest rows.
    pub fn draw(
        &mut self,
        report: &Report,
        latest: impl Fn(&str) -> Vec<Vec<String>>,
        notice: Option<&str>,
    ) -> io::Result<()> {
        self.selected = self.selected.min(report.queries.len() - 1);
        let rows = latest(&report.queries[self.selected].name);
        self.terminal
            .draw(|frame| panels::draw(frame, report, self.selected, &rows, notice))
            .map(drop)
    }

    /// Waits a while for a key.
    pub fn listen(&mut self, report: &Report, patience: Duration) -> io::Result<Option<Command>> {
        let key = event::poll(patience)?
            .then(event::read)
            .transpose()?
            .and_then(|event| event.as_key_event());
        let Some(key) = key.filter(|key| key.kind != KeyEventKind::Release) else {
            return Ok(None);
        };
        let (mut targets, target) = (
            TARGETS_MS.map(Duration::from_millis).into_iter(),
            report.target_ns.map(Duration::from_nanos),
        );
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return Ok(Some(Command::Stop));
            }
            KeyCode::Char('q') | KeyCode::Esc => return Ok(Some(Command::Stop)),
            KeyCode::Char('+' | '=') => {
                return Ok(target
                    .and_then(|now| targets.find(|&next| next > now))
                    .map(Command::SetTarget));
            }
            KeyCode::Char('-') => {
                return Ok(target
                    .and_then(|now| targets.rfind(|&next| next < now))
                    .map(Command::SetTarget));
            }
            KeyCode::Up | KeyCode::Char('k') => self.selected = self.selected.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => self.selected += 1,
            _ => {}
        }
        Ok(None)
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        restore();
    }
}
