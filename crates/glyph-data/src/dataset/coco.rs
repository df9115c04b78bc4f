//! COCO's captions (Chen et al. 2015): a file of JSON, and a folder of pictures.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Entry;
use crate::error::InFile;
use crate::{Annotation, DataError};

#[derive(Deserialize)]
struct File {
    images: Vec<Image>,
    annotations: Vec<Caption>,
}

#[derive(Deserialize)]
struct Image {
    id: u64,
    file_name: PathBuf,
}

#[derive(Deserialize)]
struct Caption {
    image_id: u64,
    caption: String,
}

/// As COCO is distributed, the pictures of `annotations/captions_NAME.json` are in `NAME`.
fn folder_of(path: &Path) -> Result<PathBuf, DataError> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let (name, beside) = (stem.strip_prefix("captions_").unwrap_or(&stem), path.with_file_name(""));
    let places = [beside.join("..").join(name), beside.join("../images").join(name), beside.join(name)];
    let absent = || DataError::file(path, format!("its pictures should be in {}", places[0].display()));
    places.iter().find(|place| place.is_dir()).cloned().ok_or_else(absent)
}

/// A picture's captions are the lines of its annotation's.
pub(super) fn entries(path: &Path) -> Result<Vec<Entry>, DataError> {
    let File { images, annotations } =
        glyph_design::read_json(path).map_err(|error| format!("not a file of COCO captions: {error}")).in_file(path)?;
    let folder = folder_of(path)?;
    let mut captions: HashMap<_, _> = images.iter().map(|image| (image.id, Vec::new())).collect();
    for Caption { image_id, caption } in annotations {
        let unlisted = || DataError::file(path, format!("a caption is of image {image_id}, which is not listed"));
        captions.get_mut(&image_id).ok_or_else(unlisted)?.push(caption.replace(['\r', '\n'], " "));
    }
    let entry = |Image { id, file_name }| {
        let annotation = Annotation { caption: captions[&id].join("\n"), ..Annotation::default() };
        Entry { name: folder.join(file_name), member: None, annotation }
    };
    Ok(images.into_iter().map(entry).collect())
}
