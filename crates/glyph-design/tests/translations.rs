//! Tables as spreadsheets save them.

use glyph_design::{Design, Language, TextBox, Translation, Warning};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

fn design() -> Design {
    Design::new("").text(TextBox::new("Sale")).text(TextBox::new("Today"))
}

fn texts(table: &str) -> Vec<String> {
    let line = |it: &Translation| format!("{}: {} / {}", it.tag, it.design.boxes[0].text, it.design.boxes[1].text);
    Translation::from_csv(table, &design())
        .unwrap_or_else(|error| panic!("{table:?}: {error}"))
        .iter()
        .map(line)
        .collect()
}

#[test]
fn every_way_of_saving_a_table_gives_the_same() {
    for table in [
        "fr,zh\n\"Été, soldes\",特价\n\"Ce\nsoir\",今天",
        "FR;Chinese;;\r\nE\u{301}té, soldes;特价;;\r\n\"Ce\r\nsoir\"; 今天 ;;\r\n;;;\r\n",
        "box\tFrançais\t中文\n1\tÉté, soldes\t特价\n\n2\t\"Ce\nsoir\"\t今天\n",
        "sep=;\n\"fr\";\"zh\"\rÉté, soldes;特价\r\"Ce\nsoir\";今天",
        "fr;Été, soldes;\"Ce\nsoir\"\nzh;特价;今天",
        "language,title,when\nfr,\"Été, soldes\",\"Ce\nsoir\"\nzh,特价,今天",
        "source,fr,zh\nToday,\"Ce\nsoir\",今天\nSale,\"Été, soldes\",特价",
    ] {
        assert_eq!(texts(table), ["fr: Été, soldes / Ce\nsoir", "zh: 特价 / 今天"], "{table:?}");
    }
    assert_eq!(texts("pt_BR\nOlá, mundo\nHoje"), ["pt-BR: Olá, mundo / Hoje"]);
}

#[test]
fn an_empty_cell_keeps_the_text_and_its_language() {
    let translation = Translation::from_csv("ja,de\nセール,Rabatt\n,Heute", &design()).unwrap().remove(0);
    assert_eq!(translation.warnings, [Warning::Untranslated { number: 2 }]);
    assert_eq!(translation.design.boxes[1], TextBox::new("Today").language(Language::English));
}

#[test]
fn a_doubtful_table_is_refused_with_its_cause() {
    for (table, cause) in [
        ("", "empty"),
        ("a,b\nc,d", "names a language"),
        ("fr,de\na,b", "1 texts"),
        ("fr,de,nl\na,b,c\nd,e,f", "unknown language \"nl\""),
        ("fr,de,fr-/../x\na,b,c\nd,e,f", "unknown language"),
        ("fr,French\na,b\nc,d", "fr twice"),
        ("fr,de\nOui, merci,Ja\nc,d", "box 1 has a cell under no heading"),
        ("fr,de\na,b\nc,\"d", "never closed"),
    ] {
        let error = Translation::from_csv(table, &design()).unwrap_err().to_string();
        assert!(error.contains(cause), "{table:?}: {error}");
    }
}

#[test]
fn any_table_gives_whole_designs_or_an_error() {
    let (mut random, mut read) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), 0);
    let pieces = ["fr", "de", "é", "Sale", ",", ",", ";", "\n", "\n", "\r", "\"", " ", "box", "sep=", "\0"];
    for _ in 0..20_000 {
        let table: String = (0..random.random_range(0..12)).map(|_| *pieces.choose(&mut random).unwrap()).collect();
        for translation in Translation::from_csv(&table, &design()).into_iter().flatten() {
            assert!(translation.design.boxes.iter().all(|it| !it.text.is_empty()), "{table:?}");
            read += 1;
        }
    }
    assert!(read > 10);
}
