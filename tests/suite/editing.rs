//! What a PNG remembers, and changing, translating and writing into pictures.

use std::path::Path;

use glyph_sdxl::{
    Change, Design, Error, Options, Picture, Pipeline, PipelineBuilder, RgbImage, Sampler, TextBox, Translation,
    Warning, unobserved,
};
use glyph_tests::{assert_differ_only_in, fixtures, tiny_sdxl};
use image::codecs::{jpeg::JpegEncoder, png::PngEncoder};
use image::{DynamicImage, ImageDecoder, ImageEncoder, ImageReader};

const RECTS: [[f64; 4]; 2] = [[0.1, 0.05, 0.8, 0.3], [0.1, 0.6, 0.8, 0.3]];

fn design(title: &str) -> Design {
    let design = Design::new("stars on navy").size(128, 128).seed(u64::MAX);
    design.text(TextBox::new(title).at(RECTS[0]).color("gold").unwrap()).text(TextBox::new("à 8h").at(RECTS[1]))
}

fn both() -> [(PipelineBuilder, Options); 2] {
    let sdxl =
        Options { steps: Some(2), sampler: Sampler::EulerTrailing, negative: Some("fog".into()), ..Options::default() };
    [(Pipeline::builder(), Options::default()), (tiny_sdxl(), sdxl)]
}

fn retext(pipeline: &Pipeline, picture: Picture, text: &str) -> Picture {
    let (change, options) =
        (Change { text: Some(text.into()), ..Change::default() }, picture.record().unwrap().options());
    pipeline.edit(picture, (1, &change), &options, unobserved).unwrap()
}

fn holds(path: &Path, text: &str) -> bool {
    std::fs::read(path).unwrap().windows(text.len()).any(|bytes| bytes == text.as_bytes())
}

#[test]
fn a_png_repeats_and_an_edit_changes_one_box_and_forgets_its_text() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.png");
    for (builder, options) in both() {
        let pipeline = builder.load().unwrap();
        let poster = pipeline.generate(&design("Secret"), &options).unwrap();
        poster.save(&path).unwrap();
        assert!(holds(&path, "iTXtglyph-sdxl") && holds(&path, "Secret") && !holds(&path, "fixtures"));
        let record = Picture::open(&path).unwrap().record().unwrap();
        assert_eq!(pipeline.repeat(&record, &record.options(), unobserved).unwrap().image, poster.image);

        let edited = retext(&pipeline, Picture::open(&path).unwrap(), "Open");
        assert_differ_only_in(&poster.image, &edited.to_rgb(), &RECTS[..1]);
        edited.save(&path).unwrap();
        assert!(holds(&path, "Open") && !holds(&path, "Secret"));
        let record = edited.record().unwrap();
        let again = pipeline.repeat(&record, &record.options(), unobserved).unwrap();
        assert!(again.image == edited.to_rgb() || again.warnings.contains(&Warning::DrawnAfresh));
    }
}

#[test]
fn the_embedded_models_edit_is_the_poster_of_the_new_design() {
    let pipeline = Pipeline::embedded().unwrap();
    let draw = |title| pipeline.generate(&design(title), &Options::default()).unwrap();
    assert_eq!(
        retext(&pipeline, draw("Far too many words for so small a box as this").into(), "Hi").to_rgb(),
        draw("Hi").image
    );
}

#[test]
fn another_model_is_refused_unless_any_will_do() {
    let ([(_, _), (builder, options)], embedded) = (both(), Pipeline::embedded().unwrap());
    let picture = Picture::from(builder.load().unwrap().generate(&design("Hi"), &options).unwrap());
    let (record, any) = (picture.record().unwrap(), Options { any_model: true, ..Options::default() });
    let with_lora = builder.lora(fixtures().join("glyph/checkpoints/unet_lora.pt"), 0.5).load().unwrap();
    for other in [&embedded, &with_lora] {
        assert!(matches!(other.repeat(&record, &options, unobserved), Err(Error::OtherModel(_))));
        assert!(matches!(
            other.edit(picture.clone(), (1, &Change::default()), &options, unobserved),
            Err(Error::OtherModel(_))
        ));
    }
    let edited = embedded.edit(picture.clone(), (1, &Change::default()), &any, unobserved).unwrap();
    assert_differ_only_in(&picture.to_rgb(), &edited.to_rgb(), &RECTS[..1]);
    assert_eq!(edited.record().unwrap().model(), embedded.id().unwrap());
}

#[test]
fn translations_share_their_background_and_each_repeats() {
    for ((builder, options), font) in both().into_iter().zip(["serif", "en-Font1"]) {
        let (pipeline, checker, mut original) = (builder.load().unwrap(), builder.checker().unwrap(), design("Summer"));
        original.boxes[0].font = Some(font.into());
        let translations = Translation::from_csv("de,ko\nSommer,여름\num 8,8시", &original).unwrap();
        let designs: Vec<_> = translations.iter().map(|it| checker.adapt(&original, it, &options).unwrap()).collect();
        let posters: Vec<_> =
            pipeline.generate_translations(&designs, &options, unobserved).map(Result::unwrap).collect();
        assert_differ_only_in(&posters[0].image, &posters[1].image, &RECTS);
        assert_eq!(posters[1].warnings, []);
        let record = Picture::from(posters[1].clone()).record().unwrap();
        assert_eq!(pipeline.repeat(&record, &record.options(), unobserved).unwrap().image, posters[1].image);
    }
}

fn write_into(pipeline: &Pipeline, path: &Path, options: &Options) -> (DynamicImage, Option<Vec<u8>>) {
    let (design, out) =
        (Design::new("").text(TextBox::new("HI").at(RECTS[0]).color("red").unwrap()), path.with_file_name("out.png"));
    pipeline.write_into(Picture::open(path).unwrap(), &design, options, unobserved).unwrap().save(&out).unwrap();
    assert!(!holds(&out, "eXIf") && !holds(&out, "Camera"));
    let mut decoder = ImageReader::open(out).unwrap().into_decoder().unwrap();
    let profile = decoder.icc_profile().unwrap();
    (DynamicImage::from_decoder(decoder).unwrap(), profile)
}

#[test]
fn a_photograph_is_turned_upright_and_keeps_only_its_profile() {
    let folder = tempfile::tempdir().unwrap();
    let (path, profile) = (folder.path().join("photo.jpg"), moxcms::ColorProfile::new_display_p3().encode().unwrap());
    let mut encoder = JpegEncoder::new(std::fs::File::create(&path).unwrap());
    encoder.set_icc_profile(profile.clone()).unwrap();
    // One entry: orientation 6, a quarter turn clockwise.
    encoder
        .set_exif_metadata(b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0Camera".to_vec())
        .unwrap();
    DynamicImage::from(RgbImage::from_fn(1500, 200, |x, y| [0, (x / 6) as u8, y as u8].into()))
        .write_with_encoder(encoder)
        .unwrap();

    let (image, kept) = write_into(&Pipeline::embedded().unwrap(), &path, &Options::default());
    assert_eq!(kept, Some(profile));
    let image = image.into_rgb8();
    assert_differ_only_in(&image::open(&path).unwrap().rotate90().into_rgb8(), &image, &RECTS[..1]);
    // sRGB's red, in Display P3.
    assert!(
        image.pixels().filter(|pixel| pixel.0.iter().zip([234, 51, 35]).all(|(a, b)| a.abs_diff(b) <= 1)).count()
            > 1000
    );
}

#[test]
fn depth_and_transparency_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("logo.png");
    let before = image::ImageBuffer::from_fn(128, 128, |x, y| image::Rgba([1001, 300 * x as u16, 7, 500 * y as u16]));
    DynamicImage::from(before.clone())
        .write_with_encoder(PngEncoder::new(std::fs::File::create(&path).unwrap()))
        .unwrap();
    for (builder, options) in both() {
        let after = write_into(&builder.load().unwrap(), &path, &options).0;
        let after = after.as_rgba16().unwrap();
        assert!(after.rows().zip(before.rows()).skip(54).all(|(a, b)| a.eq(b)));
        assert!(after.pixels().filter(|pixel| pixel[3] == u16::MAX).count() > 300);
    }
}

#[test]
fn text_on_another_programs_picture_is_taken_away_whole() {
    let (folder, pipeline) = (tempfile::tempdir().unwrap(), Pipeline::embedded().unwrap());
    let path = folder.path().join("wall.png");
    glyph_sdxl::save_png(&RgbImage::from_fn(1300, 700, |x, y| [(x / 8) as u8, (y / 4) as u8, 90].into()), &path)
        .unwrap();
    let write = |title| {
        pipeline.write_into(Picture::open(&path).unwrap(), &design(title), &Options::default(), unobserved).unwrap()
    };
    let (edited, direct) = (retext(&pipeline, write("Old 文字"), "New").to_rgb(), write("New").to_rgb());
    assert!(edited.iter().zip(direct.iter()).all(|(a, b)| a.abs_diff(*b) <= 2));
}

#[test]
fn a_damaged_record_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let (path, pipeline) = (folder.path().join("a.png"), Pipeline::embedded().unwrap());
    let poster = pipeline.generate(&design("Hi"), &Options::default()).unwrap();
    poster.save(&path).unwrap();
    let reader = png::Decoder::new(std::io::Cursor::new(std::fs::read(&path).unwrap())).read_info().unwrap();
    let record = reader.info().utf8_text[0].get_text().unwrap();
    for (from, to, cause) in [
        (r#"{"version":1"#, r#"{"version":2"#, "version 2"),
        (r#""redraws":[]"#, r#""redraws":[{"seed":1,"boxes":[3],"kept":[0]}]"#, "do not fit"),
        ("[128,128]", "[0,0]", "no size"),
        ("[128,128]", "[4000000000,4000000000]", "outside this model's range"),
        ("[128,128]", "[128,64]", "cut or turned"),
        ("dpmpp-2m-karras", "other", "damaged"),
    ] {
        let mut encoder = png::Encoder::new(std::fs::File::create(&path).unwrap(), 128, 128);
        encoder.set_color(png::ColorType::Rgb);
        encoder.add_itxt_chunk("glyph-sdxl".into(), record.replacen(from, to, 1)).unwrap();
        encoder.write_header().unwrap().write_image_data(&poster.image).unwrap();
        let error =
            pipeline.edit(Picture::open(&path).unwrap(), (1, &Change::default()), &Options::default(), unobserved);
        assert!(error.as_ref().is_err_and(|error| error.to_string().contains(cause)), "{to}: {:?}", error.err());
    }
}
