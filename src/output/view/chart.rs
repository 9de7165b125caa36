//! Charts, drawn as SVG.

use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Okabe and Ito's colours, as 0xRRGGBB. Colour-blind readers can tell them apart.
pub const COLOURS: [u32; 8] = [
    0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000, 0x999999,
];

const WIDTH_PX: u32 = 560;
const HEIGHT_PX: u32 = 250;
const MARK_PX: i32 = 5;
const LABEL_FONT: (&str, u32) = ("sans-serif", 14);

/// An axis reaches at least this far, so that a chart with no points, or only zeros, can still be drawn.
const MIN_AXIS_END: f64 = 1e-3;

/// The y axis reaches past the values by these factors, so that no line lies on the chart's edge.
const LINEAR_HEADROOM: f64 = 1.05;
const LOGARITHMIC_HEADROOM: f64 = 1.1;
const LOGARITHMIC_FOOTROOM: f64 = 0.9;

type DrawResult = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Lines over an x axis that starts at zero.
pub struct Chart {
    pub title: String,
    /// Each line's name, and its points as `(x, y)`.
    pub lines: Vec<(String, Vec<(f64, f64)>)>,
    /// Formats a value on the x axis.
    pub x_label: fn(f64) -> String,
    /// Formats a value on the y axis.
    pub y_label: fn(f64) -> String,
    /// Whether the y axis is logarithmic. A linear one starts at zero.
    pub is_logarithmic: bool,
}

impl Chart {
    /// The axes and the lines. The page adds the title and the legend.
    pub fn svg(&self) -> String {
        let mut max_x = MIN_AXIS_END;
        let mut max_y = MIN_AXIS_END;
        let mut min_y = f64::INFINITY;
        for (_, points) in &self.lines {
            for (x, y) in self.drawable(points) {
                max_x = max_x.max(x);
                max_y = max_y.max(y);
                min_y = min_y.min(y);
            }
        }
        let min_y = min_y.min(max_y);

        let mut svg = String::new();
        let drawn = if self.is_logarithmic {
            let bottom = 10f64.powf(min_y.log10().floor()) * LOGARITHMIC_FOOTROOM;
            let top = 10f64.powf(max_y.log10().ceil()) * LOGARITHMIC_HEADROOM;
            self.draw(&mut svg, max_x, (bottom..top).log_scale())
        } else {
            self.draw(&mut svg, max_x, 0.0..max_y * LINEAR_HEADROOM)
        };
        drawn.expect("drawing into a string can't fail");
        svg
    }

    /// The points that have a position on the axes.
    fn drawable(&self, points: &[(f64, f64)]) -> impl Iterator<Item = (f64, f64)> {
        points
            .iter()
            .copied()
            .filter(|&(x, y)| x.is_finite() && y.is_finite() && (y > 0.0 || !self.is_logarithmic))
    }

    fn draw<Y>(&self, svg: &mut String, max_x: f64, y_axis: Y) -> DrawResult
    where
        Y: AsRangedCoord<Value = f64>,
        Y::CoordDescType: ValueFormatter<f64>,
    {
        let area = SVGBackend::with_string(svg, (WIDTH_PX, HEIGHT_PX)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(10)
            .margin_right(28)
            .x_label_area_size(24)
            .y_label_area_size(58)
            .build_cartesian_2d(0.0..max_x, y_axis)?;
        chart
            .configure_mesh()
            .x_labels(7)
            .y_labels(7)
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style(LABEL_FONT)
            .x_label_formatter(&|x| (self.x_label)(*x))
            .y_label_formatter(&|y| (self.y_label)(*y))
            .draw()?;
        for ((_, points), colour) in self.lines.iter().zip(COLOURS.iter().cycle()) {
            let style = rgb(*colour).stroke_width(2);
            chart.draw_series(LineSeries::new(self.drawable(points), style))?;
        }
        area.present()
    }
}

/// A bar for each of some consecutive bins of time.
pub struct TimeChart {
    pub title: String,
    pub values: Vec<f64>,
    /// Each label of the x axis, with its distance from the start in bins.
    pub marks: Vec<(f64, String)>,
    pub y_label: fn(f64) -> String,
}

impl TimeChart {
    pub fn svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&mut svg)
            .expect("drawing into a string can't fail");
        svg
    }

    fn draw(&self, svg: &mut String) -> DrawResult {
        let max_y = self.values.iter().copied().fold(MIN_AXIS_END, f64::max);
        let area = SVGBackend::with_string(svg, (WIDTH_PX, HEIGHT_PX)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(10)
            .margin_right(44)
            .x_label_area_size(24)
            .y_label_area_size(80)
            .build_cartesian_2d(0.0..self.values.len() as f64, 0.0..max_y * LINEAR_HEADROOM)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(0)
            .y_labels(6)
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1));
        mesh.label_style(LABEL_FONT)
            .y_label_formatter(&|y| (self.y_label)(*y))
            .draw()?;

        let bar_of = |(&value, bin): (&f64, u32)| {
            Rectangle::new(
                [(f64::from(bin), 0.0), (f64::from(bin + 1), value)],
                rgb(COLOURS[0]).filled(),
            )
        };
        chart.draw_series(
            self.values
                .iter()
                .zip(0..)
                .filter(|(value, _)| **value > 0.0)
                .map(bar_of),
        )?;
        let style = TextStyle::from(LABEL_FONT).pos(Pos::new(HPos::Center, VPos::Top));
        for (position, label) in &self.marks {
            let (x, y) = chart.backend_coord(&(*position, 0.0));
            area.draw(&PathElement::new([(x, y), (x, y + MARK_PX)], BLACK))?;
            area.draw_text(label, &style, (x, y + 2 * MARK_PX))?;
        }
        area.present()
    }
}

fn rgb(colour: u32) -> RGBColor {
    let [_, red, green, blue] = colour.to_be_bytes();
    RGBColor(red, green, blue)
}
