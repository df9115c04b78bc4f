//! Whether a reading is the text itself: order, digits and symbols count.

use unicode_normalization::UnicodeNormalization;
use unicode_script::{Script, UnicodeScript};

/// One character for all those that differ only in their typography.
fn plain(character: char) -> char {
    match character {
        '‘' | '’' | '‚' => '\'',
        '“' | '”' | '„' => '"',
        '‐'..='―' | '−' => '-',
        '・' => '·',
        '〜' => '~',
        '￥' => '¥',
        '￦' => '₩',
        '！'..='～' => char::from((character as u32 - 0xfee0) as u8),
        _ => character,
    }
}

/// A space counts only between two letters or digits of an alphabet. Elsewhere no judge can tell one from a gap.
fn canonical(text: &str) -> String {
    let invisible = |it: &char| matches!(it, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}');
    let text: String = text.replace('…', "...").nfc().filter(|it| !invisible(it)).map(plain).collect();
    let spaced = |it: char| it.is_numeric() || matches!(it.script(), Script::Latin | Script::Cyrillic | Script::Greek);
    text.split_whitespace().fold(String::new(), |joined, word| {
        let space = if joined.ends_with(spaced) && word.starts_with(spaced) { " " } else { "" };
        joined + space + word
    })
}

/// How many characters would have to be added, dropped or changed to make a reading say what was wanted.
pub fn mistakes(wanted: &str, read: &str) -> usize {
    strsim::levenshtein(&canonical(wanted), &canonical(read))
}

#[cfg(test)]
mod tests {
    use super::mistakes;

    #[test]
    fn order_digits_and_symbols_count() {
        for (wanted, read) in [
            ("€20", "$20"),
            ("1,980円", "9,180円"),
            ("1,980", "1.980"),
            ("dog bites man", "man bites dog"),
            ("10²", "102"),
            ("now here", "nowhere"),
            ("-5%", "5%"),
            ("Café", "Cafe"),
            ("Sale", "sale"),
        ] {
            assert!(mistakes(wanted, read) > 0, "{wanted}");
        }
    }

    #[test]
    fn typography_and_line_breaks_do_not() {
        for (wanted, read) in [
            ("l’été — 20 % !", "l'e\u{301}te\u{301} -\n20%!"),
            ("新年快乐，２０２７！", "新 年 快\n乐 , 2027!"),
            ("two\u{a0}words…", "two\nwords..."),
        ] {
            assert_eq!(mistakes(wanted, read), 0, "{wanted}");
        }
    }
}
