//! Seeded properties of generated samples.

use std::collections::{BTreeMap, BTreeSet};

use glyph_data::{Annotation, DataSettings, Font, Generator, Kind, Language, Sample, SimilarShapes};
use glyph_design::{Color, Size};

fn settings(languages: &[&str]) -> DataSettings {
    DataSettings { languages: languages.iter().map(ToString::to_string).collect(), ..DataSettings::default() }
}

fn generator(languages: &[&str]) -> Generator {
    Generator::new(&settings(languages)).unwrap()
}

fn fits_the_prompt(annotation: &Annotation) -> bool {
    annotation.texts.iter().map(|text| text.len() + 17).sum::<usize>() <= 511
}

#[test]
fn the_ten_languages_have_the_papers_character_sets() {
    for (code, size) in [("zh", 5000), ("ja", 1148), ("ko", 617), ("en", 52), ("ru", 66)] {
        assert_eq!(Language::bundled(code).unwrap().characters.len(), size);
    }
    let generator = generator(&[]);
    assert_eq!(generator.languages().filter(|&(_, words, fonts)| words >= 80 && fonts > 0).count(), 10);
}

#[test]
fn languages_come_in_the_papers_shares_and_every_box_has_all_its_ink_inside() {
    let (generator, mut counts) = (generator(&[]), BTreeMap::<String, usize>::new());
    for index in 0..1000 {
        let Sample { image, annotation } = generator.sample(index).unwrap();
        assert!(fits_the_prompt(&annotation), "{annotation:?}");
        let mut inked = BTreeSet::new();
        for (x, y, _) in image.enumerate_pixels().filter(|(.., pixel)| pixel.0 != [0; 3]) {
            let within = |at: u32, start: f64, length: f64| {
                (start * 224.0 - 1.01..(start + length) * 224.0 + 0.01).contains(&at.into())
            };
            let owner = annotation.bbox.iter().position(|it| within(x, it[0], it[2]) && within(y, it[1], it[3]));
            inked.insert(owner.unwrap_or_else(|| panic!("sample {index} has ink at {x}, {y}")));
        }
        assert_eq!(inked.len(), annotation.texts.len(), "sample {index} has an empty box");
        *counts.entry(annotation.lang).or_default() += 1;
    }
    for (code, share) in [("zh", 300), ("mixed", 200), ("en", 100), ("ko", 100), ("fr", 20)] {
        assert!(counts[code].abs_diff(share) as f64 <= 3.0 * (share as f64).sqrt(), "{counts:?}");
    }
}

#[test]
fn a_sample_depends_only_on_the_seed_and_its_number() {
    let (first, second) = (generator(&[]), generator(&[]));
    let forwards: Vec<_> = (0..30).map(|index| first.group(index, 2).unwrap()).collect();
    assert!((0..30).rev().all(|index| second.group(index, 2).unwrap() == forwards[index as usize]));
    assert!((0..30).all(|index| second.sample(index).unwrap() == forwards[index as usize][0]));
    let other_seed = Generator::new(&DataSettings { seed: u64::MAX, ..DataSettings::default() }).unwrap();
    assert!(other_seed.sample(0).unwrap() != forwards[0][0]);
}

#[test]
fn every_negative_changes_one_thing_in_every_box() {
    let (generator, mut changes) = (generator(&[]), BTreeSet::new());
    for index in 0..150 {
        let group = generator.group(index, if index % 2 == 0 { 15 } else { 3 }).unwrap();
        for (number, Sample { image, annotation }) in group.iter().enumerate() {
            assert!(fits_the_prompt(annotation) && annotation.bbox == group[0].annotation.bbox);
            for Sample { image: earlier_image, annotation: earlier } in &group[..number] {
                assert!(image != earlier_image, "sample {index}");
                for (place, (style, earlier_style)) in annotation.styles.iter().zip(&earlier.styles).enumerate() {
                    let same_text = annotation.texts[place] == earlier.texts[place];
                    changes.insert([!same_text, style.font != earlier_style.font, style.color != earlier_style.color]);
                }
            }
        }
    }
    assert_eq!(changes, [[true, false, false], [false, true, false], [false, false, true]].into());
}

#[test]
fn a_short_text_beside_long_ones_still_has_its_misspellings() {
    let folder = tempfile::tempdir().unwrap();
    let design = serde_json::json!({"texts": ["A", "long ".repeat(60), "long ".repeat(60)]});
    std::fs::write(folder.path().join("a.json"), design.to_string()).unwrap();
    let generator = Generator::new(&DataSettings { layouts: Some(folder.path().into()), ..settings(&["ja"]) }).unwrap();
    let groups: Vec<_> = (0..20).map(|index| generator.group(index, 15).unwrap()).collect();
    assert!(groups.iter().flatten().all(|sample| fits_the_prompt(&sample.annotation)));
    assert!(groups.iter().filter(|group| group[0].annotation.texts != group[15].annotation.texts).count() >= 16);
}

#[test]
fn a_contact_sheet_refuses_too_many_negatives() {
    let error = generator(&["en"]).contact_sheet(0..1, usize::MAX).unwrap_err().to_string();
    assert_eq!(error, "a sample has at most 63 negatives");
}

#[test]
fn text_stands_out_from_a_designs_background() {
    let size = Some(Size::new(128, 96));
    let generator = Generator::new(&DataSettings { kind: Kind::Designs, size, ..settings(&["en", "zh"]) }).unwrap();
    for index in 0..100 {
        let Sample { image, annotation } = generator.sample(index).unwrap();
        assert!(!annotation.caption.is_empty() && image.dimensions() == (128, 96), "sample {index}");
        for (style, [left, top, width, height]) in annotation.styles.iter().zip(annotation.bbox) {
            let [x, y, width, height] =
                [128.0 * left, 96.0 * top, 128.0 * width + 1.0, 96.0 * height + 1.0].map(|it| it as u32);
            let (area, ink) = (
                image::imageops::crop_imm(&image, x, y, width, height).to_image(),
                style.color.parse::<Color>().unwrap(),
            );
            assert!(area.pixels().any(|pixel| Color(pixel.0).contrast(ink) >= 2.0), "sample {index}");
        }
    }
}

#[test]
fn english_designs_keep_their_boxes_and_the_length_of_their_texts() {
    let folder = tempfile::tempdir().unwrap();
    let design = r#"{"texts": ["Fresh bread every morning", "hidden", "Sale"], "styles": [{"color": "gold"}],
        "bbox": [[0.1, 0.1, 0.8, 0.3], [0.2, 0.2, 0.1, 0.1], [0.1, 0.4, 0.5, 0.2]]}"#;
    std::fs::write(folder.path().join("a.json"), design).unwrap();
    for code in ["en", "de", "ru", "ja"] {
        let generator =
            Generator::new(&DataSettings { layouts: Some(folder.path().into()), ..settings(&[code]) }).unwrap();
        for Annotation { texts, styles, bbox, .. } in (0..30).map(|index| generator.sample(index).unwrap().annotation) {
            assert_eq!((bbox, styles[0].color.as_str()), (vec![[0.1, 0.1, 0.8, 0.3], [0.1, 0.4, 0.5, 0.2]], "#ffd700"));
            assert!((17..=34).contains(&texts[0].chars().count()), "{texts:?}");
            assert_eq!(texts[0] == "Fresh bread every morning", code == "en");
        }
    }
}

#[test]
fn similar_shapes_are_the_ones_that_readers_confuse() {
    let shapes = SimilarShapes::new(&Font::bundled()[5], &Language::bundled("zh").unwrap().characters);
    for (character, twin) in [("未", "末"), ("己", "已"), ("人", "入"), ("土", "士"), ("辨", "辩"), ("鸟", "乌")]
    {
        assert!(shapes.of(character).iter().any(|it| it == twin), "{character}: {:?}", shapes.of(character));
    }
    assert!(shapes.of("a").is_empty());
}

#[test]
fn a_language_file_is_read_as_people_save_it_and_its_faults_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let open = |text: &str| {
        std::fs::write(folder.path().join("xx.toml"), text).unwrap();
        Generator::new(&settings(&[&format!("{}:3", folder.path().join("xx.toml").display())]))
    };
    let words = "\u{feff}cafe\u{301} 120\r\ncafé 9\r\ndarn 4\r\nthé 3\r\n";
    std::fs::write(
        folder.path().join("words.txt"),
        words.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    )
    .unwrap();
    open("\u{feff}code = 'xx'\r\nwords = { file = 'words.txt' }\r\nblocked = 'DAR'").unwrap();
    assert_eq!(Language::open(&folder.path().join("xx.toml")).unwrap().words, ["café", "thé"]);
    for (text, cause) in [
        ("code = 'xx'\nword = 'a'", "line 2: unknown field `word`"),
        ("code = 'xx'\nwords = { file = 'absent.txt' }", "absent.txt"),
        ("code = 'xx'\nwords = 'abc'\ncharacters = 'xyz'", "no words"),
        ("code = 'xx'\nwords = 'abc'\nversion = 2", "version 2"),
        ("code = 'xx'\nwords = 'שלום'", "no font has the characters of xx"),
    ] {
        let error = open(text).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn wordfreqs_lists_are_filtered_and_keep_our_words_with_letters_that_they_lack() {
    let folder = tempfile::tempdir().unwrap();
    let list = serde_json::json!([{"format": "cB", "version": 1}, [], ["abcdefghijklmnopqrstuvwxyzäöü", "00"], ["да", "porno", "haus"]]);
    let file = std::fs::File::create(folder.path().join("small_de.msgpack.gz")).unwrap();
    rmp_serde::encode::write(&mut flate2::write::GzEncoder::new(file, Default::default()), &list).unwrap();
    let mut german = Language::bundled("de").unwrap();
    german.use_wordfreq(folder.path()).unwrap();
    let (ours, theirs) = german.words.split_at(german.words.len() - 2);
    assert!(!ours.is_empty() && ours.iter().all(|word| word.contains('ß')));
    assert_eq!(theirs, ["abcdefghijklmnopqrstuvwxyzäöü", "haus"]);
}
