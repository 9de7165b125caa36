//! One HTML file that needs no network and runs no script. All text goes in through `encode_text`.

use html_escape::encode_text;

use super::chart::{COLOURS, Chart};

const STYLE: &str = "body{font:15px/1.45 system-ui,sans-serif;color:#1b1f24;background:#fff;max-width:1160px;margin:2em auto;padding:0 1em}\
    h2{margin:1.6em 0 .4em}table{border-collapse:collapse;margin:1em 0;font-variant-numeric:tabular-nums}\
    td,th{padding:.2em .7em;border-bottom:1px solid #ddd;text-align:left;overflow-wrap:anywhere}\
    figure{display:inline-block;vertical-align:top;margin:.6em 1em .6em 0;width:560px;max-width:100%}\
    svg{max-width:100%;height:auto}figcaption span{margin-left:.8em;font-size:13px;white-space:nowrap}";

pub struct Page(String);

impl Page {
    pub fn new(title: &str) -> Self {
        let (title, policy) = (
            encode_text(title),
            "default-src 'none'; style-src 'unsafe-inline'",
        );
        Self(format!(
            "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\"><title>{title}</title><style>{STYLE}</style>\n<h1>{title}</h1>\n"
        ))
    }

    fn element(&mut self, tag: &str, text: &str) {
        self.0 += &format!("<{tag}>{}</{tag}>", encode_text(text));
    }

    pub fn heading(&mut self, text: &str) {
        self.element("h2", text);
    }

    pub fn text(&mut self, text: &str) {
        self.element("p", text);
    }

    /// The first row is the header.
    pub fn table(&mut self, rows: &[Vec<String>]) {
        self.0 += "<table>";
        for (at, row) in rows.iter().enumerate() {
            self.0 += "\n<tr>";
            row.iter()
                .for_each(|cell| self.element(if at == 0 { "th" } else { "td" }, cell));
        }
        self.0 += "</table>\n";
    }

    pub fn chart(&mut self, chart: &Chart) {
        self.0 += "<figure><figcaption>";
        self.element("b", &chart.title);
        for ((name, _), colour) in chart
            .lines
            .iter()
            .zip(COLOURS.iter().cycle())
            .filter(|_| chart.lines.len() > 1)
        {
            self.0 += &format!(
                " <span style=\"color:#{colour:06x}\">━ {}</span>",
                encode_text(name)
            );
        }
        self.0 += &format!("</figcaption>{}</figure>", chart.svg());
    }

    pub fn finish(self) -> String {
        self.0 + "</html>\n"
    }
}
