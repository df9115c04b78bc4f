//! Datasets on disk. We write Hugging Face's imagefolder, and read that, WebDataset and COCO.

mod coco;
mod imagefolder;
mod pairs;
mod row;
mod webdataset;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use image::{DynamicImage, ImageDecoder, ImageReader, RgbImage};
use rayon::prelude::*;

use crate::error::InFile;
use crate::files::{files_under, has_extension};
use crate::provenance::digest;
use crate::{Annotation, DataError, Sample};
pub use pairs::{Pair, Pairs};
pub use write::Shard;

const PICTURES: [&str; 4] = ["png", "jpg", "jpeg", "webp"];

struct Entry {
    /// A file, or an archive's path followed by a member's.
    name: PathBuf,
    /// For a member, its archive and its bytes there.
    member: Option<(PathBuf, Range<u64>)>,
    annotation: Annotation,
}

/// Pictures and their annotations. Opening reads the annotations; a picture is read when it is asked for.
pub struct Dataset(Vec<Entry>);

impl Dataset {
    /// Opens an imagefolder, a WebDataset shard, or a folder of either.
    pub fn open(path: &Path) -> Result<Self, DataError> {
        Self::of_folder(path, false)
    }

    /// Opens those, or COCO's file of captions. A picture may have several [captions](Self::captions), and one that is
    /// listed but missing is an error only when it is read.
    pub fn open_captioned(path: &Path) -> Result<Self, DataError> {
        if !has_extension(path, &["json"]) {
            return Self::of_folder(path, true);
        }
        let entries = Some(coco::entries(path)?).filter(|entries| !entries.is_empty());
        entries.map(Self).ok_or_else(|| DataError::file(path, "it lists no picture"))
    }

    fn of_folder(path: &Path, lenient: bool) -> Result<Self, DataError> {
        let files = files_under(path)?;
        let mut entries = imagefolder::entries(&files, lenient)?;
        for shard in files.iter().filter(|file| has_extension(file, &["tar"])) {
            entries.extend(webdataset::entries(shard)?);
        }
        if entries.is_empty() {
            return Err(DataError::file(path, "there is no PNG, JPEG or WebP picture there, loose or in a .tar"));
        }
        Ok(Self(entries))
    }

    /// Never 0.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Where picture `index` is.
    pub fn name(&self, index: usize) -> &Path {
        &self.0[index].name
    }

    /// The lines of its caption.
    pub fn captions(&self, index: usize) -> impl Iterator<Item = &str> {
        self.0[index].annotation.caption.lines().map(str::trim).filter(|line| !line.is_empty())
    }

    /// Refuses, by name, a picture that has no caption.
    pub fn require_captions(&self) -> Result<(), DataError> {
        let mut bare = self.0.iter().filter(|entry| entry.annotation.caption.is_empty());
        let Some(first) = bare.next() else { return Ok(()) };
        let others = Some(bare.count()).filter(|&count| count > 0).map(|count| format!(", nor have {count} more"));
        let advice = "give each a `text` in metadata.jsonl or metadata.csv, or a .txt file of the same name";
        Err(DataError::file(&first.name, format!("it has no caption{}; {advice}", others.unwrap_or_default())))
    }

    /// The rows of each sample and of its negatives, of which it must have this many.
    pub(crate) fn groups(&self, negatives: usize) -> Result<Vec<Range<usize>>, DataError> {
        let mut groups = Vec::<Range<usize>>::new();
        for rows in self.0.chunk_by(|_, next| next.annotation.is_negative) {
            let first = &rows[0];
            if rows.len() <= negatives {
                let advice = "write the dataset with --negatives, or lower `negatives`";
                let reason = format!("it has {} negatives, and {negatives} are needed; {advice}", rows.len() - 1);
                return Err(DataError::file(&first.name, reason));
            }
            if let Some(odd) = rows.iter().find(|row| row.annotation.bbox != first.annotation.bbox) {
                return Err(DataError::file(&odd.name, "it is a negative, but the sample before it has other boxes"));
            }
            let start = groups.last().map_or(0, |last| last.end);
            groups.push(start..start + rows.len());
        }
        Ok(groups)
    }

    pub(crate) fn check<E: ToString>(
        &self,
        check: impl Fn(&Annotation) -> Result<(), E> + Sync,
    ) -> Result<(), DataError> {
        self.0
            .par_iter()
            .find_map_first(|entry| check(&entry.annotation).in_file(&entry.name).err())
            .map_or(Ok(()), Err)
    }

    pub(crate) fn fonts(&self) -> BTreeMap<String, BTreeSet<char>> {
        let mut fonts = BTreeMap::<_, BTreeSet<_>>::new();
        for (text, style) in self.0.iter().flat_map(|entry| entry.annotation.texts.iter().zip(&entry.annotation.styles))
        {
            fonts.entry(style.font.clone()).or_default().extend(text.chars().filter(|it| !it.is_whitespace()));
        }
        fonts
    }

    /// Of every annotation and every picture's length in bytes. Reading millions of pictures would take too long.
    pub(crate) fn digest(&self) -> Result<String, DataError> {
        let of = |Entry { name, member, annotation }: &Entry| {
            let length =
                member.as_ref().map_or_else(|| name.metadata().map(|it| it.len()), |(_, it)| Ok(it.end - it.start));
            Ok(digest(serde_json::json!([length.in_file(name)?, annotation, annotation.is_negative]).to_string()))
        };
        self.0.par_iter().map(of).collect::<Result<String, DataError>>().map(digest)
    }

    /// Reads picture `index`, which is below [`len`](Self::len). It is turned upright, and laid on white.
    pub fn get(&self, index: usize) -> Result<Sample, DataError> {
        let Entry { name, member, annotation } = &self.0[index];
        let bytes = match member {
            None => std::fs::read(name),
            Some((archive, range)) => File::open(archive).and_then(|mut file| {
                let mut bytes = Vec::new();
                file.seek(SeekFrom::Start(range.start))?;
                file.take(range.end - range.start).read_to_end(&mut bytes).map(|_| bytes)
            }),
        };
        Ok(Sample { image: decode(&bytes.in_file(name)?).in_file(name)?, annotation: annotation.clone() })
    }
}

fn decode(bytes: &[u8]) -> image::ImageResult<RgbImage> {
    // The decoder would fill in the rest of a JPEG with grey. Each scan, a thumbnail's too, leads to an end.
    let marks = || bytes.windows(2).filter(|pair| matches!(pair, [0xff, 0xd9 | 0xda])).map(|pair| pair[1]);
    if bytes.starts_with(&[0xff, 0xd8]) && marks().next_back() == Some(0xda) {
        return Err(std::io::Error::other("it is cut short").into());
    }
    let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    if picture.has_alpha() {
        let mut white = image::RgbaImage::from_pixel(picture.width(), picture.height(), [255; 4].into());
        image::imageops::overlay(&mut white, &picture, 0, 0);
        picture = white.into();
    }
    Ok(picture.into_rgb8())
}
