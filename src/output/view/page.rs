//! One HTML file that needs no network and runs no script. All text is escaped on its way in.

use html_escape::encode_text;

use super::chart::{COLOURS, Chart, TimeChart};

const STYLE: &str = "\
    body{font:15px/1.45 system-ui,sans-serif;color:#1b1f24;background:#fff;\
    max-width:1160px;margin:2em auto;padding:0 1em}\
    h2{margin:1.6em 0 .4em}\
    table{border-collapse:collapse;margin:1em 0;font-variant-numeric:tabular-nums}\
    td,th{padding:.2em .7em;border-bottom:1px solid #ddd;text-align:left;overflow-wrap:anywhere}\
    figure{display:inline-block;vertical-align:top;margin:.6em 1em .6em 0;width:560px;max-width:100%}\
    svg{max-width:100%;height:auto}\
    figure table{width:100%;margin:.3em 0;table-layout:fixed}\
    figure td+td{width:9em;text-align:right;white-space:nowrap}\
    .bar{background:linear-gradient(90deg,#cfe5f3 var(--length),transparent 0)}\
    figcaption span{margin-left:.8em;font-size:13px;white-space:nowrap}";

/// Forbids scripts and requests, as a second defence after escaping.
const SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// One row of [`Page::bars`].
pub struct Bar<'a> {
    pub name: &'a str,
    pub label: String,
    /// From 0 to 1.
    pub length: f64,
}

/// A page that is built from top to bottom.
pub struct Page {
    /// The document so far, without its closing tag.
    html: String,
}

impl Page {
    pub fn new(title: &str) -> Self {
        let title = encode_text(title);
        let html = format!(
            "<!doctype html>\n\
             <html lang=\"en\"><meta charset=\"utf-8\">\
             <meta name=\"viewport\" content=\"width=device-width\">\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{SECURITY_POLICY}\">\
             <title>{title}</title><style>{STYLE}</style>\n\
             <h1>{title}</h1>\n"
        );
        Self { html }
    }

    fn element(&mut self, tag: &str, text: &str) {
        self.html += &format!("<{tag}>{}</{tag}>", encode_text(text));
    }

    pub fn heading(&mut self, text: &str) {
        self.element("h2", text);
    }

    /// Adds a paragraph.
    pub fn text(&mut self, text: &str) {
        self.element("p", text);
    }

    /// Adds a table, whose first row is the header.
    pub fn table(&mut self, rows: &[Vec<String>]) {
        self.html += "<table>";
        for (index, row) in rows.iter().enumerate() {
            let tag = if index == 0 { "th" } else { "td" };
            self.html += "\n<tr>";
            for cell in row {
                self.element(tag, cell);
            }
        }
        self.html += "</table>\n";
    }

    /// Adds a chart under its title, with a legend if it has several lines.
    pub fn chart(&mut self, chart: &Chart) {
        self.html += "<figure><figcaption>";
        self.element("b", &chart.title);
        if chart.lines.len() > 1 {
            for ((name, _), colour) in chart.lines.iter().zip(COLOURS.iter().cycle()) {
                let name = encode_text(name);
                self.html += &format!(" <span style=\"color:#{colour:06x}\">━ {name}</span>");
            }
        }
        self.html += &format!("</figcaption>{}</figure>", chart.svg());
    }

    pub fn time_chart(&mut self, chart: &TimeChart) {
        self.html += "<figure><figcaption>";
        self.element("b", &chart.title);
        self.html += &format!("</figcaption>{}</figure>", chart.svg());
    }

    /// Adds a list whose names each have a bar behind them.
    pub fn bars<'a>(&mut self, title: &str, note: &str, bars: impl Iterator<Item = Bar<'a>>) {
        self.html += "<figure><figcaption>";
        self.element("b", title);
        self.element("span", note);
        self.html += "</figcaption><table>";
        for Bar {
            name,
            label,
            length,
        } in bars
        {
            let (percent, name) = (100.0 * length, encode_text(name));
            self.html +=
                &format!("\n<tr><td class=\"bar\" style=\"--length:{percent:.1}%\">{name}</td>");
            self.element("td", &label);
        }
        self.html += "</table></figure>";
    }

    /// The whole document.
    pub fn finish(self) -> String {
        self.html + "</html>\n"
    }
}
