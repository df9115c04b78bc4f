//! A report as one HTML page that needs no other file.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{DynamicImage, ImageFormat, RgbImage};
use maud::{DOCTYPE, Html, html};

use crate::{Outcome, Report, mistakes};

const WORST: usize = 12;
const THUMBNAIL: u32 = 512;
const STYLE: &str =
    "body { font: 15px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse } th, td { padding: .2rem .6rem; border-bottom: 1px solid #ddd }
.figures td { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
figure { display: flex; flex-wrap: wrap; gap: 1rem; align-items: flex-start; margin: 2rem 0 } img { width: 22rem }
figcaption { flex: 1 } figcaption table { width: 100%; table-layout: fixed } figcaption td { white-space: pre-wrap }
.wrong { background: #fde3e0 } svg { max-width: 48rem }";

impl Report {
    /// The table, a chart, and the worst posters beside their readings. `image` gives a poster, if it has one.
    pub fn page(&self, image: impl Fn(&Outcome) -> Option<RgbImage>) -> String {
        let mut worst: Vec<_> = self.outcomes.iter().filter(|it| it.drawn().f1() < 1.0).collect();
        worst.sort_by(|a, b| a.drawn().f1().total_cmp(&b.drawn().f1()));
        let table = self.table();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head { meta charset="utf-8"; title { "Spelling of " (self.system) } style { (Html::from_already_escaped_const(STYLE)) } }
                body {
                    h1 { "Spelling of " (self.system) }
                    p { (self.outcomes.len()) " posters, read by " (self.judge) "." }
                    table.figures {
                        tr { @for heading in &table[0] { th { (heading) } } }
                        @for row in &table[1..] { tr { @for cell in row { td { (cell) } } } }
                    }
                    ul { @for note in self.notes() { li { (note) } } }
                    h2 { "Precision" }
                    p { "A dot with its 95% interval, and the judge's ceiling in red." }
                    (self.chart())
                    @if !worst.is_empty() { h2 { "The worst posters" } }
                    @for outcome in worst.into_iter().take(WORST) { (figure(outcome, image(outcome))) }
                }
            }
        };
        page.into_string()
    }

    fn chart(&self) -> Html {
        let lowest = self.rows.iter().map(|row| row.all.interval[0].min(row.all.ceiling)).fold(95.0, f64::min);
        let (first, height) = ((lowest / 5.0).floor() * 5.0, 24 * self.rows.len() + 8);
        let x = |share: f64| format!("{:.1}", 50.0 + 560.0 * (share - first) / (100.0 - first));
        html! {
            svg viewBox={ "0 0 640 " (height + 24) } font-size="13" role="img" aria-label="Precision by language" {
                @for tick in (0..=5).map(|step| first + (100.0 - first) * f64::from(step) / 5.0) {
                    line x1=(x(tick)) x2=(x(tick)) y1="0" y2=(height) stroke="#ddd" {}
                    text x=(x(tick)) y=(height + 16) text-anchor="middle" { (tick) "%" }
                }
                @for (row, y) in self.rows.iter().zip((16..).step_by(24)) {
                    text x="8" y=(y + 4) { (row.language) }
                    line x1=(x(row.all.interval[0])) x2=(x(row.all.interval[1])) y1=(y) y2=(y) stroke="#1d5cc4" stroke-width="2" {}
                    line x1=(x(row.all.ceiling)) x2=(x(row.all.ceiling)) y1=(y - 8) y2=(y + 8) stroke="#d93a35" stroke-width="2" {}
                    circle cx=(x(row.all.precision)) cy=(y) r="4" fill="#1d5cc4" {}
                }
            }
        }
    }
}

fn data_url(image: RgbImage) -> Option<String> {
    let (side, mut png) = (image.width().max(image.height()).min(THUMBNAIL), Cursor::new(Vec::new()));
    DynamicImage::from(image)
        .resize(side, side, image::imageops::Triangle)
        .write_to(&mut png, ImageFormat::Png)
        .ok()?;
    Some(format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png.get_ref())))
}

fn figure(outcome: &Outcome, image: Option<RgbImage>) -> Html {
    html! {
        figure {
            @if let Some(url) = image.and_then(data_url) { img src=(url) alt=(outcome.id); }
            figcaption {
                h3 { (outcome.id) }
                @if let Some(failure) = &outcome.failure { p { (failure) } }
                table {
                    tr { th { "Wanted" } th { "Read" } th { "Read when typeset" } }
                    @for it in &outcome.boxes {
                        tr lang=(outcome.language) {
                            td { (it.wanted) }
                            @for reading in [&it.read, &it.typeset] { td.wrong[mistakes(&it.wanted, reading) > 0] { (reading) } }
                        }
                    }
                }
            }
        }
    }
}
