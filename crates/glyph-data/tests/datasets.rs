//! Datasets on disk.

use std::ops::ControlFlow;
use std::path::Path;

use glyph_data::{DataError, DataSettings, Dataset, Generator, Kind, Sample, Shard};
use glyph_design::Size;
use image::{ImageFormat, RgbImage};

type Files<'a> = &'a [(&'a str, &'a [u8])];

fn small(kind: Kind) -> DataSettings {
    DataSettings { kind, size: Some(Size::new(64, 48)), ..DataSettings::default() }
}

fn read_all(path: &Path) -> Result<Vec<Sample>, DataError> {
    let dataset = Dataset::open(path)?;
    (0..dataset.len()).map(|index| dataset.get(index)).collect()
}

fn picture(color: [u8; 3], format: ImageFormat) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    RgbImage::from_pixel(30, 20, color.into()).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn folder_with(files: Files) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

fn captions(path: &Path) -> Vec<String> {
    read_all(path).unwrap().into_iter().map(|sample| sample.annotation.caption).collect()
}

#[test]
fn shards_hold_together_what_one_run_holds_and_read_back_unchanged() {
    let generator = Generator::new(&small(Kind::Designs)).unwrap();
    let expected: Vec<_> = (0..11).flat_map(|index| generator.group(index, 1).unwrap()).collect();
    for shards in [&["1/1"][..], &["3/3", "1/3", "2/3"]] {
        let folder = folder_with(&[]);
        for shard in shards {
            generator.write(folder.path(), (11, shard.parse().unwrap()), 1, |_| ControlFlow::Continue(())).unwrap();
        }
        assert!(read_all(folder.path()).unwrap() == expected);
        for shard in ["1/1", "1/2", "1/3"] {
            let again = generator.write(folder.path(), (3, shard.parse().unwrap()), 0, |_| ControlFlow::Continue(()));
            assert!(again.unwrap_err().to_string().contains("exists already"));
        }
    }
}

#[test]
fn a_cancelled_run_leaves_nothing() {
    let (generator, folder) = (Generator::new(&small(Kind::Glyphs)).unwrap(), folder_with(&[]));
    let outcome = generator.write(folder.path(), (u64::MAX, Shard::WHOLE), 0, |_| ControlFlow::Break(()));
    assert!(matches!(outcome, Err(DataError::Cancelled)));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn captions_come_from_json_lines_a_spreadsheet_or_text_files() {
    let (png, jpeg) = (picture([200, 0, 0], ImageFormat::Png), picture([0, 0, 200], ImageFormat::Jpeg));
    let tables: [Files; 4] = [
        &[("metadata.jsonl", "\u{feff}{\"file_name\": \"sub\\\\b.JPG\", \"caption\": \"12\"}\r\n\r\n{\"file_name\": \"e\u{301}.png\", \"text\": \"red, plain\", \"bbox\": 1}".as_bytes())],
        &[("metadata.csv", "\u{feff}file_name,text\r\né.png,\"red, plain\"\r\n./sub/b.JPG,12\r\n".as_bytes())],
        &[("Metadata.CSV", "File_Name;Text\né.png;red, plain\n;\n \nsub/b.JPG; 12\n".as_bytes())],
        &[("é.txt", b"red, plain\r\n"), ("sub/b.txt", b"12")],
    ];
    for table in tables {
        let folder = folder_with(&[&[("é.png", &png[..]), ("sub/b.JPG", &jpeg), ("._é.png", b"")], table].concat());
        assert_eq!(captions(folder.path()), ["12", "red, plain"]);
    }
}

#[test]
fn a_webdataset_shard_reads_like_a_folder() {
    let mut shard = tar::Builder::new(Vec::new());
    let (png, webp) = (picture([1, 2, 3], ImageFormat::Png), picture([4, 5, 6], ImageFormat::WebP));
    for (name, bytes) in
        [("a.txt", &b"first"[..]), ("a.png", &png), ("b.image.webp", &webp), ("b.json", br#"{"caption": "second"}"#)]
    {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        shard.append_data(&mut header, name, bytes).unwrap();
    }
    let shard = shard.into_inner().unwrap();
    let folder = folder_with(&[("00000.tar", &shard)]);
    assert_eq!(captions(folder.path()), ["first", "second"]);
    assert_eq!(read_all(&folder.path().join("00000.tar")).unwrap()[1].image.get_pixel(0, 0).0, [4, 5, 6]);
    let error = read_all(folder_with(&[("cut.tar", &shard[..1550])]).path()).unwrap_err();
    assert!(error.to_string().ends_with("cut.tar: it is cut short"), "{error}");
}

#[test]
fn backgrounds_are_used_with_their_captions_and_a_fault_names_its_file() {
    let png = picture([0, 0, 90], ImageFormat::Png);
    let first_sample = |files: Files| {
        let folder = folder_with(files);
        Generator::new(&DataSettings { backgrounds: Some(folder.path().into()), ..small(Kind::Designs) })?.sample(0)
    };
    let sample = first_sample(&[("a.png", &png), ("a.txt", b"night")]).unwrap();
    assert_eq!((sample.annotation.caption.as_str(), sample.image.get_pixel(0, 0).0), ("night", [0, 0, 90]));
    let faults: [(Files, &str); 6] = [
        (&[("a.png", &png), ("a.txt", b"night"), ("bare.png", &png)], "bare.png: it has no caption"),
        (&[("a.png", &png[..40]), ("a.txt", b"night")], "a.png: "),
        (&[("a.png", &png), ("a.txt", b"caf\xe9")], "a.txt: its encoding is not UTF-8"),
        (&[("a.png", &png), ("metadata.jsonl", br#"{"file_name": "../b.png"}"#)], "line 1: ../b.png is not"),
        (&[("a.png", &png), ("metadata.jsonl", br#"{"file_name": "a.png", "glyph_sdxl": 2}"#)], "version 2"),
        (&[("notes.md", b"")], "there is no PNG"),
    ];
    for (files, cause) in faults {
        let error = first_sample(files).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
