//! `loss.svg`.

use plotters::prelude::*;

/// A longer log is averaged down to this many points.
const POINTS: usize = 400;

/// The steps and losses of a log, if they are its first two columns.
fn curve(log: &str) -> Vec<(f64, f64)> {
    let point = |row: &str| {
        let mut cells = row.split(',').map(|cell| cell.parse::<f64>().ok());
        Some((cells.next()??, cells.next()??)).filter(|(_, loss)| loss.is_normal() && *loss > 0.0)
    };
    let points: Vec<_> = log.lines().filter(|_| log.starts_with("step,loss")).filter_map(point).collect();
    let mean = |part: &[(f64, f64)]| {
        part.iter()
            .fold((0.0, 0.0), |sum, point| (sum.0 + point.0 / part.len() as f64, sum.1 + point.1 / part.len() as f64))
    };
    points.chunks(points.len().div_ceil(POINTS).max(1)).map(mean).collect()
}

/// From the text of the two logs.
pub fn loss(metrics: &str, validation: &str) -> std::io::Result<String> {
    let curves = [("training", BLUE, curve(metrics)), ("validation", RED, curve(validation))];
    let points = || curves.iter().flat_map(|(.., points)| points);
    let last = points().map(|point| point.0).fold(1.0, f64::max);
    let [lowest, highest] = [f64::min, f64::max].map(|pick| points().map(|point| point.1).reduce(pick).unwrap_or(1.0));
    let mut svg = String::new();
    let mut draw = || {
        let area = SVGBackend::with_string(&mut svg, (800, 450)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut frame = ChartBuilder::on(&area);
        frame.margin(16).x_label_area_size(40).y_label_area_size(60);
        let mut chart = frame.build_cartesian_2d(0.0..last, (0.9 * lowest..1.1 * highest).log_scale())?;
        chart.configure_mesh().x_desc("step").y_desc("loss").x_label_formatter(&|step| format!("{step:.0}")).draw()?;
        for (name, color, points) in curves.iter().filter(|(.., points)| !points.is_empty()).cloned() {
            let legend = move |(x, y)| PathElement::new([(x, y), (x + 16, y)], color);
            chart.draw_series(LineSeries::new(points, color))?.label(name).legend(legend);
        }
        chart.configure_series_labels().position(SeriesLabelPosition::UpperRight).background_style(WHITE).draw()?;
        area.present()
    };
    draw().map_err(std::io::Error::other)?;
    Ok(svg)
}
