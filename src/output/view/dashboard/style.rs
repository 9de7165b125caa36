//! The look that the dashboard's panels share.

use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders};

/// A panel's frame: one line above it, with the title.
pub fn titled(title: String) -> Block<'static> {
    Block::new()
        .borders(Borders::TOP)
        .border_style(Style::new().dim())
        .title(Line::from(title + " ").bold().not_dim())
}
