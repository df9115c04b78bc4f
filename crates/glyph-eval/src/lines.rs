//! Finding the lines of text in a box. A whole poster, or much blank space, makes a judge lose and invent text.

use std::collections::BTreeSet;
use std::ops::Range;

use glyph_design::Area;
use image::{RgbImage, imageops};

/// Text has the sharpest edges in its box. One of this share of the sharpest counts as ink,
const EDGE_SHARE: f32 = 0.45;
/// unless it is under this many levels of 255.
const FAINTEST_EDGE: u8 = 24;
/// Ink of under this share of the tallest line's height is an accent or a speck.
const FRAGMENT: f32 = 0.38;
/// Over small letters alone an accent may have the first of these shares. It is then within the second of them.
const ACCENT: [f32; 2] = [0.7, 0.25];
/// Two lines touch where a row has under this share of the edges of the busiest rows above and below it.
const VALLEY: f32 = 0.1;
/// A row with more edges than this crosses ten characters or so.
const BUSY_ROW: f32 = 60.0;
/// The heights, in pixels, of lines whose square characters may touch.
const CROWDED_LINES: Range<usize> = 12..28;

/// Each line of text in an area, from the top, with a small margin. No colour is assumed.
/// Chinese, Japanese and Korean are `square`, and are read better with a wider one.
pub fn lines_in(picture: &RgbImage, area: Area, square: bool) -> Vec<RgbImage> {
    let edges = edges(picture, area, [1, 0]);
    let inked: Vec<_> = (0..edges.len()).filter(|&row| !edges[row].is_empty()).collect();
    let runs = inked.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1);
    let runs = runs.flat_map(|run| split_at_valleys(run, &edges));
    let runs = if square { whole_squares(runs, &self::edges(picture, area, [0, 1])) } else { runs.collect() };
    let lines = with_fragments(runs, &edges);
    let cut = |(index, rows): (usize, &Range<usize>)| {
        let (columns, margin) = (extent(&edges[rows.clone()]), (rows.len() as u32 / if square { 5 } else { 8 }).max(2));
        let [top, bottom] = [rows.start, rows.end].map(|row| area.top + row as u32);
        let mut line =
            Area { left: columns.start, top, right: columns.end, bottom }.grown(margin, picture.dimensions().into());
        if let Some(above) = index.checked_sub(1) {
            line.top = line.top.max(area.top + lines[above].end as u32);
        }
        if let Some(below) = lines.get(index + 1) {
            line.bottom = line.bottom.min(area.top + below.start as u32);
        }
        imageops::crop_imm(picture, line.left, line.top, line.size().width, line.size().height).to_image()
    };
    lines.iter().enumerate().map(cut).collect()
}

/// For each row of the area, the columns at which the colour changes sharply in one direction.
fn edges(picture: &RgbImage, area: Area, [across, down]: [u32; 2]) -> Vec<Vec<u32>> {
    let change = |[x, y]: [u32; 2]| {
        let before = picture[(x.saturating_sub(across), y.saturating_sub(down))].0;
        let after = picture[((x + across).min(picture.width() - 1), (y + down).min(picture.height() - 1))].0;
        before.into_iter().zip(after).map(|(a, b)| a.abs_diff(b)).fold(0, u8::max)
    };
    let changes: Vec<_> = area.pixels().map(change).collect();
    let least = FAINTEST_EDGE.max((EDGE_SHARE * f32::from(changes.iter().copied().fold(0, u8::max))) as u8);
    let sharp = |row: &[u8]| (area.left..).zip(row).filter(|(_, change)| **change >= least).map(|(x, _)| x).collect();
    changes.chunks(area.size().width as usize).map(sharp).collect()
}

fn extent(rows: &[Vec<u32>]) -> Range<u32> {
    let columns = || rows.iter().flatten().copied();
    columns().min().unwrap_or(0)..columns().max().unwrap_or(0) + 1
}

/// Parts lines whose descenders and ascenders share rows, or that an edge of the background runs through.
fn split_at_valleys(rows: Range<usize>, edges: &[Vec<u32>]) -> Vec<Range<usize>> {
    let peak = |rows: Range<usize>| edges[rows].iter().map(Vec::len).max().unwrap_or(0) as f32;
    let is_valley = |&row: &usize| (edges[row].len() as f32) < VALLEY * peak(rows.start..row).min(peak(row..rows.end));
    // A few letters can have such a valley by chance, and a long line cannot.
    let is_long = extent(&edges[rows.clone()]).len() > 3 * rows.len() || peak(rows.clone()) > BUSY_ROW;
    let middle = |row: usize| row.abs_diff((rows.start + rows.end) / 2);
    match rows.clone().filter(is_valley).min_by_key(|&row| (edges[row].len(), middle(row))).filter(|_| is_long) {
        Some(row) => [rows.start..row, row..rows.end].into_iter().flat_map(|it| split_at_valleys(it, edges)).collect(),
        None => vec![rows],
    }
}

/// A few square characters can have blank rows in common, as the syllables of 극장 do. The slices that those leave are
/// known by strokes that are too wide for characters of half their joint height.
fn whole_squares(runs: impl Iterator<Item = Range<usize>>, tops_and_bottoms: &[Vec<u32>]) -> Vec<Range<usize>> {
    // Of the ink in some rows, the share that is in stretches wider than `width`.
    let wide_share = |rows: &Range<usize>, width: f32| {
        let columns = Vec::from_iter(tops_and_bottoms[rows.clone()].iter().flatten().collect::<BTreeSet<_>>());
        let stretches = columns.chunk_by(|a, b| **a + 1 == **b).map(|stretch| stretch.len() as f32);
        stretches.filter(|&stretch| stretch > width).sum::<f32>() / columns.len() as f32
    };
    runs.fold(Vec::new(), |mut lines: Vec<Range<usize>>, run| {
        let slices = lines.last_mut().filter(|above| {
            let height = (run.end - above.start) as f32;
            // Small characters run into each other, which makes two lines look the same.
            let is_plain = !CROWDED_LINES.contains(&above.len()) || !CROWDED_LINES.contains(&run.len());
            let is_close = ((run.start - above.end) as f32) < 0.25 * height;
            let wide = [above, &run].iter().filter(|rows| wide_share(rows, 0.62 * height) > 0.4).count();
            is_plain && wide >= if is_close { 1 } else { 2 }
        });
        match slices {
            Some(above) => above.end = run.end,
            None => lines.push(run),
        }
        lines
    })
}

/// Joins accents to the nearest line, and drops specks that are near none.
fn with_fragments(runs: Vec<Range<usize>>, edges: &[Vec<u32>]) -> Vec<Range<usize>> {
    let tallest = runs.iter().map(Range::len).max().unwrap_or(0) as f32;
    let is_line = |run: &Range<usize>| {
        let sits_on_another =
            runs.iter().any(|below| (run.end..run.end + (ACCENT[1] * tallest) as usize).contains(&below.start));
        let is_sparse = edges[run.clone()].iter().all(|row| row.len() as f32 <= BUSY_ROW);
        run.len() as f32 >= tallest * if sits_on_another && is_sparse { ACCENT[0] } else { FRAGMENT }
    };
    let (mut lines, fragments): (Vec<_>, Vec<_>) = runs.iter().cloned().partition(is_line);
    for fragment in fragments {
        let gap =
            |line: &Range<usize>| line.start.saturating_sub(fragment.end).max(fragment.start.saturating_sub(line.end));
        let nearest = lines.iter_mut().rev().min_by_key(|line| gap(line));
        if let Some(line) = nearest.filter(|line| gap(line) as f32 <= FRAGMENT * tallest) {
            *line = line.start.min(fragment.start)..line.end.max(fragment.end);
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use glyph_design::{Design, Size, TextBox};

    use super::*;

    fn typeset(text: &str, height: f64) -> RgbImage {
        let (design, canvas) =
            (Design::new("").text(TextBox::new(text).at([0.0, 0.0, 1.0, height])), Size::new(512, 512));
        crate::typesetter::typeset(&design.place(canvas, &mut Vec::new()).unwrap()[0], canvas).unwrap()
    }

    fn count(page: &RgbImage, square: bool) -> usize {
        lines_in(page, Area::whole(page.dimensions().into()), square).len()
    }

    #[test]
    fn accents_and_the_parts_of_syllables_stay_in_their_line() {
        for (text, square) in [("río", false), ("ÉÈ", false), ("극장", true), ("주말", true), ("二三", true)] {
            assert_eq!(count(&typeset(text, 0.15), square), 1, "{text}");
        }
    }

    #[test]
    fn an_edge_of_the_background_does_not_join_lines() {
        for (line, square) in [("Open every morning at nine", false), ("春节音乐会明天下午开始报名欢迎", true)]
        {
            let mut page = typeset(&[line; 3].join("\n"), 0.2);
            (0..page.height()).for_each(|y| page.put_pixel(100, y, [0; 3].into()));
            assert_eq!(count(&page, square), 3, "{line}");
        }
    }
}
