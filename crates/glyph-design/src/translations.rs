//! A design's texts in other languages, as a spreadsheet saves them.

use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use crate::encoding::read_text;
use crate::{Design, DesignError, Language, Warning};

/// Headings of the columns that people keep beside their translations.
const LABELS: [&str; 12] =
    ["", "#", "box", "code", "id", "key", "lang", "language", "notes", "original", "source", "text"];

/// One language of a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Translation {
    /// Such as `fr` or `pt-BR`. It can be part of a file's name.
    pub tag: String,
    /// The design, with that language's texts.
    pub design: Design,
    /// For each box that has no text in it.
    pub warnings: Vec<Warning>,
}

type Table = Vec<Vec<String>>;

impl Translation {
    /// Reads a CSV file that has a column for each language and a row for each box, or the other way round.
    pub fn open(path: impl AsRef<Path>, design: &Design) -> Result<Vec<Self>, DesignError> {
        Self::from_csv(&read_text(path.as_ref(), DesignError::Table)?, design)
    }

    /// The same from its text. Cells are separated by commas, semicolons or tabs.
    pub fn from_csv(text: &str, design: &Design) -> Result<Vec<Self>, DesignError> {
        let translate = || {
            let lists = lists(cells(text)?, design.boxes.len())?;
            let order = order_of_boxes(&lists, design);
            let mut translations: Vec<Self> = Vec::new();
            for list in lists.iter().filter(|list| !is_label(&list[0])) {
                let (tag, language) =
                    heading(&list[0]).ok_or_else(|| DesignError::Language(list[0].clone()).to_string())?;
                if translations.iter().any(|other| other.tag.eq_ignore_ascii_case(&tag)) {
                    return Err(format!("it has {tag} twice"));
                }
                translations.push(Self::new(tag, language, design, order.iter().map(|&at| list[at].as_str())));
            }
            Ok(translations)
        };
        translate().map_err(DesignError::Table)
    }

    fn new<'a>(tag: String, language: Language, source: &Design, texts: impl Iterator<Item = &'a str>) -> Self {
        let (mut design, mut warnings) = (Design { language: Some(language), ..source.clone() }, Vec::new());
        for ((text_box, text), number) in design.boxes.iter_mut().zip(texts).zip(1..) {
            if text.is_empty() {
                warnings.push(Warning::Untranslated { number });
                text_box.language = text_box.language.or(source.language).or(Some(Language::of_script(&text_box.text)));
            } else {
                (text_box.text, text_box.language) = (text.into(), None);
            }
        }
        Self { tag, design, warnings }
    }
}

fn is_label(cell: &str) -> bool {
    LABELS.iter().any(|label| label.eq_ignore_ascii_case(cell))
}

/// A code, perhaps with a region, or a language's name.
fn heading(cell: &str) -> Option<(String, Language)> {
    let is_named = |it: &Language| it.names().iter().any(|name| name.to_lowercase() == cell.to_lowercase());
    if let Some(language) = Language::ALL.into_iter().find(is_named) {
        return Some((language.code().into(), language));
    }
    let is_tag = cell.len() <= 16 && cell.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    let language: Language = cell.parse().ok().filter(|_| is_tag)?;
    Some((format!("{language}{}", cell[2..].replace('_', "-")), language))
}

/// Every row, trimmed and in NFC.
fn cells(text: &str) -> Result<Table, String> {
    let text = text.trim_start_matches(['\r', '\n']);
    let (first_line, rest) = text.split_once(['\r', '\n']).unwrap_or((text, ""));
    // The first cell is a language or a label, so the first separator is a real one. A lone column has none.
    let separator = first_line.bytes().find(|byte| b",;\t".contains(byte)).unwrap_or(b'\t');
    let text = if first_line.starts_with("sep=") { rest } else { text };
    // A quote that is never closed would take the rest of the file for one text.
    let ended = format!("{text}\n\0");
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(ended.as_bytes());
    let clean =
        |row: csv::StringRecord| row.iter().map(|cell| cell.trim().replace("\r\n", "\n").nfc().collect()).collect();
    let mut rows: Table =
        reader.records().map(|row| row.map(clean)).collect::<Result<_, _>>().map_err(|it| it.to_string())?;
    if rows.pop().is_some_and(|last| last != ["\0"]) {
        return Err("a quotation mark is never closed".into());
    }
    rows.retain(|row| row.iter().any(|cell| !cell.is_empty()));
    Ok(rows)
}

/// The columns or the rows, whichever start with languages: each a heading and a cell for every box.
fn lists(rows: Table, boxes: usize) -> Result<Table, String> {
    let languages = |cells: &mut dyn Iterator<Item = &String>| cells.filter(|cell| heading(cell).is_some()).count();
    let first = rows.first().ok_or("it is empty")?;
    let (across, down) = (languages(&mut first.iter()), languages(&mut rows.iter().map(|row| &row[0])));
    if across + down == 0 {
        return Err("neither its first row nor its first column names a language, such as fr or zh".into());
    }
    let count = |found: usize| format!("it has {found} texts for a language, and the design has {boxes}");
    if across > down || across == down && rows.len() == boxes + 1 {
        if rows.len() != boxes + 1 {
            return Err(count(rows.len() - 1));
        }
        let is_stray =
            |(at, cell): (usize, &String)| !cell.is_empty() && at > 0 && first.get(at).is_none_or(String::is_empty);
        if let Some(row) = rows.iter().position(|row| row.iter().enumerate().any(is_stray)) {
            return Err(format!("box {row} has a cell under no heading; a text with a comma needs quotes around it"));
        }
        let column = |at: usize| rows.iter().map(|row| row.get(at).cloned().unwrap_or_default()).collect();
        return Ok((0..first.len()).map(column).collect());
    }
    let padded = |mut row: Vec<String>| {
        let found = row.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
        if found > boxes || row.len() <= boxes {
            return Err(count(found));
        }
        row.truncate(boxes + 1);
        Ok(row)
    };
    rows.into_iter().map(padded).collect()
}

/// Where each box's text is in a list. A table that has the design's own texts may have been sorted.
fn order_of_boxes(lists: &Table, design: &Design) -> Vec<usize> {
    let find = |list: &Vec<String>| {
        let mut unused: Vec<_> = list.iter().map(Some).collect();
        let place = |text: String| {
            let at = (1..list.len()).find(|&at| unused[at] == Some(&text))?;
            unused[at].take().map(|_| at)
        };
        design.boxes.iter().map(|it| it.text.trim().nfc().collect()).map(place).collect::<Option<Vec<_>>>()
    };
    lists.iter().find_map(find).unwrap_or_else(|| (1..=design.boxes.len()).collect())
}
