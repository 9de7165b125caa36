//! A line chart as SVG.

use plotters::prelude::*;

/// Okabe and Ito's colours, which the colour-blind can tell apart.
pub const COLOURS: [u32; 8] = [
    0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000, 0x999999,
];

pub struct Chart {
    pub title: String,
    pub lines: Vec<(String, Vec<(f64, f64)>)>,
    pub x_label: fn(f64) -> String,
    pub y_label: fn(f64) -> String,
    pub is_logarithmic: bool,
}

impl Chart {
    pub fn svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&mut svg).expect("a string takes any drawing");
        svg
    }

    fn draw(&self, svg: &mut String) -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
        let is_shown = |&(x, y): &(f64, f64)| {
            x.is_finite() && y.is_finite() && (y > 0.0 || !self.is_logarithmic)
        };
        let points = || {
            self.lines
                .iter()
                .flat_map(|(_, points)| points)
                .copied()
                .filter(is_shown)
        };
        let (right, top) = points().fold((1e-3f64, 1e-3f64), |(right, top), (x, y)| {
            (right.max(x), top.max(y))
        });
        let bottom = points().map(|(_, y)| y).fold(top, f64::min);
        let area = SVGBackend::with_string(svg, (560, 250)).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder
            .margin(10)
            .margin_right(28)
            .x_label_area_size(24)
            .y_label_area_size(58);
        macro_rules! plot {
            ($range:expr) => {{
                let mut chart = builder.build_cartesian_2d(0.0..right, $range)?;
                let (x_label, y_label) =
                    (|x: &f64| (self.x_label)(*x), |y: &f64| (self.y_label)(*y));
                let mut mesh = chart.configure_mesh();
                mesh.x_labels(7)
                    .y_labels(7)
                    .max_light_lines(0)
                    .bold_line_style(BLACK.mix(0.1))
                    .label_style(("sans-serif", 14));
                mesh.x_label_formatter(&x_label)
                    .y_label_formatter(&y_label)
                    .draw()?;
                for ((_, points), colour) in self.lines.iter().zip(COLOURS.iter().cycle()) {
                    let [_, red, green, blue] = colour.to_be_bytes();
                    chart.draw_series(LineSeries::new(
                        points.iter().copied().filter(is_shown),
                        RGBColor(red, green, blue).stroke_width(2),
                    ))?;
                }
            }};
        }
        if self.is_logarithmic {
            plot!(
                (10f64.powf(bottom.log10().floor()) * 0.9..10f64.powf(top.log10().ceil()) * 1.1)
                    .log_scale()
            );
        } else {
            plot!(0.0..top * 1.05);
        }
        area.present()
    }
}
