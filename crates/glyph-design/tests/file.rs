//! Design files as people write them.

use glyph_design::{Color, Design, Language, Size, TextBox};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

fn error(json: &str) -> String {
    Design::from_json(json)
        .and_then(|(design, _)| design.place(Size::new(512, 512), &mut Vec::new()))
        .unwrap_err()
        .to_string()
}

#[test]
fn every_key_is_read() {
    let json = r##"{"bg_prompt": "Sea", "texts": ["A", "B"], "size": [300, 200], "seed": 7, "lang": "pt-BR", "version": 1,
        "styles": [{"color": "#F80", "font-family": "serif", "lang": "fr"}], "bbox": [[0, 0.1, 1, 0.2], null]}"##;
    let first =
        TextBox::new("A").at([0.0, 0.1, 1.0, 0.2]).color("#ff8800").unwrap().font("serif").language(Language::French);
    let mut expected = Design::new("Sea").text(first).text(TextBox::new("B")).size(300, 200).seed(7);
    expected.language = Some(Language::Portuguese);
    assert_eq!(Design::from_json(json).unwrap(), (expected, vec![]));
    assert_eq!("SaddleBrown".parse::<Color>().unwrap(), Color([139, 69, 19]));
}

#[test]
fn editors_habits_change_nothing() {
    let placed = |bytes: &[u8]| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Design::open(&file)
            .and_then(|(design, _)| design.place(Size::new(512, 512), &mut Vec::new()))
            .map_err(|error| error.to_string())
    };
    let clean = r#"{"texts": ["Café\nnoir"]}"#;
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let habits = [&format!("\u{feff}{clean}\r\n"), "// mine\n{\"texts\": [\"Cafe\u{301}\\r\\nnoir\",],}"];
    for bytes in habits.iter().map(|text| text.as_bytes()).chain([&utf16[..]]) {
        assert_eq!(placed(bytes).unwrap(), placed(clean.as_bytes()).unwrap());
    }
    assert!(placed(b"{\"texts\": [\"Caf\xe9\"]}").unwrap_err().contains("not UTF-8"));
}

#[test]
fn an_unknown_key_names_the_nearest() {
    let (_, warnings) = Design::from_json(r#"{"texts": ["A"], "prompt": "", "styles": [{"colour": "red"}]}"#).unwrap();
    assert!(warnings[0].to_string().ends_with("\"bg_prompt\""));
    assert_eq!(warnings[1].to_string(), "box 1: unknown key \"colour\" is ignored; the nearest known one is \"color\"");
}

#[test]
fn each_fault_is_named() {
    let cases = [
        ("", "empty"),
        ("{}", "texts"),
        (r#"{"texts": ["A"], "texts": ["B"]}"#, "duplicate"),
        (r#"{"texts": ["A" "B"]}"#, "comma"),
        (r#"{"texts": ["A"], "version": 2}"#, "version 2"),
        (r#"{"texts": ["A", " "]}"#, "box 2 has no text"),
        (r#"{"texts": ["A", "B"], "bbox": [[0, 0, 1, 1]]}"#, "`bbox` has 1 entries, but `texts` has 2"),
        (r#"{"texts": ["A"], "styles": [{}, {}]}"#, "`styles` has 2"),
        (r#"{"texts": ["A"], "bbox": [[0, 0, 1]]}"#, "box 1 is not [left"),
        (r#"{"texts": ["A"], "bbox": [[0, 0, 512, 100]]}"#, "box 1 looks like pixels or percent"),
        (r#"{"texts": ["A"], "bbox": [[10, 10, 80, 20]]}"#, "box 1 looks like pixels or percent"),
        ("{\n\"texts\": [\"A\"]\n\"seed\": 1}", "line 2"),
        ("{\n\n\"texts\": \"A\"}", "line 3"),
        (r#"{"texts": ["A"], "seed": 18446744073709551616}"#, "line 1"),
        (r#"{"texts": ["A"], "bbox": [[0.5, 0.5, 0, 0.2]]}"#, "box 1 has no area"),
        (r#"{"texts": ["A"], "bbox": [[1, 0, 0.2, 0.2]]}"#, "box 1 is wholly off"),
        (r#"{"texts": ["A"], "bbox": [[0, -0.3, 0.2, 0.2]]}"#, "box 1 is wholly off"),
        (r##"{"texts": ["A"], "styles": [{"color": "#ff000080"}]}"##, "box 1: \"#ff000080\" is not an opaque colour"),
        (r#"{"texts": ["A"], "lang": "xx"}"#, "unknown language"),
        (r#"{"texts": ["A"], "size": [1, 2, 3]}"#, "`size`"),
    ];
    for (json, cause) in cases {
        assert!(error(json).contains(cause), "{json}: {}", error(json));
    }
    assert!(error(&"[".repeat(100_000)).starts_with("not a design file"));
    assert!(error(&format!(r#"{{"texts": {:?}}}"#, ["A"; 1001])).contains("1001 boxes, and the limit is 1000"));
}

#[test]
fn any_design_comes_back_from_its_file() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let pieces =
        ["\"", "\\", "\n", "\r\n", "//", "/*", ",]", "é", "e\u{301}", "夏", "😀", "\u{0}", "\u{2028}", "</s>", " "];
    for round in 0..300 {
        let mut design = Design::default().seed(if round == 0 { u64::MAX } else { random.random() });
        for _ in 0..random.random_range(0..4) {
            let mut text = || pieces.sample(&mut random, 4).copied().collect::<String>();
            let mut text_box = TextBox::new(text()).font(text());
            design.caption = text();
            text_box.color = random.random::<bool>().then(|| Color(random.random()));
            design = design.text(if random.random() { text_box.at(random.random()) } else { text_box });
        }
        let saved = serde_json::to_string_pretty(&design).unwrap().replace('\n', "\r\n");
        assert_eq!(Design::from_json(&saved).unwrap(), (design, vec![]));
    }
}
