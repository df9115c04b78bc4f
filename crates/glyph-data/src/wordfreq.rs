//! The word lists of the Python package wordfreq, read where they lie: their licence asks that they are not copied out.

use std::path::Path;

use flate2::read::GzDecoder;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::error::InFile;
use crate::{DataError, Language};

/// A list is a header, and then the words of each frequency, from high to low.
#[derive(Deserialize)]
#[serde(untagged)]
enum Entry {
    Words(Vec<String>),
    Header(IgnoredAny),
}

impl Language {
    /// Takes its words from wordfreq's `data` folder. Its own stay if they have a letter that those lack, as ß is.
    pub fn use_wordfreq(&mut self, folder: &Path) -> Result<(), DataError> {
        let path = folder.join(format!("small_{}.msgpack.gz", self.code));
        let file = std::fs::File::open(&path).in_file(&path)?;
        let entries: Vec<Entry> = rmp_serde::from_read(std::io::BufReader::new(GzDecoder::new(file))).in_file(&path)?;
        let ranked = entries.iter().flat_map(|entry| match entry {
            Entry::Words(words) => words.as_slice(),
            Entry::Header(_) => &[],
        });
        let letters: std::collections::HashSet<_> = ranked.clone().flat_map(|word| word.chars()).collect();
        let mut own = std::mem::take(&mut self.words);
        own.retain(|word| word.to_lowercase().chars().any(|letter| !letters.contains(&letter)));
        self.set_words(own.iter().chain(ranked).map(String::as_str)).in_file(&path)
    }
}
